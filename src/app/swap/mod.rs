//! Takes a new machine into a slot, in one guided step.
//!
//! `look` asks the slot which machine it holds, and which keys it offers. `plan` compares that with
//! what is on record, and `inventory_edit` works out the inventory's new text. `flow` asks the
//! operator, records the swap and runs a preflight, from which `retest` gives what is left to do.

mod flow;
mod inventory_edit;
mod look;
mod plan;
mod request;
mod retest;

pub use self::flow::{dry_run, swap};
pub use self::request::SwapRequest;
