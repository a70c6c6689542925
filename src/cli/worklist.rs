//! `bringup worklist`, which lists the work that is left, in walking order.

use super::args::OptionalTargetArgs;
use super::context::{Context, Format};
use super::exit::{CommandResult, Exit};
use crate::app::error::AppError;
use crate::app::worklist::work_list;
use crate::report::worklist::{self, Sheet};

/// The arguments of `bringup worklist`.
#[derive(clap::Args)]
pub struct WorklistArgs {
    #[command(flatten)]
    targets: OptionalTargetArgs,
    /// List only the jobs that `bringup note --owner` has given to this person or team
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
}

/// Runs `bringup worklist`. It exits 0 however much is left, unless a run cannot be read.
pub fn run(args: &WorklistArgs, context: &Context) -> CommandResult {
    let work = work_list(
        &context.site(),
        &args.targets.targets(),
        args.owner.as_deref(),
    )?;
    let sheet = Sheet::new(&work);
    match context.format {
        Format::Text | Format::Json => context.show(&work, || worklist::text(&sheet))?,
        Format::Markdown => context.write(&worklist::markdown(&sheet))?,
        Format::Html => context.write(&worklist::html(&sheet).map_err(AppError::internal)?)?,
        Format::Csv => context.write(&worklist::csv(&work, &sheet).map_err(AppError::internal)?)?,
        Format::Junit => {
            return Err(AppError::usage(
                "a work list has no JUnit form; use text, json, csv, markdown or html",
            ));
        }
    }
    Ok(Exit::pass_or_unknown(work.unreadable.is_empty()))
}
