//! How many devices are worked on at once. One that does not answer gives up its turn while it is waited for,
//! so that any number of dead devices cost one timeout between them.

use std::num::NonZeroU16;
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};

/// A visit holds four connections and a file, and as many again if the simulator is in this process.
const FILES_PER_TURN: u64 = 10;
const FILES_PER_SEAT: u64 = 2;
/// Each holds its device's evidence in memory.
const MOST_TURNS: u64 = 256;
const MOST_SEATS: u64 = 4096;

pub struct Turns {
    working: Arc<Semaphore>,
    /// For those that have yet to answer.
    seats: Semaphore,
}

pub struct Turn {
    turns: Arc<Turns>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Turns {
    /// A limit that the user gives counts the dead devices too.
    pub fn new(limit: Option<NonZeroU16>) -> Arc<Self> {
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
        let (turns, seats) = match limit {
            Some(limit) => (u64::from(limit.get()).min(files / FILES_PER_TURN), 0),
            None => {
                let turns = (files * 3 / 4 / FILES_PER_TURN).min(MOST_TURNS);
                (
                    turns,
                    ((files - turns * FILES_PER_TURN) / FILES_PER_SEAT).min(MOST_SEATS),
                )
            }
        };
        Arc::new(Self {
            working: Semaphore::new(turns.max(1) as usize).into(),
            seats: Semaphore::new(seats as usize),
        })
    }

    pub async fn take(self: &Arc<Self>) -> Turn {
        Turn {
            turns: self.clone(),
            permit: self.working.clone().acquire_owned().await.ok(),
        }
    }
}

impl Turn {
    /// Waits for a device's first answer, on one connection, lending the turn once `silence` ends. After an error,
    /// the turn may be gone.
    pub async fn knock<T, E>(
        &mut self,
        answer: impl Future<Output = Result<T, E>>,
        silence: impl Future<Output = ()>,
    ) -> Result<T, E> {
        let (mut answer, turns) = (std::pin::pin!(answer), self.turns.clone());
        let seat = async {
            silence.await;
            turns.seats.acquire().await
        };
        let _seat = tokio::select! {
            answer = &mut answer => return answer,
            seat = seat => seat,
        };
        self.permit = None;
        let answer = answer.await?;
        self.take_back().await;
        Ok(answer)
    }

    /// Whoever has the lock may be waiting for a turn, so none is held meanwhile.
    pub async fn lock<'a, T>(&mut self, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
        if let Ok(locked) = mutex.try_lock() {
            return locked;
        }
        self.permit = None;
        let locked = mutex.lock().await;
        self.take_back().await;
        locked
    }

    async fn take_back(&mut self) {
        self.permit = self.turns.working.clone().acquire_owned().await.ok();
    }
}
