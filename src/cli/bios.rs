//! `bringup bios`, which shows BIOS settings and applies the baseline's.

use super::args::{BaselineArgs, ConnectArgs, TargetArgs};
use super::change::{self, ChangeArgs, DowntimeArgs};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::inquire;
use crate::plan::Intent;
use crate::report::standing;

/// The subcommands of `bringup bios`.
#[derive(clap::Subcommand)]
pub enum BiosCommand {
    /// Show the settings that the baseline names, and any that await a reboot. Changes nothing
    Show {
        /// Show every setting
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        baselines: BaselineArgs,
        #[command(flatten)]
        targets: TargetArgs,
        #[command(flatten)]
        connect: ConnectArgs,
    },
    /// Write the settings that differ from the baseline. They take effect at the next boot
    Apply {
        /// Also restart the hosts, and check that the settings took effect
        #[arg(long)]
        reboot: bool,
        #[command(flatten)]
        downtime: DowntimeArgs,
        #[command(flatten)]
        baselines: BaselineArgs,
        #[command(flatten)]
        args: ChangeArgs,
    },
}

/// Runs `bringup bios`.
pub async fn run(command: BiosCommand, context: &Context) -> CommandResult {
    match command {
        BiosCommand::Show {
            all,
            baselines,
            targets,
            connect,
        } => {
            let job = context.job(&connect);
            let sheet =
                inquire::bios_settings(&job, &targets.targets(), &baselines.paths, all).await?;
            context.show(&sheet, || standing::settings(&sheet))?;
            let all_were_read = sheet.devices.iter().all(|row| row.error.is_none());
            Ok(Exit::pass_or_unknown(all_were_read))
        }
        BiosCommand::Apply {
            reboot,
            downtime,
            baselines,
            args,
        } => {
            let mut job = args.job(Intent::Bios { reboot }, downtime);
            job.baselines = baselines.paths;
            change::run(&job, &args, context).await
        }
    }
}
