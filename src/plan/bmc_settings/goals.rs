//! The goals of `bmc apply`, and what it tells the user about the settings that it leaves alone.

use super::progress::{clock_error, left_to_do};
use crate::checks::{account_problems, protocol_problems};
use crate::facts::bmc::ServerSetting;
use crate::facts::bmc::controls::BmcControls;
use crate::model::finding::{Finding, Status};
use crate::model::servers::{ServerAddress, Service};
use crate::model::text::{count, list};
use crate::plan::device_plan::DevicePlan;
use crate::plan::goal::Goal;
use crate::plan::guards::check_model;
use crate::plan::journal::JournalledChange;
use crate::plan::outcome::ChangeOutcome;
use crate::plan::snapshot::DeviceSnapshot;

/// The goals that give a BMC its pinned servers. Notes for the user go in `plan`.
pub fn goals(
    plan: &mut DevicePlan,
    snapshot: &DeviceSnapshot<'_>,
) -> Result<Vec<Goal>, ChangeOutcome> {
    let pins = &snapshot.baseline().bmc;
    let controls = snapshot.controls()?;
    if Service::ALL.iter().all(|it| pins.servers(*it).is_none()) {
        remark_on_clock(plan, controls, "pin your NTP servers as `bmc.ntp`");
        return Err(ChangeOutcome::unchanged(
            "its baseline pins no NTP or syslog server",
        ));
    }
    plan.notes.extend(check_model(snapshot)?);

    let mut goals = Vec::new();
    let mut starts_ntp = false;
    for service in Service::ALL {
        let Some(pinned) = pins.servers(service) else {
            continue;
        };
        if needs_write(plan, controls, service, pinned)? {
            starts_ntp |= service == Service::Ntp && !pinned.is_empty();
            let servers = pinned.to_vec();
            goals.push(Goal::Servers { service, servers });
        }
    }

    let left = left_to_do(snapshot)?;
    if goals.is_empty() {
        if let Some(outcome) = left {
            return Err(outcome);
        }
        let advice = match pins.servers(Service::Ntp) {
            Some([_, ..]) => "check that the BMC can reach its NTP servers",
            _ => "pin your NTP servers as `bmc.ntp`",
        };
        remark_on_clock(plan, controls, advice);
        return Err(ChangeOutcome::unchanged("it has the pinned servers"));
    }
    if starts_ntp {
        goals.push(Goal::Clock);
    }
    goals.push(Goal::ServersInUse);
    Ok(goals)
}

/// Whether the servers of one service must be written. It refuses a write that cannot succeed.
fn needs_write(
    plan: &mut DevicePlan,
    controls: &BmcControls<'_>,
    service: Service,
    pinned: &[ServerAddress],
) -> Result<bool, ChangeOutcome> {
    let setting = match controls.servers(service) {
        Ok(setting) => setting,
        Err(unread) if unread.is_never_offered => {
            plan.add_note(format!("{}, so they are left to you", unread.why));
            return Ok(false);
        }
        Err(unread) => return Err(unread.into()),
    };
    if setting.meets(pinned) != Some(false) {
        return Ok(false);
    }
    check_can_take(controls, service, &setting, pinned)?;
    if setting.holds(pinned) {
        return Ok(false);
    }
    if setting.is_locked_down {
        plan.add_note("the BMC is in lockdown, and may refuse any change until that is lifted");
    }
    Ok(true)
}

fn check_can_take(
    controls: &BmcControls<'_>,
    service: Service,
    setting: &ServerSetting,
    pinned: &[ServerAddress],
) -> Result<(), ChangeOutcome> {
    if let Some(most) = setting.place.capacity()
        && most < pinned.len()
    {
        let room = count(most, &format!("{service} server"));
        return Err(ChangeOutcome::refused(
            format!(
                "the BMC has room for {room}, and {} are pinned",
                pinned.len()
            ),
            format!("pin fewer in `bmc.{}`", service.key()),
        ));
    }
    if let Some(server) = &setting.over_tls {
        return Err(ChangeOutcome::refused(
            format!("the BMC reaches {server} over TLS, which bringup does not set up or turn off"),
            "change that in the BMC's own interface",
        ));
    }
    if setting.place.yields_to_dhcp && controls.takes_ntp_from_dhcp() {
        return Err(ChangeOutcome::refused(
            format!("the BMC takes its {service} servers from DHCP, and refuses others meanwhile"),
            "have DHCP supply the pinned servers; or turn off `UseNTPServers` for DHCPv4 and DHCPv6 \
             in the BMC, reset it, and run the command again",
        ));
    }
    Ok(())
}

/// Tells the user of a wrong clock that this change will not mend.
fn remark_on_clock(plan: &mut DevicePlan, controls: &BmcControls<'_>, advice: &str) {
    if let Ok(Some(error)) = clock_error(controls) {
        plan.remarks.push(format!("its clock is {error}; {advice}"));
    }
}

/// Tells the user of the accounts and protocols that differ from the baseline.
pub fn remark_on_the_rest(plan: &mut DevicePlan, snapshot: &DeviceSnapshot<'_>) {
    let pins = &snapshot.baseline().bmc;
    let Ok(controls) = snapshot.controls() else {
        return;
    };
    if let Some(allowed) = pins.accounts.as_ref() {
        let problems = account_problems(&controls.accounts(), allowed);
        remark_on(plan, "accounts", &problems);
    }
    if let Some(pins) = pins.protocols.as_ref()
        && let Ok(protocols) = controls.protocols()
    {
        remark_on(plan, "protocols", &protocol_problems(&protocols, pins));
    }
}

fn remark_on(plan: &mut DevicePlan, topic: &str, problems: &[Finding]) {
    let failures = problems.iter().filter(|it| it.status == Status::Fail);
    let names = list(failures.filter_map(|failure| failure.subject.as_ref()));
    if !names.is_empty() {
        let text =
            format!("bringup never changes {topic}, and these differ from the baseline: {names}");
        plan.add_note(&text);
        plan.remarks.push(text);
    }
}

/// Whether an unfinished change may be carried on. It may not once the baseline has other servers.
pub fn can_resume(change: &JournalledChange, snapshot: &DeviceSnapshot<'_>) -> bool {
    let pins = &snapshot.baseline().bmc;
    let is_still_wanted = |goal: &Goal| match goal {
        Goal::Servers { service, servers } => pins.servers(*service) == Some(servers),
        _ => true,
    };
    change.has_started() && change.goals.iter().all(is_still_wanted)
}
