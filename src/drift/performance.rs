//! Figures that two acceptance runs both measured.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::PERFORMANCE;
use crate::model::finding::{Finding, Metric, Report, Status};
use crate::model::findings::Findings;
use crate::model::name::Name;

/// A sound machine's figures scatter by a per cent or two.
const NOISE: f64 = 0.05;
const MORE_IS_BETTER: &[&str] = &["busbw", "bandwidth", "read", "rate"];
const LESS_IS_BETTER: &[&str] = &["latency"];

/// A rack's figures count for each of its devices that took part in the stage.
fn figures(report: &Report) -> IndexMap<(&Name, String), &Metric> {
    let own = report.devices.iter().flat_map(|device| {
        device
            .findings
            .iter()
            .map(|finding| (&device.name, finding, ""))
    });
    let shared = report.findings.iter().flat_map(|shared| {
        let took_part = |findings: &Findings| {
            findings
                .iter()
                .any(|finding| finding.stage == shared.finding.stage)
        };
        let members = report.devices.iter().filter(move |device| {
            shared.racks.contains(&device.rack) && took_part(&device.findings)
        });
        members.map(|device| (&device.name, &shared.finding, " of its group"))
    });
    let measured = own.chain(shared).flat_map(|(device, finding, whose)| {
        let metrics = finding.metrics.iter().filter(|metric| {
            MORE_IS_BETTER.contains(&metric.name) || LESS_IS_BETTER.contains(&metric.name)
        });
        // The soak names its slowest GPU, which is another each time.
        let part = finding
            .subject
            .iter()
            .filter(|_| finding.check.family() == "rdma")
            .map(|part| format!(", {part}"))
            .collect::<String>();
        metrics.filter_map(move |metric| {
            Some((
                (
                    device,
                    format!("{} {}{whose}{part}", finding.stage.as_ref()?, metric.name),
                ),
                metric,
            ))
        })
    });
    measured.collect()
}

/// `before` is newest first. Each figure is compared with the last that was measured.
pub fn compare_figures(before: &[Report], after: &Report) -> HashMap<Name, Vec<Finding>> {
    let (earlier, later): (IndexMap<_, _>, _) = (
        before.iter().rev().flat_map(figures).collect(),
        figures(after),
    );
    let mut findings = HashMap::<Name, Vec<Finding>>::new();
    for (device, what) in earlier.keys().filter(|key| !later.contains_key(*key)) {
        let was_owed = |it: &Finding| {
            it.status >= Status::Unknown && it.stage.as_deref() == what.split(' ').next()
        };
        if after
            .devices
            .iter()
            .filter(|it| it.name == **device)
            .flat_map(|it| &it.findings)
            .any(was_owed)
        {
            let finding = Finding::unknown(
                "the later run could not measure it",
                format!("see `bringup report {}`", after.run),
            );
            findings
                .entry((*device).clone())
                .or_default()
                .push(Finding {
                    check: PERFORMANCE,
                    ..finding.subject(what)
                });
        }
    }
    for (key, now) in later {
        let Some(was) = earlier.get(&key).filter(|was| was.value > 0.0) else {
            continue;
        };
        let gain = (now.value / was.value - 1.0)
            * if LESS_IS_BETTER.contains(&now.name) {
                -1.0
            } else {
                1.0
            };
        let finding = match gain {
            _ if gain < -NOISE => Finding::fail(
                "it is more than 5 % worse than it was",
                "look at what else has drifted, and at its links and cooling",
            ),
            _ if gain > NOISE => Finding::pass("it is better than it was"),
            _ => Finding::pass("it performs as it did"),
        };
        let words = |metric: &Metric| format!("{:.1} {}", metric.value, metric.unit);
        let (was, metrics) = (
            Some(words(was)).filter(|_| gain.abs() > NOISE),
            vec![now.clone()],
        );
        findings.entry(key.0.clone()).or_default().push(Finding {
            check: PERFORMANCE,
            was,
            metrics,
            ..finding.subject(&key.1).observed(words(now))
        });
    }
    findings
}
