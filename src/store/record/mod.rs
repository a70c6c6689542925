//! The signed record of one or more runs: a tar file with their reports and evidence, a manifest of
//! those files' hashes, a signature on the manifest, and any countersignatures. `docs/records.md`
//! has the format.
//!
//! An [`UnsignedRecord`] gathers the files, and is sealed with a signature. [`Record::open`] checks
//! a record and keeps a private copy, from which it is unpacked or countersigned. A record can be
//! larger than memory, so both keep their members in a temporary file, the `Spool`. `container.rs`
//! reads and writes the outer tar file, and `evidence.rs` the archive of a run's folder.

mod container;
mod countersignature;
mod error;
mod evidence;
mod manifest;
mod signed;
mod spool;
mod unsigned;

pub use self::container::LARGEST_RECORD;
pub use self::error::RecordError;
pub use self::manifest::{Manifest, ManifestRun};
pub use self::signed::{Record, Signature, UnpackedRun};
pub use self::unsigned::{RunContents, UnsignedRecord};
