//! `bringup provision`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::change::{self, Downtime, Shown};
use super::collect::{self, Visit};
use super::context::{Context, Targets};
use super::installs::{Installs, Listening, Macs, bind, read_macs};
use super::progress::say;
use super::{CommandResult, Error, Exit};
use crate::config::device::Device;
use crate::config::provision::Transport;
use crate::config::provision::media::{self, Media, Unfit};
use crate::engine::{Changer, Engine};
use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::model::text::{count, sha256};
use crate::plan::provision::{Install, Job, Jobs, Parcel};
use crate::plan::{BootSource, ChangePlan, ChangeRequest, ChangeStatus, Intent, Overrides};
use crate::render::Node;
use crate::report::change as text;
use crate::run::{Purpose, Selection};

#[derive(clap::Args)]
pub struct Args {
    /// Use this image in place of the inventory's
    #[arg(long, value_name = "NAME|FILE")]
    image: Option<String>,
    /// How many nodes go at once, after the first of each image
    #[arg(long, value_name = "N", default_value = "18")]
    wave: NonZeroUsize,
    /// How many of those may end badly before later waves are left alone
    #[arg(long, value_name = "N", default_value = "0")]
    budget: usize,
    /// Install once more a node that has been given this image
    #[arg(long)]
    again: bool,
    /// Erase a node that has passed an acceptance run
    #[arg(long)]
    even_if_accepted: bool,
    #[command(flatten)]
    downtime: Downtime,
    #[command(flatten)]
    listening: Listening,
    /// Of the preflight at the end, run only these checks or families
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave these out of it
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    skip: Vec<String>,
    #[command(flatten)]
    change: change::Args,
}

struct Provisioning<'a> {
    args: &'a Args,
    context: &'a Context,
    installs: Installs<'a>,
    /// As the inventory has them. The visit's may point at the simulator.
    devices: Vec<&'a Device>,
    visit: Visit,
}

pub async fn run(args: Args, context: &Context) -> CommandResult {
    let selection =
        Selection::new(None, args.only.clone(), args.skip.clone()).map_err(Error::Usage)?;
    let inventory = context.inventory()?;
    let installs = Installs::new(&inventory)?;
    let devices = installs.hosts(&args.change.targets)?;
    let mut visit = Visit::new(
        devices.iter().copied(),
        &[],
        &inventory,
        &args.change.options,
        context,
    )?;
    visit.run.selection = selection.clone();
    let (provisioning, mut ended) = (
        Provisioning {
            args: &args,
            context,
            installs,
            devices,
            visit,
        },
        None,
    );
    let carry_out = async |engine: &Engine| match provisioning.carry_out(engine).await? {
        ControlFlow::Break(exit) => Ok(exit),
        ControlFlow::Continue(plan) => Ok(Exit::from(ended.insert(plan).0.verdict())),
    };
    let exit = provisioning
        .visit
        .with_engine(None, context, carry_out)
        .await?;
    drop(provisioning);
    let Some((plan, told)) = ended else {
        return Ok(exit);
    };

    let ready = plan.devices.iter().filter(|work| {
        matches!(
            work.outcome.status,
            ChangeStatus::Done | ChangeStatus::Unchanged
        )
    });
    let targets = Targets {
        targets: ready.map(|work| work.name.to_string()).collect(),
        exclude: Vec::new(),
    };
    let checked = match targets.targets.is_empty() || exit == Exit::Interrupted {
        true => Ok(None),
        false => preflight(&targets, selection, &args.change.options, context)
            .await
            .map(Some),
    };
    // What was done to the nodes is told even if the preflight could not be made.
    let report = checked.as_ref().ok().and_then(Option::as_ref);
    let after = report
        .map(|report| report.verdict)
        .or(checked.is_err().then_some(Verdict::Incomplete));
    let verdict = Verdict::of([plan.verdict()].into_iter().chain(after).map(Into::into));
    context.show(
        &Shown {
            plan: &plan,
            dry_run: false,
            verdict,
            preflight: report,
        },
        || text::provisioned(&plan, told, report, verdict, context.verbose > 0),
    )?;
    let is_cut =
        exit == Exit::Interrupted || checked?.is_some_and(|report| report.finished.is_none());
    Ok(if is_cut {
        Exit::Interrupted
    } else {
        verdict.into()
    })
}

