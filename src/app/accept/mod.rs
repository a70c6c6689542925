//! The life of an acceptance run.
//!
//! `start` makes a new run, which for a rerun begins with the results that `carry_over` copies from
//! the earlier one. `control` resumes, aborts, repeats and follows a saved run. All the work on the
//! nodes goes through `session`, which surveys them, asks for consent, conducts the stages or hands
//! them to a background process (`detach`), and judges the result. It ends in an [`AcceptEnd`].
//! `watch_list` finds the other devices to watch for leaks, among them those in `earlier_leaks`.
//! `toolkit_offer` gets the test programs onto nodes that lack them. `moved_site` finds a saved
//! run's inventory again, and `work_left` narrows a rerun's plan to what it has not kept.

mod carry_over;
mod control;
mod detach;
pub(super) mod earlier_leaks;
mod earlier_power_faults;
mod moved_site;
mod redefined;
mod session;
mod start;
mod toolkit_offer;
mod watch_list;
mod work_left;

pub use self::control::{abort, attach, rerun, rerun_dry_run, resume};
pub(super) use self::redefined::reinstalled_nodes;
pub use self::session::{AcceptEnd, SessionOptions};
pub use self::start::{dry_run, start};
