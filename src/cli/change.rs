//! What every command that changes a device shares: plan, confirm, act, and say how it ended.

use std::collections::{HashMap, HashSet};
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use tokio::net::TcpListener;

use super::bmc::Rotation;
use super::collect::{self, Visit};
use super::context::{Context, Targets};
use super::progress::{confirm, say};
use super::{CommandResult, Error, Exit};
use crate::bootserver::packages;
use crate::config::catalogue::{Catalogue, Place};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::targets;
use crate::engine::{Changer, Draft};
use crate::model::evidence::Via;
use crate::model::finding::{Report, Verdict};
use crate::model::name::Role;
use crate::model::range::fold;
use crate::model::text::count;
use crate::plan::{ChangePlan, ChangeRequest, Intent, Overrides};
use crate::report::change as text;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    pub targets: Targets,
    /// Show the plan, and change nothing; -v adds each request
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Send again a reset, a package or an install that an earlier run left unsettled
    #[arg(long)]
    pub retry: bool,
    #[command(flatten)]
    pub options: collect::Options,
}

/// For changes that take a host down.
#[derive(Default, clap::Args)]
#[group(skip)]
pub struct Downtime {
    /// Cut the power, and do not ask the OS to shut down
    #[arg(long)]
    pub force: bool,
    /// Go ahead on a host that is running GPU work
    #[arg(long)]
    pub even_if_busy: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Rollout {
    /// The firmware packages [default: the inventory's `catalogue`]
    #[arg(long, value_name = "FILE")]
    catalogue: Option<PathBuf>,
    /// How many devices go at once, after the first of each role
    #[arg(long, value_name = "N", default_value = "4")]
    wave: NonZeroUsize,
    /// How many of those may end badly before the rest are left alone
    #[arg(long, value_name = "N", default_value = "0")]
    budget: usize,
    /// Serve packages over HTTP here, to BMCs that can only fetch them
    #[arg(long, visible_alias = "listen", value_name = "ADDRESS:PORT")]
    serve: Option<SocketAddr>,
}

pub struct Request {
    pub intent: Intent,
    pub args: Args,
    pub downtime: Downtime,
    pub stagger: Option<Duration>,
    pub baselines: Vec<PathBuf>,
    pub rollout: Option<Rollout>,
    pub rotation: Option<Rotation>,
}

#[derive(Serialize)]
pub struct Shown<'a> {
    #[serde(flatten)]
    pub plan: &'a ChangePlan,
    pub dry_run: bool,
    pub verdict: Verdict,
    /// Of the nodes that `provision` has installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preflight: Option<&'a Report>,
}

impl<'a> Shown<'a> {
    fn new(plan: &'a ChangePlan, dry_run: bool) -> Self {
        Self {
            plan,
            dry_run,
            verdict: plan.verdict(),
            preflight: None,
        }
    }
}

impl Request {
    pub fn new(intent: Intent, args: Args) -> Self {
        let (downtime, stagger, baselines, rollout, rotation) = Default::default();
        Self {
            intent,
            args,
            downtime,
            stagger,
            baselines,
            rollout,
            rotation,
        }
    }

    fn leave(&self) -> Overrides {
        Overrides {
            force: self.downtime.force,
            even_if_busy: self.downtime.even_if_busy,
            retry: self.args.retry,
            ..Overrides::default()
        }
    }

    /// Puts `--catalogue` in the inventory, where the simulator finds it too.
    fn catalogue(&self, inventory: &mut Inventory) -> Result<Catalogue, Error> {
        let Some(rollout) = &self.rollout else {
            return Ok(Catalogue::default());
        };
        inventory.catalogue = rollout
            .catalogue
            .clone()
            .map(Place::File)
            .or(inventory.catalogue.take());
        let missing = || {
            Error::Usage(format!(
                "{} names no `catalogue`; add one, or give --catalogue FILE",
                inventory.label
            ))
        };
        Ok(Catalogue::load(
            inventory.catalogue.as_ref().ok_or_else(missing)?,
        )?)
    }

    /// The targets that the change applies to, and a note on the rest.
    fn pick<'a>(
        &self,
        inventory: &'a Inventory,
    ) -> Result<(Vec<&'a Device>, Option<String>), Error> {
        let named = targets::named(&self.args.targets.targets);
        let (applies, rule) = self.intent.scope();
        let (chosen, spared): (Vec<&Device>, Vec<&Device>) = self
            .args
            .targets
            .pick(inventory)?
            .into_iter()
            .partition(|device| applies(device.role) || named.contains(device.name.as_str()));
        let note = (!spared.is_empty()).then(|| {
            format!(
                "{rule} only when named, so these are left out: {}.",
                fold(spared.iter().map(|device| &device.name))
            )
        });
        match note {
            Some(note) if chosen.is_empty() => Err(Error::Usage(note)),
            note => Ok((chosen, note)),
        }
    }

    async fn listen(&self) -> Result<Option<TcpListener>, Error> {
        let Some(address) = self.rollout.as_ref().and_then(|rollout| rollout.serve) else {
            return Ok(None);
        };
        let unusable = |why: String| {
            Error::Usage(format!(
                "cannot serve on {address}: {why}; give an address of this machine that the BMCs can reach"
            ))
        };
        if address.ip().is_unspecified() {
            return Err(unusable("a BMC cannot be sent there".into()));
        }
        TcpListener::bind(address)
            .await
            .map(Some)
            .map_err(|error| unusable(error.to_string()))
    }
}

