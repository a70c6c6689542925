//! What every job that reaches devices is given, and how it starts an engine.

use std::num::NonZeroU16;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::error::{AppError, Result};
use super::operator::Operator;
use super::simulator::SimulatorOptions;
use super::site::Site;
use crate::engine::{self, Engine, EngineSetup};
use crate::model::event::Event;
use crate::model::timeouts::Timeouts;
use crate::run::{Run, Selection};
use crate::store::Passwords;

/// The site, the operator, and the options for connecting to devices.
pub struct JobContext {
    pub site: Site,
    pub operator: Box<dyn Operator>,
    pub timeouts: Timeouts,
    /// How many BMCs and hosts to talk to at once. None leaves that to the engine.
    pub parallel: Option<NonZeroU16>,
    pub simulator: SimulatorOptions,
}

impl JobContext {
    /// An engine for the devices of `run`. Dropping it drops `events`.
    pub(super) fn engine(
        &self,
        run: &Run,
        passwords: Passwords,
        stop: &CancellationToken,
        events: UnboundedSender<Event>,
    ) -> Arc<Engine> {
        let setup = EngineSetup {
            store: self.site.store(run.simulated),
            passwords,
            timeouts: self.timeouts,
            parallel: self.parallel,
            stop: stop.clone(),
            events,
        };
        Engine::new(run, setup)
    }
}

/// Fetches the passwords of the logins that `selection` needs on the devices of `run`.
pub(super) async fn fetch_passwords(run: &Run, selection: &Selection) -> Result<Passwords> {
    engine::credentials(&run.devices, selection)
        .await
        .map_err(AppError::usage)
}
