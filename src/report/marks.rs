//! The warnings that stand beside a verdict when it proves less than it seems to.

use std::fmt;

use crate::model::finding::Report;
use crate::model::range::fold;

/// The warning on any output that comes from the simulator.
pub const SIMULATED: &str =
    "SIMULATED: these results come from the simulator, and say nothing about hardware.";

/// A reason why a verdict proves less than it seems to. It displays as a whole sentence.
pub(super) enum Mark {
    Simulated,
    ChecksLeftOut,
    /// The run covers only some of the devices in these racks.
    DevicesLeftOut {
        racks: String,
    },
    Unfinished,
    Rejudged,
    /// The report is of a record of this many runs.
    SeveralRuns(usize),
    /// The devices of these racks were tested in different runs.
    SplitRacks(String),
    /// What has failed since, in a run that the record leaves out.
    LaterFailure(String),
    /// The report is of a record that failed its verification.
    Discredited,
}

impl Mark {
    /// Every mark that applies to a report.
    pub fn all_of(report: &Report) -> Vec<Self> {
        let partly_checked = report
            .racks
            .iter()
            .filter(|rack| rack.devices_checked < rack.devices_in_rack);
        let racks = fold(partly_checked.map(|rack| &rack.name));

        let paperwork = &report.paperwork;
        let mut marks = Vec::new();
        if paperwork.is_discredited {
            marks.push(Self::Discredited);
        }
        if report.simulated {
            marks.push(Self::Simulated);
        }
        if report.partial {
            marks.push(Self::ChecksLeftOut);
        }
        if !racks.is_empty() {
            marks.push(Self::DevicesLeftOut { racks });
        }
        if report.finished.is_none() {
            marks.push(Self::Unfinished);
        }
        if report.rejudged {
            marks.push(Self::Rejudged);
        }
        if paperwork.runs.len() > 1 {
            marks.push(Self::SeveralRuns(paperwork.runs.len()));
        }
        if !paperwork.split_racks.is_empty() {
            marks.push(Self::SplitRacks(fold(&paperwork.split_racks)));
        }
        for failure in &paperwork.later_failures {
            marks.push(Self::LaterFailure(failure.clone()));
        }
        marks
    }

    /// The short form, as it appears in the `marks` column of a CSV file.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Simulated => "SIMULATED",
            Self::ChecksLeftOut | Self::DevicesLeftOut { .. } | Self::SplitRacks(_) => "PARTIAL",
            Self::Unfinished => "UNFINISHED",
            Self::Rejudged => "JUDGED AGAIN",
            Self::SeveralRuns(_) => "SEVERAL RUNS",
            Self::LaterFailure(_) => "LATER FAILURE",
            Self::Discredited => "NOT AUTHENTIC",
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.label();
        match self {
            Self::Simulated => f.write_str(SIMULATED),
            Self::ChecksLeftOut => write!(f, "{label}: checks were left out on request."),
            Self::DevicesLeftOut { racks } => {
                write!(f, "{label}: the run leaves out devices of {racks}.")
            }
            Self::Unfinished => write!(f, "{label}: the run stopped before its end."),
            Self::SeveralRuns(runs) => write!(
                f,
                "{label}: these are {runs} separate runs, and nothing was tested across them."
            ),
            Self::SplitRacks(racks) => {
                write!(f, "{label}: no one run had all these devices of {racks}.")
            }
            Self::LaterFailure(failure) => write!(f, "{label}: {failure}"),
            Self::Discredited => write!(f, "{label}: the record failed its verification."),
            Self::Rejudged => {
                write!(
                    f,
                    "{label}: the limits are not those that the run was made with."
                )
            }
        }
    }
}

/// A sentence for each reason why the report's verdict proves less than it seems to.
pub fn marks(report: &Report) -> Vec<String> {
    Mark::all_of(report).iter().map(Mark::to_string).collect()
}
