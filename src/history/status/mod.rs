//! Where a roll-out stands: each device's stage, what holds it up, and what to run next.
//!
//! It is worked out in two steps. A [`RackStanding`] is what the saved runs and journals say of one
//! rack. It comes from the same `Handover`s as an export, and is slow to make but easy to store.
//! `step.rs` chooses each device's next [`Step`], and `timeline.rs` dates its faults and stages.
//!
//! A [`SiteStatus`] then adds the [`Present`], which is quick to read and changes all the time:
//! notes, signed records, and the work that is under way.

mod activity;
mod assemble;
mod next;
mod present;
mod records;
mod site;
mod standing;
mod step;
mod timeline;

pub use self::activity::{Activity, ActivityKind};
pub use self::assemble::site_status;
pub use self::present::Present;
pub use self::site::{DeviceStatus, Fault, FindingStatus, RackStatus, SiteStatus};
pub use self::standing::{DeviceStanding, RackStanding, UnreadableRun};
pub use self::step::Step;
pub use self::timeline::{RunHeader, add_dates};
