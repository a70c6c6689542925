//! Writes records as the text of an inventory.
//!
//! The text is built by hand, not by a serialiser, so that it has comments and reads like a file
//! that a person wrote. `document` has the part above `racks`, and finds the `racks` section of an
//! existing inventory so that a second import can replace only that. `racks` writes that section,
//! and the lists of passwords that it refers to. `differences` says what a second import changes.

mod differences;
mod document;
mod racks;
mod scalar;

pub use self::differences::{ImportDifference, differences};
pub use self::document::{preamble, split_at_racks};
pub use self::racks::{PasswordFiles, password_list, racks_section};
