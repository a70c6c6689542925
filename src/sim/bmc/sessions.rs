//! A BMC's sessions, with a limit, and a lockout after three wrong passwords.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

const WRONG_PASSWORDS_BEFORE_LOCKOUT: usize = 3;
const LOCKOUT: Duration = Duration::from_secs(30);

/// The open sessions of one BMC, and its record of failed logins.
#[derive(Default)]
pub struct Sessions {
    /// Each open session's id, by its token.
    open: IndexMap<String, usize>,
    /// How many sessions there have been, which is also the id of the latest.
    made: usize,
    /// How many logins have been turned down.
    pub rejected: usize,
    failures_in_a_row: usize,
    locked_until: Option<Instant>,
}

impl Sessions {
    /// Records a login, and says whether to let it in. During a lockout even the right password
    /// is turned down.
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
        if self.failures_in_a_row >= WRONG_PASSWORDS_BEFORE_LOCKOUT {
            self.locked_until = Some(Instant::now() + LOCKOUT);
        }
        false
    }

    /// Opens a session and gives its id and token, unless `most` are open already.
    pub fn open(&mut self, most: usize) -> Option<(usize, String)> {
        if self.open.len() >= most {
            return None;
        }
        self.made += 1;
        let token = format!("simulated-token-{}", self.made);
        self.open.insert(token.clone(), self.made);
        Some((self.made, token))
    }

    /// Ends every session, as a restart of the BMC does.
    pub fn forget_all(&mut self) {
        self.open.clear();
    }

    /// Whether the token is that of an open session.
    pub fn knows(&self, token: &str) -> bool {
        self.open.contains_key(token)
    }

    /// Ends a session, and says whether it was open.
    pub fn close(&mut self, id: usize) -> bool {
        let before = self.open.len();
        self.open.retain(|_, open| *open != id);
        self.open.len() < before
    }

    /// The ids of the open sessions.
    pub fn ids(&self) -> impl Iterator<Item = usize> {
        self.open.values().copied()
    }
}
