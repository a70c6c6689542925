//! The work list, as `bringup worklist` prints it.
//!
//! `sheet.rs` puts a `WorkList` into words, rack by rack. `formats.rs` lays those words out as
//! text, Markdown and a page to print, and writes the list as CSV.

mod formats;
mod sheet;

pub use self::formats::{csv, html, markdown, text};
pub use self::sheet::Sheet;
