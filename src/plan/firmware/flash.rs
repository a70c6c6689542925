//! Sending a package over Redfish, and telling when it has been written.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::{Flash, parts, shell};
use crate::config::catalogue::{Image, Method, Package};
use crate::facts::bmc::ROOT;
use crate::facts::bmc::controls::{BmcControls, TaskState};
use crate::model::reading::Reading;
use crate::model::version;
use crate::plan::guards::running_update;
use crate::plan::journal::{Reception, Sent};
use crate::plan::{ChangeOutcome, DeviceSnapshot, Intent, Progress, Write};
use crate::platform::on_baseboard;
use crate::platform::writes::Update;

pub fn write(flash: &Flash, sight: &DeviceSnapshot<'_>) -> Result<(String, Write), ChangeOutcome> {
    let catalogue = sight.order.catalogue;
    let listed = catalogue
        .package(&flash.package)
        .and_then(|package| Some((package, package.image.as_ref()?)));
    let (package, image) = listed
        .filter(|(_, image)| image.sha256 == flash.sha256)
        .ok_or_else(|| {
            ChangeOutcome::refused(
                format!(
                    "{} is being flashed, and the catalogue has changed",
                    flash.package
                ),
                "put its entry back",
            )
        })?;
    let (how, write) = match package.is_over_ssh() {
        true => ("over SSH", shell::write(package, image, flash, sight)?),
        false => over_redfish(package, image, flash, sight)?,
    };
    let short_hash: String = flash.sha256.chars().take(12).collect();
    Ok((
        format!("flash {} ({how}; sha256 {short_hash})", flash.package),
        write,
    ))
}

fn over_redfish(
    package: &Package,
    image: &Image,
    flash: &Flash,
    sight: &DeviceSnapshot<'_>,
) -> Result<(&'static str, Write), ChangeOutcome> {
    let (panel, name, image) = (sight.panel()?, &package.name, image.clone());
    let service = panel.update_service()?;
    if let Some((size, limit)) = image
        .size
        .zip(service.largest_image)
        .filter(|(size, limit)| *size as f64 > *limit)
    {
        let why = format!("{name} has {size} bytes, and the BMC takes at most {limit}");
        return Err(ChangeOutcome::refused(
            why,
            "check that it is the right package",
        ));
    }
    let parameters = parameters(package, flash, panel, sight)?;
    let may = |method| [Method::Redfish, method].contains(&package.via);
    let has_targets = parameters["Targets"]
        .as_array()
        .is_some_and(|targets| !targets.is_empty());
    let takes_push =
        (panel.vendor().writes.takes_plain_push || package.via == Method::Push) && !has_targets;
    if let Some(path) = service.multipart.filter(|_| may(Method::Multipart)) {
        let oem = package
            .oem_parameters
            .iter()
            .map(|oem| ("OemParameters", oem.clone().into()));
        let parts = [("UpdateParameters", parameters)]
            .into_iter()
            .chain(oem)
            .collect();
        return Ok(("multipart push", Write::Multipart { path, parts, image }));
    }
    if let Some(path) = service.push.filter(|_| may(Method::Push) && takes_push) {
        return Ok(("plain push", Write::Push { path, image }));
    }
    let path = service
        .simple
        .filter(|_| may(Method::SimpleUpdate))
        .ok_or_else(|| {
            ChangeOutcome::refused(
                format!("the BMC offers no way to take {name}"),
                "check the package's `via` and `targets`",
            )
        })?;
    let served = sight
        .order
        .served_at
        .as_ref()
        .map(|base| format!("{base}/{}/{}", image.sha256, image.name));
    let how = if served.is_some() {
        "SimpleUpdate, from us"
    } else {
        "SimpleUpdate, from a URL whose content is not checked"
    };
    let url = served.or((*package.url).clone()).ok_or_else(|| {
        let remedy = "add --serve with an address of this machine that the BMC can reach, or give the package a `url`";
        ChangeOutcome::refused(format!("the BMC can only fetch {name} for itself"), remedy)
    })?;
    let protocol = url.split(':').take(1).collect::<String>().to_uppercase();
    let mut body = json!({"ImageURI": url, "TransferProtocol": protocol});
    for (key, value) in parameters.as_object().into_iter().flatten() {
        if package.parameters.contains_key(key)
            || (key == "Targets" && has_targets)
            || key.starts_with('@')
            || key == "ForceUpdate"
        {
            body[key] = value.clone();
        }
    }
    Ok((how, Write::Post { path, body }))
}

