//! Acceptance tests: what to run next, and what it showed. Nothing here does any I/O of its own.
//!
//! Each test is a file in `workloads/`, which implements the `Workload` trait of `workload.rs`.
//! [`load_playbook`] checks a playbook's stages against those tests.
//!
//! [`AcceptanceState`] takes a run through its stages, and knows which [`Node`]s are still in. For
//! each stage it groups the nodes by platform into cohorts, and pairs each with its workload as a
//! [`CohortTest`]. The workload maps the attempts so far to the next trials, and the engine runs
//! them until none are left. A run that was stopped therefore carries on from its saved attempts,
//! by the same code. Last, the workload judges the stage's [`StageRecord`] into findings. The
//! record has the store read each node's evidence when a rule asks for it, and only findings stay.
//!
//! Before the first stage, `survey.rs` looks at every node. `ready.rs` drops those that cannot take
//! part at all, and `unmet_needs.rs` keeps a node out of just the stages whose `needs/` it lacks.
//! `outlook.rs` tells the plan which stages will end unknown.
//!
//! Every stage that loads the nodes has the same guards, which `guards.rs` judges: `occupancy.rs`
//! says whether a node is in use, `watch_list.rs` whose leak detectors must be read, and `watch.rs`
//! what they show. `equipment_watch.rs` does that for CDUs and PDUs. `load_errors.rs` then judges
//! what each node logged under the load.
//!
//! Workloads share `measurement.rs` to compare a figure with its limit, `like_parts.rs` to compare
//! it with those of like parts, `pairs.rs` and `search.rs` to find a faulty node from tests of
//! pairs, and `launch/` to start a program across nodes. `entry/` starts a program from the host, a container or the toolkit.

mod charting;
mod cohort;
mod conditions;
mod counters;
mod coverage;
mod entry;
pub mod equipment_watch;
pub mod few_at_a_time;
pub mod figures;
mod found_program;
mod gpu_paths;
mod guards;
mod host_needs;
pub mod inspect;
mod launch;
mod launch_survey;
mod like_parts;
mod load_errors;
mod measurement;
mod needs;
mod node;
mod node_survey;
mod obstacle;
mod occupancy;
mod outdated;
mod outliers;
mod outlook;
mod pairs;
mod parts;
mod playbook;
pub mod power_guard;
mod preflights;
mod program;
mod program_check;
mod program_search;
mod program_start;
mod ready;
mod record;
mod registry;
mod roster;
mod run_findings;
mod schema;
mod search;
mod sent_file;
mod settings;
mod state;
mod summary;
mod survey;
mod surveyed_node;
pub mod timeline;
pub mod toolkit;
mod unmet_needs;
pub mod watch;
pub mod watch_list;
mod whole_groups;
mod workload;
mod workloads;

#[cfg(test)]
mod corpus_tests;
#[cfg(test)]
mod playbook_tests;
#[cfg(test)]
mod rails_corpus_tests;
#[cfg(test)]
mod search_tests;

pub use self::conditions::{keys_in_force, measure_alike};
pub use self::guards::{nodes_to_test_again, occupant_before};
pub use self::host_needs::HostNeeds;
pub use self::like_parts::OF_MEDIAN;
pub use self::load_errors::are_of_different_boots;
pub use self::node::Node;
pub use self::obstacle::Obstacle;
pub use self::occupancy::{Occupant, is_in_slurm, occupant, workload};
pub use self::playbook::load_playbook;
pub use self::program_check::{NeededProgram, NodePrograms, ProgramCheck};
pub use self::program_start::COMMAND as STARTS_COMMAND;
pub use self::record::{Moment, StageFiles, StageRecord};
pub use self::registry::{CHECKS, prints_much};
pub use self::run_findings::Detail;
pub use self::schema::StageSchema;
pub use self::state::AcceptanceState;
pub use self::survey::{WHO, survey};
pub use self::workload::CohortTest;
pub use self::workloads::pytorch::without_source;
pub use self::workloads::soak::FEED_LOSS;
pub use self::workloads::soak::rack_power::{PulsedRack, racks as pulsed_racks};
pub use self::workloads::storage::GDS;
pub use self::workloads::{gpudirect, rdma, reboot};
