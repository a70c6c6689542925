//! The steps of `provision`: plan, confirm, serve the boot files, install, and run a preflight.

use std::net::SocketAddr;
use std::num::NonZeroUsize;

use super::install_jobs::{boots_over_http, install_jobs};
use super::warnings::NextPlaybook;
use crate::app::change::{ChangeMode, ChangeResult, get_consent};
use crate::app::collect::{RunRequest, collect};
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::installs::{BootSocket, InstallInputs, ListenOptions, read_macs};
use crate::app::known_leaks;
use crate::app::site::Targets;
use crate::app::visit::{Visit, VisitEnd};
use crate::config::device::Device;
use crate::engine::{Changer, Engine};
use crate::model::finding::{Report, Verdict};
use crate::model::text::count;
use crate::plan::provision::InstallJobs;
use crate::plan::{ChangePlan, ChangeRequest, ChangeStatus, Intent, Overrides};
use crate::render::NodeInstall;
use crate::report;
use crate::run::{Purpose, Selection};

/// An install, as the operator asked for it.
pub struct ProvisionJob {
    pub targets: Targets,
    pub mode: ChangeMode,
    pub overrides: Overrides,
    /// The name or path of an image to use in place of the inventory's.
    pub image: Option<String>,
    /// The name or path of the playbook whose needs the image is compared with.
    pub playbook: Option<String>,
    /// How many nodes go at once, after the first of each image.
    pub wave_size: NonZeroUsize,
    /// How many nodes may end badly before later waves are left alone.
    pub failure_budget: usize,
    pub listen: ListenOptions,
    /// The checks of the closing preflight.
    pub selection: Selection,
}

/// How `provision` ended.
pub struct ProvisionEnd {
    pub installs: VisitEnd<ChangeResult>,
    /// The closing preflight, if there was to be one. What was done to the nodes is worth showing
    /// even if the preflight could not be made.
    pub preflight: Option<Result<Report>>,
}

impl ProvisionEnd {
    /// The worse of the installs' verdict and the preflight's.
    pub fn verdict(&self) -> Verdict {
        let installs = self
            .installs
            .value()
            .map_or(Verdict::Incomplete, |result| result.plan.verdict());
        match &self.preflight {
            Some(Ok(report)) => installs.max(report.verdict),
            Some(Err(_)) => installs.max(Verdict::Incomplete),
            None => installs,
        }
    }
}

/// Erases and installs the targets once the operator has agreed, and then checks them.
pub async fn provision(context: &JobContext, job: &ProvisionJob) -> Result<ProvisionEnd> {
    let installs = install(context, job).await?;
    let mut preflight = None;
    if let VisitEnd::Finished(result) = &installs
        && !result.is_dry_run
    {
        let installed = installed_nodes(&result.plan);
        if !installed.include.is_empty() {
            preflight = Some(run_preflight(context, &installed, job.selection.clone()).await);
        }
    }
    Ok(ProvisionEnd {
        installs,
        preflight,
    })
}

async fn install(context: &JobContext, job: &ProvisionJob) -> Result<VisitEnd<ChangeResult>> {
    let inventory = context.site.inventory()?;
    let inputs = InstallInputs::load(&inventory)?;
    let devices = inputs.hosts(&job.targets)?;
    let mut visit = Visit::with_cooling(context, &inventory, devices.iter().copied(), &[])?;
    visit.run.selection = job.selection.clone();
    let installer = Provisioner {
        context,
        job,
        inputs: &inputs,
        devices,
        visit: &visit,
    };
    let work = async |engine: &Engine| installer.plan_and_install(engine).await;
    visit.with_engine(context, None, work).await
}

/// The nodes that have the image, whether they were given it now or before.
fn installed_nodes(plan: &ChangePlan) -> Targets {
    let mut names = Vec::new();
    for device_plan in &plan.devices {
        if matches!(
            device_plan.outcome.status,
            ChangeStatus::Done | ChangeStatus::Unchanged
        ) {
            names.push(device_plan.name.to_string());
        }
    }
    Targets::new(names)
}

