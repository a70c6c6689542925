//! Finds the errors that are new between two readings of a host.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::checks::Observed;
use crate::checks::link_counters::{
    CounterChange, PORT_REMEDY, is_port_in_use, judge_count, on_unused_port,
};
use crate::checks::log_lines::judge_log_lines;
use crate::checks::xid::{classify_xid, peermem_finding, unparsed_xid_finding, xid_subject};
use crate::checks::{gpu_at, missing_gpus};
use crate::config::baseline::Baseline;
use crate::config::device::Device;
use crate::facts::host::HostFacts;
use crate::facts::host::counters::{Counter, Counters};
use crate::facts::host::kernel_log::{KernelLog, Xid};
use crate::model::check::CheckId;
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::log_action::LogAction;
use crate::model::reading::{Reading, Unread};
use crate::model::units::Seconds;
use crate::platform::link_counters::rule_for;
use crate::platform::xid::MEMORY_ACCESS_FAULTS;
use crate::run::Run;

const NVLINK_REMEDY: &str = "reseat the tray or the GPU; if it recurs, return it";

/// Two readings of one node, from before and after a load.
pub struct Readings<'a> {
    pub run: &'a Run,
    pub device: &'a Device,
    pub before: Reading<&'a HostFacts>,
    pub after: Reading<&'a HostFacts>,
}

impl<'a> Readings<'a> {
    /// From what was saved of the node. A reading that is missing leaves the comparison unknown.
    pub fn between(
        run: &'a Run,
        device: &'a Device,
        before: Option<&'a Observed>,
        after: Option<&'a Observed>,
    ) -> Self {
        let facts_of = |reading: Option<&'a Observed>| match reading {
            Some(observed) => observed.host(),
            None => Err(Unread::new("the error counters were not read").remedy("resume the run")),
        };
        Self {
            run,
            device,
            before: facts_of(before),
            after: facts_of(after),
        }
    }
}

/// Judges the growth of the link counters alone, and labels the findings with `check`. It is for a
/// preflight, which has checks of its own for the GPUs and the kernel log.
pub fn judge_links(check: CheckId, readings: Readings<'_>) -> Vec<Finding> {
    judge(check, readings, Compared::Links)
}

/// Judges the growth of the link counters, new ECC errors and the kernel log's new lines, and
/// labels the findings with `check`.
pub fn judge_load(check: CheckId, readings: Readings<'_>) -> Vec<Finding> {
    judge(check, readings, Compared::AfterLoad)
}

/// As [`judge_load`], for a soak. Its program is known to be good, so the Xids that an application
/// usually causes show a faulty GPU.
pub fn judge_soak(check: CheckId, readings: Readings<'_>) -> Vec<Finding> {
    judge(check, readings, Compared::AfterSoak)
}

/// What is compared.
#[derive(Clone, Copy, PartialEq)]
enum Compared {
    Links,
    AfterLoad,
    AfterSoak,
}

fn judge(check: CheckId, readings: Readings<'_>, compared: Compared) -> Vec<Finding> {
    let mut findings = new_errors(readings, compared)
        .unwrap_or_else(|unread| vec![Finding::from(unread).with_cause(None)]);
    if findings.is_empty() {
        findings.push(Finding::pass("no error counter grew"));
    }
    let labelled = findings
        .into_iter()
        .map(|finding| finding.with_check(check));
    labelled.collect()
}

/// One thing that could not be read does not hide what the others show.
fn new_errors(readings: Readings<'_>, compared: Compared) -> Reading<Vec<Finding>> {
    let comparison = Comparison {
        run: readings.run,
        baseline: readings.run.baseline_or_empty(readings.device),
        before: readings.before?,
        after: readings.after?,
        compared,
    };
    if comparison.before.boot_id.as_ref()? != comparison.after.boot_id.as_ref()? {
        return Ok(vec![Finding::fail(
            "the node rebooted, and its counters began again",
            "read the BMC's log and the last boot's kernel log",
        )]);
    }

    let mut results = vec![comparison.ports(), comparison.nvlinks()];
    if compared != Compared::Links {
        results.push(comparison.ecc());
        results.push(comparison.kernel_log());
    }
    let mut findings = Vec::new();
    let mut first_unread = None;
    for result in results {
        match result {
            Ok(found) => findings.extend(found),
            Err(unread) => _ = first_unread.get_or_insert(unread),
        }
    }
    if let Some(unread) = first_unread {
        findings.push(Finding::from(unread).with_cause(None));
    }
    Ok(findings)
}

/// Two readings of a node, from the same boot.
struct Comparison<'a> {
    run: &'a Run,
    baseline: &'a Baseline,
    before: &'a HostFacts,
    after: &'a HostFacts,
    compared: Compared,
}

