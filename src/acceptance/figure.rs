//! Measurements against their limits, and against each other.

use crate::checks::fold_under_causes;
use crate::config::stage::Settings;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::text::excerpt;
use crate::model::trial::{Attempt, JobEnd, JobOutput};
use crate::model::units::{Limit, Quantity};

/// Fewer than this have no "usual" among them.
const FEWEST_PEERS: usize = 3;
const OUTLIER_SHARE: f64 = 0.95;

/// What one attempt showed.
#[derive(Debug)]
pub struct Measurement {
    pub findings: Vec<Finding>,
    /// Its main figure, of which more is better. None if it gave none that can be trusted.
    pub figure: Option<f64>,
}

impl Measurement {
    pub fn nothing(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            figure: None,
        }
    }

    /// Folds effects under their causes, and points each finding at its evidence.
    pub fn from(mut self, attempt: &Attempt) -> Self {
        fold_under_causes(&mut self.findings);
        for finding in &mut self.findings {
            finding.attempt = Some(attempt.number);
            finding.evidence = vec![format!("attempt-{}", attempt.number)];
        }
        self
    }

    pub fn passes(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.status <= Status::Warn)
    }

    /// Whether the nodes did their part. A limit that nobody gave is not their fault.
    pub fn is_sound(&self) -> bool {
        self.figure.is_some()
            && self
                .findings
                .iter()
                .all(|finding| finding.status != Status::Fail)
    }

    /// The finding that says best what went wrong.
    pub fn worst(&self) -> Option<&Finding> {
        self.findings
            .iter()
            .rev()
            .filter(|finding| finding.cause.is_none())
            .max_by_key(|finding| finding.status)
    }
}

pub fn of(check: CheckId, finding: Finding) -> Finding {
    Finding { check, ..finding }
}

/// `what` names the figure in a sentence, and `metric` in JSON.
pub struct Figure<'a> {
    pub check: CheckId,
    pub metric: &'static str,
    pub what: &'a str,
    pub remedy: &'a str,
}

impl Figure<'_> {
    pub fn against<Q: Quantity>(
        &self,
        value: Q,
        limit: Option<&Limit<Q>>,
        settings: &Settings,
    ) -> Finding {
        let what = self.what;
        let Some(limit) = limit else {
            let finding = Finding::unknown(
                format!("{what} was measured, and has no limit"),
                "give it one in the playbook",
            );
            return of(self.check, finding.measured(self.metric, value));
        };
        let finding = match limit.allows(value) {
            true => Finding::pass(format!("{what} meets its limit")),
            false => Finding::fail(format!("{what} misses its limit"), self.remedy),
        };
        let mark = if settings.is_provisional() {
            "provisional: "
        } else {
            ""
        };
        let source = settings
            .source
            .as_ref()
            .map(|source| format!("{mark}{source}"));
        Finding {
            check: self.check,
            source,
            ..finding.expected(limit).measured(self.metric, value)
        }
    }
}

/// What is wrong with the way a job ended, short of its exit status.
pub fn cut_short(check: CheckId, output: &JobOutput) -> Option<Finding> {
    let again = "run it again";
    let finding = match &output.end {
        Some(JobEnd::Exited(_) | JobEnd::Dismissed) => return None,
        Some(JobEnd::Deadline) => Finding::fail(
            "the test hung, and was ended at its deadline",
            "read the kernel log; if it is only slow, raise `timeout`",
        ),
        Some(JobEnd::Rebooted) => Finding::fail(
            "the node rebooted under load",
            "read the BMC's log and the last boot's kernel log",
        ),
        Some(JobEnd::Hot) => Finding::fail(
            "a GPU reached the cut-out, and the node ended the load",
            "check its cooling before any more load",
        ),
        Some(JobEnd::Blind) => Finding::fail(
            "nvidia-smi stopped answering under load",
            "read the kernel log for Xids",
        ),
        Some(JobEnd::TooLong) => Finding::unknown(
            "the test printed more than bringup will read",
            "make it quieter",
        ),
        Some(JobEnd::Leak(device)) => Finding::unknown(
            format!("the load was stopped for the leak detectors of {device}"),
            again,
        )
        .about_a_leak(),
        Some(JobEnd::Lost(why)) => {
            Finding::unknown("the test could not be run to its end", again).observed(why)
        }
        None | Some(JobEnd::Interrupted | JobEnd::Abandoned) => {
            Finding::unknown("the test was interrupted", "resume the run")
        }
    };
    Some(of(check, finding))
}

/// For a tool that printed nothing that can be judged.
pub fn no_result(check: CheckId, tool: &str, output: &JobOutput) -> Finding {
    let status = if let Some(JobEnd::Exited(status)) = output.end {
        format!("exit {status}: ")
    } else {
        String::new()
    };
    let said = if output.stderr.trim().is_empty() {
        &output.stdout
    } else {
        &output.stderr
    };
    let said = if said.trim().is_empty() {
        "no output".into()
    } else {
        excerpt(&said.replace("----", ""))
    };
    let finding = Finding::unknown(
        format!("{tool} gave no result that can be judged"),
        "read its output, mend that, and run again",
    );
    of(check, finding.observed(status + &said))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// A warning for each that passed, but lies well below its like: by 5 %, and by more than they scatter.
pub fn outliers<'a, K>(
    measurements: impl IntoIterator<Item = (K, &'a Measurement)>,
) -> Vec<(K, Finding)> {
    let figures = measurements
        .into_iter()
        .filter(|(_, measurement)| measurement.is_sound());
    let figures: Vec<(K, &Measurement, f64)> = figures
        .filter_map(|(key, one)| Some((key, one, one.figure?)))
        .collect();
    let Some(usual) =
        median(figures.iter().map(|figure| figure.2)).filter(|_| figures.len() >= FEWEST_PEERS)
    else {
        return Vec::new();
    };
    let scatter = median(figures.iter().map(|figure| (figure.2 - usual).abs()))
        .map_or(0.0, |deviation| deviation * 1.4826);
    let low = figures
        .into_iter()
        .filter(|figure| figure.2 < usual * OUTLIER_SHARE && usual - figure.2 > 3.0 * scatter);
    let warn = |(key, measurement, value): (K, &Measurement, f64)| {
        let is_figure = |finding: &&Finding| {
            finding
                .metrics
                .first()
                .is_some_and(|metric| metric.value == value)
        };
        let own = measurement.findings.iter().find(is_figure)?;
        let warning = Finding::warn(
            "it is slower than its like",
            "look at it now, or watch it under production load",
        );
        let warning = warning.expected(format!(
            "near the median, {usual:.1} {}",
            own.metrics[0].unit
        ));
        Some((
            key,
            Finding {
                check: own.check,
                subject: own.subject.clone(),
                observed: own.observed.clone(),
                attempt: own.attempt,
                ..warning
            },
        ))
    };
    low.filter_map(warn).collect()
}
