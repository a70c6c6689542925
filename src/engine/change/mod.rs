//! The part of a change that touches devices. `plan/` decides, and this folder looks, sleeps,
//! journals and sends.
//!
//! A [`Changer`] serves one `ChangeRequest`. It first locks and reads the targets, which gives a
//! [`DraftPlan`] (`draft.rs`). Once the user has confirmed the plan, `carry_out.rs` takes it wave
//! by wave. Each device is read through one `BmcSession` (`session.rs`), and each of its steps runs
//! the loop in `step.rs`, always in this order:
//!
//! 1. Look at the device, its neighbours (`neighbours.rs`) and its CDUs (`cooling.rs`), and run
//!    the guards.
//! 2. Journal the write (`journal.rs`).
//! 3. Send the write (`send.rs`).
//! 4. Look until the device shows the result (`wait.rs`).
//!
//! Two kinds of change have steps that a look at the BMC cannot confirm: `password.rs`, and
//! `provision.rs` with `first_login.rs`. After a firmware change, `fabric.rs` judges whole racks.
//! `aliases.rs` looks for a second name of a target's BMC, `left_off.rs` tells of interrupted
//! cycles, and `emergency.rs` has what differs for `power off --force`. `dump.rs` makes a
//! BMC's diagnostic dump, which is journalled like a change and has no goals.
//!
//! With `-vv`, every decision is logged inside a span for the device and one for the step. Logs
//! never hold a write's body, a device's answer to a write, or a node's install files, because any
//! of them may contain a secret.

mod aliases;
mod carry_out;
mod changer;
mod cooling;
mod draft;
mod dump;
mod emergency;
mod fabric;
mod first_login;
mod journal;
mod left_off;
mod neighbours;
mod password;
mod provision;
mod send;
mod session;
mod step;
mod wait;

pub use self::changer::{Changer, NewPassword, Surroundings};
pub use self::draft::DraftPlan;
pub use self::dump::Dumper;
pub use self::session::ask_host;
pub use self::wait::PollTimer;
