//! A report as text for a terminal.
//!
//! `overview.rs` puts the text together: a line for each rack, each problem once, and the verdict.
//! `problem.rs` describes one problem. `listing.rs` has the views that also show what passed: the
//! list under `-v`, the table of what a clean report covered, and the output of `inspect`.

mod listing;
mod overview;
mod problem;

pub use self::listing::by_file;
pub use self::overview::{conclusion, problems_only, render, verdict_line};
