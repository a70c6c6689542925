//! BIOS settings: how they compare with the baseline's pins, and how they are changed.
//!
//! A BIOS has current values, and pending values that the next boot applies. `show` lists both for
//! `bios show`. For `bios apply`, `goals` finds the settings that differ from their pins, `value`
//! picks a value that meets a pin, and `apply` has the writes and recognises their results.

pub(super) mod apply;
pub(super) mod goals;
mod show;
mod value;

pub use self::show::{ShownSetting, show};
pub use self::value::value_text;
