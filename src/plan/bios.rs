//! BIOS settings: what differs from the baseline, and whether it is pending or applied.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::journal::{Reception, Sent};
use super::{
    ChangeOutcome, ChangeStatus, DevicePlan, DeviceSnapshot, Goal, Progress, Write, guards, power,
};
use crate::checks::names_setting;
use crate::config::pin::{Pin, bounds};
use crate::facts::bmc::controls::{BiosControls, Rule};
use crate::model::evidence::REDACTED;
use crate::model::name::Role;
use crate::model::reading::Reading;
use crate::model::text::{did_you_mean, list};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub name: String,
    pub from: Value,
    pub to: Value,
}

/// A row of `bios show`.
#[derive(Serialize)]
pub struct Shown {
    pub name: String,
    /// None for a pin that names no setting.
    pub value: Option<Value>,
    pub pending: Option<Value>,
    pub pinned: Option<String>,
    /// Whether both values are as pinned.
    pub as_pinned: Option<bool>,
}

pub fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), |text| text.trim().into())
}

fn meets(pin: &Pin, value: &Value) -> bool {
    pin.allows(&text(value)) == Some(true)
}

pub fn show(sight: &DeviceSnapshot<'_>) -> Reading<Vec<Shown>> {
    let (bios, pins) = (sight.panel()?.bios()?, &sight.baseline().bios);
    let row = |(name, value): (&String, &Value)| {
        let own: Vec<&Pin> = pins
            .iter()
            .filter(|(pattern, _)| names_setting(pattern, name))
            .map(|(_, pin)| pin)
            .collect();
        let pending = bios.pending.get(name);
        let is_met = own.iter().all(|pin| {
            pending
                .into_iter()
                .chain([value])
                .all(|value| meets(pin, value))
        });
        let pinned = Some(list(&own)).filter(|_| !own.is_empty());
        Shown {
            name: name.clone(),
            value: Some(value.clone()),
            pending: pending.cloned(),
            as_pinned: pinned.is_some().then_some(is_met),
            pinned,
        }
    };
    let unmatched = pins
        .iter()
        .filter(|(pattern, _)| !bios.current.keys().any(|name| names_setting(pattern, name)));
    let missing = unmatched.map(|(pattern, pin)| Shown {
        name: pattern.clone(),
        value: None,
        pending: None,
        pinned: Some(pin.to_string()),
        as_pinned: Some(false),
    });
    Ok(bios.current.iter().map(row).chain(missing).collect())
}

pub fn waiting() -> ChangeOutcome {
    ChangeOutcome::new(
        ChangeStatus::Pending,
        "the next boot will apply it",
        "run the command again with --reboot",
    )
}

pub(super) fn goals(
    work: &mut DevicePlan,
    sight: &DeviceSnapshot<'_>,
    reboot: bool,
) -> Result<Vec<Goal>, ChangeOutcome> {
    if sight.baseline().bios.is_empty() || sight.device.role != Role::Compute {
        return Err(ChangeOutcome::saying(
            ChangeStatus::Unchanged,
            "its baseline pins no BIOS setting",
        ));
    }
    guards::model(sight)?;
    let (panel, bios) = (sight.panel()?, sight.panel()?.bios()?);
    let wanted = differences(work, &bios, sight)?;
    let is_pending = |setting: &&Setting| bios.pending.get(&setting.name) == Some(&setting.to);
    let writes: Vec<Setting> = wanted
        .iter()
        .filter(|setting| !is_pending(setting))
        .cloned()
        .collect();
    // One that only takes back a pending value needs no boot.
    let changes: Vec<Setting> = wanted
        .iter()
        .filter(|setting| setting.from != setting.to)
        .cloned()
        .collect();
    let job = panel.open_bios_job()?;
    if wanted.is_empty() && job.is_none() {
        return Err(ChangeOutcome::saying(
            ChangeStatus::Unchanged,
            "every pinned setting is applied",
        ));
    }
    if let Some(job) = job.as_ref().filter(|_| !writes.is_empty()) {
        let remedy = "reboot so that it runs, or delete it in the BMC; then run the command again";
        return Err(ChangeOutcome::refused(
            format!("the BIOS job {job} is waiting, and no change is taken until it ends"),
            remedy,
        ));
    }
    let mut goals = Vec::from_iter((!writes.is_empty()).then(|| Goal::BiosPending(writes)));
    goals.extend(
        (panel.job_queue()?.is_some() && job.is_none() && !changes.is_empty())
            .then_some(Goal::BiosJob),
    );
    if reboot && (!changes.is_empty() || job.is_some()) {
        let others = bios
            .pending
            .keys()
            .filter(|name| wanted.iter().all(|setting| setting.name != **name));
        let others = Some(list(others)).filter(|names| !names.is_empty());
        work.notes.extend(
            others.map(|names| format!("the boot also applies what was pending already: {names}")),
        );
        goals.extend(
            power::restart(sight)?
                .into_iter()
                .chain([Goal::BiosApplied(changes)]),
        );
    }
    if goals.is_empty() {
        Err(waiting())
    } else {
        Ok(goals)
    }
}

