//! `bringup status`, which says where the racks stand and what to run next.

use super::args::OptionalTargetArgs;
use super::context::{Context, Format};
use super::exit::{CommandResult, Exit};
use crate::app::error::AppError;
use crate::app::status::status;
use crate::report::status::{self, TextOptions};

/// Targets in no more racks than this are shown device by device.
const MOST_RACKS_IN_DETAIL: usize = 3;

/// The arguments of `bringup status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    targets: OptionalTargetArgs,
}

/// Runs `bringup status`. It exits 0 however the racks stand, unless a run cannot be read.
pub fn run(args: &StatusArgs, context: &Context) -> CommandResult {
    if !matches!(context.format, Format::Text | Format::Json | Format::Html) {
        return Err(AppError::usage(
            "status has no such format; use text, json or html",
        ));
    }
    let targets = args.targets.targets();
    let status = status(&context.site(), &targets)?;
    if context.format == Format::Html {
        context.write(&status::html(&status).map_err(AppError::internal)?)?;
    } else {
        let is_narrowed = targets.include != ["all"] && status.racks.len() <= MOST_RACKS_IN_DETAIL;
        let options = TextOptions {
            shows_devices: context.is_verbose() || is_narrowed,
            width: terminal_width().filter(|_| context.output.is_none()),
        };
        context.show(&status, || status::text(&status, options))?;
    }
    Ok(Exit::pass_or_unknown(status.unreadable.is_empty()))
}

/// The width that `$COLUMNS` gives, or else that of the terminal on standard output.
fn terminal_width() -> Option<usize> {
    let given = std::env::var("COLUMNS").ok();
    given.and_then(|text| text.parse().ok()).or_else(|| {
        let (width, _) = terminal_size::terminal_size_of(std::io::stdout())?;
        Some(width.0.into())
    })
}
