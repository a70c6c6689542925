//! `bringup report`.

use std::path::{Path, PathBuf};

use super::accept::read_playbook;
use super::context::Context;
use super::judged::Judged;
use super::{Error, Outcome};
use crate::checks::Purpose;
use crate::config::baseline::BaselineFile;
use crate::config::source::Source;
use crate::platform;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A run's id or tag, or last
    run: String,
    /// Judge against this baseline in place of the run's own
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Judge against this playbook's limits; its stages must be the run's own
    #[arg(long, value_name = "NAME|FILE")]
    playbook: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let judged = args.judge(context)?;
    judged.show(context)?;
    Ok(judged.report.verdict.into())
}

impl Args {
    pub fn judge(&self, context: &Context) -> Result<Judged, Error> {
        let folder = context.find_run(&self.run)?;
        let (mut run, mut notes) = (folder.run()?, Vec::new());
        if let Some(path) = &self.baseline {
            run.use_baseline(read_baseline(path)?).map_err(Error::Usage)?;
            notes.push(format!("Judged again, against {} and not the run's own baseline.", path.display()));
        }
        if let Some(wanted) = &self.playbook {
            run.use_limits(read_playbook(wanted)?).map_err(Error::Usage)?;
            notes.push(format!("Judged again, against the limits of {wanted} and not the run's own."));
        }
        let mut report = folder.judge(&run)?;
        report.rejudged = !notes.is_empty();
        if run.tool_version != report.tool_version {
            notes.push(format!("Collected by bringup {}, and judged by {}.", run.tool_version, report.tool_version));
        }
        notes.extend(
            (run.purpose == Purpose::Facts)
                .then(|| "The run only read facts. They are judged here as a preflight.".into()),
        );
        report.notes.extend(notes);
        Judged::new(run, folder, report, context)
    }
}

pub fn read_baseline(path: &Path) -> Result<BaselineFile, Error> {
    Ok(BaselineFile::parse(Source::read(path)?, &platform::names())?)
}
