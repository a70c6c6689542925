//! `bringup firmware`.

use super::CommandResult;
use super::change::{self, Downtime, Request, Rollout};
use super::context::{Baselines, Context};
use super::show::{self, Question};
use crate::plan::firmware::parts;
use crate::plan::journal::ChangeHistory;
use crate::plan::{DeviceSnapshot, Intent, Moment};
use crate::report::standing::{self, Parts};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each part's version beside the baseline's; -v adds those that are not pinned. Changes nothing
    List {
        #[command(flatten)]
        baselines: Baselines,
        #[command(flatten)]
        args: show::Args,
    },
    /// Bring devices to the baseline, from the catalogue. It restarts what it must
    Update {
        #[command(flatten)]
        baselines: Baselines,
        #[command(flatten)]
        flashing: Flashing,
    },
    /// Return to the versions that the latest update recorded
    Rollback(Flashing),
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Flashing {
    #[command(flatten)]
    rollout: Rollout,
    #[command(flatten)]
    downtime: Downtime,
    #[command(flatten)]
    args: change::Args,
}

pub async fn run(command: Command, context: &Context) -> CommandResult {
    let (
        intent,
        baselines,
        Flashing {
            rollout,
            downtime,
            args,
        },
    ) = match command {
        Command::List { baselines, args } => return list(&baselines, &args, context).await,
        Command::Update {
            baselines,
            flashing,
        } => (Intent::Update, baselines.paths, flashing),
        Command::Rollback(flashing) => (Intent::Rollback, Vec::new(), flashing),
    };
    change::run(
        Request {
            downtime,
            baselines,
            rollout: Some(rollout),
            ..Request::new(intent, args)
        },
        context,
    )
    .await
}

async fn list(baselines: &Baselines, args: &show::Args, context: &Context) -> CommandResult {
    let read = |sight: &DeviceSnapshot<'_>| {
        Ok(Parts {
            parts: Some(parts::list(sight)?),
        })
    };
    let question = Question {
        moment: Moment::Listing,
        baselines: &baselines.paths,
        is_about: |_| true,
        read: &read,
    };
    let (mut sheet, store) = show::read(args, question, context).await?;
    for row in &mut sheet.devices {
        let history = ChangeHistory::new(&store.journal(&row.name).entries()?);
        row.read
            .parts
            .iter_mut()
            .flatten()
            .for_each(|part| part.note_staged(&history));
    }
    let is_whole = |read: &Parts| {
        read.parts
            .iter()
            .flatten()
            .all(|part| part.pinned.is_none() || part.as_pinned.is_some())
    };
    show::show(
        &sheet,
        is_whole,
        || standing::parts(&sheet, context.verbose > 0),
        context,
    )
}
