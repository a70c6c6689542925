//! `bringup bundle`, which packs what a vendor needs to take one device back.

use std::time::Duration;

use clap::ArgGroup;
use serde_json::json;

use super::args::{ConnectArgs, parse_timeout};
use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::bundle::{Bundle, BundleJob, CollectOptions, make_bundle};
use crate::app::change::ChangeMode;
use crate::model::SCHEMA;
use crate::model::finding::Verdict;
use crate::model::name::Name;
use crate::model::text::{count, printable};
use crate::plan::collection::{CollectionPlan, Wanted};
use crate::report::collection::{self, SECRETS_WARNING};
use crate::report::layout::hanging;

/// The arguments of `bringup bundle`.
#[derive(clap::Args)]
#[command(group(ArgGroup::new("reporting").args(["bug_report", "collect"]).multiple(true)))]
#[command(group(ArgGroup::new("dumping").args(["bmc_dump", "collect"]).multiple(true)))]
pub struct BundleArgs {
    /// The device that is to go back to the vendor
    device: Name,
    /// The run that shows the fault [default: the device's last preflight or acceptance run]
    #[arg(long)]
    run: Option<String>,
    /// Also run nvidia-bug-report.sh on the host, as root, and pack its report
    #[arg(long, alias = "nvidia-bug-report")]
    bug_report: bool,
    /// Also have the BMC make its diagnostic dump, and pack that. This is a write, so bringup asks
    #[arg(long, alias = "dump")]
    bmc_dump: bool,
    /// Collect both the bug report and the dump, as far as the device has them
    #[arg(long)]
    collect: bool,
    /// Leave out of the bug report the queries that may hang the host
    #[arg(long, requires = "reporting")]
    safe_mode: bool,
    /// How long each report or dump may take to make [default: 10m for the report, 1h for a dump]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    wait: Option<Duration>,
    /// Show what would be collected, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before making a dump
    #[arg(short, long)]
    yes: bool,
    /// Ask for a new dump, although an earlier command asked for one and never fetched it
    #[arg(long, requires = "dumping")]
    retry: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

impl BundleArgs {
    fn wanted(&self, is_named: bool) -> Wanted {
        match (is_named, self.collect) {
            (true, _) => Wanted::Yes,
            (false, true) => Wanted::IfOffered,
            (false, false) => Wanted::No,
        }
    }
}

/// Runs `bringup bundle`.
pub async fn run(args: &BundleArgs, context: &Context) -> CommandResult {
    let job = BundleJob {
        device: &args.device,
        run: args.run.as_deref(),
        destination: context.output.as_deref(),
        collect: CollectOptions {
            bug_report: args.wanted(args.bug_report),
            bmc_dump: args.wanted(args.bmc_dump),
            mode: ChangeMode::from_flags(args.dry_run, args.yes),
            safe_mode: args.safe_mode,
            retry: args.retry,
            wait: args.wait,
        },
    };
    let bundle = make_bundle(&context.job(&args.connect), &job).await?;
    let collected = bundle.collection.as_ref();
    let verdict = collected.map_or(Verdict::Pass, CollectionPlan::verdict);

    let mut json = json!({
        "schema": SCHEMA,
        "file": bundle.path,
        "run": bundle.run,
        "simulated": bundle.simulated,
        "device": args.device,
        "finding_count": bundle.finding_count,
    });
    if args.dry_run || collected.is_some() {
        json["dry_run"] = args.dry_run.into();
    }
    if let Some(plan) = collected {
        json["verdict"] = json!(verdict);
        json["collected"] = json!(plan.items);
        json["not_offered"] = json!(plan.not_offered);
    }
    context.show_on_stdout(&json, || {
        if args.dry_run {
            dry_run_text(&bundle, &args.device)
        } else {
            result_text(&bundle, &args.device)
        }
    })?;
    Ok(Exit::from(verdict).unless_interrupted(bundle.was_interrupted))
}

fn contents(bundle: &Bundle) -> String {
    let findings = count(bundle.finding_count, "finding");
    let path = bundle.path.display();
    printable(&format!("{path}, with {findings} of run {}", bundle.run))
}

fn dry_run_text(bundle: &Bundle, device: &Name) -> String {
    let mut text = String::new();
    if let Some(plan) = &bundle.collection {
        text = collection::plan(plan, device, bundle.simulated) + "\n";
    }
    text + &format!("Would write {}.\nNothing was changed.\n", contents(bundle))
}

fn result_text(bundle: &Bundle, device: &Name) -> String {
    let mut text = String::new();
    let mut warning = "It holds no password, but has your addresses and host names.";
    if let Some(plan) = &bundle.collection {
        text = collection::result(plan, device, bundle.simulated) + "\n";
        if plan.files().next().is_some() {
            warning = SECRETS_WARNING;
        }
    }
    text += &format!("Wrote {}.\n", contents(bundle));
    let verdict = bundle.collection.as_ref().map(CollectionPlan::verdict);
    if verdict.is_some_and(|verdict| verdict != Verdict::Pass) {
        text += "It lacks some of what was asked for, and its README says so.\n";
    }
    text + &hanging("", warning)
}
