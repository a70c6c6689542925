//! Polling, with pauses that grow as the wait does.

use std::time::{Duration, Instant};

use super::super::Engine;
use crate::model::evidence::{Failure, FailureKind, Hop};

/// The simulator's machines boot and flash in a fraction of a second.
const SIMULATED_PACE: f64 = 0.003;
/// On the simulator, no pause counts for less.
const SIMULATED_PAUSE: Duration = Duration::from_secs(5);

pub struct Wait<'a> {
    engine: &'a Engine,
    began: Instant,
    /// The pauses so far, at their full length.
    paused: Duration,
}

impl<'a> Wait<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            began: Instant::now(),
            paused: Duration::ZERO,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.paused.max(self.began.elapsed())
    }

    /// How long `time` really lasts.
    pub fn real(&self, time: Duration) -> Duration {
        if self.engine.is_simulated {
            time.mul_f64(SIMULATED_PACE)
        } else {
            time
        }
    }

    pub async fn pause(&mut self) -> Result<(), Failure> {
        let unit = self.engine.patience.0;
        let least = if self.engine.is_simulated {
            SIMULATED_PAUSE.min(unit)
        } else {
            unit / 30
        };
        self.pause_for((self.elapsed() / 8).clamp(least, unit))
            .await
    }

    pub async fn pause_for(&mut self, time: Duration) -> Result<(), Failure> {
        self.paused += time;
        let slept = self
            .engine
            .unless_interrupted(tokio::time::sleep(self.real(time)))
            .await;
        slept.ok_or_else(|| Failure::new(Hop::Bmc, FailureKind::Interrupted, "interrupted"))
    }
}