impl Comparison<'_> {
    /// Trouble on a port that is off the baseline's map only warns.
    fn ports(&self) -> Reading<Vec<Finding>> {
        let before = self.before.port_counters.as_ref()?;
        let after = self.after.port_counters.as_ref()?;
        let mut findings = Vec::new();
        for (counter, mut finding) in self.link_findings(before, after, PORT_REMEDY) {
            if !is_port_in_use(counter, before, self.baseline) {
                finding = on_unused_port(finding);
            }
            findings.push(finding);
        }
        Ok(findings)
    }

    fn nvlinks(&self) -> Reading<Vec<Finding>> {
        let (before, after) = (self.before, self.after);
        if before.nvlink_errors.is_err() && !before.has_nvlinks() && !after.has_nvlinks() {
            return Ok(Vec::new());
        }
        // A driver that never gives the counters must not keep the node from every further test.
        if self.compared != Compared::Links
            && let (Err(reason), Err(_)) = (&before.nvlink_errors, &after.nvlink_errors)
        {
            let mut warning = Finding::from(reason.clone()).with_cause(None);
            warning.status = Status::Warn;
            return Ok(vec![warning.subject("NVLink error counters")]);
        }
        let before = before.nvlink_errors.as_ref()?;
        let after = after.nvlink_errors.as_ref()?;
        if before.counts.is_empty() && self.has_nvlink_up() && !self.run.edition.is_first() {
            let why = "NVLinks are up, but nvidia-smi gives no error counter for them";
            return Err(Unread::new(why).remedy("run `nvidia-smi nvlink -e` on the node"));
        }
        let findings = self.link_findings(before, after, NVLINK_REMEDY).into_iter();
        Ok(findings.map(|(_, finding)| finding).collect())
    }

    fn has_nvlink_up(&self) -> bool {
        let gpus = self.before.nvlinks.iter().flatten();
        let mut links = gpus.flat_map(|gpu| &gpu.links);
        links.any(|(_, rate)| rate.is_some())
    }

    /// A finding for each counter that grew, went backwards, vanished, or is high or full.
    fn link_findings<'c>(
        &self,
        before: &'c Counters,
        after: &Counters,
        remedy: &str,
    ) -> Vec<(&'c Counter, Finding)> {
        let mut findings = Vec::new();
        for (counter, earlier) in &before.counts {
            let finding = match after.counts.get(counter) {
                Some(now) => {
                    let change = CounterChange {
                        name: &counter.name,
                        before: *earlier,
                        now: *now,
                        elapsed: self.elapsed(),
                    };
                    let standing = || self.judge_standing(counter, *now, remedy);
                    change.judge(remedy).or_else(standing)
                }
                None => Some(vanished()),
            };
            if let Some(finding) = finding {
                let part = match counter.gpu {
                    Some(index) => self.gpu_numbered(index),
                    None => Some(counter.part()),
                };
                findings.push((counter, finding.subject(counter).at_each(part)));
            }
        }
        findings
    }

    /// The GPU whose counters were compared under this number. If the number is gone, that is
    /// whichever GPU has vanished. If it has passed to another GPU, it is neither.
    fn gpu_numbered(&self, index: usize) -> Option<Part> {
        let before = self.before.smi.as_ref().ok()?.gpus.get(index)?;
        let after = &self.after.smi.as_ref().ok()?.gpus;
        match after.get(index) {
            Some(gpu) => (gpu.address == before.address).then(|| gpu_at(before)),
            None => Some(missing_gpus(after)),
        }
    }

    /// A warning for a counter that is high or full. A high count may be left from the cabling of
    /// a healthy machine, so the first edition's passes stand for it.
    fn judge_standing(&self, counter: &Counter, count: u64, remedy: &str) -> Option<Finding> {
        let is_full = rule_for(&counter.name).ceiling == Some(count);
        if self.run.edition.is_first() && !is_full {
            return None;
        }
        judge_count(&counter.name, count, remedy)
    }

    /// The time between the readings, by the host's own clock.
    fn elapsed(&self) -> Option<Seconds> {
        let uptime = |host: &HostFacts| host.port_counters.as_ref().ok()?.uptime;
        Some(Seconds(uptime(self.after)?.0 - uptime(self.before)?.0))
    }

    fn ecc(&self) -> Reading<Vec<Finding>> {
        if self.compared == Compared::AfterLoad && self.has_no_gpus() {
            return Ok(Vec::new());
        }
        let after = uncorrectable_errors(self.after)?;
        let mut findings = Vec::new();
        for (index, earlier) in uncorrectable_errors(self.before)? {
            let finding = match after.get(&index) {
                Some(now) if *now == earlier => continue,
                Some(now) if *now > earlier => Finding::fail(
                    "an error counter grew",
                    "reset the GPU, and check its row remapping",
                )
                .observed(format!("{earlier}, then {now}")),
                Some(now) => Finding::unknown(
                    "an error counter went backwards, so its growth is not known",
                    "find what reset the GPU, and test again",
                )
                .observed(format!("{earlier}, then {now}")),
                None => vanished(),
            };
            let finding = finding.subject(format!("GPU {index} uncorrectable ECC"));
            findings.push(finding.at_each(self.gpu_numbered(index)));
        }
        Ok(findings)
    }

    /// Whether the node has no GPU whose errors could be read. A test of its storage or its network
    /// may still run there.
    fn has_no_gpus(&self) -> bool {
        *self.baseline.gpu.count == Some(0) || (self.before.lacks_smi && self.after.lacks_smi)
    }

    fn kernel_log(&self) -> Reading<Vec<Finding>> {
        let before = self.before.kernel_log.as_ref()?;
        let after = self.after.kernel_log.as_ref()?;
        let mut findings = self.new_xids(before, after);

        let earlier = before.unparsed_xids.iter().map(String::as_str);
        let unparsed = new_lines(earlier, after.unparsed_xids.iter().map(String::as_str));
        if !unparsed.is_empty() {
            findings.push(unparsed_xid_finding(&unparsed));
        }
        if after.peermem_errors > before.peermem_errors && !self.run.edition.is_first() {
            findings.push(peermem_finding(
                after.peermem_errors - before.peermem_errors,
            ));
        }
        let lines = new_lines(before.other_lines(), after.other_lines());
        for mut finding in judge_log_lines(self.run, self.baseline, lines)? {
            finding.message.insert_str(0, "under load, ");
            findings.push(finding);
        }
        if let Some(gap) = &after.gap {
            findings.push(gap.clone().into());
        }
        Ok(findings)
    }

    /// A finding for each Xid that has been logged again, unless the site ignores it.
    fn new_xids(&self, before: &KernelLog, after: &KernelLog) -> Vec<Finding> {
        let is_new = |xid: &&Xid| {
            let earlier = before.xids.iter().find(|old| old.is_same_error(xid));
            // A buffer that wraps can lose as many lines as it gains, so the last is compared too.
            earlier.is_none_or(|old| old.times < xid.times || old.last != xid.last)
        };
        let new_xids: Vec<&Xid> = after.xids.iter().filter(is_new).collect();

        let rules = &self.baseline.gpu.xids;
        let mut findings = Vec::new();
        for xid in &new_xids {
            let class = classify_xid(xid, &new_xids, rules, self.run);
            let status = match class.action {
                LogAction::Ignore => continue,
                LogAction::Warn if self.shows_faulty_gpu(xid) => Status::Fail,
                LogAction::Warn => Status::Warn,
                LogAction::Fail => Status::Fail,
            };
            let message = format!("under load, {}", class.meaning);
            let finding = Finding::problem(status, message, class.remedy);
            findings.push(
                finding
                    .subject(xid_subject(xid, self.run))
                    .at(xid.part())
                    .observed(&xid.first),
            );
        }
        findings
    }

    /// Whether an Xid that is usually an application's fault came from a soak's known-good load.
    fn shows_faulty_gpu(&self, xid: &Xid) -> bool {
        self.compared == Compared::AfterSoak
            && self.run.edition >= Edition::SECOND
            && !xid.switch
            && MEMORY_ACCESS_FAULTS.contains(&xid.code)
            && !self.baseline.gpu.xids.contains_key(&xid.code)
    }
}

