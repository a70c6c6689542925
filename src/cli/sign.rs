//! `bringup sign`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::Context;
use super::judged::own;
use super::{CommandResult, Error, Exit, output, report};
use crate::config::source::expand_home;
use crate::model::SCHEMA;
use crate::model::text::{printable, sha256};
use crate::report::summary::marks;
use crate::report::text::verdict_line;
use crate::run::Purpose;
use crate::store::record::{self, Contents, Record};
use crate::store::signature;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: report::Args,
    /// An SSH private key, or the public key of one in ssh-agent
    #[arg(long, value_name = "FILE", env = "BRINGUP_SIGNING_KEY")]
    key: PathBuf,
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let judged = args.run.judge(context)?;
    let (run, report) = (&judged.run, &judged.report);
    if judged.folder.is_running() {
        return Err(Error::Usage(format!(
            "run {0} is still going; follow it with `bringup runs attach {0}`",
            run.id
        )));
    }
    if run.purpose == Purpose::Facts {
        return Err(Error::Usage(format!(
            "run {} only read facts; name another, from `bringup runs list`",
            run.id
        )));
    }
    let path = new_file(context, format!("bringup-{}.tar", run.id))?;
    let (page, folder, remarks) = (
        judged.page(judged.history(context)?)?,
        &judged.folder,
        &judged.remarks,
    );
    let (members, manifest) = record::gather(Contents {
        folder,
        run,
        remarks,
        report,
        page,
    })
    .map_err(own)?;
    let signed = signature::sign(&expand_home(&args.key), &manifest);
    let signed = signed.map_err(|why| {
        Error::Usage(format!(
            "cannot sign with {}: {why}; give --key an SSH key",
            args.key.display()
        ))
    })?;
    let bytes = record::seal(members, manifest, signed).map_err(own)?;
    let signer = signature::fingerprint(&Record::open(&bytes).map_err(own)?.signer);
    write_new(&path, &bytes)?;
    let json = json!({
        "schema": SCHEMA, "file": path, "sha256": sha256(&bytes), "key": signer,
        "run": run.id, "command": run.purpose, "simulated": report.simulated, "verdict": report.verdict,
    });
    context.tell(&json, || {
        let lines = marks(report)
            .into_iter()
            .chain([format!("Wrote {}, signed by {signer}.", path.display())]);
        lines
            .map(|line| printable(&line) + "\n")
            .chain([verdict_line(report)])
            .collect()
    })?;
    Ok(Exit::Pass)
}

/// The file given with `-o`, or else `usual`. Someone may have signed the one that is there.
pub fn new_file(context: &Context, usual: String) -> Result<PathBuf, Error> {
    let path = context.output.clone().unwrap_or(usual.into());
    match path.exists() {
        true => Err(Error::Usage(format!(
            "{} exists; move it away, or give -o another name",
            path.display()
        ))),
        false => Ok(path),
    }
}

pub fn write_new(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    output::whole(path, bytes, output::OWNER, output::IfThere::Refuse)
}
