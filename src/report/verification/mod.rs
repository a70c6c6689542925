//! The output of `bringup verify`, which checks a signed record.
//!
//! A `Verification` holds three separate results: whether the record is intact, whether its signer
//! is trusted, and whether its evidence still gives the findings that were signed. For the third,
//! `comparison.rs` lists how the signed report differs from a fresh judgement, once
//! `reduced.rs` has left out the devices that agree. On request, further results say whether the
//! run passed (`required_pass.rs`), and whether both parties have signed. `text.rs` prints it all.

mod comparison;
mod reduced;
mod required_pass;
mod result;
mod text;

pub use self::comparison::Comparison;
pub use self::reduced::{ComparedReport, compare_reports};
pub use self::required_pass::required_pass;
pub use self::result::{Verification, VerificationStep};
