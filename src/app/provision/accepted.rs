//! Finds the machines that have passed an acceptance run, which are not erased unasked.

use crate::app::error::Result;
use crate::app::judge::JudgedRun;
use crate::app::site::Site;
use crate::history::accepted::DeviceVerdicts;
use crate::plan::provision::AcceptedMachine;

/// Every pass in an acceptance run on one side of the state folder, newest first.
pub(super) fn accepted_machines(site: &Site, simulated: bool) -> Result<Vec<AcceptedMachine>> {
    let store = site.store(simulated);
    let has_waivers = !store.waivers()?.is_empty();
    let mut accepted = Vec::new();
    for folder in store.runs_newest_first()? {
        if !folder.has_stages() {
            continue;
        }
        let run = folder.run()?;
        let mut verdicts: DeviceVerdicts = folder.saved_report()?.unwrap_or_default();
        if verdicts.may_miss_a_pass(has_waivers) {
            verdicts.add(JudgedRun::judge(site, run.clone(), folder)?.report);
        }
        accepted.extend(verdicts.into_accepted(&run));
    }
    Ok(accepted)
}
