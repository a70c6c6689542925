//! Reads what `status` never stores: notes, signed records and locks.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;

use crate::app::error::Result;
use crate::app::records::signing_key;
use crate::app::site::Site;
use crate::config::inventory::Inventory;
use crate::history::readiness::RequiredPlaybook;
use crate::history::status::{Activity, ActivityKind, DeviceStanding, Present, RackStanding, Step};
use crate::run::Run;
use crate::store::Store;

/// The present state of the site, as far as it bears on `racks`.
pub(super) fn read<'a>(
    site: &Site,
    inventory: &Inventory,
    racks: &[RackStanding],
    required: Option<RequiredPlaybook>,
    with_options: &'a dyn Fn(&str) -> String,
) -> Result<Present<'a>> {
    let simulated = inventory.simulator.is_some();
    let store = site.store(simulated);
    let (requires, playbook_argument) = required.map(|it| (it.name, it.argument)).unzip();
    let mut present = Present {
        now: Timestamp::now(),
        inventory: inventory.label.clone(),
        simulated,
        requires,
        playbook_argument,
        notes: store.notes()?,
        signings: store.signings()?,
        runs: runs_under_way(&store, racks)?,
        changing: HashSet::new(),
        found_on: HashSet::new(),
        has_signing_key: signing_key().is_some(),
        with_options,
    };
    for device in racks.iter().flat_map(|rack| &rack.devices) {
        add_device(&mut present, &store, device)?;
    }
    Ok(present)
}

fn add_device(present: &mut Present<'_>, store: &Store, device: &DeviceStanding) -> Result<()> {
    let name = &device.name;
    let change = device.open_change.as_ref();
    if change.is_some_and(|change| change.may_be_running) && store.journal(name).is_claimed() {
        present.changing.insert(name.clone());
    }
    if device.off_at.is_some() && store.found_on(name)? > device.off_at {
        present.found_on.insert(name.clone());
    }
    Ok(())
}

/// The runs that a process is working on, and those that some device needs resumed.
fn runs_under_way(store: &Store, racks: &[RackStanding]) -> Result<Vec<Activity>> {
    let mut to_resume = HashSet::new();
    for device in racks.iter().flat_map(|rack| &rack.devices) {
        if let Some(Step::Resume(id)) = &device.step {
            to_resume.insert(id);
        }
    }
    let mut activities = Vec::new();
    for folder in store.runs()? {
        let running = folder.is_running();
        // A run that cannot be read already holds its racks back.
        if (running || to_resume.contains(&folder.id))
            && let Ok(run) = folder.run()
        {
            activities.push(activity_of(run, running));
        }
    }
    Ok(activities)
}

fn activity_of(run: Run, running: bool) -> Activity {
    let (kind, command) = match &run.acceptance {
        Some(acceptance) => {
            let label = acceptance
                .playbook
                .source
                .label
                .trim_start_matches("built-in ");
            let name = Path::new(label).file_stem().unwrap_or_default();
            (
                ActivityKind::Acceptance,
                format!("accept {}", name.display()),
            )
        }
        None => (ActivityKind::Reading, run.purpose.to_string()),
    };
    Activity {
        kind,
        id: run.id,
        command,
        running,
        operator: run.operator,
        started: run.started,
        devices: run.devices.into_iter().map(|device| device.name).collect(),
    }
}
