//! Limits how many devices are worked on at once.
//!
//! Work on a device needs a [`Turn`]. A device that does not answer gives up its turn while it is
//! waited for, and takes a waiting slot, which needs only one connection. Any number of dead
//! devices therefore cost one timeout between them.

use std::num::NonZeroU16;
use std::pin::pin;
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};
use tracing::debug;

/// A visit holds four connections and a file, and as many again if the simulator is in this
/// process.
const FILES_PER_TURN: u64 = 10;
const FILES_PER_WAITING_SLOT: u64 = 2;
/// Each turn holds its device's evidence in memory.
const MOST_TURNS: u64 = 256;
const MOST_WAITING_SLOTS: u64 = 4096;
/// The usual limit on open files, for when the real one cannot be found.
const USUAL_FILE_LIMIT: u64 = 1024;

/// The turns and waiting slots of one command.
pub struct Turns {
    turns: Arc<Semaphore>,
    /// For devices that have yet to answer.
    waiting_slots: Semaphore,
}

/// Permission to work on one device. Dropping it lets the next device start.
pub struct Turn {
    pool: Arc<Turns>,
    /// None while the turn is lent to another device.
    permit: Option<OwnedSemaphorePermit>,
}

impl Turns {
    /// As many turns as the limit on open files allows, or at most the user's `limit`.
    ///
    /// The user's limit counts dead devices too, so with one there are no waiting slots.
    pub fn new(limit: Option<NonZeroU16>) -> Arc<Self> {
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(USUAL_FILE_LIMIT);
        let turns = match limit {
            Some(limit) => u64::from(limit.get()).min(files / FILES_PER_TURN),
            // A quarter of the files is left for the waiting slots.
            None => (files * 3 / 4 / FILES_PER_TURN).min(MOST_TURNS),
        };
        let spare_files = files - turns * FILES_PER_TURN;
        let waiting_slots = match limit {
            Some(_) => 0,
            None => (spare_files / FILES_PER_WAITING_SLOT).min(MOST_WAITING_SLOTS),
        };
        debug!(files, turns, waiting_slots, "limited the devices at once");
        Arc::new(Self {
            turns: Arc::new(Semaphore::new(turns.max(1) as usize)),
            waiting_slots: Semaphore::new(waiting_slots as usize),
        })
    }

    /// Waits for a free turn.
    pub async fn take(self: &Arc<Self>) -> Turn {
        let mut turn = Turn {
            pool: self.clone(),
            permit: None,
        };
        turn.acquire().await;
        turn
    }
}

impl Turn {
    /// Waits for a device's first `answer`, and lends the turn out if `silence` ends first.
    ///
    /// The turn is taken back before a good answer is returned. After an error it may be gone.
    pub async fn await_answer<T, E>(
        &mut self,
        answer: impl Future<Output = Result<T, E>>,
        silence: impl Future<Output = ()>,
    ) -> Result<T, E> {
        let mut answer = pin!(answer);
        let pool = self.pool.clone();
        let waiting_slot = async {
            silence.await;
            pool.waiting_slots.acquire().await
        };
        let _waiting_slot = tokio::select! {
            answer = &mut answer => return answer,
            slot = waiting_slot => slot,
        };
        debug!("no answer yet, so another device gets this turn");
        self.permit = None;
        let answer = answer.await?;
        self.acquire().await;
        Ok(answer)
    }

    /// Locks a mutex, and lends the turn out while it waits.
    ///
    /// Whoever has the lock may be waiting for a turn, so keeping this one could deadlock.
    pub async fn lock<'a, T>(&mut self, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        debug!("waiting for another visit to the same BMC");
        self.permit = None;
        let guard = mutex.lock().await;
        self.acquire().await;
        guard
    }

    async fn acquire(&mut self) {
        // It fails only if the semaphore is closed, which this one never is.
        self.permit = self.pool.turns.clone().acquire_owned().await.ok();
    }
}
