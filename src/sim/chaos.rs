//! Seeded trouble on the wire. The same seed gives the same mishap to the same try of the same step.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use fastrand::Rng;

use crate::model::text::sha256;

/// Of about fifty steps in a visit, one in this many goes wrong once, and as many go wrong on every try.
const ODDS: u64 = 100;
/// A login and a logout are where a session could be lost.
const ODDS_AT_THE_DOOR: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The connection ends before anything is done.
    Reset,
    /// Nothing is done, and nothing is said.
    Stall,
    /// A 5xx, or a command that fails. Nothing is done.
    Error,
    /// From here on, the thing is done and its reply is spoilt.
    CutOff,
    Garbled,
    Endless,
}

pub struct Chaos {
    seed: String,
    tries: Mutex<HashMap<String, u32>>,
    caused: AtomicUsize,
}

impl Chaos {
    pub fn new(seed: u64, device: &str) -> Self {
        Self {
            seed: format!("{seed} {device}"),
            tries: Mutex::default(),
            caused: AtomicUsize::new(0),
        }
    }

    /// With the randomness for its details.
    pub fn at(&self, step: &str) -> Option<(Mishap, Rng)> {
        let number = self.count_try(step);
        self.draw(step, ODDS)
            .or_else(|| self.draw(&format!("{step} {number}"), ODDS))
    }

    /// A BMC that fails three logouts in a row no longer answers, so the third always works.
    pub fn at_the_door(&self, step: &str) -> Option<(Mishap, Rng)> {
        let number = Some(self.count_try(step)).filter(|number| *number < 3)?;
        self.draw(&format!("{step} {number}"), ODDS_AT_THE_DOOR)
    }

    pub fn caused(&self) -> usize {
        self.caused.load(Ordering::Relaxed)
    }

    fn count_try(&self, step: &str) -> u32 {
        let mut tries = self.tries.lock().unwrap_or_else(PoisonError::into_inner);
        *tries
            .entry(step.into())
            .and_modify(|number| *number += 1)
            .or_insert(1)
    }

    fn draw(&self, step: &str, odds: u64) -> Option<(Mishap, Rng)> {
        let hash = sha256(format!("{} {step}", self.seed).as_bytes());
        let mut rng = Some(Rng::with_seed(u64::from_str_radix(&hash[..16], 16).ok()?));
        let mut rng = rng.take_if(|rng| rng.u64(..odds) == 0)?;
        self.caused.fetch_add(1, Ordering::Relaxed);
        let mishap = match rng.u8(..20) {
            ..3 => Mishap::Reset,
            3..5 => Mishap::Stall,
            5..9 => Mishap::Error,
            9..12 => Mishap::CutOff,
            12 => Mishap::Endless,
            _ => Mishap::Garbled,
        };
        Some((mishap, rng))
    }
}

/// What a broken device, or something between, might send in the place of `reply`.
pub fn garbled(reply: &[u8], is_json: bool, rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..if is_json { 8 } else { 3 }) {
        0 => (0..reply.len().max(64)).map(|_| rng.u8(..)).collect(),
        1 => reply
            .iter()
            .map(|byte| {
                if byte.is_ascii_graphic() {
                    byte | 0x80
                } else {
                    *byte
                }
            })
            .chain([0xff])
            .collect(),
        2 => b"<html><body><h1>Please wait</h1></body></html>\n".into(),
        3 => reply[..reply.len() / 2].into(),
        4 => Vec::new(),
        5 => b"{}".into(),
        6 => b"[null]".into(),
        _ => b"[".repeat(100_000),
    }
}
