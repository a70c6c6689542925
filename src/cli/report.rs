//! `bringup report`.

use super::accept::read_playbook;
use super::context::{Baselines, Context, read_baseline};
use super::judged::Judged;
use super::{CommandResult, Error};
use crate::run::Purpose;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A run's id or tag, or last
    run: String,
    #[command(flatten)]
    baselines: Baselines,
    /// Judge against this playbook's limits; its stages must be the run's own
    #[arg(long, value_name = "NAME|FILE")]
    playbook: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let judged = args.judge(context)?;
    judged.show(context)?;
    Ok(judged.report.verdict.into())
}

impl Args {
    pub fn judge(&self, context: &Context) -> Result<Judged, Error> {
        let folder = context.find_run(&self.run)?;
        let (mut run, mut notes) = (folder.run()?, Vec::new());
        for path in &self.baselines.paths {
            run.use_baseline(read_baseline(path)?)
                .map_err(Error::Usage)?;
            notes.push(format!(
                "Judged again, against {} and not the run's own baseline.",
                path.display()
            ));
        }
        if let Some(wanted) = &self.playbook {
            run.use_limits(read_playbook(wanted)?)
                .map_err(Error::Usage)?;
            notes.push(format!(
                "Judged again, against the limits of {wanted} and not the run's own."
            ));
        }
        let mut report = folder.judge(&run)?;
        report.rejudged = !notes.is_empty();
        if run.tool_version != report.tool_version {
            notes.push(format!(
                "Collected by bringup {}, and judged by {}.",
                run.tool_version, report.tool_version
            ));
        }
        notes.extend(
            (run.purpose == Purpose::Facts)
                .then(|| "The run only read facts. They are judged here as a preflight.".into()),
        );
        report.notes.extend(notes.into_iter().map(Into::into));
        Judged::new(run, folder, report, context)
    }
}
