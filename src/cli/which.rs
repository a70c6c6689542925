//! Names one finding of a saved run, for `waive` and `note`.

use super::Error;
use super::context::Context;
use super::judged::Judged;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::text::did_you_mean;
use crate::run::{Purpose, Run};

/// How many runs of a device are searched for one that judged the check.
const MOST_RUNS: usize = 30;

#[derive(clap::Args)]
pub struct Which {
    /// A device; or a rack, for a finding that belongs to no one device
    #[arg(value_name = "DEVICE")]
    pub place: Name,
    /// Such as firmware.bios
    pub check: String,
    /// The run that shows the finding [default: the last that judged the check]
    #[arg(long)]
    run: Option<String>,
}

pub fn words(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned())
        .filter(|text| !text.is_empty())
        .ok_or("it may not be empty")
}

impl Which {
    /// The run, and those of its findings that did not pass.
    pub fn find(&self, context: &Context) -> Result<(Judged, Vec<Finding>), Error> {
        let Self { place, check, run } = self;
        let runs = context.runs_to_search(run.as_deref())?;
        let covers = |run: Run| {
            run.purpose != Purpose::Facts
                && run
                    .devices
                    .iter()
                    .any(|it| it.name == *place || it.rack == *place)
        };
        let mut hint = String::new();
        for folder in runs
            .filter(|folder| folder.run().is_ok_and(covers))
            .take(MOST_RUNS)
        {
            let judged = Judged::of(folder, context)?;
            let own = judged
                .report
                .devices
                .iter()
                .filter(|device| device.name == *place)
                .flat_map(|device| &device.findings);
            let all = own.chain(
                judged
                    .report
                    .findings
                    .iter()
                    .filter(|it| it.racks.contains(place))
                    .map(|it| &it.finding),
            );
            if hint.is_empty() {
                let is_a_racks = judged
                    .report
                    .findings
                    .iter()
                    .any(|shared| shared.finding.check.as_str() == check);
                hint = if is_a_racks {
                    "; it is a rack's, so name the rack".into()
                } else {
                    did_you_mean(check, all.clone().map(|it| it.check.as_str()))
                };
            }
            let named: Vec<&Finding> = all
                .filter(|finding| {
                    finding.check.as_str() == check && finding.status != Status::Skipped
                })
                .collect();
            let open: Vec<Finding> = named
                .iter()
                .copied()
                .filter(|finding| finding.status.is_problem())
                .cloned()
                .collect();
            match (named.is_empty(), open.is_empty()) {
                (true, _) => {}
                (_, true) => {
                    return Err(Error::Usage(format!(
                        "{place} passed {check} in run {}; name another with --run",
                        judged.run.id
                    )));
                }
                _ => return Ok((judged, open)),
            }
        }
        Err(Error::Usage(format!(
            "no run has judged `{check}` on {place}{hint}"
        )))
    }
}
