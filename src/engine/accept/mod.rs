//! Runs the stages of a playbook on real nodes.
//!
//! The [`AcceptanceRunner`] surveys the nodes, keeps a heartbeat to them, and releases them at the
//! end. `stages.rs` takes them through the playbook. For most tests, `rounds.rs` asks `acceptance/`
//! for the next trials until there are none, `trial.rs` runs each, and `job.rs` follows each of its
//! jobs. `reboot.rs` cycles power.
//!
//! Round every load, `readings.rs` sees that the nodes are free and reads their errors, and
//! `leak_watch.rs` watches their racks with a `watcher.rs` on each BMC.
//!
//! Every command reaches a node through its `NodeLink`, and runs under the supervisor `node.sh`.
//! `peers.rs` lets the nodes log in to each other for mpirun, and `beat.rs` gives them a common
//! clock for a pulsed soak.
//!
//! Everything is saved as it happens, and what is saved is not done again. Resuming a run is
//! therefore the same as running it.

mod beat;
mod halt;
mod job;
mod leak_watch;
mod link;
mod peers;
pub(super) mod program_start;
mod reading_filter;
mod readings;
mod reboot;
mod rounds;
mod runner;
mod stages;
mod trial;
mod watcher;

pub use self::reboot::nodes_to_cycle;
pub use self::runner::AcceptanceRunner;
