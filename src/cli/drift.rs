//! `bringup drift`.

use std::collections::HashMap;
use std::io::IsTerminal;

use super::collect::{self, Request, collect};
use super::context::{Context, Format, Targets};
use super::judged::Judged;
use super::{CommandResult, Error};
use crate::config::targets;
use crate::drift;
use crate::model::evidence::Via;
use crate::run::{Purpose, Run, Selection};
use crate::store::{Comparison, RunFolder};

/// How many acceptance runs are searched for an earlier figure.
const MOST_ACCEPTANCES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Compare with this run, by its id or tag [default: the last that covered each device]
    #[arg(long, value_name = "RUN")]
    since: Option<String>,
    /// Take this saved run in place of a new reading, and connect to nothing
    #[arg(long, value_name = "RUN", conflicts_with = "via")]
    until: Option<String>,
    /// Use only this way in
    #[arg(long)]
    via: Option<Via>,
    /// Run only these checks, such as drift.firmware
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out these checks, such as drift.counters
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    skip: Vec<String>,
    #[command(flatten)]
    options: collect::Options,
}

pub async fn run(mut args: Args, context: &Context) -> CommandResult {
    args.skip = drift::left_out(&args.only, &args.skip).map_err(Error::Usage)?;
    let since = args
        .since
        .as_deref()
        .map(|wanted| context.find_run(wanted))
        .transpose()?;
    if let Some(until) = &args.until {
        let judged = offline(&args, since, context.find_run(until)?, context)?;
        judged.show(context)?;
        return Ok(judged.report.verdict.into());
    }
    let selection = Selection::drift(args.via).map_err(Error::Usage)?;
    let request = Request {
        purpose: Purpose::Drift,
        targets: &args.targets,
        selection,
        baselines: &[],
    };
    let collected = collect(request, &args.options, context).await?;
    let (run, folder) = (&collected.run, &collected.folder);
    let (earlier, figures) = (&earlier(run, since, context)?, HashMap::new());
    let comparison = Comparison {
        run,
        earlier,
        skip: &args.skip,
        figures,
        keep_in: Some(folder),
    };
    let report = context
        .store(run.simulated)
        .drift(comparison, |device| collected.observe(device))?;
    let judged = Judged::new(run.clone(), folder.clone(), report, context)?;
    // cron mails whatever is printed.
    let is_watched =
        std::io::stdout().is_terminal() || context.verbose > 0 || context.output.is_some();
    if is_watched || context.format != Format::Text || drift::has_news(&judged.report) {
        judged.save_and_show(context)?;
    } else {
        folder.save_report(&judged.report)?;
    }
    Ok(collected.exit(judged.report.verdict.into()))
}

/// The runs to compare with, newest first.
fn earlier(
    run: &Run,
    since: Option<RunFolder>,
    context: &Context,
) -> Result<Vec<RunFolder>, Error> {
    let Some(since) = since else {
        let runs = context.store(run.simulated).runs()?;
        return Ok(runs
            .into_iter()
            .rev()
            .filter(|folder| folder.id < run.id)
            .collect());
    };
    if since.run()?.simulated != run.simulated {
        return Err(Error::Usage(format!(
            "only one of runs {} and {} is simulated; compare like with like",
            since.id, run.id
        )));
    }
    if since.id >= run.id {
        return Err(Error::Usage(format!(
            "run {} is no earlier than run {}; give --since the earlier one",
            since.id, run.id
        )));
    }
    Ok(vec![since])
}

fn offline(
    args: &Args,
    since: Option<RunFolder>,
    until: RunFolder,
    context: &Context,
) -> Result<Judged, Error> {
    let later = until.run()?;
    let devices = targets::select(&later.devices, &args.targets.targets, &args.targets.exclude);
    let devices = devices
        .map_err(|why| Error::Usage(format!("run {}: {why}", later.id)))?
        .into_iter()
        .cloned()
        .collect();
    let reading = until.readings(&later).pop();
    let reading = reading.ok_or_else(|| {
        Error::Usage(format!(
            "run {} has no preflight to compare; give another",
            later.id
        ))
    })?;
    let run = Run {
        devices,
        purpose: Purpose::Drift,
        acceptance: None,
        ..later.clone()
    };
    let earlier = &earlier(&run, since, context)?;
    let measures = |old: &Run| {
        later.acceptance.is_some()
            && old.acceptance.is_some()
            && old.devices.iter().any(|it| run.rack_of(&it.name).is_some())
    };
    let accepted = earlier
        .iter()
        .filter_map(|folder| Some((folder, folder.run().ok().filter(measures)?)))
        .take(MOST_ACCEPTANCES);
    let before = accepted
        .map(|(folder, old)| folder.judge(&old))
        .collect::<Result<Vec<_>, _>>()?;
    let figures = if before.is_empty() {
        HashMap::new()
    } else {
        drift::compare_figures(&before, &until.judge(&later)?)
    };
    let comparison = Comparison {
        run: &run,
        earlier,
        skip: &args.skip,
        figures,
        keep_in: None,
    };
    let report = context
        .store(run.simulated)
        .drift(comparison, |device| reading.observe(&run, device))?;
    Judged::new(run, reading, report, context)
}
