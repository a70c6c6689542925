//! One simulated machine and its state, shared by its BMC and its host.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use serde::Serialize;
use tokio::sync::watch;

use super::chaos::Chaos;
use super::fleet::Fleet;
use super::jobs::Jobs;
use super::memory::Memory;
use super::mocks::Mocks;
use super::replies::{Replies, Reply};
use super::sessions::Sessions;
use super::tree::Tree;
use super::values::Values;
use super::{Options, firmware};
use crate::config::catalogue::Catalogue;

pub struct Machine {
    pub latency: Duration,
    pub no_expand: bool,
    pub chaos: Option<Chaos>,
    /// Its client has only the public password, so that stays good.
    pub is_built_in: bool,
    pub catalogue: Arc<Catalogue>,
    memory: Mutex<Memory>,
    pub mocks: Arc<Mocks>,
    pub fleet: Arc<Fleet>,
    jobs: Mutex<Jobs>,
    /// Whoever subscribes learns when the power changes.
    pub values: watch::Sender<Arc<Values>>,
    /// Rendered when first asked for, and again after a change.
    tree: Mutex<Option<Arc<Tree>>>,
    sessions: Mutex<Sessions>,
    tally: Mutex<Tally>,
    in_hand: Arc<()>,
}

/// What a BMC has seen of its clients.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub requests: usize,
    /// Anything but a read, a login or a logout.
    pub writes: usize,
    pub rejected_logins: usize,
    pub open_sessions: usize,
    /// The most requests that one BMC had in hand at once.
    pub most_at_once: usize,
    pub mishaps: usize,
}

