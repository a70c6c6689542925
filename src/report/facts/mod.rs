//! The output of `bringup facts`: what was read from each device, without judging it.
//!
//! `document.rs` builds the JSON, whose keys are a contract with users' scripts. `terminal.rs`
//! derives the text from that JSON, so that the two always show the same facts.
//! `unread.rs` lists what could not be read.

mod document;
mod equipment;
mod listing;
mod settings;
mod terminal;
mod unread;

pub(super) use self::document::value_of;
pub use self::document::{device, is_complete, json};
pub use self::terminal::text;