/// The pinned settings that are not as pinned, now or after the next boot.
fn differences(
    work: &mut DevicePlan,
    bios: &BiosControls,
    sight: &DeviceSnapshot<'_>,
) -> Result<Vec<Setting>, ChangeOutcome> {
    let mut wanted: Vec<Setting> = Vec::new();
    for (pattern, pin) in &sight.baseline().bios {
        let named: Vec<_> = bios
            .current
            .iter()
            .filter(|(name, _)| names_setting(pattern, name))
            .collect();
        if named.is_empty() {
            let hint = did_you_mean(pattern, bios.current.keys().map(String::as_str));
            let remedy = format!("`bringup bios show DEVICE --all` lists the names{hint}");
            return Err(ChangeOutcome::refused(
                format!("the BIOS has no setting {pattern}"),
                remedy,
            ));
        }
        for (name, now) in named {
            let to = match bios.pending.get(name) {
                None if meets(pin, now) => continue,
                Some(pending) if meets(pin, pending) && meets(pin, now) => continue,
                Some(pending) if meets(pin, pending) => pending.clone(),
                _ if meets(pin, now) => now.clone(),
                _ => {
                    let rule = sight.panel()?.bios_rule(name);
                    let note = rule.as_ref().map_or(
                        Some("has no entry in a registry, so its value is not validated"),
                        |rule| {
                            rule.is_read_only.then_some(
                                "is read-only for now, by the registry, and may be ignored",
                            )
                        },
                    );
                    work.notes.extend(note.map(|note| format!("{name} {note}")));
                    value(pin, now, rule.as_ref()).map_err(|why| {
                        ChangeOutcome::refused(format!("{name} {why}"), "correct the baseline")
                    })?
                }
            };
            wanted.push(Setting {
                name: name.clone(),
                from: now.clone(),
                to,
            });
        }
    }
    let mut pins = sight.baseline().bios.iter();
    let after = |name: &String| {
        wanted
            .iter()
            .rfind(|setting| setting.name == *name)
            .map(|setting| &setting.to)
    };
    let is_broken = |(pattern, pin): &(&String, &Pin)| {
        bios.current.keys().any(|name| {
            names_setting(pattern, name) && after(name).is_some_and(|to| !meets(pin, to))
        })
    };
    match pins.find(is_broken) {
        Some((pattern, _)) => Err(ChangeOutcome::refused(
            format!("another pin contradicts that of {pattern}"),
            "correct the baseline",
        )),
        None => Ok(wanted),
    }
}

/// A value that the pin allows, of the JSON type that the setting has now.
fn value(pin: &Pin, now: &Value, rule: Option<&Rule>) -> Result<Value, String> {
    if now == REDACTED || now.is_null() || rule.is_some_and(|rule| rule.is_password) {
        return Err("is a password, or cannot be read back".into());
    }
    // Supermicro's `Bios` holds the names that are shown, and other vendors' the names proper.
    let values = rule.map_or(&[][..], |rule| &rule.values);
    let spelling = usize::from(
        !values.iter().any(|[name, _]| *name == Some(text(now)))
            && values.iter().any(|[_, shown]| *shown == Some(text(now))),
    );
    let listed: Vec<&String> = values
        .iter()
        .filter_map(|names| names[spelling].as_ref())
        .collect();
    let exact = pin
        .choices()
        .iter()
        .filter(|choice| !choice.contains(['*', '?']) && bounds(choice).is_none());
    let mut candidates = exact
        .filter(|choice| listed.is_empty() || listed.contains(choice))
        .chain(listed.iter().copied());
    let chosen = candidates
        .find(|choice| pin.allows(choice) == Some(true))
        .ok_or_else(|| match listed.is_empty() {
            true => format!("is pinned as {pin}, which is no one value to set"),
            false => format!("cannot be {pin}; it takes {}", list(&listed)),
        })?;
    let (value, size) = match now {
        Value::Bool(_) => (
            chosen
                .parse::<bool>()
                .map_err(|_| format!("takes true or false, and not {chosen}"))?
                .into(),
            None,
        ),
        Value::Number(_) => {
            let number = chosen
                .parse::<i64>()
                .map_err(|_| format!("takes a whole number, and not {chosen}"))?;
            (number.into(), Some(number as f64))
        }
        _ => (
            chosen.as_str().into(),
            listed.is_empty().then_some(chosen.len() as f64),
        ),
    };
    match (size, rule.map(|rule| rule.range)) {
        (Some(size), Some([low, high]))
            if low.is_some_and(|low| size < low) || high.is_some_and(|high| size > high) =>
        {
            let [low, high] =
                [low, high].map(|end| end.map_or_else(String::new, |end| end.to_string()));
            Err(format!(
                "cannot be {chosen}; its {} is {low}..{high}",
                if now.is_number() { "range" } else { "length" }
            ))
        }
        _ => Ok(value),
    }
}

