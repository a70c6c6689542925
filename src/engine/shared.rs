//! The [`Engine`]: what all the work of one command shares.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::turns::{Turn, Turns};
use crate::config::access::{Address, PasswordSource};
use crate::model::event::Event;
use crate::model::evidence::{Failure, FailureKind, Via};
use crate::model::timeouts::Timeouts;
use crate::run::Run;
use crate::ssh::Dialler;
use crate::store::{Keyring, Passwords, Store};

/// The share of each pause that is really waited on the simulator. A simulated node's clock moves
/// on each time that it is asked, so there is nothing to wait for.
const SIMULATED_PACE: f64 = 0.01;
/// No pause is shortened to less than this, so that a loop which polls cannot spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// The logins that one BMC has rejected during this command, by user and password. They are not
/// tried again, since that could lock the account.
pub type Rejections = HashMap<(Option<String>, Option<PasswordSource>), Failure>;

/// What a command gives the engine.
pub struct EngineSetup {
    pub store: Store,
    /// Every password that the command will need.
    pub passwords: Passwords,
    pub timeouts: Timeouts,
    /// How many devices to work on at once. With None, the limit on open files decides.
    pub parallel: Option<NonZeroU16>,
    /// When this is cancelled, work stops, logs out, and saves what it has.
    pub stop: CancellationToken,
    /// Where progress is sent.
    pub events: mpsc::UnboundedSender<Event>,
}

/// What all the work of one command shares: its credentials, limits and means of stopping.
pub struct Engine {
    pub(super) store: Store,
    /// The certificates and host keys that are trusted.
    pub(super) keyring: Keyring,
    pub(super) passwords: Arc<Passwords>,
    pub(super) timeouts: Timeouts,
    /// Cancelled by the user, or by the engine when it cannot safely go on.
    pub(super) stop: CancellationToken,
    pub(super) events: mpsc::UnboundedSender<Event>,
    pub(super) is_simulated: bool,
    /// Opens SSH connections and tunnels.
    pub(super) dialler: Dialler,
    /// Limits how many devices are worked on at once.
    pub(super) turns: Arc<Turns>,
    /// A lock for each BMC. Several hosts may be behind one BMC; they use it one at a time, and
    /// share the logins that it has rejected.
    pub(super) bmcs: HashMap<Address, Mutex<Rejections>>,
}

impl Engine {
    /// An engine for the devices of `run`. It contacts nothing yet.
    pub fn new(run: &Run, setup: EngineSetup) -> Arc<Self> {
        let passwords = Arc::new(setup.passwords);
        let keyring = setup.store.keyring();
        let bmcs = run.devices.iter().filter_map(|device| device.bmc.as_ref());
        Arc::new(Self {
            dialler: Dialler::new(keyring.clone(), passwords.clone(), setup.timeouts),
            turns: Turns::new(setup.parallel),
            bmcs: bmcs.map(|bmc| (bmc.socket(), Mutex::default())).collect(),
            is_simulated: run.simulated,
            store: setup.store,
            keyring,
            passwords,
            timeouts: setup.timeouts,
            stop: setup.stop,
            events: setup.events,
        })
    }

    /// Runs `work`, or abandons it and returns None if the command is stopped first.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.stop.run_until_cancelled(work).await
    }

    /// Whether the command has been stopped.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Runs `work`, or abandons it and returns a failure of `via` if the command is stopped first.
    pub(super) async fn unless_stopped<T>(
        &self,
        via: Via,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        match self.unless_interrupted(work).await {
            Some(result) => result,
            None => Err(Failure::new(
                via.hop(),
                FailureKind::Interrupted,
                "interrupted",
            )),
        }
    }

    /// Waits for a device's first `answer`. A visit that has a turn lends it to another device if
    /// `silence` ends first.
    pub(super) async fn first_contact<T>(
        &self,
        turn: Option<&mut Turn>,
        via: Via,
        answer: impl Future<Output = Result<T, Failure>>,
        silence: impl Future<Output = ()>,
    ) -> Result<T, Failure> {
        match turn {
            Some(turn) => {
                self.unless_stopped(via, turn.await_answer(answer, silence))
                    .await
            }
            None => self.unless_stopped(via, answer).await,
        }
    }

    /// Sends an event. It is no error if nobody is listening.
    pub(super) fn emit(&self, event: Event) {
        _ = self.events.send(event);
    }

    /// How long to really wait for a pause of `time`, which is much less on the simulator.
    pub(super) fn paced(&self, time: Duration) -> Duration {
        if !self.is_simulated {
            return time;
        }
        time.mul_f64(SIMULATED_PACE).max(time.min(SHORTEST_PAUSE))
    }
}
