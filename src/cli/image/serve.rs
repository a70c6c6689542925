//! `bringup image serve`.

use serde_json::json;
use tokio::sync::mpsc;

use crate::cli::collect::{self, stop_on_signal};
use crate::cli::context::{Context, Targets};
use crate::cli::installs::{Installs, Listening, Macs, bind};
use crate::cli::progress::{self, say};
use crate::cli::{CommandResult, Error, Exit};
use crate::config::device::Device;
use crate::model::SCHEMA;
use crate::model::text::count;
use crate::render::Service;

#[derive(clap::Args)]
pub struct Args {
    /// Whose boot server it is, and who gets DHCP [default: all that have a `provision.server`]
    targets: Vec<String>,
    /// Leave these out
    #[arg(long, value_name = "TARGETS")]
    exclude: Vec<String>,
    #[command(flatten)]
    listening: Listening,
    /// Read the MACs that the inventory lacks from the BMCs
    #[arg(long, requires = "dhcp")]
    ask_bmcs: bool,
    #[command(flatten)]
    options: collect::Options,
}

pub async fn run(args: Args, context: &Context) -> CommandResult {
    let (inventory, is_for_all) = (context.inventory()?, args.targets.is_empty());
    let (installs, is_simulated) = (Installs::new(&inventory)?, inventory.simulator.is_some());
    let mut devices = installs.hosts(&Targets::or_all(args.targets, args.exclude))?;
    devices.retain(|device| !is_for_all || device.provision.server.is_some());
    let service = service(&devices, &installs)?;
    let address = args.listening.address(&service, is_simulated)?;
    let macs = if args.ask_bmcs {
        installs.ask_bmcs(&devices, &args.options, context).await?
    } else {
        Some(Macs::new())
    };
    let Some(macs) = macs else {
        return Ok(Exit::Unknown);
    };
    let nodes = if args.listening.dhcp.is_some() {
        installs.nodes(&devices, None, &macs)?
    } else {
        Vec::new()
    };
    installs.check_loaders(&nodes)?;

    let (armings, stop) = (context.store(is_simulated).armings(), stop_on_signal()?);
    let taken = || {
        Error::Usage(format!(
            "another `image serve` is using {}; stop that first",
            context.state.display()
        ))
    };
    armings.server()?.map_or(Ok(()), |_| Err(taken()))?;
    let ((listener, address), (events, received)) =
        (bind(address).await?, mpsc::unbounded_channel());
    let server = installs.server(&service, armings.clone(), Some(events))?;
    let _dnsmasq = match &args.listening.dhcp {
        Some(interface) => Some(installs.dnsmasq(interface, &nodes, server.clone()).await?),
        None => None,
    };
    let (_claim, _serving) = (
        armings.announce(address)?.ok_or_else(taken)?,
        server.serve(listener),
    );
    let dhcp = args
        .listening
        .dhcp
        .iter()
        .map(|name| format!(", and DHCP for {} on {name}", count(nodes.len(), "node")));
    let mark = if is_simulated {
        "SIMULATED: serving"
    } else {
        "Serving"
    };
    say(&format!(
        "{mark} boot files at http://{address}{} until Ctrl-C.",
        dhcp.collect::<String>()
    ));
    say("A node is offered an install only once `bringup provision` has armed it.");
    stop.run_until_cancelled(progress::show(received, context.verbose, None))
        .await;

    let mut armed = armings.all()?;
    armed.retain(|arming| arming.stands(jiff::Timestamp::now()));
    let json = armed.iter().map(
        |arming| json!({"name": arming.device, "change": arming.change, "stage": arming.stage}),
    );
    let lines = armed
        .iter()
        .map(|arming| format!("{} is still armed: {}\n", arming.device, arming.shows()));
    context
        .show(
            &json!({"schema": SCHEMA, "armed": Vec::from_iter(json)}),
            || lines.collect(),
        )
        .and(Ok(Exit::Pass))
}

fn service(devices: &[&Device], installs: &Installs<'_>) -> Result<Service, Error> {
    let missing = "`provision.server` is missing; give the boot server's address and port";
    let first = devices
        .first()
        .ok_or_else(|| Error::Usage(format!("in {}, {missing}", installs.inventory.label)))?;
    let server = first
        .provision
        .server
        .ok_or_else(|| installs.error(&first.name, missing))?;
    match devices
        .iter()
        .find(|device| *device.provision.server != Some(server))
    {
        Some(other) => Err(installs.error(
            &other.name,
            format!(
                "`provision.server` is not that of {}; name the targets of one",
                first.name
            ),
        )),
        None => Ok(Service::new(
            server.0,
            first.provision.loader.unwrap_or_default(),
        )),
    }
}
