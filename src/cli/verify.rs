//! `bringup verify`, which checks a signed record.

use std::path::PathBuf;

use super::context::{Context, Format};
use super::exit::CommandResult;
use super::output::say;
use crate::app::records::{VerifyRequest, verify};

/// The arguments of `bringup verify`.
#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A record that `bringup sign` made
    file: PathBuf,
    /// The keys to trust: an OpenSSH allowed_signers file, or a file of public keys. Give it once
    /// for each party
    #[arg(long, value_name = "FILE")]
    signers: Vec<PathBuf>,
    /// Write an HTML report of the record's evidence here, as this version of bringup judges it
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
    /// Exit 0 only if the run also passed, in full and with no waiver that has expired since
    #[arg(long)]
    require_pass: bool,
    /// Exit 0 only if two parties among the signers have signed, and one from each --signers file
    #[arg(long, alias = "require-countersigned", alias = "require-both")]
    require_countersignature: bool,
}

/// Runs `bringup verify`. The exit code says whether the record is genuine. Only with
/// `--require-pass` does it also say whether the run in it passed.
pub fn run(args: &VerifyArgs, context: &Context) -> CommandResult {
    let verification = verify(&VerifyRequest {
        record: &args.file,
        signers: &args.signers,
        page: args.page.as_deref(),
        requires_pass: args.require_pass,
        requires_countersignature: args.require_countersignature,
    })?;
    context.show(&verification, || verification.text(context.is_verbose()))?;
    // The result may have gone to a script or a file, and its exit code is that of a real pass.
    let is_read_as_text = context.format == Format::Text && context.output.is_none();
    if args.require_pass && verification.simulated && !is_read_as_text {
        say("SIMULATED: this record comes from the simulator, and says nothing about hardware.");
    }
    Ok(verification.outcome().into())
}
