//! Makes a machine's scheduled events happen: boots, shutdowns, restarts of its BMC, and flashes.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::firmware;
use super::machine::Machine;
use super::schedule::{MachineEvent, NETBOOT, PendingEvent};
use super::values::Values;
use crate::model::json::merged;

/// Makes everything happen that is due by `now`, in order.
pub fn advance(machine: &Machine, now: Timestamp) {
    let next_due = |values: &Values| values.next_event().filter(|pending| pending.at <= now);
    while next_due(&machine.values()).is_some() {
        machine.change_and_save(|values| {
            // Another task may have taken the event since the look above.
            if let Some(due) = next_due(values) {
                values.cancel_events(|pending| *pending == due);
                happen(machine, due.event, values);
            }
        });
    }
}

/// Advances the machine while no request arrives, as none can while its BMC is away.
pub async fn keep_time(machine: Arc<Machine>) -> Option<()> {
    let mut changes = machine.state.subscribe();
    loop {
        let next = changes.borrow_and_update().next_event();
        match next {
            Some(pending) => {
                _ = tokio::time::timeout(time_until(&pending), changes.changed()).await
            }
            None => changes.changed().await.ok()?,
        }
        advance(&machine, Timestamp::now());
    }
}

fn time_until(pending: &PendingEvent) -> Duration {
    let left = pending.at.duration_since(Timestamp::now());
    Duration::try_from(left).unwrap_or(Duration::ZERO)
}

fn happen(machine: &Machine, event: MachineEvent, values: &mut Values) {
    match event {
        MachineEvent::Off => {
            values.cut_power();
            machine.trigger_fault(values, "trouble.after_off");
        }
        MachineEvent::Booted { is_cold } => end_boot(machine, values, is_cold),
        MachineEvent::BmcGone { is_ac } => stop_bmc(machine, values, is_ac),
        MachineEvent::BmcBack { is_ac } => start_bmc(machine, values, is_ac),
        MachineEvent::Flashed { job, package } => firmware::finish(machine, values, &job, &package),
    }
}

fn end_boot(machine: &Machine, values: &mut Values, is_cold: bool) {
    values.set("power", "On");
    if values.is("trouble.never_boots", true) {
        return;
    }
    if boots_from_the_network(machine, values) {
        // `netboot.rs` takes over, and schedules another boot when the install has ended.
        values.set(NETBOOT, "firmware");
        forget_boot_override(values);
        return;
    }

    let boots = values.count_up("life.boots");
    values.set("life.booting", false);
    values.replace(
        "host.boot_id",
        format!("00000000-0000-4000-8001-{boots:012}"),
    );
    values.replace("gpu.last.process", "");
    forget_boot_override(values);
    apply_pending_bios_settings(values);
    firmware::activate_at_boot(machine, values, is_cold);
    machine.trigger_fault(values, "trouble.after_boot");
}

fn boots_from_the_network(machine: &Machine, values: &Values) -> bool {
    let is_asked = matches!(values.text("boot.target"), Some("Pxe" | "UefiHttp"));
    let has_server = machine.fleet.boot_server.borrow().is_some();
    is_asked && values.is("boot.enabled", "Once") && has_server
}

fn forget_boot_override(values: &mut Values) {
    if values.is("boot.enabled", "Once") {
        values.set("boot.enabled", "Disabled");
        values.set("boot.target", "None");
    }
}

/// A BMC with the `bios_job` quirk applies them only if a job has been scheduled for that.
fn apply_pending_bios_settings(values: &mut Values) {
    let has_job = values.is("life.bios_job", "Scheduled");
    let needs_no_job = values.is("quirks.bios_job", false);
    if !values.get("bios.pending").is_object() || !(has_job || needs_no_job) {
        return;
    }
    let pending = std::mem::replace(values.slot(["bios", "pending"]), json!({}));
    if values.is("trouble.ignores_bios", false) {
        let settings = merged(values.get("bios.settings").clone(), &pending);
        values.replace("bios.settings", settings);
    }
    if has_job {
        values.replace("life.bios_job", "Completed");
    }
}

fn stop_bmc(machine: &Machine, values: &mut Values, is_ac: bool) {
    if values.is_flashing() {
        // An interrupted flash damages the machine, which is what bringup's guards must prevent.
        values.cancel_events(|pending| matches!(pending.event, MachineEvent::Flashed { .. }));
        values.set("health", "Critical");
    }
    values.set("life.bmc_away", true);
    values.set("life.tasks", json!({}));
    machine.sessions().forget_all();
    values.schedule(MachineEvent::BmcBack { is_ac });
}

fn start_bmc(machine: &Machine, values: &mut Values, is_ac: bool) {
    values.set("life.bmc_away", false);
    values.count_up("life.bmc_boots");
    super::bmc::settings::at_bmc_start(values);
    firmware::activate_at_bmc_start(machine, values, is_ac);
}
