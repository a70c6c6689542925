//! Carries out runs and changes on many devices at once, with deadlines and cancellation.
//!
//! The engine decides nothing itself. It asks the pure layers what to fetch, run or write next,
//! saves what each device says as soon as it has said it, and sends events to show progress.
//!
//! [`credentials`] finds what the logins will need, and an [`Engine`] is made from an
//! [`EngineSetup`]. [`Engine::collect`] reads devices: `bmc.rs` and `host.rs` each make one visit,
//! and `turns.rs` limits how many are made at once. `accept/` runs the stages of a playbook, with
//! `node.sh` as the supervisor on each node, and `change/` carries out changes. `toolkit/`
//! copies the test programs to nodes, and `bug_report.rs` fetches NVIDIA's report from one.
//! [`Engine::capture`] reads one device further than a preflight does, with `walk.rs`.
//! `controller.rs` chooses between Redfish and the site's own command, which `readings/` runs.

mod accept;
mod bmc;
mod bug_report;
mod capture;
mod change;
mod collect;
mod controller;
mod host;
mod identify;
mod prepare;
mod readings;
mod shared;
mod toolkit;
mod turns;
mod walk;

pub use self::accept::{AcceptanceRunner, nodes_to_cycle};
pub use self::bug_report::BugReporter;
pub use self::capture::origin_of;
pub use self::change::{Changer, DraftPlan, Dumper, NewPassword, Surroundings};
pub use self::collect::{COUNTER_PROBES, Collection};
pub use self::prepare::{credentials, credentials_where_found};
pub use self::shared::{Engine, EngineSetup};
pub use self::toolkit::ToolkitChanger;
