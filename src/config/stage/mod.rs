//! A playbook's stage, as far as it is the same for every test.
//!
//! A [`Stage`] has a name, a [`Test`], and keys that a platform may override.
//! [`Stage::settings`] gives the [`StageSettings`] that are in force on one platform. Keys that
//! every test shares are typed here. The others are kept as they were written, each with its place
//! in the file, until the test in `acceptance/workloads/` reads them into its own type with
//! [`StageSettings::read`].

mod definition;
mod keys;
mod test_name;
mod value;

pub use self::definition::{READY_STAGE, Stage, StageSettings};
pub use self::keys::{OnFailure, SharedKeys, WrittenStage};
pub use self::test_name::Test;
pub use self::value::{ValueError, suggest};
