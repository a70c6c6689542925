//! `bringup image`.

pub mod build;
pub mod render;
pub mod serve;

use super::CommandResult;
use super::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the DHCP, boot, installer and host files of the targets to a folder (-o)
    Render(render::Args),
    /// Make a golden image and its installer, with mmdebstrap
    Build(build::Args),
    /// Serve boot files until Ctrl-C. Only a node that `provision` has armed is offered an install
    Serve(serve::Args),
}

pub async fn run(command: Command, context: &Context) -> CommandResult {
    match command {
        Command::Render(args) => render::run(args, context).await,
        Command::Build(args) => build::run(args, context).await,
        Command::Serve(args) => serve::run(args, context).await,
    }
}