/// The vendor's usual ones, under the catalogue's.
fn parameters(
    package: &Package,
    flash: &Flash,
    panel: &BmcControls<'_>,
    sight: &DeviceSnapshot<'_>,
) -> Reading<Value> {
    let is_older = |upgrade: &super::Upgrade| {
        upgrade
            .from
            .as_ref()
            .and_then(|from| version::compare(&upgrade.to, from))
            == Some(Ordering::Less)
    };
    let mut parameters = (panel.vendor().writes.update)(&Update {
        system: panel.system_path().unwrap_or(""),
        manager: &panel.controller()?.path,
        has_bmc: package.versions.contains_key("bmc"),
        has_bios: package.versions.contains_key("bios"),
        has_baseboard: flash
            .upgrades
            .iter()
            .any(|upgrade| on_baseboard(&upgrade.part)),
        is_downgrade: sight.order.intent == Intent::Rollback || flash.upgrades.iter().any(is_older),
    });
    if let Some(targets) = &*package.targets {
        let whole = |target: &String| {
            if target.starts_with('/') {
                target.clone()
            } else {
                format!("{ROOT}{target}")
            }
        };
        parameters["Targets"] = targets.iter().map(whole).collect();
    }
    package
        .parameters
        .iter()
        .for_each(|(key, value)| parameters[key] = value.clone());
    Ok(parameters)
}

/// Done means written. Whether it runs is for a later step to read.
pub fn flashed(
    flash: &Flash,
    sent: Option<&Sent>,
    sight: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    let panel = sight.panel()?;
    let runs = || parts::running(&flash.upgrades, sight) == Ok(Progress::DONE);
    if flash.is_over_ssh {
        return shell::flashed(flash, sent, runs, sight);
    }
    let Some(sent) = sent else {
        // Two at once exhaust a BMC's memory.
        let other =
            running_update(sight)?.map(|task| format!("another update is under way ({task})"));
        let other = other.or(panel
            .background_copy()
            .map(|root| format!("{root} is still copying the last image")));
        return Ok(other.map_or_else(
            || Progress::done_if(runs(), "it is ready"),
            Progress::Underway,
        ));
    };
    let task = match task(sent, panel) {
        Err(_) if runs() => return Ok(Progress::DONE),
        task => task?,
    };
    Ok(match task {
        Some(TaskState::Running { percent }) => {
            Progress::Begun(percent.map_or("flashing".into(), |percent| {
                format!("flashing, {percent:.0} %")
            }))
        }
        Some(TaskState::Staged) => Progress::DONE,
        _ if runs() => Progress::DONE,
        Some(TaskState::Failed(why)) => Progress::Stopped(ChangeOutcome::failed(
            format!("{} was not flashed: {why}", flash.package),
            "see the BMC's log",
        )),
        None => Progress::Idle("no task shows it".into()),
    })
}

/// The task that we were given or, failing that, one that has appeared since we sent the package.
fn task(sent: &Sent, panel: &BmcControls<'_>) -> Reading<Option<TaskState>> {
    if let Some(Reception::Accepted { task: Some(path) }) = &sent.reception
        && let Some(state) = panel.task(path)?
    {
        return Ok(Some(state));
    }
    let mut new: Vec<TaskState> = panel
        .update_tasks()?
        .into_iter()
        .filter(|task| !sent.witness.tasks.contains(&task.path))
        .map(|task| task.state)
        .collect();
    // iLO goes on saying how the last update ended.
    let is_news = |state: &TaskState| {
        sent.has_begun || sent.witness.update_state != Some(format!("{state:?}"))
    };
    new.extend(panel.update_service()?.own_state.filter(is_news));
    let running = new
        .iter()
        .position(|state| matches!(state, TaskState::Running { .. }));
    Ok(running.map(|index| new.swap_remove(index)).or(new.pop()))
}
