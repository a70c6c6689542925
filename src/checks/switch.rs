//! NVLink switch trays, by their own operating system.

use super::pins::pinned;
use super::target::Rack;
use super::{Judged, Target, one};
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::list;

pub fn version(target: &Target<'_>) -> Judged {
    let remedy = "install the pinned image; all of a rack's switch trays must run one version";
    one(pinned(
        &target.baseline.software.nvos,
        target.host()?.nvos_version.clone().map(Some),
        "NVOS",
        remedy,
    ))
}

pub fn health(target: &Target<'_>) -> Judged {
    let health = target.host()?.nvos_health.as_ref()?;
    let remedy = "run `nv show system health` on the tray, and mend what it names";
    let finding = match health.status.as_str() {
        "OK" if health.issues.is_empty() => Finding::pass("NVOS reports the tray healthy"),
        _ => Finding::fail("NVOS reports the tray unhealthy", remedy).expected("OK"),
    };
    one(finding.observed(list([&health.status].into_iter().chain(&health.issues))))
}

pub fn controller(rack: &Rack<'_>) -> Option<(Finding, Vec<Name>)> {
    let trays = rack.of_role(Role::NvlinkSwitch);
    trays.first()?;
    let (mut working, mut broken, mut unread) = (Vec::new(), Vec::new(), None);
    for tray in trays.iter().filter(|tray| tray.device.ssh.is_some()) {
        match tray
            .host()
            .and_then(|host| Ok(host.nvlink_controller.as_ref()?))
        {
            Ok(Some(app)) if app.status == "ok" => working.push(tray.device.name.clone()),
            Ok(Some(app)) => broken.push((
                tray.device.name.clone(),
                list([&app.status].into_iter().chain(&app.reason)),
            )),
            Ok(None) => {}
            Err(why) => unread = Some(why),
        }
    }
    let saw_all =
        rack.has_every(Role::NvlinkSwitch) && trays.iter().all(|tray| tray.device.ssh.is_some());
    let fail =
        |message: &str, remedy: &str| Finding::fail(message, remedy).expected("ok on one tray");
    Some(match (working.len(), unread) {
        (2.., _) => {
            let finding = fail(
                "more than one switch tray runs NMX-C",
                "leave the cluster enabled on one tray only",
            );
            (
                finding.observed(format!("ok on {}", fold(&working))),
                working,
            )
        }
        (1, None) => (
            Finding::pass("NMX-C runs").observed(format!("ok on {}", fold(&working))),
            Vec::new(),
        ),
        (0, _) if !broken.is_empty() => {
            let finding = fail(
                "NMX-C, the rack's fabric manager, is not healthy",
                "run `nv show cluster apps` on that tray, and restart it",
            );
            (
                finding.observed(list(broken.iter().map(|(_, state)| state))),
                broken.into_iter().map(|(name, _)| name).collect(),
            )
        }
        (_, Some(unread)) => (unread.into(), Vec::new()),
        (_, None) if saw_all => (
            fail(
                "no switch tray runs NMX-C",
                "run `nv set cluster state enabled` on one, and apply it",
            )
            .observed("none"),
            Vec::new(),
        ),
        (_, None) => (
            Finding::skipped("needs every switch tray of the rack, over SSH"),
            Vec::new(),
        ),
    })
}
