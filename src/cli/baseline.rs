//! `bringup baseline capture`.

use indexmap::IndexSet;
use serde_json::json;

use super::collect::{self, Request, collect};
use super::context::{Context, Targets};
use super::progress::say;
use super::{CommandResult, Error, Exit};
use crate::checks::judge;
use crate::model::SCHEMA;
use crate::model::check::CheckId;
use crate::model::evidence::Via;
use crate::model::finding::Status;
use crate::model::text::{list, printable};
use crate::report::baseline::draft;
use crate::run::{Purpose, Selection};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Draft a baseline from a device that is known to be good
    Capture {
        /// The one to draft it from
        device: String,
        /// Use only this way in
        #[arg(long)]
        via: Option<Via>,
        #[command(flatten)]
        options: collect::Options,
    },
}

pub async fn run(
    Command::Capture {
        device,
        via,
        options,
    }: Command,
    context: &Context,
) -> CommandResult {
    if let Some(path) = context.output.as_ref().filter(|path| path.is_file()) {
        return Err(Error::Usage(format!(
            "{} is already there; remove it, or give -o another name",
            path.display()
        )));
    }
    let targets = Targets {
        targets: vec![device],
        exclude: Vec::new(),
    };
    if let [first, _, ..] = targets.pick(&context.inventory()?)?[..] {
        return Err(Error::Usage(format!(
            "a baseline is drafted from one device; name one, such as {}",
            first.name
        )));
    }
    let selection = Selection::facts(via).map_err(Error::Usage)?;
    let request = Request {
        purpose: Purpose::Facts,
        targets: &targets,
        selection,
        baselines: &[],
    };
    let mut collected = collect(request, &options, context).await?;
    let observed = [collected.observe(&collected.run.devices[0])?];
    let troubles = observed[0].troubles();
    if !troubles.is_empty() {
        say(&printable(&format!(
            "No baseline was drafted: {}. Mend that, or use --via.",
            troubles.join("; ")
        )));
        return Ok(collected.exit(Exit::Unknown));
    }

    // Its health is judged without pins, since those are what is being replaced.
    collected.run.devices[0].baseline = None;
    let report = judge(&collected.run, &observed);
    let remarks = [
        (Status::Fail, "This device fails"),
        (Status::Unknown, "This device could not be judged on"),
    ];
    let remarks = remarks.into_iter().filter_map(|(status, lead)| {
        let findings = report.devices[0]
            .findings
            .iter()
            .filter(|f| f.status == status && f.cause.is_none());
        let checks: IndexSet<CheckId> = findings.map(|finding| finding.check).collect();
        (!checks.is_empty()).then(|| {
            format!(
                "{lead} {}, so the draft may be wrong or short.",
                list(checks)
            )
        })
    });
    let remarks: Vec<String> = remarks.collect();
    remarks
        .iter()
        .for_each(|remark| say(&format!("warning: {remark}")));
    let text = draft(&collected.run.devices[0], &observed[0], &remarks);
    context.show(
        &json!({"schema": SCHEMA, "simulated": report.simulated, "baseline": text}),
        || text.clone(),
    )?;
    Ok(collected.exit(Exit::Pass))
}