fn vanished() -> Finding {
    Finding::unknown(
        "a counter can no longer be read",
        "check that the part is still there",
    )
}

/// The lines of `after` that are not in `before`. A repeated line is new as often as it was added.
fn new_lines<'a>(
    before: impl Iterator<Item = &'a str>,
    after: impl Iterator<Item = &'a str>,
) -> Vec<&'a str> {
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    for line in before {
        *unmatched.entry(line).or_default() += 1;
    }
    let mut lines = Vec::new();
    for line in after {
        match unmatched.get_mut(line) {
            Some(times) if *times > 0 => *times -= 1,
            _ => lines.push(line),
        }
    }
    lines
}

/// Each GPU's count of uncorrectable ECC errors.
fn uncorrectable_errors(host: &HostFacts) -> Reading<IndexMap<usize, u64>> {
    let mut counts = IndexMap::new();
    for gpu in &host.smi.as_ref()?.gpus {
        // Without persistence mode, the volatile count restarts whenever no program has the GPU
        // open, so the lifetime count is used if there is one.
        let is_persistent = gpu.persistence == Ok(Some(true));
        let count = match gpu.ever_uncorrectable {
            Some(lifetime) if !is_persistent => Some(lifetime),
            _ => gpu.uncorrectable.clone()?,
        };
        if let Some(count) = count {
            counts.insert(gpu.index, count);
        }
    }
    Ok(counts)
}

#[cfg(test)]
#[path = "counters_tests.rs"]
mod tests;
