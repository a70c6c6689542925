//! Finds the PDUs whose feed or circuits were not fit for load when a run last read them.

use crate::acceptance::power_guard::is_fit_for_load;
use crate::config::device::Device;
use crate::model::name::Name;
use crate::store::{Store, StoreError};

/// Those of `pdus` whose latest reading that shows anything shows a fault.
///
/// The result is only for a warning, so a run that cannot be read is passed over.
pub(super) fn find(store: &Store, mut pdus: Vec<&Device>) -> Result<Vec<Name>, StoreError> {
    let mut faulty = Vec::new();
    for folder in store.runs_newest_first()? {
        if pdus.is_empty() {
            break;
        }
        let Ok(Some(run)) = folder.run_unless_damaged() else {
            continue;
        };
        for pdu in std::mem::take(&mut pdus) {
            let as_it_was = run.device(&pdu.name).unwrap_or(pdu);
            let mut readings = folder.bmc_readings(&run, &pdu.name).unwrap_or_default();
            readings.sort_by_key(|reading| reading.started);
            let mut newest_first = readings.iter().rev();
            match newest_first.find_map(|reading| is_fit_for_load(&run, as_it_was, reading)) {
                Some(true) => {}
                Some(false) => faulty.push(pdu.name.clone()),
                None => pdus.push(pdu),
            }
        }
    }
    faulty.sort();
    Ok(faulty)
}
