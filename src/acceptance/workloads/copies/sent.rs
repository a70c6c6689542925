//! Judges output of nvbandwidth that someone sent.

use super::cells::{Layout, Yardstick, repeats};
use super::readout::{self, Expected};
use super::settings::{CopyBandwidth, NAME, RESULT};
use crate::acceptance::measurement::Measurement;
use crate::acceptance::sent_file::{MatchedStage, SentFile};
use crate::acceptance::settings::Scope;
use crate::acceptance::workloads::several::join_runs;
use crate::facts::tools::nvbandwidth::{self, Case, Report};
use crate::model::finding::Finding;
use crate::platform::Platform;

/// Judges each run in the file by the stage that fits it.
pub fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    let reports = nvbandwidth::parse(file.text());
    if reports.is_empty() {
        return None;
    }
    let runs = reports.iter().map(|report| measure_run(file, report));
    Some(join_runs(runs.collect()))
}

/// A build for MPI can run the tests of one node too, and each kind has its own stage.
fn measure_run(file: &SentFile<'_>, report: &Report) -> Measurement {
    let (across, local): (Vec<_>, Vec<_>) =
        (report.cases.iter().cloned()).partition(Case::is_across_nodes);
    let has_local_figures = local.iter().any(|case| !case.matrices.is_empty());
    if across.is_empty() || !has_local_figures {
        let findings = judge(file, report, !across.is_empty());
        return Measurement::without_figure(findings);
    }
    let with_cases = |cases| Report {
        cases,
        ..report.clone()
    };
    let mut findings = judge(file, &with_cases(across), true);
    for finding in judge(file, &with_cases(local), false) {
        if !findings.iter().any(|earlier| repeats(&finding, earlier)) {
            findings.push(finding);
        }
    }
    Measurement::without_figure(findings)
}

fn judge(file: &SentFile<'_>, report: &Report, is_across_nodes: bool) -> Vec<Finding> {
    let platform = file.named_platform().or_else(|| platform_of(file, report));
    let gpus = platform.and_then(|platform| platform.gpus.as_ref());
    let fits = |settings: &CopyBandwidth| settings.is_across_nodes() == is_across_nodes;
    let mut stage = file.stage_where(NAME, platform.map(|own| own.name.as_str()), fits);

    let mut findings = Vec::new();
    if !fits(&stage.settings) {
        if stage.written.is_some() {
            let finding = Finding::unknown(
                "the stage's `scope` does not fit this run",
                "name another stage with --stage",
            );
            findings.push(finding.with_check(RESULT));
        }
        stage = MatchedStage::default();
        stage.settings.scope = is_across_nodes.then_some(Scope::Rack);
    }

    let expected = Expected {
        settings: &stage.settings,
        nodes: &[],
        gpus_per_node: file.expected_gpus().or_else(|| gpus?.count()),
    };
    let readout = readout::of_report(report, &expected);
    let are_modules = match gpus {
        Some(gpus) => gpus.are_modules(),
        None => file.registry().is_nvlink_module(&readout.model),
    };
    let layout = if are_modules || is_across_nodes {
        Layout::Even
    } else {
        Layout::BySlot
    };
    let yardstick = Yardstick::new(&stage.settings, stage.citation, layout, [&readout]);
    let verdict = yardstick.judge(&readout);

    for (host, finding) in verdict.of_hosts {
        let host = &readout.hosts[host];
        findings.push(match &finding.subject {
            _ if !is_across_nodes => finding,
            Some(part) => finding.clone().subject(format!("{host}: {part}")),
            None => finding.subject(host),
        });
    }
    findings.extend(verdict.of_pairs.into_iter().map(|(_, finding)| finding));
    findings.extend(verdict.of_run);
    findings
}

/// The platform that the listed GPUs suggest.
fn platform_of<'a>(file: &SentFile<'a>, report: &Report) -> Option<&'a Platform> {
    let first = report.gpus.first()?;
    let on_first_host = report.gpus.iter().filter(|gpu| gpu.host() == first.host());
    let gpus = on_first_host.count();
    let platform = file.registry().by_gpus(&first.model, gpus)?;
    Some(platform)
}