impl Tally {
    pub fn plus(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            writes: self.writes + other.writes,
            rejected_logins: self.rejected_logins + other.rejected_logins,
            open_sessions: self.open_sessions + other.open_sessions,
            most_at_once: self.most_at_once.max(other.most_at_once),
            mishaps: self.mishaps + other.mishaps,
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Machine {
    pub fn mocked(mocks: Arc<Mocks>, values: Values, memory: Memory, options: &Options) -> Self {
        let (tree, sessions, tally, fleet, jobs, in_hand) = Default::default();
        let (
            Options {
                latency,
                no_expand,
                is_built_in,
                ..
            },
            catalogue,
            memory,
        ) = (options, options.catalogue.clone(), memory.into());
        Self {
            latency: *latency,
            no_expand: *no_expand,
            chaos: options
                .chaos
                .map(|seed| Chaos::new(seed, values.text("name").unwrap_or(""))),
            is_built_in: *is_built_in,
            catalogue,
            memory,
            mocks,
            values: watch::Sender::new(values.into()),
            tree,
            sessions,
            tally,
            fleet,
            jobs,
            in_hand,
        }
    }

    pub fn replayed(mocks: Arc<Mocks>, tree: Tree, options: &Options) -> Result<Self, String> {
        let values = mocks.machine("any")?;
        Ok(Self {
            tree: Mutex::new(Some(tree.into())),
            ..Self::mocked(mocks, values, Memory::default(), options)
        })
    }

    /// A snapshot. A borrow would hold a lock, and two of those deadlock with a waiting writer.
    pub fn values(&self) -> Arc<Values> {
        self.values.borrow().clone()
    }

    pub fn sessions(&self) -> MutexGuard<'_, Sessions> {
        locked(&self.sessions)
    }

    /// A request is in hand for as long as this is kept.
    pub fn take_in_hand(&self) -> Arc<()> {
        let mut tally = locked(&self.tally);
        tally.most_at_once = tally.most_at_once.max(Arc::strong_count(&self.in_hand));
        self.in_hand.clone()
    }

    /// A large fleet's trees do not fit in memory, so each is rendered again for its next visit. A capture cannot be.
    pub fn end_visit(&self) {
        if self.fleet.is_large() && !self.values().get("ids").is_null() {
            *locked(&self.tree) = None;
        }
    }

    /// Counts a request, and returns its number.
    pub fn count_request(&self) -> usize {
        let mut tally = locked(&self.tally);
        tally.requests += 1;
        tally.requests
    }

    pub fn count_write(&self, what: String) {
        locked(&self.tally).writes += 1;
        self.remember(|memory| memory.writes.push(what));
    }

    /// A change that lasts beyond this process.
    pub fn act<T>(&self, change: impl FnOnce(&mut Values) -> T) -> T {
        self.remember(|memory| {
            let before = self.values();
            let mut after = Values::clone(&before);
            let outcome = change(&mut after);
            memory.note(&before, &after);
            self.change(|values| *values = after);
            outcome
        })
    }

    fn remember<T>(&self, change: impl FnOnce(&mut Memory) -> T) -> T {
        let mut memory = locked(&self.memory);
        let outcome = change(&mut memory);
        _ = memory
            .save()
            .inspect_err(|error| tracing::warn!("the simulator cannot keep its state: {error}"));
        outcome
    }

    pub fn tally(&self) -> Tally {
        let sessions = self.sessions();
        let mishaps = self.chaos.as_ref().map_or(0, Chaos::caused);
        Tally {
            mishaps,
            rejected_logins: sessions.rejected,
            open_sessions: sessions.ids().count(),
            ..*locked(&self.tally)
        }
    }

    pub fn tree(&self) -> Result<Arc<Tree>, String> {
        let mut rendered = locked(&self.tree);
        if let Some(tree) = &*rendered {
            return Ok(tree.clone());
        }
        let values = self.values();
        let text = self.mocks.render(
            &format!(
                "redfish/{}.json.tera",
                values.text("tree").unwrap_or("server")
            ),
            &values,
        )?;
        let page = values
            .get("bmc.page")
            .as_u64()
            .map_or(usize::MAX, |size| size.max(1) as usize);
        Ok(rendered.insert(Tree::rendered(&text, page)?.into()).clone())
    }

    pub fn join(self, fleet: &Arc<Fleet>) -> Arc<Self> {
        let machine = Arc::new(Self {
            fleet: fleet.clone(),
            ..self
        });
        fleet.add(&machine);
        machine
    }

    /// `replies` holds what was rendered for this connection, once a command has needed it.
    pub fn reply(&self, command: &str, replies: &OnceLock<Result<Replies, String>>) -> Reply {
        if command.ends_with("/boot_id") {
            return Reply {
                stdout: format!("{}\n", self.values().text("host.boot_id").unwrap_or("")).into(),
                ..Reply::default()
            };
        }
        self.advance(jiff::Timestamp::now());
        let supervised = locked(&self.jobs)
            .answer(self, command)
            .or_else(|| firmware::answer_on_host(self, command));
        supervised.unwrap_or_else(|| match replies.get_or_init(|| self.replies()) {
            Ok(replies) => replies.to(command),
            Err(why) => Reply {
                stderr: why.clone(),
                status: 1,
                ..Reply::default()
            },
        })
    }

    fn replies(&self) -> Result<Replies, String> {
        let mut values = Values::clone(&self.values());
        values.replace("host.held", locked(&self.jobs).holder());
        super::cabling::as_cabled(&mut values);
        let template = values
            .text("replies")
            .ok_or("this kind of machine has no host")?;
        Ok(Replies::new(
            &self
                .mocks
                .render(&format!("hosts/{template}.txt.tera"), &values)?,
            &values,
        ))
    }

    pub fn change(&self, change: impl FnOnce(&mut Values)) {
        let mut tree = locked(&self.tree);
        self.values
            .send_modify(|values| change(Arc::make_mut(values)));
        *tree = None;
    }

    /// Half-way through a soak.
    pub fn begin_late_faults(&self) {
        let [rack, log] =
            ["rack", "host.late_kernel_log"].map(|path| self.values().get(path).clone());
        self.fleet.spring(&rack);
        if log != "" && !self.values().is("host.kernel_log", log.clone()) {
            self.change(|values| values.set("host.kernel_log", log));
        }
    }
}
