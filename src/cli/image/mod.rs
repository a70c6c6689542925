//! `bringup image`, which renders, builds and serves the files that hosts are installed from. Each
//! subcommand has a file here, and its job is in `app::image`.

mod build;
mod render;
mod serve;

use super::context::Context;
use super::exit::CommandResult;

/// The subcommands of `bringup image`.
#[derive(clap::Subcommand)]
pub enum ImageCommand {
    /// Write the targets' DHCP, boot, installer and host files to a folder (-o)
    Render(render::RenderArgs),
    /// Build a golden image and its installer, with mmdebstrap
    Build(build::BuildArgs),
    /// Serve boot files until Ctrl-C. A node is offered an install only while `provision` is
    /// installing it
    Serve(serve::ServeArgs),
}

/// Runs `bringup image`.
pub async fn run(command: ImageCommand, context: &Context) -> CommandResult {
    match command {
        ImageCommand::Render(args) => render::run(args, context).await,
        ImageCommand::Build(args) => build::run(args, context).await,
        ImageCommand::Serve(args) => serve::run(args, context).await,
    }
}
