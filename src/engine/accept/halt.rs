//! A signal that ends some trials early, and says why.

use std::sync::OnceLock;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::model::trial::JobEnd;

/// Ends the trials that share it, such as those of one rack. Stopping the run triggers every halt.
pub struct Halt {
    token: CancellationToken,
    reason: OnceLock<JobEnd>,
}

impl Halt {
    /// `stop` is the token that stops the whole run.
    pub fn new(stop: &CancellationToken) -> Self {
        Self {
            token: stop.child_token(),
            reason: OnceLock::new(),
        }
    }

    /// Ends the trials, and returns whether this is the first reason that was given.
    pub fn trigger(&self, reason: JobEnd) -> bool {
        let is_first = self.reason.set(reason).is_ok();
        self.token.cancel();
        is_first
    }

    /// Triggers this halt if `other` has been triggered, for the same reason.
    pub fn copy(&self, other: &Self) {
        if let Some(reason) = other.reason() {
            self.trigger(reason);
        }
    }

    /// Waits until `other` is triggered, and then triggers this halt for the same reason.
    pub async fn follow(&self, other: &Self) {
        other.token.cancelled().await;
        self.copy(other);
    }

    pub fn is_triggered(&self) -> bool {
        self.token.is_cancelled()
    }

    /// How the halted jobs are to be recorded as having ended. It is None until it is triggered.
    pub fn reason(&self) -> Option<JobEnd> {
        if !self.is_triggered() {
            return None;
        }
        Some(self.reason.get().cloned().unwrap_or(JobEnd::Interrupted))
    }

    /// Sleeps for `time`, or until it is triggered.
    pub async fn sleep(&self, time: Duration) {
        self.unless_triggered(tokio::time::sleep(time)).await;
    }

    /// Runs `work`, or abandons it and returns None if the halt is triggered first.
    pub async fn unless_triggered<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.token.run_until_cancelled(work).await
    }
}