pub(super) fn write(
    settings: &[Setting],
    sight: &DeviceSnapshot<'_>,
) -> Result<(String, Write), ChangeOutcome> {
    let (panel, bios) = (sight.panel()?, sight.panel()?.bios()?);
    let attributes: Map<String, Value> = settings
        .iter()
        .map(|setting| (setting.name.clone(), setting.to.clone()))
        .collect();
    let mut body = json!({"Attributes": attributes});
    if panel.job_queue()?.is_some() && bios.applies_on_reset {
        body["@Redfish.SettingsApplyTime"] = json!({"ApplyTime": "OnReset"});
    }
    let words = settings
        .iter()
        .map(|Setting { name, from, to }| match from == to {
            true => format!("{name} back to {}", text(to)),
            false => format!("{name} from {} to {}", text(from), text(to)),
        });
    Ok((
        format!("set {}", list(words)),
        Write::patch(bios.path, body),
    ))
}

pub(super) fn job(sight: &DeviceSnapshot<'_>) -> Result<(String, Write), ChangeOutcome> {
    let panel = sight.panel()?;
    let path = panel.job_queue()?.ok_or_else(|| {
        ChangeOutcome::refused("the BMC has no job queue", "run the command again")
    })?;
    let write = Write::Post {
        path,
        body: json!({"TargetSettingsURI": panel.bios()?.path}),
    };
    Ok((
        "schedule the job that applies them, unless the BMC has done so".into(),
        write,
    ))
}

fn unmet(settings: &[Setting], shown: impl Fn(&str) -> Option<Value>) -> Progress {
    let wrong = settings.iter().filter_map(|setting| {
        let now = shown(&setting.name).map_or("missing".into(), |now| text(&now));
        (now != text(&setting.to)).then(|| format!("{} is {now}", setting.name))
    });
    let wrong = list(wrong);
    Progress::done_if(wrong.is_empty(), wrong)
}

pub(super) fn pending(
    settings: &[Setting],
    sent: Option<&Sent>,
    sight: &DeviceSnapshot<'_>,
) -> Reading<Progress> {
    let (panel, bios) = (sight.panel()?, sight.panel()?.bios()?);
    // A job that has been announced must be waited for, or we would make a second.
    let has_job = sent
        .is_some_and(|sent| matches!(sent.reception, Some(Reception::Accepted { task: Some(_) })));
    if has_job && panel.job_queue()?.is_some() && panel.open_bios_job()?.is_none() {
        return Ok(Progress::Idle(
            "the job that it announced is not in the queue".into(),
        ));
    }
    Ok(unmet(settings, |name| {
        bios.pending.get(name).or(bios.current.get(name)).cloned()
    }))
}

pub(super) fn applied(settings: &[Setting], sight: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let (panel, bios) = (sight.panel()?, sight.panel()?.bios()?);
    // `Bios` may show the new values before the job ends.
    if let Some(job) = panel.open_bios_job()? {
        return Ok(Progress::Underway(format!("the job {job} has not ended")));
    }
    Ok(
        match (
            unmet(settings, |name| bios.current.get(name).cloned()),
            bios.complaint,
        ) {
            (Progress::Idle(wrong), Some(complaint)) => {
                Progress::Idle(format!("{wrong} ({complaint})"))
            }
            (progress, _) => progress,
        },
    )
}
