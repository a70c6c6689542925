//! Changes devices: chooses them and their neighbours, plans, asks, and carries the plan out.
//! The power, BIOS, firmware and BMC commands all come here.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use tokio::net::TcpListener;

use super::context::JobContext;
use super::error::{AppError, Result};
use super::known_leaks;
use super::operator::Operator;
use super::password_rotation::PasswordRotation;
use super::site::{Site, Targets};
use super::visit::{Visit, VisitEnd};
use crate::bootserver::packages;
use crate::config::catalogue::{Catalogue, CatalogueLocation};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::targets;
use crate::engine::{Changer, DraftPlan, Engine};
use crate::model::evidence::Via;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::count;
use crate::plan::{ChangePlan, ChangeRequest, ChangeStatus, Intent, Overrides};
use crate::report;
use crate::store::StoreError;

/// A change, as the operator asked for it.
pub struct ChangeJob {
    pub intent: Intent,
    pub targets: Targets,
    pub mode: ChangeMode,
    pub overrides: Overrides,
    /// The least time between two power-ons in one rack. None leaves that to the engine.
    pub stagger: Option<Duration>,
    /// Baseline files to use in place of the devices' own.
    pub baselines: Vec<PathBuf>,
    /// Only a firmware change has this.
    pub rollout: Option<Rollout>,
    /// Only a change of passwords has this.
    pub rotation: Option<PasswordRotation>,
}

impl ChangeJob {
    /// Whether this is `power off --force`.
    pub fn is_emergency_stop(&self) -> bool {
        self.intent == Intent::Off && self.overrides.force
    }
}

/// Whether a plan is carried out.
#[derive(Clone, Copy, PartialEq)]
pub enum ChangeMode {
    /// It is only shown.
    DryRun,
    AskFirst,
    /// The operator has agreed in advance.
    AssumeYes,
}

impl ChangeMode {
    /// The mode that `--dry-run` and `--yes` ask for.
    pub fn from_flags(dry_run: bool, yes: bool) -> Self {
        if dry_run {
            Self::DryRun
        } else if yes {
            Self::AssumeYes
        } else {
            Self::AskFirst
        }
    }
}

/// How firmware is rolled out.
pub struct Rollout {
    /// The catalogue of packages, in place of the inventory's.
    pub catalogue: Option<PathBuf>,
    /// How many devices go at once, after the first of each role.
    pub wave_size: NonZeroUsize,
    /// How many devices may end badly before the rest are left alone.
    pub failure_budget: usize,
    /// Where to serve the packages over HTTP, for BMCs that can only fetch them.
    pub serve_at: Option<SocketAddr>,
}

/// A plan as it ended, or as it would run.
pub struct ChangeResult {
    pub plan: ChangePlan,
    pub is_dry_run: bool,
    /// How many of the plan's notes the operator saw before it was carried out.
    pub notes_shown: usize,
}

/// What [`change`] gives.
pub struct ChangeEnd {
    pub result: ChangeResult,
    /// Why a journal could not be written. What happened to the devices is worth showing first.
    pub store_error: Option<StoreError>,
}