async fn preflight(
    targets: &Targets,
    selection: Selection,
    options: &collect::Options,
    context: &Context,
) -> Result<Report, Error> {
    let request = collect::Request {
        purpose: Purpose::Preflight,
        targets,
        selection,
        baselines: &[],
    };
    let judged = collect::collect(request, options, context)
        .await?
        .judge(context)?;
    judged.folder.save_report(&judged.report)?;
    Ok(judged.report)
}

impl Provisioning<'_> {
    /// Goes on with the plan as it ended, and how many of its notes have been shown.
    async fn carry_out(
        &self,
        engine: &Engine,
    ) -> Result<ControlFlow<Exit, (ChangePlan, usize)>, Error> {
        let (args, run, mut notes) = (self.args, &self.visit.run, Vec::new());
        let stand_in = "Small files stand in for the image, and the hosts meet their baseline whatever the image holds.";
        notes.extend(self.visit.is_stood_in().then(|| stand_in.into()));
        let macs = read_macs(engine, run).await;
        let nodes = self
            .installs
            .nodes(&self.devices, args.image.as_deref(), &macs)?;
        let jobs = self.jobs(&nodes, macs, &mut notes)?;
        let armings = self.context.store(run.simulated).armings();
        let running = armings.server()?;
        let own = self.own_address(&nodes, running)?;
        let bound = match own.filter(|_| !args.change.dry_run) {
            Some(address) => Some(bind(address).await?),
            None => None,
        };
        notes.extend(running.map(|address| {
            format!("`bringup image serve` is serving the boot files, at {address}.")
        }));
        notes.extend(own.filter(|_| !run.simulated).map(|address| match &args.listening.dhcp {
            Some(interface) => format!("bringup serves the boot files at {address}, and runs dnsmasq on {interface} for these MACs alone."),
            None => format!("bringup serves the boot files at {address}. DHCP and TFTP are the site's; see `bringup image render`, or add --dhcp."),
        }));

        let Downtime {
            force,
            even_if_busy,
        } = args.downtime;
        let leave = Overrides {
            force,
            even_if_busy,
            retry: args.change.retry,
            again: args.again,
            even_if_accepted: args.even_if_accepted,
        };
        let order = ChangeRequest {
            leave,
            jobs: &jobs,
            ..ChangeRequest::new(run, Intent::Provision)
        };
        let changer = Changer::new(engine, &order);
        let mut draft = changer
            .draft(&Vec::from_iter(&run.devices), &[], args.change.dry_run)
            .await?;
        let plan = &mut draft.plan;
        plan.arrange_installs(args.wave);
        let erased = plan.planned().filter(|work| work.resumes.is_none()).count();
        let warning = format!(
            "DISKS WILL BE ERASED on {}, and what is on them is lost. No other disk is touched.",
            count(erased, "node")
        );
        let last = format!(
            "A preflight follows. The budget is {} before later waves are left alone.",
            count(args.budget, "failure")
        );
        notes.extend([last].into_iter().chain((erased > 0).then_some(warning)));
        plan.notes
            .extend(notes.into_iter().filter(|_| !plan.waves.is_empty()));
        let told = match change::decide(plan, &changer, &args.change, self.context).await? {
            ControlFlow::Continue(told) => told,
            ControlFlow::Break(exit) => return Ok(ControlFlow::Break(exit)),
        };

        let address = running.or(bound.as_ref().map(|(_, address)| *address));
        let (mut _serving, mut _dnsmasq) = (None, None);
        if let Some(((listener, _), node)) =
            bound.zip(nodes.first()).filter(|_| !plan.waves.is_empty())
        {
            let server = self.installs.server(&node.service(), armings, None)?;
            if let Some(interface) = &args.listening.dhcp {
                _dnsmasq = Some(
                    self.installs
                        .dnsmasq(interface, &nodes, server.clone())
                        .await?,
                );
            }
            _serving = Some(server.serve(listener));
        }
        address.inspect(|address| self.visit.boot_from(*address));
        changer.carry_out(plan, args.budget).await;
        if let Some(trouble) = changer.into_trouble() {
            say(&text::result(plan, told));
            return Err(trouble.into());
        }
        Ok(ControlFlow::Continue((draft.plan, told)))
    }

    /// Where we listen ourselves. None if `image serve` is running, or there is no node.
    fn own_address(
        &self,
        nodes: &[Node],
        running: Option<SocketAddr>,
    ) -> Result<Option<SocketAddr>, Error> {
        let (listening, is_simulated) = (&self.args.listening, self.visit.run.simulated);
        let Some(service) = nodes.first().map(Node::service) else {
            return Ok(None);
        };
        let is_given_a_loader =
            |node: &&Node| listening.dhcp.is_some() || *node.settings.boot == Some(Transport::Http);
        let address = listening.address(&service, is_simulated)?;
        self.installs.check_loaders(
            nodes
                .iter()
                .filter(is_given_a_loader)
                .filter(|_| !is_simulated),
        )?;
        match running {
            Some(_) if listening.is_given() => Err(Error::Usage(
                "`image serve` is running; give --listen and --dhcp to that".into(),
            )),
            Some(there) if !is_simulated && there != address && !there.ip().is_unspecified() => {
                Err(Error::Usage(format!(
                    "`image serve` listens on {there}, and these nodes boot from {address}; start it again for them"
                )))
            }
            _ => Ok(running.is_none().then_some(address)),
        }
    }

    fn jobs(&self, nodes: &[Node], macs: Macs, notes: &mut Vec<String>) -> Result<Jobs, Error> {
        let store = self.context.store(self.visit.run.simulated);
        let (accepted, mut all_media) = (Arc::<[_]>::from(store.acceptances()?), HashMap::new());
        let mut jobs: Jobs = macs
            .into_iter()
            .filter_map(|(name, mac)| Some((name, Err(mac.err()?))))
            .collect();
        for node in nodes {
            let (image, arch) = (&node.software.image, node.software.arch);
            let key = (&image.label, arch);
            if let Entry::Vacant(lacking) = all_media.entry(key) {
                lacking.insert(self.media(node, notes)?);
            }
            let found = all_media[&key].as_ref();
            if let Some(lacking) = found
                .filter(|it| !it.packages.is_empty())
                .and_then(|it| node.software.lacking_in(&it.packages))
            {
                let why = format!(
                    "its baseline has {lacking}, which {} was not built with; run `bringup image build` again",
                    image.name
                );
                return Err(self.installs.error(&node.name, why));
            }
            let mut files = self.installs.templates.node(node).map_err(Error::Usage)?;
            match node.software.missing_key(&files) {
                Some(why) if !self.visit.is_stood_in() => {
                    return Err(self.installs.error(&node.name, why));
                }
                why => notes.extend(
                    why.map(|why| format!("A real run would stop here: {why}."))
                        .filter(|note| !notes.contains(note)),
                ),
            }
            let sums: String = found
                .iter()
                .flat_map(|it| &it.sha256)
                .map(|(name, sum)| format!("{sum}  {name}\n"))
                .collect();
            let install = Install {
                image: format!("{} for {arch}", image.name),
                disks: node.disk.to_string(),
                media: sha256(sums.as_bytes()),
                files: sha256(format!("{files:?}").as_bytes()),
                serials: Vec::new(),
            };
            files.insert(format!("media/{}", media::SUMS), sums);
            let path = |name: &&str| {
                (
                    (*name).into(),
                    found.and_then(|it| it.files.get(*name).cloned()),
                )
            };
            let media = media::names(image.definition.installer)
                .iter()
                .map(path)
                .collect();
            let job = Job {
                install,
                source: if *node.settings.boot == Some(Transport::Http) {
                    BootSource::Http
                } else {
                    BootSource::Pxe
                },
                parcel: Parcel {
                    mac: node.mac,
                    address: node.address(),
                    files,
                    media,
                },
                accepted: accepted.clone(),
                arming: store.armings().get(&node.name)?,
            };
            jobs.insert(Name::clone(&node.name), Ok(job));
        }
        Ok(jobs)
    }

    /// None in a rehearsal, which only says what a real run would refuse.
    fn media(&self, node: &Node, notes: &mut Vec<String>) -> Result<Option<Media>, Error> {
        match tokio::task::block_in_place(|| Media::read(&node.software.image, node.software.arch))
        {
            Ok(media) => Ok(Some(media).filter(|_| !self.visit.is_stood_in())),
            Err(Unfit::Missing(why) | Unfit::Spoilt(why)) if self.visit.is_stood_in() => {
                notes.push(format!("A real run would stop here: {why}."));
                Ok(None)
            }
            Err(Unfit::Missing(why)) => Err(Error::Usage(why)),
            Err(Unfit::Spoilt(why)) => Err(Error::Refused(why)),
        }
    }
}
