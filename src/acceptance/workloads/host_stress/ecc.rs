//! Judges the growth of the host's ECC counters, which the kernel's EDAC keeps for each DIMM.

use super::settings::ECC;
use crate::acceptance::measurement::Figure;
use crate::facts::tools::host_stress::{EccCount, EccCounts};
use crate::model::finding::Finding;
use crate::model::location::Part;
use crate::model::text::{count, excerpt};
use crate::model::units::{Limit, Number};

const REPLACE: &str = "find the DIMM in the BMC's log, and replace it";

const CORRECTED: Figure<'_> = Figure {
    check: ECC,
    metric: "corrected",
    what: "the number of errors that were corrected under load",
    remedy: REPLACE,
};

/// Judges two readings by a stage's limit for corrected errors.
pub struct EccJudge<'a> {
    pub limit: Option<&'a Limit<Number>>,
    /// Where the limit comes from.
    pub citation: Option<String>,
}

impl EccJudge<'_> {
    /// A reading is None if it could not be read.
    pub fn judge(
        &self,
        before: Option<EccCounts<'_>>,
        after: Option<EccCounts<'_>>,
    ) -> Vec<Finding> {
        let findings = match before.zip(after) {
            Some((before, after)) => self.compare(&before, &after),
            None => vec![Finding::unknown(
                "the host's ECC counters could not be read",
                "look in /sys/devices/system/edac/mc on the node, and run the stage again",
            )],
        };
        let findings = findings.into_iter();
        findings.map(|finding| finding.with_check(ECC)).collect()
    }

    fn compare(&self, before: &EccCounts<'_>, after: &EccCounts<'_>) -> Vec<Finding> {
        if before.is_empty() && after.is_empty() {
            return vec![self.without_counters()];
        }
        let mut growths = EccCounts::new();
        for (place, earlier) in before {
            growths.extend(
                after
                    .get(place)
                    .and_then(|now| Some((*place, growth(earlier, now)?))),
            );
        }
        let mut findings = Vec::new();
        for (place, grown) in &growths {
            let own = without_its_dimms(place, grown, &growths);
            let earlier = without_its_dimms(place, &before[place], before);
            let finding = self.judge_part(&own, &earlier);
            if let Some(finding) = finding {
                let name = part_name(place, grown);
                findings.push(finding.subject(&name).at(Part::Named(name)));
            }
        }
        if growths.len() < before.len().max(after.len()) {
            findings.push(Finding::unknown(
                "an ECC counter went backwards, vanished or appeared, so its growth is not known",
                "find what reset the counters, and run the stage again",
            ));
        }
        if findings.is_empty() {
            let dimms = after.keys().filter(|place| place.contains('/')).count();
            let controllers = count(after.len() - dimms, "memory controller");
            let observed = format!("{} on {controllers}", count(dimms, "DIMM"));
            findings.push(Finding::pass("no count of ECC errors grew").observed(observed));
        }
        findings
    }

    /// Grace, and hosts whose firmware takes memory errors first, are healthy without EDAC.
    fn without_counters(&self) -> Finding {
        if self.limit.is_some() {
            return Finding::unknown(
                "the host has no EDAC counters, so the limit for corrected errors cannot be judged",
                "load its EDAC driver, or remove `corrected` from the stage's limits",
            );
        }
        Finding::skipped(
            "the host has no EDAC counters, so its ECC errors were not counted; only those that \
             reach its kernel log or its BMC's log can be seen",
        )
    }

    /// The finding for a DIMM or a controller, if it has any errors to report.
    fn judge_part(&self, grown: &EccCount<'_>, earlier: &EccCount<'_>) -> Option<Finding> {
        if grown.uncorrectable > 0 {
            let finding = Finding::fail("uncorrectable memory errors under load", REPLACE);
            return Some(finding.observed(grown.uncorrectable));
        }
        if earlier.uncorrectable > 0 {
            let message = "uncorrectable memory errors between the boot and this stage";
            return Some(Finding::fail(message, REPLACE).observed(earlier.uncorrectable));
        }
        if grown.corrected == 0 {
            return None;
        }
        if self.limit.is_some() {
            let errors = Number(grown.corrected as f64);
            return Some(CORRECTED.judge(errors, self.limit, self.citation.clone()));
        }
        let remedy = "replace the DIMM if they come again in a longer test";
        let finding = Finding::warn("corrected memory errors under load", remedy);
        Some(finding.observed(grown.corrected))
    }
}

/// `None` if a count went backwards.
fn growth<'a>(earlier: &EccCount<'_>, now: &EccCount<'a>) -> Option<EccCount<'a>> {
    Some(EccCount {
        corrected: now.corrected.checked_sub(earlier.corrected)?,
        uncorrectable: now.uncorrectable.checked_sub(earlier.uncorrectable)?,
        label: now.label,
    })
}

/// A part's count, without the kinds of error that a DIMM of its own answers for.
fn without_its_dimms<'a>(place: &str, own: &EccCount<'a>, all: &EccCounts<'_>) -> EccCount<'a> {
    let mut left = *own;
    let prefix = format!("{place}/");
    for (_, dimm) in all.iter().filter(|(other, _)| other.starts_with(&prefix)) {
        if dimm.corrected > 0 {
            left.corrected = 0;
        }
        if dimm.uncorrectable > 0 {
            left.uncorrectable = 0;
        }
    }
    left
}

fn part_name(place: &str, count: &EccCount<'_>) -> String {
    excerpt(if count.label.is_empty() {
        place
    } else {
        count.label
    })
}