/// Plans a change and, unless it is a dry run, carries it out once the operator has agreed.
pub async fn change(context: &JobContext, job: &ChangeJob) -> Result<VisitEnd<ChangeEnd>> {
    if job.is_emergency_stop() {
        return emergency_stop(context, job).await;
    }
    let mut inventory = context.site.inventory()?;
    let catalogue = load_catalogue(job, &mut inventory)?;
    let scope = Scope::choose(job, &inventory, &catalogue)?;
    let involved = inventory
        .devices
        .iter()
        .filter(|device| scope.involves(device));
    let mut visit = if job.intent.may_start_hosts() {
        Visit::with_cooling(context, &inventory, involved, &job.baselines)?
    } else {
        Visit::new(context, &inventory, involved, &job.baselines)?
    };
    let new_passwords = match &job.rotation {
        Some(rotation) => rotation.prepare(&context.site, &mut visit).await?,
        None => HashMap::new(),
    };
    let listener = listen_for_bmcs(job).await?;

    let mut request = ChangeRequest::new(&visit.run, job.intent);
    request.overrides = job.overrides;
    request.catalogue = &catalogue;
    if let Some(Ok(address)) = listener.as_ref().map(TcpListener::local_addr) {
        request.served_at = Some(format!("http://{address}"));
    }
    let devices = &visit.run.devices;
    let chosen: Vec<&Device> = devices
        .iter()
        .filter(|device| scope.is_chosen(device))
        .collect();
    let neighbours: Vec<&Device> = devices
        .iter()
        .filter(|device| scope.is_neighbour(device))
        .collect();
    let is_dry_run = job.mode == ChangeMode::DryRun;

    let plan_and_act = async |engine: &Engine| {
        let mut changer = Changer::new(engine, &request);
        changer.new_passwords = new_passwords;
        changer.add_cooling_units(&visit.cooling_units);
        changer.surroundings = visit.surroundings(&inventory, &job.targets);
        if let Some(stagger) = job.stagger {
            changer.stagger = stagger;
        }
        // The draft holds the claims on the devices, so it must live until the work is done.
        let mut draft = changer.draft(&chosen, &neighbours, is_dry_run).await?;
        arrange(&mut draft, job, &request);
        draft.plan.notes.extend(scope.left_out_notes.clone());
        let leak_note = known_leaks::note(&context.site, &inventory, &draft.plan);
        draft.plan.notes.extend(leak_note);

        let mut notes_shown = 0;
        if !is_dry_run {
            note_hosts_found_on(&context.site, &draft.plan);
            notes_shown =
                get_consent(context.operator.as_ref(), &changer, &draft.plan, job.mode).await?;
            let _serving =
                listener.map(|listener| packages::serve(listener, changer.images(&draft.plan)));
            let budget = job
                .rollout
                .as_ref()
                .map_or(0, |rollout| rollout.failure_budget);
            changer.carry_out(&mut draft.plan, budget).await;
        }
        let result = ChangeResult {
            plan: draft.plan,
            is_dry_run,
            notes_shown,
        };
        Ok(ChangeEnd {
            result,
            store_error: changer.into_store_error(),
        })
    };
    let via = if request.asks_hosts() {
        None
    } else {
        Some(Via::Bmc)
    };
    visit.with_engine(context, via, plan_and_act).await
}

/// Tells `status` of the hosts that `power on` has found to be on already.
fn note_hosts_found_on(site: &Site, plan: &ChangePlan) {
    if !plan.command.is(Intent::On) {
        return;
    }
    let store = site.store(plan.simulated);
    for device in &plan.devices {
        if device.outcome.status == ChangeStatus::Unchanged {
            // This only improves advice, and so must not stop the change.
            _ = store.save_found_on(&device.name, Timestamp::now());
        }
    }
}

