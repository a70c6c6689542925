//! Collects a bug report and dumps from a bundle's machine: plans, asks, and fetches.

use std::path::Path;
use std::time::Duration;

use crate::app::change::ChangeMode;
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::operator::Operator;
use crate::app::site::Targets;
use crate::app::visit::{Visit, VisitEnd};
use crate::engine::{BugReporter, Changer, Dumper, Engine};
use crate::model::evidence::Via;
use crate::model::name::Name;
use crate::plan::collection::{CollectionItem, CollectionPlan, KnownMachine, Method, Wanted};
use crate::plan::{ChangeOutcome, ChangeRequest, Intent};
use crate::report;
use crate::run::Run;

/// What the operator wants collected, and how.
pub struct CollectOptions {
    pub bug_report: Wanted,
    pub bmc_dump: Wanted,
    pub mode: ChangeMode,
    /// Whether the bug report leaves out the queries that may hang.
    pub safe_mode: bool,
    /// Whether to ask for a new dump, although an earlier command's has not been fetched.
    pub retry: bool,
    /// How long each report or dump may take to make. None leaves that to `--timeout`.
    pub wait: Option<Duration>,
}

impl CollectOptions {
    /// Whether any device is to be contacted.
    pub fn wants_anything(&self) -> bool {
        self.bug_report != Wanted::No || self.bmc_dump != Wanted::No
    }

    /// The only way in that is needed, so that no other password is.
    fn via(&self) -> Option<Via> {
        match (self.bug_report, self.bmc_dump) {
            (Wanted::No, _) => Some(Via::Bmc),
            (_, Wanted::No) => Some(Via::Ssh),
            _ => None,
        }
    }
}

/// One collection from the device `name`, which `run` knew as `machine`.
pub(super) struct Collection<'a> {
    pub options: &'a CollectOptions,
    pub run: &'a Run,
    pub name: &'a Name,
    pub machine: &'a KnownMachine,
    /// A private folder for the files.
    pub folder: &'a Path,
}

impl Collection<'_> {
    /// Plans the collection and, unless it is a dry run, carries it out.
    pub async fn run(&self, context: &JobContext) -> Result<VisitEnd<CollectionPlan>> {
        let inventory = context.site.inventory()?;
        if inventory.simulator.is_some() != self.run.simulated {
            return Err(AppError::Usage(format!(
                "only one of run {} and {} is simulated, so they are not about the same machine; \
                 choose another --run or another inventory",
                self.run.id, inventory.label
            )));
        }
        let devices = Targets::new(vec![self.name.to_string()]).select(&inventory)?;
        let visit = Visit::new(context, &inventory, devices, &[])?;
        let work = async |engine: &Engine| {
            let operator = context.operator.as_ref();
            self.plan_and_collect(engine, operator, &visit.run).await
        };
        visit.with_engine(context, self.options.via(), work).await
    }

    /// `today` describes the device as the inventory has it now.
    async fn plan_and_collect(
        &self,
        engine: &Engine,
        operator: &dyn Operator,
        today: &Run,
    ) -> Result<CollectionPlan> {
        let options = self.options;
        let no_device = || AppError::Usage(format!("{} is not a device", self.name));
        let device = today.device(self.name).ok_or_else(no_device)?;
        let mut plan = CollectionPlan::new(today.started);
        if let Err(refusal) = self.machine.check_inventory(device) {
            let item = CollectionItem::new("all", "anything from the machine in this slot");
            plan.items.push(item.ended(refusal));
            return Ok(plan);
        }

        let mut request = ChangeRequest::new(today, Intent::Nothing);
        request.overrides.retry = options.retry;
        let changer = Changer::new(engine, &request);
        let mut dumper = Dumper::new(&changer, device, self.machine, options.wait);
        let reporter = BugReporter {
            engine,
            device,
            machine: self.machine,
            safe_mode: options.safe_mode,
            wait: options.wait,
        };
        let is_dry_run = options.mode == ChangeMode::DryRun;
        if options.bug_report != Wanted::No {
            plan.add(reporter.plan().await, options.bug_report);
        }
        if options.bmc_dump != Wanted::No {
            plan.add(dumper.plan(is_dry_run).await?, options.bmc_dump);
        }
        if is_dry_run {
            return Ok(plan);
        }

        self.get_consent(operator, engine, &plan).await?;
        for item in plan.items.iter_mut().filter(|item| item.is_planned()) {
            match item.method {
                _ if engine.is_stopped() => item.outcome = ChangeOutcome::interrupted(),
                Method::BugReport => reporter.collect(item, self.folder).await,
                _ => dumper.collect(item, self.folder).await,
            }
        }
        Ok(plan)
    }

    /// Shows the plan, and asks if it has a write. As for every change, a script that asks for a
    /// dump must give `--yes` even if this BMC turns out to need no write.
    async fn get_consent(
        &self,
        operator: &dyn Operator,
        engine: &Engine,
        plan: &CollectionPlan,
    ) -> Result<()> {
        let description = report::collection::plan(plan, self.name, self.run.simulated);
        let mut planned = plan.items.iter().filter(|item| item.is_planned());
        let has_write = planned.clone().any(CollectionItem::is_write);
        let is_unattended = self.options.bmc_dump != Wanted::No && !operator.can_be_asked();
        if self.options.mode != ChangeMode::AssumeYes && (has_write || is_unattended) {
            let answer = engine.unless_interrupted(operator.confirm(description));
            if answer.await != Some(true) {
                return Err(AppError::usage(
                    "nothing was changed, and no bundle was written; answer yes, or add --yes \
                     where there is no terminal",
                ));
            }
        } else if planned.next().is_some() {
            operator.say(&description);
        }
        Ok(())
    }
}
