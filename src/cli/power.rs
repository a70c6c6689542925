//! `bringup power`.

use std::time::Duration;

use super::change::{self, Downtime, Request};
use super::context::Context;
use super::{CommandResult, show};
use crate::model::units::Seconds;
use crate::plan::{BootSource, Intent, Moment, Switches};
use crate::report::standing;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the power state, the next boot and the locator. Changes nothing
    Status(show::Args),
    /// Power on: switch trays, then compute trays, one at a time
    On {
        #[command(flatten)]
        stagger: Stagger,
        #[command(flatten)]
        args: change::Args,
    },
    /// Shut down: compute trays, then switch trays
    Off {
        #[command(flatten)]
        downtime: Downtime,
        #[command(flatten)]
        args: change::Args,
    },
    /// Restart hosts that are on
    Restart(Again),
    /// Shut down, wait until off, and power on
    Cycle {
        /// Take standby power away too, which restarts the BMC
        #[arg(long)]
        ac: bool,
        #[command(flatten)]
        again: Again,
    },
    /// Choose where the next boot, and no later one, comes from. It restarts nothing
    Boot {
        /// Where it is to boot from
        source: BootSource,
        #[command(flatten)]
        args: change::Args,
    },
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Again {
    #[command(flatten)]
    downtime: Downtime,
    #[command(flatten)]
    stagger: Stagger,
    #[command(flatten)]
    args: change::Args,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Stagger {
    /// The least time between two power-ons in one rack [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = stagger)]
    stagger: Option<Duration>,
}

fn stagger(text: &str) -> Result<Duration, String> {
    let Seconds(seconds) = text.parse()?;
    Duration::try_from_secs_f64(seconds)
        .ok()
        .filter(|time| time.as_secs() <= 3600)
        .ok_or("give from 0s to 1h".into())
}

pub async fn run(command: Command, context: &Context) -> CommandResult {
    let again = |intent,
                 Again {
                     downtime,
                     stagger,
                     args,
                 }| Request {
        downtime,
        stagger: stagger.stagger,
        ..Request::new(intent, args)
    };
    let request = match command {
        Command::Status(args) => return status(&args, context).await,
        Command::On { stagger, args } => Request {
            stagger: stagger.stagger,
            ..Request::new(Intent::On, args)
        },
        Command::Off { downtime, args } => Request {
            downtime,
            ..Request::new(Intent::Off, args)
        },
        Command::Restart(args) => again(Intent::Restart, args),
        Command::Cycle { ac, again: args } => {
            again(if ac { Intent::AcCycle } else { Intent::Cycle }, args)
        }
        Command::Boot { source, args } => Request::new(Intent::Boot(source), args),
    };
    change::run(request, context).await
}

async fn status(args: &show::Args, context: &Context) -> CommandResult {
    let question = show::Question {
        moment: Moment::Glance,
        baselines: &[],
        is_about: |_| true,
        read: &Switches::read,
    };
    let (sheet, _) = show::read(args, question, context).await?;
    show::show(&sheet, |_| true, || standing::power(&sheet), context)
}
