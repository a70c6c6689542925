//! What stood against the old machine, and what stands between the new one and hand-over. Both come
//! from the rule that `export` and `status` use.

use indexmap::IndexSet;

use crate::app::error::{AppError, Result};
use crate::app::export::handovers;
use crate::app::site::{Site, Targets};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::model::check_ids;
use crate::model::finding::{Report, Status};
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::swap::OldFailure;
use crate::report::swap::NextSteps;

/// The device's own failures that nothing has cleared.
pub(super) fn standing_failures(
    site: &Site,
    inventory: &Inventory,
    device: &Device,
) -> Result<Vec<OldFailure>> {
    let handovers = match handovers(site, inventory, &Targets::of_devices([device]), None) {
        Err(AppError::Usage(_)) => return Ok(Vec::new()),
        other => other?,
    };
    let mut failures = Vec::new();
    for blocker in handovers.into_iter().flat_map(|handover| handover.blockers) {
        if blocker.is_of_checklist() {
            continue;
        }
        let (Some(run), Some(check)) = (blocker.run, blocker.check) else {
            continue;
        };
        let is_own = blocker.neighbour.is_none() && check != check_ids::IDENTITY_SERIAL;
        if blocker.status == Status::Fail && is_own {
            failures.push(OldFailure {
                run,
                stage: blocker.stage,
                check: check.to_string(),
                subject: blocker.subject,
                message: blocker.message,
                observed: blocker.observed,
            });
        }
    }
    Ok(failures)
}

/// The commands that make the new machine ready. `preflight` is the one that it has just had, if
/// it could be read.
pub(super) fn steps(
    site: &Site,
    inventory: &Inventory,
    device: &Device,
    preflight: Option<&Report>,
) -> Result<NextSteps> {
    let name = device.name.as_str();
    let mut levelling = Vec::new();
    let findings = || {
        preflight
            .into_iter()
            .flat_map(|it| it.findings_at(&device.name))
    };
    let off = PowerState::Off.to_string();
    if findings().any(|it| it.check == check_ids::REACH_POWER && it.observed.as_ref() == Some(&off))
    {
        levelling.push(site.command(&format!("power on {name}")));
    }
    let fails =
        |family| findings().any(|it| it.check.family() == family && it.status == Status::Fail);
    // With no catalogue, the firmware is for the site to level in its own way.
    if fails("firmware") && inventory.catalogue.is_some() {
        levelling.push(site.command(&format!("firmware update {name}")));
    }
    if fails("bios") {
        levelling.push(site.command(&format!("bios apply {name} --reboot")));
    }
    let lacks_servers = findings()
        .any(|it| check_ids::OF_BMC_SERVERS.contains(&it.check) && it.status == Status::Fail);
    if lacks_servers && !device.role.is_facility_equipment() {
        levelling.push(site.command(&format!("bmc apply {name}")));
    }

    let retests = match retests(site, inventory, device) {
        // The rule has no answer for a rack that no run has measured.
        Err(AppError::Usage(_)) => vec![site.command(&format!("preflight {name}"))],
        other => other?,
    };
    Ok(NextSteps { levelling, retests })
}

/// The commands that clear what stands against the device, the worst first. Those of a switch tray
/// also clear the results that it has made void on its rack's nodes.
fn retests(site: &Site, inventory: &Inventory, device: &Device) -> Result<Vec<String>> {
    let rack = Targets::new(vec![device.rack.to_string()]);
    let mut own = Vec::new();
    let mut of_nodes = Vec::new();
    for handover in handovers(site, inventory, &rack, None)? {
        if handover.device.name == device.name {
            own = handover.blockers;
        } else if device.role == Role::NvlinkSwitch {
            let blockers = handover.blockers.into_iter();
            of_nodes.extend(blockers.filter(|it| it.check == Some(check_ids::IDENTITY_REPLACED)));
        }
    }
    // Repeating an acceptance run also makes up for the lack of one.
    if own.iter().any(|blocker| blocker.stage.is_some()) {
        own.retain(|blocker| blocker.run.is_some());
    }
    // The rack's checklist is no test of this machine.
    own.retain(|blocker| !blocker.is_of_checklist());
    let mut commands = IndexSet::new();
    for blocker in own.iter().chain(&of_nodes) {
        commands.insert(site.with_options(&blocker.retest_command(device.name.as_str())));
    }
    Ok(commands.into_iter().collect())
}
