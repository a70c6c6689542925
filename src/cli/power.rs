//! `bringup power`, which shows and switches power, and chooses the next boot.

use std::time::Duration;

use super::args::{ConnectArgs, TargetArgs};
use super::change::{self, ChangeArgs, DowntimeArgs};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::inquire;
use crate::model::units::Seconds;
use crate::plan::{BootSource, Intent};
use crate::report::standing;

const LONGEST_STAGGER_SECONDS: u64 = 3600;

/// The subcommands of `bringup power`.
#[derive(clap::Subcommand)]
pub enum PowerCommand {
    /// Show the power state, the next boot and the locator LED. Changes nothing
    Status {
        #[command(flatten)]
        targets: TargetArgs,
        #[command(flatten)]
        connect: ConnectArgs,
    },
    /// Power on the switch trays and then the compute trays, one at a time
    On {
        #[command(flatten)]
        stagger: StaggerArgs,
        #[command(flatten)]
        args: ChangeArgs,
    },
    /// Shut down the compute trays and then the switch trays
    Off {
        #[command(flatten)]
        downtime: DowntimeArgs,
        #[command(flatten)]
        args: ChangeArgs,
    },
    /// Restart the hosts that are on
    Restart(RestartArgs),
    /// Shut down, wait until the power is off, and power on again
    Cycle {
        /// Remove standby power too, which also restarts the BMC
        #[arg(long)]
        ac: bool,
        #[command(flatten)]
        restart: RestartArgs,
    },
    /// Choose where the next boot comes from, for that one boot only. This restarts nothing
    Boot {
        /// Where to boot from
        source: BootSource,
        #[command(flatten)]
        args: ChangeArgs,
    },
}

/// The arguments of a change that takes hosts down and brings them back.
#[derive(clap::Args)]
#[group(skip)]
pub struct RestartArgs {
    #[command(flatten)]
    downtime: DowntimeArgs,
    #[command(flatten)]
    stagger: StaggerArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

/// The pause that spreads out a rack's inrush current.
#[derive(clap::Args)]
#[group(skip)]
pub struct StaggerArgs {
    /// The least time between powering on two devices in one rack [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = parse_stagger)]
    stagger: Option<Duration>,
}

fn parse_stagger(text: &str) -> Result<Duration, String> {
    let Seconds(seconds) = text.parse()?;
    match Duration::try_from_secs_f64(seconds) {
        Ok(time) if time.as_secs() <= LONGEST_STAGGER_SECONDS => Ok(time),
        _ => Err("give a time from 0s to 1h".into()),
    }
}

/// Runs `bringup power`.
pub async fn run(command: PowerCommand, context: &Context) -> CommandResult {
    match command {
        PowerCommand::Status { targets, connect } => {
            let sheet = inquire::power(&context.job(&connect), &targets.targets()).await?;
            context.show(&sheet, || standing::power(&sheet))?;
            let all_were_read = sheet.devices.iter().all(|row| row.error.is_none());
            Ok(Exit::pass_or_unknown(all_were_read))
        }
        PowerCommand::On { stagger, args } => {
            let mut job = args.job(Intent::On, DowntimeArgs::default());
            job.stagger = stagger.stagger;
            change::run(&job, &args, context).await
        }
        PowerCommand::Off { downtime, args } => {
            change::run(&args.job(Intent::Off, downtime), &args, context).await
        }
        PowerCommand::Restart(restart) => run_restart(Intent::Restart, &restart, context).await,
        PowerCommand::Cycle { ac, restart } => {
            let intent = if ac { Intent::AcCycle } else { Intent::Cycle };
            run_restart(intent, &restart, context).await
        }
        PowerCommand::Boot { source, args } => {
            let job = args.job(Intent::Boot(source), DowntimeArgs::default());
            change::run(&job, &args, context).await
        }
    }
}

async fn run_restart(intent: Intent, args: &RestartArgs, context: &Context) -> CommandResult {
    let mut job = args.change.job(intent, args.downtime);
    job.stagger = args.stagger.stagger;
    change::run(&job, &args.change, context).await
}
