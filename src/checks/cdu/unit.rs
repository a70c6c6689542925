//! What all the checks of a CDU begin with, and how they name its parts.

use crate::checks::target::Target;
use crate::facts::bmc::{CoolingUnit, Equipment};
use crate::model::finding::Finding;
use crate::model::location::Location;
use crate::model::reading::{Reading, Unread};

/// What was read of the CDU, or why nothing was.
pub fn cooling_unit<'a>(target: &Target<'a>) -> Reading<&'a CoolingUnit> {
    match &target.bmc()?.equipment {
        Some(Equipment::Cdu(unit)) => Ok(unit),
        Some(Equipment::Pdu(_)) | None => Err(Unread::new("the device was not read as a CDU")),
    }
}

/// Makes a finding one about the part that has this name, and is at `path` in the evidence.
pub fn about_part(finding: Finding, name: &str, path: &str) -> Finding {
    let location = Location::of_part(name, None, None);
    finding.subject(name).at(location.into()).evidence(path)
}
