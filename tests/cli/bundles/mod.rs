//! `bundle`: the findings that it takes from a run, and what it collects from a machine.

mod bmcs;
mod findings;
mod simulated;
