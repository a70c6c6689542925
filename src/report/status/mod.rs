//! Shows where a roll-out stands.
//!
//! The text has a line for each rack (`overview.rs`), or goes down to devices (`detail.rs`). The
//! HTML is one page for a manager (`page.rs`, with `chart.rs`). `words.rs` has what they share.

mod chart;
mod detail;
mod overview;
mod page;
mod text;
mod words;

pub use self::page::render as html;
pub use self::text::{TextOptions, text};
