//! `bringup image serve`, which runs the boot server by itself.

use serde_json::json;

use crate::app::image::serve::serve;
use crate::app::site::Targets;
use crate::cli::args::{ConnectArgs, ListenArgs};
use crate::cli::context::Context;
use crate::cli::exit::{CommandResult, Exit};
use crate::model::SCHEMA;

/// The arguments of `bringup image serve`.
#[derive(clap::Args)]
pub struct ServeArgs {
    /// The hosts that boot from this server, and that get DHCP with --dhcp [default: all that have
    /// a `provision.server`]
    targets: Vec<String>,
    /// Leave out these racks, devices, ranges or groups
    #[arg(long, value_name = "TARGETS")]
    exclude: Vec<String>,
    #[command(flatten)]
    listen: ListenArgs,
    /// Ask the BMCs for any MAC addresses that the inventory lacks
    #[arg(long, requires = "dhcp")]
    ask_bmcs: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Runs `bringup image serve`. When it is stopped, it lists the nodes that still await an install.
pub async fn run(args: ServeArgs, context: &Context) -> CommandResult {
    let job = context.job(&args.connect);
    let targets = Targets {
        include: args.targets,
        exclude: args.exclude,
    };
    let Some(armings) = serve(&job, targets, &args.listen.options(), args.ask_bmcs).await? else {
        return Ok(Exit::Unknown);
    };
    let mut armed = Vec::new();
    let mut text = String::new();
    for arming in &armings {
        armed.push(json!({"name": arming.device, "change": arming.change, "stage": arming.stage}));
        text.push_str(&format!(
            "{} is still armed: {}\n",
            arming.device,
            arming.describe_progress()
        ));
    }
    context.show(&json!({"schema": SCHEMA, "armed": armed}), || text)?;
    Ok(Exit::Pass)
}
