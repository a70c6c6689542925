//! Signs runs as a record, verifies a record, and countersigns one. Only signing needs a site: the
//! other two read nothing but the files that they are given.
//!
//! `verify.rs` has `rejudge.rs` judge the record's evidence again, and `signers.rs` look up its keys.
//! `key.rs` finds the user's key and signs with it, and `output.rs` writes a record's file.

mod countersign;
mod key;
mod output;
mod rejudge;
mod sign;
mod signers;
mod verify;

pub use self::countersign::PendingCountersignature;
pub use self::key::{KEY_VARIABLE, SigningKey, signing_key};
pub use self::sign::{SignRequest, SignedRuns, sign};
pub use self::verify::{VerifyRequest, verify};
