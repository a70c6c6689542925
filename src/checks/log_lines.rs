//! Judges the lines of the kernel's log by a table of rules. Xids have a check of their own.

use indexmap::IndexMap;

use super::judged::{Judged, findings_or};
use super::target::Target;
use crate::config::baseline::Baseline;
use crate::config::log_rules::{LogRule, LogRules};
use crate::facts::host::kernel_log::{KernelLog, LogLine};
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::log_action::LogAction;
use crate::model::reading::{Reading, Unread};
use crate::model::text::{count, excerpt};
use crate::model::units::Seconds;
use crate::run::{Purpose, Run};

/// How many of the serious lines that match no rule are shown.
const UNMATCHED_SHOWN: usize = 5;
/// Beyond this many incidents, further lines are counted without naming their parts.
const MOST_INCIDENTS: usize = 64;
/// A log whose first line is later than this has lost its beginning.
const LATEST_BEGINNING: Seconds = Seconds(600.0);

/// `host.kernel_log`: the kernel has logged no hardware trouble since boot.
pub fn trouble(target: &Target<'_>) -> Judged {
    let log = target.host()?.kernel_log.as_ref()?;
    let mut findings = judge_log_lines(target.run, target.baseline, log.other_lines())?;
    if let Some(gap) = &log.gap {
        findings.push(gap.clone().into());
    }
    // A file that someone sends is often only a part of the log.
    if target.run.purpose != Purpose::Inspect
        && let Some(warning) = lost_beginning(log)
    {
        findings.push(warning);
    }
    findings_or(
        findings,
        Finding::pass("no hardware trouble in the kernel log"),
    )
}

fn lost_beginning(log: &KernelLog) -> Option<Finding> {
    let begins_at = log.begins_at.filter(|time| *time > LATEST_BEGINNING)?;
    let warning = Finding::warn(
        "the kernel's log has lost its beginning, so earlier errors cannot be seen",
        "reboot the host, or keep more of its journal and let the login read that",
    );
    Some(warning.observed(format!("begins {} after boot", begins_at.in_words())))
}

/// Judges lines by the baseline's rules and then the run's table. Clean lines give no finding.
pub fn judge_log_lines<'a>(
    run: &Run,
    baseline: &Baseline,
    lines: impl IntoIterator<Item = &'a str>,
) -> Reading<Vec<Finding>> {
    let mut lines = lines.into_iter().peekable();
    if lines.peek().is_none() {
        return Ok(Vec::new());
    }
    let file = run.log_rules();
    let table = file.rules().map_err(|error| {
        Unread::new(error).remedy("judge the run with the bringup that made it")
    })?;
    let mut sorter = LineSorter {
        site_rules: &baseline.kernel_log,
        table,
        incidents: IndexMap::new(),
        unmatched: IndexMap::new(),
    };
    for line in lines {
        sorter.add(&LogLine::new(line));
    }
    Ok(sorter.findings())
}

/// Sorts lines by the rule that they match.
struct LineSorter<'a> {
    site_rules: &'a [LogRule],
    table: &'a LogRules,
    /// By the rule's place among all the rules, and the part that the lines name.
    incidents: IndexMap<(usize, Option<String>), Incident<'a>>,
    /// The serious messages that match no rule, each with how often it was logged.
    unmatched: IndexMap<&'a str, usize>,
}

/// The lines that match one rule and name one part.
struct Incident<'a> {
    rule: &'a LogRule,
    is_site_rule: bool,
    first_message: &'a str,
    lines: usize,
    /// The first of the lines that the table would have failed, had the site's rule not taken it.
    overridden: Option<&'a str>,
}

impl<'a> LineSorter<'a> {
    fn add(&mut self, line: &LogLine<'a>) {
        let message = line.message;
        let mut rules = self.site_rules.iter().chain(&self.table.rules).enumerate();
        let Some((place, rule)) = rules.find(|(_, rule)| rule.pattern.matches(message)) else {
            if line.is_from_kernel && (line.is_error || self.table.serious.matches(message)) {
                *self.unmatched.entry(message).or_default() += 1;
            }
            return;
        };
        let is_site_rule = place < self.site_rules.len();
        if rule.action == LogAction::Ignore && !is_site_rule {
            return;
        }

        let mut key = (place, rule.pattern.part(message));
        if self.incidents.len() >= MOST_INCIDENTS && !self.incidents.contains_key(&key) {
            key = (place, None);
        }
        let incident = self.incidents.entry(key).or_insert(Incident {
            rule,
            is_site_rule,
            first_message: message,
            lines: 0,
            overridden: None,
        });
        incident.lines += 1;
        if is_site_rule && incident.overridden.is_none() {
            let mut built_in = self.table.rules.iter();
            let built_in = built_in.find(|rule| rule.pattern.matches(message));
            if built_in.is_some_and(|rule| rule.action == LogAction::Fail) {
                incident.overridden = Some(message);
            }
        }
    }

    /// The findings, with the failures first.
    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for ((_, part), incident) in &self.incidents {
            if let Some(mut finding) = incident.finding() {
                finding.subject = part.as_deref().map(excerpt);
                finding = finding.at_each(part.clone().map(Part::Named));
                findings.push(finding);
            }
        }
        if !self.unmatched.is_empty() {
            findings.push(self.unmatched_warning());
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        findings
    }

    fn unmatched_warning(&self) -> Finding {
        let shown = self.unmatched.keys().take(UNMATCHED_SHOWN);
        let mut shown: Vec<String> = shown.map(|message| excerpt(message)).collect();
        if self.unmatched.len() > UNMATCHED_SHOWN {
            shown.push("…".into());
        }
        let lines = count(self.unmatched.values().sum(), "line");
        Finding::warn(
            "the kernel logged errors that bringup has no rule for",
            "read them, and add a rule for each under `kernel_log` in the baseline",
        )
        .observed(format!("{lines}: {}", shown.join(" | ")))
    }
}

impl Incident<'_> {
    /// What a site's rule lets through is shown as a pass, so that a reader sees that it did.
    fn finding(&self) -> Option<Finding> {
        let rule = self.rule;
        let status = match rule.action {
            _ if self.lines <= rule.allowed => Status::Pass,
            LogAction::Ignore => Status::Pass,
            LogAction::Warn => Status::Warn,
            LogAction::Fail => Status::Fail,
        };
        let mut shown = self.first_message;
        let mut finding = if status != Status::Pass {
            let meaning = rule.meaning.as_deref();
            let remedy = rule.remedy.as_deref();
            Finding::problem(
                status,
                meaning.unwrap_or("the kernel logged a line that the baseline has a rule against"),
                remedy.unwrap_or("read the line in the host's kernel log"),
            )
        } else if let Some(message) = self.overridden {
            shown = message;
            Finding::warn(
                "the baseline's own rule allows a line that bringup would have failed",
                "make sure that the rule is meant to match this line",
            )
        } else if self.is_site_rule {
            Finding::pass("the baseline's own rule allows these lines of the kernel log")
        } else {
            return None;
        };
        if self.is_site_rule {
            finding.source = Some("the baseline's `kernel_log`".into());
        }
        let lines = count(self.lines, "line");
        Some(finding.observed(format!("{lines}: {}", excerpt(shown))))
    }
}

#[cfg(test)]
#[path = "log_lines_tests.rs"]
mod tests;
