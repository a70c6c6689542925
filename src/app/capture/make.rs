//! Captures one device: reads it, makes what it said fit to send, and saves that in one file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use super::replay::parse_baseline;
use crate::app::context::{JobContext, fetch_passwords};
use crate::app::error::{AppError, Result};
use crate::app::files::{self, Readers};
use crate::app::site::Targets;
use crate::app::visit::{Visit, VisitEnd};
use crate::capture::{
    Capture, IdentityPolicy, SiteDefinitions, SiteKnowledge, SiteNames, anonymous_exceptions,
    pins_only, sanitise,
};
use crate::checks::{Observed, judge};
use crate::config::access::{Route, SshAccess};
use crate::config::cabling::CablingPlan;
use crate::config::definitions;
use crate::config::device::{Device, RackSize};
use crate::config::inventory::Inventory;
use crate::engine::{Engine, origin_of};
use crate::model::evidence::Via;
use crate::model::finding::Status;
use crate::model::text::list;
use crate::run::{Run, Selection};
use crate::store::Passwords;

/// What to capture, and where to save it.
pub struct CaptureJob<'a> {
    pub target: String,
    pub via: Option<Via>,
    pub identities: IdentityPolicy,
    pub path: &'a Path,
}

/// How a capture ended.
pub struct CaptureOutcome {
    /// It has been saved, unless the device said nothing at all.
    pub capture: Capture,
    /// Sentences on where a replay will differ from the device.
    pub warnings: Vec<String>,
    pub was_interrupted: bool,
}

/// Captures the device that the job names. After an interruption, what has been read is saved.
pub async fn capture(context: &JobContext, job: CaptureJob<'_>) -> Result<CaptureOutcome> {
    files::check_new(job.path)?;
    let inventory = context.site.inventory()?;
    let listed = only_device(&inventory, job.target)?;
    let mut visit = Visit::new(context, &inventory, [listed], &[])?;
    visit.run.selection = Selection::facts(job.via).map_err(AppError::usage)?;
    let run = &visit.run;
    let device = &run.devices[0];
    if device.readings.is_some() {
        return Err(AppError::Usage(format!(
            "{0} is read by a command, and a capture holds what Redfish and SSH give; `bringup \
             preflight {0}` saves the command's output with its run",
            device.name
        )));
    }
    if !Via::BOTH
        .iter()
        .any(|via| run.selection.visits(device, *via))
    {
        return Err(AppError::Usage(format!(
            "the inventory gives no address at which to read {} that way; add one, or change --via",
            device.name
        )));
    }

    let passwords = fetch_passwords(run, &run.selection).await?;
    let secrets = passwords_of(device, &passwords);
    let reading = async |engine: &Engine| Ok(engine.capture(run, device).await);
    let (mut capture, was_interrupted) =
        match visit.with_passwords(context, passwords, reading).await? {
            VisitEnd::Finished(capture) => (capture, false),
            VisitEnd::Interrupted(capture) => (capture.ok_or(AppError::Interrupted)?, true),
        };

    let mut warnings = Vec::new();
    capture.baseline = baseline_to_include(run, device, &mut warnings);
    capture.definitions = SiteDefinitions::of(run.registry());
    capture.device.rack_size = rack_size(&inventory, device);
    let (before, serials) = judge_capture(run, &capture);
    let mut names = site_names(&inventory);
    names.serials.extend(serials);
    let site = SiteKnowledge {
        passwords: secrets.iter().map(ExposeSecret::expose_secret).collect(),
        names,
        origin: device.bmc.as_ref().map(origin_of),
    };
    sanitise(&mut capture, &site, job.identities, fastrand::u32(..));
    let (after, _) = judge_capture(run, &capture);
    warnings.extend(warn_of_changes(&before, &after, job.identities));

    if capture.has_records() {
        save(&capture, job.path)?;
    }
    Ok(CaptureOutcome {
        capture,
        warnings,
        was_interrupted,
    })
}

fn only_device(inventory: &Inventory, target: String) -> Result<&Device> {
    match Targets::new(vec![target]).select(inventory)?[..] {
        [device] => Ok(device),
        ref devices => Err(AppError::Usage(format!(
            "a capture holds one device; name one, such as {}",
            list(devices.iter().take(1).map(|device| &device.name))
        ))),
    }
}

/// How many devices the inventory puts in the rack of `device`.
fn rack_size(inventory: &Inventory, device: &Device) -> RackSize {
    let mut size = RackSize::new();
    for other in &inventory.devices {
        if other.rack == device.rack {
            let of_role = size.entry(other.role).or_default();
            *of_role = of_role.saturating_add(1);
        }
    }
    size
}

fn passwords_of(device: &Device, passwords: &Passwords) -> Vec<SecretString> {
    let of_bmc = device.bmc.iter().map(|bmc| &bmc.password);
    let sources = of_bmc.chain(ssh_logins(device).map(|login| &login.password));
    let found = sources.filter_map(|source| passwords.get(source.as_ref()));
    found.cloned().collect()
}