pub async fn run(request: Request, context: &Context) -> CommandResult {
    let mut inventory = context.inventory()?;
    let catalogue = request.catalogue(&mut inventory)?;
    let (chosen, note) = request.pick(&inventory)?;
    let is_coupled = catalogue
        .packages
        .iter()
        .any(|package| package.set.is_some());
    let shared = chosen.iter().filter(|device| {
        is_coupled || (device.role != Role::Compute && request.intent.may_take_hosts_down())
    });
    let racks: HashSet<_> = shared.map(|device| &device.rack).collect();
    let names: HashSet<_> = chosen.iter().map(|device| &device.name).collect();
    let involved = inventory
        .devices
        .iter()
        .filter(|device| names.contains(&device.name) || racks.contains(&device.rack));
    let mut visit = Visit::new(
        involved,
        &request.baselines,
        &inventory,
        &request.args.options,
        context,
    )?;
    let new_passwords = match &request.rotation {
        Some(rotation) => rotation.prepare(&mut visit, context).await?,
        None => HashMap::new(),
    };
    let listener = request.listen().await?;
    let served_at = listener
        .as_ref()
        .and_then(|listener| listener.local_addr().ok())
        .map(|address| format!("http://{address}"));
    let order = ChangeRequest {
        leave: request.leave(),
        catalogue: &catalogue,
        served_at,
        ..ChangeRequest::new(&visit.run, request.intent)
    };
    let excluded = Targets {
        targets: request.args.targets.exclude.clone(),
        exclude: Vec::new(),
    };
    let excluded: HashSet<_> = excluded
        .pick(&inventory)
        .into_iter()
        .flatten()
        .map(|device| &device.name)
        .collect();
    let (chosen, mut others): (Vec<&Device>, Vec<&Device>) = visit
        .run
        .devices
        .iter()
        .partition(|device| names.contains(&device.name));
    others.retain(|device| !excluded.contains(&device.name));
    let via = (!order.asks_hosts()).then_some(Via::Bmc);
    visit
        .with_engine(via, context, async |engine| {
            let mut changer = Changer::new(engine, &order);
            (changer.stagger, changer.new_passwords) =
                (request.stagger.unwrap_or(changer.stagger), new_passwords);
            let mut draft = changer
                .draft(&chosen, &others, request.args.dry_run)
                .await?;
            arrange(&mut draft, &request, &order);
            draft.plan.notes.extend(note);
            let exit =
                decide_and_act(&mut draft.plan, &changer, listener, &request, context).await?;
            changer
                .into_trouble()
                .map_or(Ok(exit), |trouble| Err(trouble.into()))
        })
        .await
}

fn arrange(
    Draft {
        plan, histories, ..
    }: &mut Draft,
    request: &Request,
    order: &ChangeRequest<'_>,
) {
    match &request.rollout {
        Some(rollout) => {
            plan.arrange_rollout(rollout.wave, histories);
            let budget = format!(
                "Each device's health is checked before the next wave, and the budget is {}.",
                count(rollout.budget, "failure")
            );
            plan.notes.extend((plan.waves.len() > 1).then_some(budget));
        }
        None => plan.arrange(order),
    }
    plan.notes
        .extend(request.rotation.as_ref().and_then(Rotation::note));
}

/// Goes on, with how many of the plan's notes have been shown, unless it was only to be shown.
pub async fn decide(
    plan: &ChangePlan,
    changer: &Changer<'_>,
    args: &Args,
    context: &Context,
) -> Result<ControlFlow<Exit, usize>, Error> {
    let (shown, has_work) = (
        text::plan(plan, context.verbose > 0),
        plan.planned().next().is_some(),
    );
    if args.dry_run {
        context.show(&Shown::new(plan, true), || {
            shown + "\nNothing was changed.\n"
        })?;
        return Ok(ControlFlow::Break(plan.verdict().into()));
    }
    let must_ask = !args.yes && (has_work || !std::io::stdin().is_terminal());
    if must_ask && changer.unless_interrupted(confirm(shown.clone())).await != Some(true) {
        return Err(Error::Usage(
            "nothing was changed; answer yes, or add --yes where there is no terminal".into(),
        ));
    } else if has_work && !must_ask {
        say(&shown);
    }
    Ok(ControlFlow::Continue(if has_work {
        plan.notes.len()
    } else {
        0
    }))
}

async fn decide_and_act(
    plan: &mut ChangePlan,
    changer: &Changer<'_>,
    listener: Option<TcpListener>,
    request: &Request,
    context: &Context,
) -> CommandResult {
    let told = match decide(plan, changer, &request.args, context).await? {
        ControlFlow::Continue(told) => told,
        ControlFlow::Break(exit) => return Ok(exit),
    };
    let _serving = listener.map(|listener| packages::serve(listener, changer.images(plan)));
    changer
        .carry_out(
            plan,
            request.rollout.as_ref().map_or(0, |rollout| rollout.budget),
        )
        .await;
    // Lets the progress display finish its last line.
    tokio::time::sleep(Duration::from_millis(20)).await;
    context.show(&Shown::new(plan, false), || text::result(plan, told))?;
    if context.output.is_some() {
        say(text::verdict_line(plan).trim_end());
    }
    Ok(Exit::from(plan.verdict()))
}
