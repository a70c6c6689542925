//! `bringup verify`, which checks a signed record.

use std::path::PathBuf;

use super::context::Context;
use super::exit::CommandResult;
use crate::app::records::verify;

/// The arguments of `bringup verify`.
#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A record that `bringup sign` made
    file: PathBuf,
    /// The keys to trust: an OpenSSH allowed_signers file, or a file of public keys
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
    /// Write an HTML report of the record's evidence here, as this version of bringup judges it
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
}

/// Runs `bringup verify`. The exit code says whether the record is genuine, and not whether the run
/// in it passed.
pub fn run(args: &VerifyArgs, context: &Context) -> CommandResult {
    let verification = verify(&args.file, args.signers.as_deref(), args.page.as_deref())?;
    context.show(&verification, || verification.text(context.is_verbose()))?;
    Ok(verification.result.into())
}
