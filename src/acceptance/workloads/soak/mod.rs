//! The `thermal-soak` test: hours of full load on every GPU, while temperatures are sampled.
//!
//! `settings.rs` has the test's keys, checks and programs. An interrupted node runs again for the
//! time that remains, so a node's soak is a list of attempts; `history.rs` reads their samples into
//! a `SoakHistory`, and `plan.rs` decides from that whether to load the node again.
//!
//! `judge.rs` gathers each node's findings: its temperatures from `thermal.rs`, whether it was kept
//! busy from `load.rs`, and its error counters. `burn.rs` and `proftester.rs` judge what each load
//! printed, and `peers.rs` compares a node's GPUs with each other. `watch.rs` judges what the BMCs
//! showed meanwhile, and `chart.rs` draws the samples. `workload.rs` joins these up, and `sent.rs`
//! judges a load's log for `inspect`. `feeds/` judges each rack's PDUs and shelves under the load.
//!
//! The `pulsed-soak` test, in `pulsed.rs`, is the same soak with a load that goes on and off.
//! `rack_power.rs` decides which nodes may pulse together, and `steps.rs` judges whether their draw
//! stepped.

mod burn;
mod chart;
pub mod feeds;
mod history;
mod judge;
mod load;
mod peers;
mod plan;
mod proftester;
pub mod pulsed;
pub mod rack_power;
mod sent;
mod settings;
mod steps;
mod thermal;
pub mod watch;
mod workload;

pub use self::settings::FEED_LOSS;
pub use self::workload::TEST;