async fn run_preflight(
    context: &JobContext,
    targets: &Targets,
    selection: Selection,
) -> Result<Report> {
    let request = RunRequest {
        selection,
        ..RunRequest::new(Purpose::Preflight, targets)
    };
    let collected = collect(context, &context.site.inventory()?, request).await?;
    let judged = collected.judge(&context.site)?;
    judged.folder.save_report(&judged.report)?;
    Ok(judged.report)
}

/// The last note of a plan that erases disks.
fn erasure_warning(plan: &ChangePlan, jobs: &InstallJobs) -> Option<String> {
    let erased: Vec<_> = plan
        .planned()
        .filter(|device_plan| device_plan.resumes.is_none())
        .collect();
    if erased.is_empty() {
        return None;
    }
    let has_vendor_iso = erased.iter().any(
        |node| matches!(jobs.get(&node.name), Some(Ok(job)) if job.boot_files.vendor_iso.is_some()),
    );
    let other_disks = if has_vendor_iso {
        "The vendor's installer may erase any disk, the data drives among them."
    } else {
        "No other disk is touched."
    };
    Some(format!(
        "DISKS WILL BE ERASED on {}, and what is on them is lost. {other_disks}",
        count(erased.len(), "node")
    ))
}

/// Who serves the boot files.
#[derive(Clone, Copy)]
enum BootService {
    /// A `bringup image serve` that is already running.
    Running(SocketAddr),
    /// This process.
    Own(SocketAddr),
    /// Nobody, because there is no node to install.
    Unneeded,
}

struct Provisioner<'a> {
    context: &'a JobContext,
    job: &'a ProvisionJob,
    inputs: &'a InstallInputs<'a>,
    /// The targets as the inventory has them. The visit's copies may point at the simulator.
    devices: Vec<&'a Device>,
    visit: &'a Visit,
}

