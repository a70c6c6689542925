//! `bringup sign`, which packs one or more runs into a signed record.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::context::{Context, Format};
use super::exit::{CommandResult, Exit};
use super::output::say;
use super::report::JudgeArgs;
use crate::app::error::Result;
use crate::app::judge::judge_saved;
use crate::app::records::{KEY_VARIABLE, SignRequest, SignedRuns, SigningKey, sign};
use crate::model::SCHEMA;
use crate::model::order::Order;
use crate::model::text::printable;
use crate::report::signing::Headline;
use crate::report::summary::marks;
use crate::report::text::conclusion;
use crate::run::Purpose;

/// The arguments of `bringup sign`.
#[derive(clap::Args)]
pub struct SignArgs {
    /// A run's id or tag, or `last` for the newest run. Several runs go into one record
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    #[command(flatten)]
    judging: JudgeArgs,
    #[command(flatten)]
    key: KeyArgs,
    /// The order's number, for the signing page [default: that of the inventory's `order`]
    #[arg(long, alias = "order-number", value_name = "NUMBER", value_parser = NonEmptyStringValueParser::new())]
    order: Option<String>,
    /// Who delivers the racks [default: that of the inventory's `order`]
    #[arg(long, alias = "vendor", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    supplier: Option<String>,
    /// Who accepts the racks [default: that of the inventory's `order`]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    customer: Option<String>,
}

/// Names the key to sign with. `bringup countersign` takes this too.
#[derive(clap::Args)]
#[group(skip)]
pub struct KeyArgs {
    /// The SSH private key to sign with, or the public key of one that is in ssh-agent [default:
    /// your usual key in ~/.ssh]
    #[arg(long, value_name = "FILE", env = KEY_VARIABLE)]
    key: Option<PathBuf>,
}

impl KeyArgs {
    /// The key that was named, or else the usual one.
    pub fn find(&self) -> Result<SigningKey> {
        SigningKey::find(self.key.as_deref())
    }
}

/// Runs `bringup sign`. It succeeds whatever the runs' verdicts are.
pub fn run(args: &SignArgs, context: &Context) -> CommandResult {
    let site = context.site();
    let request = SignRequest {
        key: &args.key.find()?,
        order: Order {
            number: args.order.clone(),
            supplier: args.supplier.clone(),
            customer: args.customer.clone(),
        },
        destination: context.output.as_deref(),
    };
    let mut runs = Vec::new();
    for wanted in &args.runs {
        runs.push(judge_saved(&site, &args.judging.request(wanted))?);
    }
    let signed = sign(&site, runs, &request)?;

    let SignedRuns { record, report, .. } = &signed;
    let headline = Headline::of(report);
    let later_failures = &report.paperwork.later_failures;
    let json = json!({
        "schema": SCHEMA,
        "file": record.path,
        "sha256": record.sha256,
        "key": record.newest_key(),
        "run": report.run,
        "runs": signed.runs,
        "command": report.command,
        "simulated": report.simulated,
        "verdict": report.verdict,
        "headline": headline.to_string(),
        "accepted": headline.is_accepted,
        "later_failures": later_failures,
    });
    context.show_on_stdout(&json, || text(&signed))?;
    if context.format == Format::Json {
        for failure in later_failures {
            say(&printable(&format!("LATER FAILURE: {failure}")));
        }
    }
    if let Some(error) = &signed.not_noted {
        say(&format!(
            "Note: `status` will not show this record: {error}"
        ));
    }
    Ok(Exit::Pass)
}

fn text(SignedRuns { record, report, .. }: &SignedRuns) -> String {
    let mut lines = marks(report);
    if report.command != Purpose::Accept {
        lines.push(format!(
            "Note: This is only a {} run. It put no load on the devices, and is no acceptance.",
            report.command
        ));
    }
    lines.push(format!(
        "Wrote {}, signed by {}.",
        record.path.display(),
        record.newest_key()
    ));
    let lines: String = lines.iter().map(|line| printable(line) + "\n").collect();
    lines + &conclusion(report)
}
