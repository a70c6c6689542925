//! Decides, from a seed, which connections, requests and commands go wrong under `--chaos`.
//!
//! The same seed gives the same mishap to the same try of the same step, whatever the order in
//! which the steps arrive. `wire.rs` carries the mishaps out.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;

use super::state::locked;
use crate::model::text::sha256;

/// One step in this many goes wrong once, and as many go wrong on every try. A visit to a device
/// has about fifty steps.
const ODDS: u64 = 100;
/// Logins and logouts go wrong more often, since they are where a session could be lost.
const SESSION_ODDS: u64 = 8;

/// One thing going wrong.
pub struct Mishap {
    pub kind: MishapKind,
    /// The randomness for its details.
    pub rng: Rng,
}

/// The ways in which a step can go wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MishapKind {
    /// The connection ends before anything is done.
    Reset,
    /// Nothing is done, and no reply comes.
    Stall,
    /// The reply is a 5xx, or the command is killed.
    Error,
    /// The step is done, and its reply ends half-way.
    CutOff,
    /// The step is done, and its reply is nonsense.
    Garbled,
    /// The step is done, and its reply never ends.
    Endless,
}

/// The source of one device's mishaps.
pub struct Chaos {
    seed: String,
    /// How often each step has been tried.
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

    /// The mishap, if any, of this try of a step. A step is named by its request or its command.
    pub fn mishap_at(&self, step: &str) -> Option<Mishap> {
        let number = self.count_try(step);
        let on_every_try = self.draw(step, ODDS);
        on_every_try.or_else(|| self.draw(&format!("{step} {number}"), ODDS))
    }

    /// The same for a login or a logout. The third try always works, because a BMC that fails
    /// three in a row has stopped answering, and no client could close its session.
    pub fn mishap_at_session(&self, step: &str) -> Option<Mishap> {
        let number = self.count_try(step);
        if number >= 3 {
            return None;
        }
        self.draw(&format!("{step} {number}"), SESSION_ODDS)
    }

    /// How many mishaps there have been.
    pub fn caused(&self) -> usize {
        self.caused.load(Ordering::Relaxed)
    }

    fn count_try(&self, step: &str) -> u32 {
        let mut tries = locked(&self.tries);
        let number = tries.entry(step.into()).or_default();
        *number += 1;
        *number
    }

    fn draw(&self, step: &str, odds: u64) -> Option<Mishap> {
        let hash = sha256(format!("{} {step}", self.seed).as_bytes());
        let mut rng = Rng::with_seed(u64::from_str_radix(&hash[..16], 16).ok()?);
        if rng.u64(..odds) != 0 {
            return None;
        }
        self.caused.fetch_add(1, Ordering::Relaxed);
        let kind = match rng.u8(..20) {
            ..3 => MishapKind::Reset,
            3..5 => MishapKind::Stall,
            5..9 => MishapKind::Error,
            9..12 => MishapKind::CutOff,
            12 => MishapKind::Endless,
            _ => MishapKind::Garbled,
        };
        Some(Mishap { kind, rng })
    }
}

impl Mishap {
    /// What a broken device, or a proxy on the way, might send in place of some text.
    pub fn garbled_text(&mut self, reply: &[u8]) -> Vec<u8> {
        self.garbled(reply, 3)
    }

    /// The same for JSON, which can be wrong in more ways.
    pub fn garbled_json(&mut self, reply: &[u8]) -> Vec<u8> {
        self.garbled(reply, 8)
    }

    fn garbled(&mut self, reply: &[u8], ways: u8) -> Vec<u8> {
        let with_high_bit = |byte: &u8| {
            if byte.is_ascii_graphic() {
                byte | 0x80
            } else {
                *byte
            }
        };
        match self.rng.u8(..ways) {
            0 => (0..reply.len().max(64)).map(|_| self.rng.u8(..)).collect(),
            1 => reply.iter().map(with_high_bit).chain([0xff]).collect(),
            2 => b"<html><body><h1>Please wait</h1></body></html>\n".into(),
            3 => reply[..reply.len() / 2].into(),
            4 => Vec::new(),
            5 => b"{}".into(),
            6 => b"[null]".into(),
            _ => b"[".repeat(100_000),
        }
    }
}
