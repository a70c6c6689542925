//! Finds what a record shows as passed, although it has failed since in a run outside the record.

use std::collections::HashSet;

use serde::Deserialize;

use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::model::range::fold;

/// A later run's verdict on its devices and racks, as it was saved when the run ended.
#[derive(Deserialize)]
pub struct SavedVerdicts {
    racks: Vec<SavedVerdict>,
    devices: Vec<SavedVerdict>,
}

#[derive(Deserialize)]
struct SavedVerdict {
    name: Name,
    /// A device's rack. A rack has none.
    rack: Option<Name>,
    verdict: Verdict,
}

impl SavedVerdicts {
    /// The devices that failed in the run `id`, and that `signed` show as passed before it, as a
    /// folded list. `signed` are oldest first. A rack that failed as a whole is listed in the same way.
    pub fn failures_hidden_by(&self, id: &str, signed: &[&Report]) -> String {
        let mut passed_earlier: HashSet<&Name> = HashSet::new();
        for report in signed {
            let devices = report.devices.iter().map(|it| (&it.name, it.verdict));
            let racks = report.racks.iter().map(|it| (&it.name, it.verdict));
            for (place, verdict) in devices.chain(racks) {
                if verdict == Verdict::Pass && report.run.as_str() < id {
                    passed_earlier.insert(place);
                } else {
                    // The record shows that it failed, or has a newer result than that run's.
                    passed_earlier.remove(place);
                }
            }
        }
        let has_failed = |place: &&SavedVerdict| place.verdict == Verdict::Fail;
        let devices: Vec<&SavedVerdict> = self.devices.iter().filter(has_failed).collect();
        let explained: HashSet<&Name> = devices.iter().filter_map(|it| it.rack.as_ref()).collect();
        let racks = self.racks.iter().filter(has_failed);
        let racks = racks.filter(|rack| !explained.contains(&rack.name));
        let places = devices.into_iter().chain(racks).map(|place| &place.name);
        fold(places.filter(|place| passed_earlier.contains(place)))
    }
}
