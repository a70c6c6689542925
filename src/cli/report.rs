//! `bringup report`.

use std::path::{Path, PathBuf};

use super::context::{Context, Format};
use super::progress::say;
use super::{Error, Outcome};
use crate::config::baseline::BaselineFile;
use crate::config::source::Source;
use crate::model::finding::Report;
use crate::platform;
use crate::report::{junit, text};

#[derive(clap::Args)]
pub struct Args {
    /// A run's id, or last
    run: String,
    /// Judge against this baseline in place of the run's own
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let folder = context.find_run(&args.run)?;
    let mut run = folder.run()?;
    if let Some(path) = &args.baseline {
        run.use_baseline(read_baseline(path)?).map_err(Error::Usage)?;
    }
    let mut report = folder.judge(&run)?;
    if let Some(path) = &args.baseline {
        report.rejudged = true;
        report.notes.push(format!("Judged again, against {} and not the run's own baseline.", path.display()));
    }
    if run.tool_version != report.tool_version {
        report.notes.push(format!("Collected by bringup {}, and judged by {}.", run.tool_version, report.tool_version));
    }
    show(&report, context)?;
    Ok(report.verdict.into())
}

pub fn read_baseline(path: &Path) -> Result<BaselineFile, Error> {
    Ok(BaselineFile::parse(Source::read(path)?, &platform::names())?)
}

pub fn show(report: &Report, context: &Context) -> Result<(), Error> {
    show_as(report, context, || text::render(report, context.verbose > 0))
}

pub fn show_as(report: &Report, context: &Context, as_text: impl FnOnce() -> String) -> Result<(), Error> {
    match context.format {
        Format::Junit => context.write(&junit::render(report).map_err(|error| Error::Own(error.to_string()))?)?,
        Format::Text | Format::Json => context.show(report, as_text)?,
    }
    if context.output.is_some() {
        say(text::verdict_line(report).trim_end());
    }
    Ok(())
}
