//! Answers the questions that a change asks of a BMC: what can be changed, where, and its state.
//!
//! [`consult()`] hands a [`BmcControls`] to a closure, and returns the closure's answer together with
//! the requests that were missing from the evidence. Each other file here adds the methods for one
//! topic to `BmcControls`. They only read: `plan/` builds the writes from what they return.
//!
//! Nothing is looked up until a method needs it. A poll of the power state therefore costs a few
//! requests, and none of them goes to the GPU baseboard.

mod bios;
mod boot;
mod consult;
mod dump_task;
mod dumps;
mod jobs;
mod locator;
mod ports;
mod power;
mod settings;
mod tasks;
mod updates;
mod uuids;

pub use self::bios::{AttributeRule, BiosControls};
pub use self::boot::BootOverride;
pub use self::consult::{BmcControls, consult};
pub use self::dump_task::{DumpTask, TaskReply};
pub use self::dumps::{DumpAction, DumpLink, DumpSource, FoundDump};
pub use self::power::ResetAction;
pub use self::tasks::{TaskKind, TaskState, UpdateTask};
pub use self::updates::{SimpleUpdateLimits, UpdateService};
pub use self::uuids::real_uuid;
pub use super::known_dialect::DialectBasis;
