//! `bringup bios`.

use super::CommandResult;
use super::change::{self, Downtime, Request};
use super::context::{Baselines, Context};
use super::show::{self, Question};
use crate::model::name::Role;
use crate::plan::{DeviceSnapshot, Intent, Moment, bios};
use crate::report::standing::{self, Settings};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the pinned and the pending settings. Changes nothing
    Show {
        /// Show every setting
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        baselines: Baselines,
        #[command(flatten)]
        args: show::Args,
    },
    /// Write the settings that differ from the baseline. The next boot applies them
    Apply {
        /// Restart the hosts, and read the settings back
        #[arg(long)]
        reboot: bool,
        #[command(flatten)]
        downtime: Downtime,
        #[command(flatten)]
        baselines: Baselines,
        #[command(flatten)]
        args: change::Args,
    },
}

pub async fn run(command: Command, context: &Context) -> CommandResult {
    match command {
        Command::Apply {
            reboot,
            downtime,
            baselines,
            args,
        } => {
            let request = Request {
                downtime,
                baselines: baselines.paths,
                ..Request::new(Intent::Bios { reboot }, args)
            };
            change::run(request, context).await
        }
        Command::Show {
            all,
            baselines,
            args,
        } => {
            let read = |sight: &DeviceSnapshot<'_>| {
                let (mut settings, shows_all) =
                    (bios::show(sight)?, all || sight.baseline().bios.is_empty());
                settings
                    .retain(|shown| shows_all || shown.pinned.is_some() || shown.pending.is_some());
                Ok(Settings {
                    settings: Some(settings),
                })
            };
            let question = Question {
                moment: Moment::Glance,
                baselines: &baselines.paths,
                is_about: |device| device.role == Role::Compute,
                read: &read,
            };
            let (sheet, _) = show::read(&args, question, context).await?;
            show::show(&sheet, |_| true, || standing::settings(&sheet), context)
        }
    }
}