/// `power off --force`. It goes on without whatever it can do without: a baseline, the state
/// folder, and the devices that have no password or are slow to answer.
async fn emergency_stop(context: &JobContext, job: &ChangeJob) -> Result<VisitEnd<ChangeEnd>> {
    let (inventory, baseline_errors) = context.site.inventory_despite_baselines()?;
    let scope = Scope::choose(job, &inventory, &Catalogue::default())?;
    let devices = inventory.devices.iter();
    let involved = devices.filter(|device| scope.involves(device));
    let visit = Visit::new(context, &inventory, involved, &[])?;
    let (passwords, missing_credentials) = visit.bmc_passwords_where_found().await?;

    let mut request = ChangeRequest::new(&visit.run, job.intent);
    request.overrides = job.overrides;
    let devices = visit.run.devices.iter();
    let chosen: Vec<&Device> = devices.filter(|device| scope.is_chosen(device)).collect();
    let mut notes = vec![
        "With --force, bringup does not check for GPU work or for firmware updates.".to_owned(),
    ];
    notes.extend(scope.left_out_notes.clone());
    for error in baseline_errors {
        let first_line = error.to_string().lines().next().unwrap_or("").to_owned();
        notes.push(format!(
            "A baseline cannot be loaded, and is not needed: {first_line}"
        ));
    }
    let is_dry_run = job.mode == ChangeMode::DryRun;

    let plan_and_act = async |engine: &Engine| {
        let mut changer = Changer::new(engine, &request);
        changer.surroundings = visit.surroundings(&inventory, &job.targets);
        changer.missing_credentials = missing_credentials;
        let mut notes_shown = 0;
        let mut plan = if is_dry_run {
            let mut plan = changer.draft(&chosen, &[], is_dry_run).await?.plan;
            plan.arrange(&request);
            plan.notes.extend(notes);
            plan
        } else {
            let confirm = async |plan: &mut ChangePlan| -> Result<()> {
                plan.notes.extend(notes);
                let operator = context.operator.as_ref();
                notes_shown = get_consent(operator, &changer, plan, job.mode).await?;
                Ok(())
            };
            changer.cut_power(&chosen, confirm).await?
        };
        changer.report_unrecorded_keys(&mut plan);
        let result = ChangeResult {
            plan,
            is_dry_run,
            notes_shown,
        };
        Ok(ChangeEnd {
            result,
            store_error: changer.into_store_error(),
        })
    };
    visit.with_passwords(context, passwords, plan_and_act).await
}

/// Loads a firmware change's catalogue. One that the operator named is put in the inventory, where
/// the simulator finds it too.
fn load_catalogue(job: &ChangeJob, inventory: &mut Inventory) -> Result<Catalogue> {
    let Some(rollout) = &job.rollout else {
        return Ok(Catalogue::default());
    };
    if let Some(path) = &rollout.catalogue {
        inventory.catalogue = Some(CatalogueLocation::File(path.clone()));
    }
    match &inventory.catalogue {
        Some(place) => Ok(Catalogue::load(place)?),
        None => Err(AppError::Usage(format!(
            "{} names no `catalogue`; add one, or give --catalogue FILE",
            inventory.label
        ))),
    }
}

/// The devices that a change is for, and the neighbours that its guards must look at.
struct Scope<'a> {
    chosen: HashSet<&'a Name>,
    /// The racks in which the change can affect devices that were not chosen.
    affected_racks: HashSet<&'a Name>,
    /// The devices that the operator excluded. A coupled set may leave them behind.
    excluded: HashSet<&'a Name>,
    /// Say which targets the change does not apply to.
    left_out_notes: Vec<String>,
}

impl<'a> Scope<'a> {
    fn choose(job: &ChangeJob, inventory: &'a Inventory, catalogue: &Catalogue) -> Result<Self> {
        // Some roles take a change only when they are named, and not as members of a rack or group.
        let named = targets::named(&job.targets.include);
        let (applies_to_role, rule) = job.intent.scope();
        let is_chosen =
            |device: &&Device| applies_to_role(device.role) || named.contains(device.name.as_str());
        let targeted = job.targets.select(inventory)?;
        let (equipment, machines): (Vec<_>, Vec<_>) = targeted
            .into_iter()
            .partition(|device| device.role.is_facility_equipment());
        let (chosen, left_out): (Vec<_>, Vec<_>) = machines.into_iter().partition(is_chosen);

        let mut left_out_notes = Vec::new();
        if !left_out.is_empty() {
            let names = fold(left_out.iter().map(|device| &device.name));
            left_out_notes.push(format!(
                "{rule} only when named, so these are left out: {names}."
            ));
        }
        if !equipment.is_empty() {
            let names = fold(equipment.iter().map(|device| &device.name));
            left_out_notes.push(format!(
                "bringup never writes to a PDU or a CDU, so these are left out: {names}."
            ));
        }
        if chosen.is_empty() {
            return Err(AppError::Usage(left_out_notes.join(" ")));
        }

        // Packages in a set must match across a rack, and a rack's hosts depend on its switch trays
        // and power shelves.
        let has_package_sets = catalogue
            .packages
            .iter()
            .any(|package| package.set.is_some());
        let mut affected_racks = HashSet::new();
        for device in &chosen {
            let serves_its_rack = device.role != Role::Compute;
            if has_package_sets || (serves_its_rack && job.intent.may_take_hosts_down()) {
                affected_racks.insert(&device.rack);
            }
        }

        Ok(Self {
            chosen: chosen.into_iter().map(|device| &device.name).collect(),
            affected_racks,
            excluded: job.targets.excluded(inventory),
            left_out_notes,
        })
    }

