//! `bringup baseline capture`, which drafts a baseline from a good device.

use serde_json::json;

use super::args::ConnectArgs;
use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::output::say;
use crate::app::baseline::capture;
use crate::app::error::AppError;
use crate::model::SCHEMA;
use crate::model::evidence::Via;
use crate::model::text::printable;

/// The subcommands of `bringup baseline`.
#[derive(clap::Subcommand)]
pub enum BaselineCommand {
    /// Draft a baseline from a device that is known to be good
    Capture {
        /// The device to read
        device: String,
        /// Read only the BMC, or only the host over SSH
        #[arg(long)]
        via: Option<Via>,
        #[command(flatten)]
        connect: ConnectArgs,
    },
}

/// Runs `bringup baseline`.
pub async fn run(command: BaselineCommand, context: &Context) -> CommandResult {
    let BaselineCommand::Capture {
        device,
        via,
        connect,
    } = command;
    if let Some(path) = &context.output
        && path.is_file()
    {
        return Err(AppError::Usage(format!(
            "{} is already there; remove it, or give -o another name",
            path.display()
        )));
    }
    let captured = capture(&context.job(&connect), device, via).await?;
    let exit = match captured.draft {
        Ok(draft) => {
            for warning in &draft.warnings {
                say(&format!("warning: {warning}"));
            }
            let json =
                json!({"schema": SCHEMA, "simulated": draft.simulated, "baseline": draft.yaml});
            context.show(&json, || draft.yaml)?;
            Exit::Pass
        }
        Err(reason) => {
            say(&printable(&format!(
                "No baseline was drafted: {reason}. Fix that, or use --via to read only the side \
                 that answers."
            )));
            Exit::Unknown
        }
    };
    Ok(exit.unless_interrupted(captured.was_interrupted))
}
