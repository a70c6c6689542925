//! A BMC's sessions, with a limit, and a lockout after three wrong passwords.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

const TRIES: usize = 3;
const LOCKOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Sessions {
    /// From token to id.
    open: IndexMap<String, usize>,
    made: usize,
    pub rejected: usize,
    failures_in_a_row: usize,
    locked_until: Option<Instant>,
}

impl Sessions {
    /// Whether to let in a login whose password is right, or not.
    pub fn admit(&mut self, is_right: bool) -> bool {
        let is_locked = self
            .locked_until
            .is_some_and(|until| Instant::now() < until);
        if is_right && !is_locked {
            self.failures_in_a_row = 0;
            return true;
        }
        self.rejected += 1;
        self.failures_in_a_row += 1;
        if self.failures_in_a_row >= TRIES {
            self.locked_until = Some(Instant::now() + LOCKOUT);
        }
        false
    }

    /// A new session's id and token, if there is room for one.
    pub fn open(&mut self, room: usize) -> Option<(usize, String)> {
        if self.open.len() >= room {
            return None;
        }
        self.made += 1;
        let token = format!("simulated-token-{}", self.made);
        self.open.insert(token.clone(), self.made);
        Some((self.made, token))
    }

    pub fn forget(&mut self) {
        self.open.clear();
    }

    pub fn knows(&self, token: &str) -> bool {
        self.open.contains_key(token)
    }

    pub fn close(&mut self, id: usize) -> bool {
        let before = self.open.len();
        self.open.retain(|_, open| *open != id);
        self.open.len() < before
    }

    pub fn ids(&self) -> impl Iterator<Item = usize> {
        self.open.values().copied()
    }
}