/// The logins on the device's host and on its jump host.
fn ssh_logins(device: &Device) -> impl Iterator<Item = &SshAccess> {
    let jump = match &device.route {
        Route::Jump(jump) => Some(jump),
        Route::Direct | Route::Configured(_) => None,
    };
    device.ssh.iter().chain(jump)
}

/// The identities of the whole site, since a device also mentions its neighbours.
fn site_names(inventory: &Inventory) -> SiteNames {
    let mut names = SiteNames::default();
    for device in &inventory.devices {
        names.hosts.push(device.name.to_string());
        names.labels.push(device.rack.to_string());
        names
            .labels
            .extend(device.groups.iter().map(ToString::to_string));
        names.serials.extend(device.serial.clone());
        names.macs.extend(device.mac.map(String::from));
        if let Some(bmc) = &device.bmc {
            names.hosts.push(bmc.address.host.clone());
            names.users.extend(bmc.user.clone());
        }
        for login in ssh_logins(device) {
            names.hosts.push(login.address.host.clone());
            names.users.extend(login.user.clone());
        }
    }
    // A plan that cannot be read is reported by the commands that need it.
    if let Some(Ok(plan)) = inventory.cabling.as_deref().map(CablingPlan::load) {
        let ends = plan.links.iter().flat_map(|link| &link.ends);
        names.hosts.extend(ends.map(|end| end.device.clone()));
    }
    names
}

/// What a replay needs of the baseline, unless it cannot be parted from the rest of its text.
fn baseline_to_include(run: &Run, device: &Device, warnings: &mut Vec<String>) -> Option<String> {
    let file = run.baselines.get(device.baseline.as_ref()?)?;
    let pins = pins_only(&file.source.text);
    let has_approvers = pins.contains("approver");
    let text = pins + &anonymous_exceptions(&file.baseline, run.started);
    let parsed = parse_baseline(&text, run.registry());
    let is_clean =
        parsed.is_ok_and(|file| file.baseline.commands.is_empty() && file.baseline.bmc.is_empty());
    if is_clean && !has_approvers {
        return Some(text);
    }
    warnings.push(format!(
        "{} is not in the capture, because its commands, exceptions or `bmc` section could not be \
         taken out. Send its pins separately.",
        file.source.label
    ));
    None
}

/// The status of each finding, by the id of its check.
type Statuses = BTreeMap<String, Vec<Status>>;

/// Judges a capture of the run's device from the capture alone. Also returns the serials by which
/// the BMC's dialect knows the machine.
fn judge_capture(run: &Run, capture: &Capture) -> (Statuses, Vec<String>) {
    let mut run = run.clone();
    run.use_definitions(match capture.definitions.registry() {
        Ok(registry) => Arc::new(registry),
        Err(_) => definitions::built_in().clone(),
    });
    let text = capture.baseline.as_deref();
    let baseline = text.and_then(|text| parse_baseline(text, run.registry()).ok());
    let device = &mut run.devices[0];
    device.serial.clone_from(&capture.device.serial);
    device.facility = capture.device.facility.clone();
    if let Some(bmc) = &mut device.bmc {
        bmc.system.clone_from(&capture.device.system);
    }
    device.baseline = baseline.as_ref().map(|file| file.source.label.clone());
    if let Some(file) = baseline {
        run.baselines
            .insert(file.source.label.clone(), Arc::new(file));
    }

    let subject = run.bmc_subject(&run.devices[0]);
    let observed = Observed::new(subject, capture.bmc.as_ref(), capture.host.as_ref());
    let facts = observed
        .bmc
        .as_ref()
        .and_then(|bmc| bmc.facts.as_ref().ok());
    let serials = facts.map(|facts| facts.identity.all_serials.clone());
    let report = judge(&run, &[observed]);
    let mut statuses = Statuses::new();
    for finding in report
        .devices
        .iter()
        .flat_map(|device| device.findings.iter())
    {
        let of_check = statuses.entry(finding.check.to_string()).or_default();
        of_check.push(finding.status);
    }
    (statuses, serials.unwrap_or_default())
}

/// Says so if something that a check reads was taken for a secret or an identity.
fn warn_of_changes(before: &Statuses, after: &Statuses, policy: IdentityPolicy) -> Option<String> {
    let mut changed: Vec<&String> = before.keys().chain(after.keys()).collect();
    changed.retain(|check| before.get(*check) != after.get(*check));
    changed.sort();
    changed.dedup();
    if changed.is_empty() {
        return None;
    }
    let remedy = match policy {
        IdentityPolicy::Replaced => "Say so when you send it, or use --keep-identities.",
        IdentityPolicy::Kept => "Say so when you send it.",
    };
    Some(format!(
        "Something that was removed or replaced changes the result of {}, so a replay will differ \
         there. {remedy}",
        list(changed)
    ))
}

/// Writes the file whole or not at all, with a property to a line so that it can be read.
fn save(capture: &Capture, path: &Path) -> Result<()> {
    let mut bytes = serde_json::to_vec_pretty(capture).map_err(AppError::internal)?;
    bytes.push(b'\n');
    let readers = match capture.identities {
        IdentityPolicy::Replaced => Readers::Anyone,
        IdentityPolicy::Kept => Readers::OwnerOnly,
    };
    files::create(path, &bytes, readers)
}