impl Provisioner<'_> {
    async fn plan_and_install(&self, engine: &Engine) -> Result<ChangeResult> {
        let Self {
            context,
            job,
            inputs,
            visit,
            ..
        } = *self;
        let run = &visit.run;
        let is_dry_run = job.mode == ChangeMode::DryRun;
        let mut notes = Vec::new();
        if visit.is_rehearsal() {
            notes.push(
                "Small files stand in for the image. The hosts get only the software that it lists."
                    .to_owned(),
            );
        }

        let macs = read_macs(engine, run).await;
        let nodes = inputs.nodes(&self.devices, job.image.as_deref(), &macs)?;
        let playbook = NextPlaybook::read(job.playbook.as_deref(), inputs.inventory, &mut notes)?;
        let jobs = install_jobs(
            &context.site,
            inputs,
            visit,
            &nodes,
            macs,
            playbook,
            &mut notes,
        )?;

        // The port is opened before the question is asked, so that a busy port is found first.
        let service = self.choose_boot_service(&nodes)?;
        let socket = match service {
            BootService::Own(address) if !is_dry_run => Some(BootSocket::bind(address).await?),
            _ => None,
        };
        if let Some(note) = self.describe_boot_service(service) {
            notes.push(note);
        }

        let mut request = ChangeRequest::new(run, Intent::Provision);
        request.overrides = job.overrides;
        request.jobs = &jobs;
        let mut changer = Changer::new(engine, &request);
        changer.surroundings = visit.surroundings(inputs.inventory, &job.targets);
        changer.add_cooling_units(&visit.cooling_units);
        let devices: Vec<&Device> = run.devices.iter().collect();
        // The draft holds the claims on the devices, so it must live until the work is done.
        let mut draft = changer.draft(&devices, &[], is_dry_run).await?;
        notes.extend(known_leaks::note(
            &context.site,
            inputs.inventory,
            &draft.plan,
        ));
        self.arrange(&mut draft.plan, &jobs, notes);

        let mut notes_shown = 0;
        if !is_dry_run {
            let plan = &mut draft.plan;
            notes_shown = get_consent(context.operator.as_ref(), &changer, plan, job.mode).await?;
            self.serve_and_install(&changer, plan, &nodes, service, socket)
                .await?;
            if let Some(store_error) = changer.into_store_error() {
                context
                    .operator
                    .say(&report::change::result(plan, notes_shown));
                return Err(store_error.into());
            }
        }
        Ok(ChangeResult {
            plan: draft.plan,
            is_dry_run,
            notes_shown,
        })
    }

    fn choose_boot_service(&self, nodes: &[NodeInstall]) -> Result<BootService> {
        let listen = &self.job.listen;
        let is_simulated = self.visit.run.simulated;
        let running = self.context.site.store(is_simulated).armings().server()?;
        let Some(first_node) = nodes.first() else {
            return Ok(running.map_or(BootService::Unneeded, BootService::Running));
        };
        let address = listen.address_for(&first_node.boot_service(), is_simulated)?;
        if !is_simulated {
            // With the site's own DHCP and TFTP, a node that boots by PXE gets its loader there.
            let needs_our_loader =
                |node: &&NodeInstall| listen.dhcp_interface.is_some() || boots_over_http(node);
            self.inputs
                .check_loaders(nodes.iter().filter(needs_our_loader))?;
        }

        let Some(running) = running else {
            return Ok(BootService::Own(address));
        };
        if listen.are_given() {
            return Err(AppError::usage(
                "`image serve` is running; give --listen and --dhcp to that",
            ));
        }
        if !is_simulated && running != address && !running.ip().is_unspecified() {
            return Err(AppError::Usage(format!(
                "`image serve` listens on {running}, and these nodes boot from {address}; start it \
                 again for them"
            )));
        }
        Ok(BootService::Running(running))
    }

    fn describe_boot_service(&self, service: BootService) -> Option<String> {
        let address = match service {
            BootService::Running(address) => {
                return Some(format!(
                    "`bringup image serve` is serving the boot files, at {address}."
                ));
            }
            BootService::Own(address) if !self.visit.run.simulated => address,
            _ => return None,
        };
        Some(match &self.job.listen.dhcp_interface {
            Some(interface) => format!(
                "bringup serves the boot files at {address}, and runs dnsmasq on {interface} for \
                 these MACs alone."
            ),
            None => format!(
                "bringup serves the boot files at {address}. DHCP and TFTP are the site's; see \
                 `bringup image render`, or add --dhcp."
            ),
        })
    }

    /// Puts the nodes in waves. If there is anything to do, adds `notes` and the warning.
    fn arrange(&self, plan: &mut ChangePlan, jobs: &InstallJobs, notes: Vec<String>) {
        plan.arrange_installs(self.job.wave_size);
        if plan.waves.is_empty() {
            return;
        }
        plan.notes.extend(notes);
        plan.notes.push(format!(
            "A preflight follows. The budget is {} before later waves are left alone.",
            count(self.job.failure_budget, "failure")
        ));
        if let Some(warning) = erasure_warning(plan, jobs) {
            plan.notes.push(warning);
        }
    }

    /// Carries out the plan. Given a `socket`, this process serves the boot files meanwhile.
    async fn serve_and_install(
        &self,
        changer: &Changer<'_>,
        plan: &mut ChangePlan,
        nodes: &[NodeInstall],
        service: BootService,
        socket: Option<BootSocket>,
    ) -> Result<()> {
        let boot_address = match service {
            BootService::Running(address) => Some(address),
            _ => socket.as_ref().map(|socket| socket.address),
        };
        // Both services stop when they are dropped.
        let mut _serving = None;
        let mut _dnsmasq = None;
        if let Some(socket) = socket
            && let Some(first_node) = nodes.first()
            && !plan.waves.is_empty()
        {
            let armings = self.context.site.store(self.visit.run.simulated).armings();
            let server = self
                .inputs
                .boot_server(&first_node.boot_service(), armings, None)?;
            _dnsmasq = self
                .inputs
                .start_dnsmasq(&self.job.listen, nodes, &server)
                .await?;
            _serving = Some(server.serve(socket.listener));
        }
        if let Some(simulator) = &self.visit.simulator
            && let Some(address) = boot_address
        {
            simulator.boot_from(address);
        }
        changer.carry_out(plan, self.job.failure_budget).await;
        Ok(())
    }
}