    fn involves(&self, device: &Device) -> bool {
        let is_affected = self.affected_racks.contains(&device.rack);
        self.is_chosen(device) || (is_affected && !device.role.is_facility_equipment())
    }

    fn is_chosen(&self, device: &Device) -> bool {
        self.chosen.contains(&device.name)
    }

    /// Whether a device that is involved is to be looked at, and not changed.
    fn is_neighbour(&self, device: &Device) -> bool {
        !self.is_chosen(device) && !self.excluded.contains(&device.name)
    }
}

/// Opens the port from which BMCs fetch packages, if the operator asked for one.
async fn listen_for_bmcs(job: &ChangeJob) -> Result<Option<TcpListener>> {
    let Some(address) = job.rollout.as_ref().and_then(|rollout| rollout.serve_at) else {
        return Ok(None);
    };
    let unusable = |reason: &str| {
        AppError::Usage(format!(
            "cannot serve on {address}: {reason}; give an address of this machine that the BMCs \
             can reach"
        ))
    };
    if address.ip().is_unspecified() {
        return Err(unusable("a BMC cannot be sent there"));
    }
    match TcpListener::bind(address).await {
        Ok(listener) => Ok(Some(listener)),
        Err(error) => Err(unusable(&error.to_string())),
    }
}

/// Puts the plan's devices in waves, and adds the notes that depend on the operator's options.
fn arrange(draft: &mut DraftPlan, job: &ChangeJob, request: &ChangeRequest<'_>) {
    let plan = &mut draft.plan;
    if let Some(rollout) = &job.rollout {
        plan.arrange_rollout(rollout.wave_size, &draft.histories);
        if plan.waves.len() > 1 {
            plan.notes.push(format!(
                "Each device's health is checked before the next wave, and the budget is {}.",
                count(rollout.failure_budget, "failure")
            ));
        }
    } else {
        plan.arrange(request);
    }
    if let Some(note) = job.rotation.as_ref().and_then(PasswordRotation::note) {
        plan.notes.push(note);
    }
}

/// Shows the plan and gets the operator's consent. Returns how many of its notes were shown.
///
/// A script must give `--yes` even when there turns out to be nothing to do, so that a missing flag
/// is found at once and not on the day that it matters.
pub(super) async fn get_consent(
    operator: &dyn Operator,
    changer: &Changer<'_>,
    plan: &ChangePlan,
    mode: ChangeMode,
) -> Result<usize> {
    let description = report::change::plan(plan, operator.is_verbose());
    let has_work = plan.planned().next().is_some();
    if mode != ChangeMode::AssumeYes && (has_work || !operator.can_be_asked()) {
        let answer = changer
            .unless_interrupted(operator.confirm(description))
            .await;
        if answer != Some(true) {
            return Err(AppError::usage(
                "nothing was changed; answer yes, or add --yes where there is no terminal",
            ));
        }
    } else if has_work {
        operator.say(&description);
    }
    Ok(if has_work { plan.notes.len() } else { 0 })
}
