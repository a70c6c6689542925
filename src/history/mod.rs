//! Rules that span runs: waivers, replaced parts, and which devices are ready to hand over.

mod annotations;
mod handover;

pub use self::annotations::{Annotations, Note, PartChange};
pub use self::handover::{Handover, Measured};
