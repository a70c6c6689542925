//! How to see that a BMC has taken its servers, and what has become of its clock.

use crate::checks::{RESET_THE_BMC, is_clock_right, judge_servers};
use crate::facts::bmc::controls::BmcControls;
use crate::model::reading::Reading;
use crate::model::servers::{ServerAddress, Service};
use crate::model::text::count;
use crate::plan::outcome::{ChangeOutcome, ChangeStatus};
use crate::plan::progress::Progress;
use crate::plan::snapshot::DeviceSnapshot;

/// Whether the BMC shows the servers that were written.
pub fn servers_progress(
    service: Service,
    servers: &[ServerAddress],
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    let setting = snapshot.controls()?.servers(service)?;
    let shows = format!("the BMC shows: {setting}");
    Ok(Progress::done_if(setting.holds(servers), shows))
}

/// Whether the clock has come right, now that the BMC has NTP servers.
pub fn clock_progress(snapshot: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let controls = snapshot.controls()?;
    if let Some(error) = clock_error(controls)? {
        // The next step says that the BMC needs a reset. Until then, there is nothing to wait for.
        if controls.servers(Service::Ntp)?.awaits_reset {
            return Ok(Progress::Done(Some(format!("its clock is still {error}"))));
        }
        return Ok(Progress::Idle(format!("its clock is still {error}")));
    }
    let remark = match controls.manager()?.time {
        Some(_) => "its clock is right",
        None => "the BMC does not report its time",
    };
    Ok(Progress::Done(Some(remark.into())))
}

/// How the BMC's clock is wrong, such as "3 days behind". `None` if it is right, or is not shown.
pub(super) fn clock_error(controls: &BmcControls<'_>) -> Reading<Option<String>> {
    let manager = controls.manager()?;
    if manager.time.is_none() || is_clock_right(manager.skew) {
        return Ok(None);
    }
    let Some(skew) = manager.skew else {
        return Ok(Some("unreadable".into()));
    };
    let minutes = skew.as_mins().unsigned_abs() as usize;
    let amount = match minutes {
        0..120 => count(minutes, "minute"),
        120..2880 => count(minutes / 60, "hour"),
        _ => count(minutes / (24 * 60), "day"),
    };
    let direction = if skew.is_negative() {
        "behind"
    } else {
        "ahead"
    };
    Ok(Some(format!("{amount} {direction}")))
}

/// Whether every pinned server is in use.
pub fn in_use_progress(snapshot: &DeviceSnapshot<'_>) -> Reading<Progress> {
    Ok(match left_to_do(snapshot)? {
        None => Progress::DONE,
        // A BMC may take a moment to use what it has been given.
        Some(outcome) if outcome.status == ChangeStatus::Failed => {
            Progress::Idle(outcome.reason().into())
        }
        Some(outcome) => Progress::Stopped(outcome),
    })
}

/// How the change ends if nothing more is written. `None` if the BMC uses every pinned server.
pub(super) fn left_to_do(snapshot: &DeviceSnapshot<'_>) -> Reading<Option<ChangeOutcome>> {
    let controls = snapshot.controls()?;
    let mut outcomes = Vec::new();
    for service in Service::ALL {
        if let Some(pinned) = snapshot.baseline().bmc.servers(service) {
            outcomes.extend(left_of_service(controls, service, pinned)?);
        }
    }
    Ok(outcomes.into_iter().reduce(combined))
}

fn left_of_service(
    controls: &BmcControls<'_>,
    service: Service,
    pinned: &[ServerAddress],
) -> Reading<Option<ChangeOutcome>> {
    let setting = match controls.servers(service) {
        Ok(setting) => setting,
        Err(unread) if unread.is_never_offered => {
            let status = ChangeStatus::Manual;
            let outcome = ChangeOutcome::from(unread);
            return Ok(Some(ChangeOutcome { status, ..outcome }));
        }
        Err(unread) => return Err(unread),
    };
    // A BMC that can defer its servers until a reset may do so without showing the sign of it.
    let is_deferred = setting.holds(pinned) && setting.place.awaits_reset.is_some();
    Ok(match setting.meets(pinned) {
        Some(true) => None,
        Some(false) if is_deferred => Some(ChangeOutcome::new(
            ChangeStatus::Pending,
            format!("the BMC will use the {service} servers once it has been reset"),
            RESET_THE_BMC,
        )),
        Some(false) => Some(ChangeOutcome::failed(
            format!("the pinned {service} servers are not in use: {setting}"),
            "look at the settings in the BMC's own interface",
        )),
        None => {
            let finding = judge_servers(service, &setting, pinned);
            Some(ChangeOutcome::of_finding(ChangeStatus::Manual, &finding))
        }
    })
}

/// One outcome that has the worse status of two, and the words of both.
fn combined(first: ChangeOutcome, second: ChangeOutcome) -> ChangeOutcome {
    let is_second_worse =
        first.status == ChangeStatus::Pending || second.status == ChangeStatus::Failed;
    let status = if is_second_worse {
        second.status
    } else {
        first.status
    };
    let message = format!("{}; {}", first.reason(), second.reason());
    let remedies: Vec<String> = first.remedy.into_iter().chain(second.remedy).collect();
    ChangeOutcome::new(status, message, remedies.join("; "))
}
