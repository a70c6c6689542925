//! bringup takes bare-metal GPU racks from delivery to signed acceptance.
//!
//! The command line is the interface; see the README. `docs/architecture.md` maps the source.

mod acceptance;
mod app;
mod bootserver;
mod capture;
mod checks;
mod cli;
mod config;
mod drift;
mod engine;
mod facts;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod history;
mod model;
mod plan;
mod platform;
mod redfish;
mod render;
mod report;
#[cfg(test)]
mod round_trip;
mod run;
mod sharing;
mod sim;
mod ssh;
mod store;

/// Runs the command line.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(72),
        failure_persistence: None,
        ..Config::default()
    }
}
