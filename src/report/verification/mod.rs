//! The output of `bringup verify`, which checks a signed record.
//!
//! A `Verification` holds three separate results: whether the record is intact, whether its signer
//! is trusted, and whether its evidence still gives the findings that were signed. For the third,
//! `comparison.rs` lists how the signed report differs from a fresh judgement.

mod comparison;
mod result;

pub use self::comparison::differences;
pub use self::result::{Verification, VerificationStep};
