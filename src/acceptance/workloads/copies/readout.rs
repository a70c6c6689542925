//! Checks that one run of nvbandwidth is whole and had the right GPUs, and gathers its tables.

use indexmap::IndexSet;

use super::settings::{CopyBandwidth, GPUS, PEER, RESULT, Route};
use super::table::{Table, copies_of, is_plain};
use crate::acceptance::measurement::{cut_short, no_result, with_cause_line, without_colours};
use crate::acceptance::node::Node;
use crate::acceptance::workloads::several::quote_lines;
use crate::facts::tools::cause::first_cause;
use crate::facts::tools::nvbandwidth::{self, Case, Cell, ListedGpu, Outcome, Report};
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::text::{count, list};
use crate::model::trial::{JobEnd, JobOutput};

const RUN_AGAIN: &str = "check nvbandwidth's output, fix the cause, and run the stage again";
const NEEDS_MPI: &str = "build nvbandwidth with `-DMULTINODE=1`, against the launcher's MPI";

/// What a run should have covered.
pub struct Expected<'a> {
    pub settings: &'a CopyBandwidth,
    /// The nodes that it ran on. There are none for a file that someone sent.
    pub nodes: &'a [&'a Node],
    pub gpus_per_node: Option<usize>,
}

/// What one run measured.
#[derive(Default)]
pub struct Readout {
    /// What to call each host. They are in the order of the expected nodes, if there are any.
    pub hosts: Vec<String>,
    /// In the order of the tables' columns.
    pub gpus: Vec<PlacedGpu>,
    /// The first GPU's model, or nothing if the program did not list it.
    pub model: String,
    /// The plain ones come first.
    pub tables: Vec<Table>,
    /// The names of the tests that ran, and that have no table.
    pub other_tests: Vec<String>,
    /// The findings about the run as a whole.
    pub findings: Vec<Finding>,
}

pub struct PlacedGpu {
    /// An index into the readout's hosts.
    pub host: usize,
    pub number: usize,
    pub address: Option<String>,
}

impl PlacedGpu {
    /// The GPU, for a finding to say where it is.
    pub fn part(&self) -> Part {
        match &self.address {
            Some(address) => Part::GpuAt(address.clone()),
            None => Part::Gpu(self.number),
        }
    }
}

/// Reads the output of a job that bringup ran.
pub fn of_job(output: &JobOutput, expected: &Expected<'_>) -> Readout {
    let output = without_colours(output, Edition::CURRENT);
    let mut reports = nvbandwidth::parse(&output.stdout);
    let mut problem = cut_short(RESULT, &output);
    let mut readout = Readout::default();
    if let [report] = &mut reports[..] {
        // The exit status says whether it ended, and early versions print nothing that does.
        report.is_whole = true;
        for line in output.stderr.lines() {
            report.note_trouble(line);
        }
        readout = of_report(report, expected);
    } else if reports.len() > 1 && problem.is_none() {
        let finding = Finding::unknown("nvbandwidth's processes each ran alone", NEEDS_MPI);
        problem = Some(finding.with_check(GPUS));
    }
    let has_failed = reports.is_empty() || !matches!(output.end, Some(JobEnd::Exited(0)));
    if has_failed && problem.is_none() {
        problem = Some(no_result(RESULT, "nvbandwidth", &output));
    }

    if let Some(problem) = problem {
        // Whatever else is missing follows from that.
        let findings = &mut readout.findings;
        findings.retain(|finding| finding.status == Status::Fail);
        if findings.is_empty() {
            findings.push(with_cause_line(problem, &output, Edition::CURRENT));
        }
    } else if let Some(line) = first_cause(&output.stderr) {
        let finding = Finding::warn("the run reported trouble, and went on", RUN_AGAIN);
        let finding = finding.observed(line).with_check(RESULT);
        readout.findings.push(finding);
    }
    readout
}

/// Reads one run.
pub fn of_report(report: &Report, expected: &Expected<'_>) -> Readout {
    let mut readout = Readout {
        findings: judge_trouble(report),
        ..Readout::default()
    };
    let is_across_nodes = expected.settings.is_across_nodes();
    let placed = if is_across_nodes {
        readout.place_processes(report, expected)
    } else {
        readout.place_devices(report, expected)
    };
    if let Some(gpu) = report.gpus.first() {
        readout.model.clone_from(&gpu.model);
    }
    for case in &report.cases {
        readout.add_case(case, is_across_nodes);
    }
    readout.tables.sort_by_key(|table| !table.is_plain);

    let routes = expected.settings.routes_for(expected.gpus_per_node);
    if routes.len() < expected.settings.routes().len() {
        let finding = Finding::skipped("the node has only one GPU");
        readout.findings.push(finding.with_check(PEER));
    }
    let missing = routes
        .into_iter()
        .filter_map(|route| judge_presence(report, route, is_across_nodes));
    readout.findings.extend(missing);

    // A run that measured nothing says nothing of its GPUs.
    let has_matrix = report.cases.iter().any(|case| !case.matrices.is_empty());
    if has_matrix {
        readout.findings.push(placed.with_check(GPUS));
    }
    readout
}

/// The findings for what the program says went wrong.
fn judge_trouble(report: &Report) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(line) = &report.wrong_data {
        let finding = Finding::fail(
            "a copy did not hold the data that was sent",
            "read the kernel log for Xids, and run DCGM's diagnostic at level 3",
        );
        findings.push(finding.observed(line));
    }
    let mut errors = report.errors.clone();
    for case in &report.cases {
        let rows = case.matrices.iter().flat_map(|matrix| &matrix.rows);
        if case.outcome == Outcome::Broken {
            errors.insert(format!("{} did not pass", case.name));
        } else if rows.flatten().any(|cell| *cell == Cell::Unreadable) {
            errors.insert(format!("{} has a cell that is not a number", case.name));
        }
    }
    if !errors.is_empty() {
        let message = "nvbandwidth reported an error, or printed what cannot be read";
        findings.push(Finding::unknown(message, RUN_AGAIN).observed(quote_lines(&errors)));
    }
    if !report.is_whole {
        let remedy = "send all that nvbandwidth printed";
        findings.push(Finding::unknown("the output is not whole", remedy));
    }
    if findings.is_empty() {
        let versions = [&report.version, &report.driver].into_iter().flatten();
        let labelled = ["nvbandwidth", "driver"].into_iter().zip(versions);
        let versions = labelled.map(|(what, version)| format!("{what} {version}"));
        findings.push(Finding::pass("nvbandwidth reported no error").observed(list(versions)));
    }
    if !report.warnings.is_empty() {
        let finding = Finding::warn("nvbandwidth gave a warning", "read its output");
        findings.push(finding.observed(quote_lines(&report.warnings)));
    }
    let findings = findings.into_iter();
    findings.map(|finding| finding.with_check(RESULT)).collect()
}

/// The finding for a route that should have been measured, and has no matrix of bandwidths.
fn judge_presence(report: &Report, route: Route, is_across_nodes: bool) -> Option<Finding> {
    let is_wanted = |case: &&Case| {
        Route::of(case) == Some(route)
            && is_plain(case)
            && case.is_across_nodes() == is_across_nodes
    };
    let has_bandwidth = |case: &Case| {
        case.outcome == Outcome::Ran && case.matrices.iter().any(|matrix| matrix.is_bandwidth)
    };
    let cases: Vec<&Case> = report.cases.iter().filter(is_wanted).collect();
    let lacking = cases.iter().find(|case| !has_bandwidth(case));
    if !cases.is_empty() && lacking.is_none() {
        return None;
    }

    let is_nameless = |case: &Case| case.outcome == Outcome::Waived && case.name.is_empty();
    let is_waived = match lacking {
        Some(case) => case.outcome == Outcome::Waived,
        None => route == Route::GpuToGpu && report.cases.iter().any(is_nameless),
    };
    let sum = lacking.and_then(|case| case.sum.filter(|_| case.matrices.is_empty()));
    let finding = if is_waived {
        Finding::unknown(
            "nvbandwidth waived a test that is needed",
            "check that the GPUs have peer access to each other; for cards that never do, give \
             the stage `copies: host`",
        )
    } else if let Some(sum) = sum {
        let finding = Finding::unknown(
            "a test has only its sum, which cannot clear each GPU",
            "send all that nvbandwidth printed",
        );
        finding.observed(format!("{sum} GB/s over all cells"))
    } else {
        let remedy = if is_across_nodes {
            NEEDS_MPI
        } else {
            RUN_AGAIN
        };
        Finding::unknown("a test that is needed gave no figures", remedy)
    };
    let finding = finding.subject(route.test_name(is_across_nodes));
    Some(finding.with_check(RESULT))
}

impl Readout {
    /// Takes the GPUs of a run on one node, and judges their number.
    fn place_devices(&mut self, report: &Report, expected: &Expected<'_>) -> Finding {
        let name = expected.nodes.first().map(|node| node.name.to_string());
        self.hosts.push(name.unwrap_or_default());
        // A build for MPI lists only its rank's GPU, although these tests use them all.
        for gpu in report.gpus.iter().filter(|gpu| gpu.process.is_none()) {
            self.gpus.push(PlacedGpu::new(0, gpu));
        }
        if self.gpus.is_empty() {
            let cases = report.cases.iter().filter(|case| Route::of(case).is_some());
            let first_row = cases
                .flat_map(|case| &case.matrices)
                .find_map(|matrix| matrix.rows.first());
            for number in 0..first_row.map_or(0, Vec::len) {
                self.gpus.push(PlacedGpu {
                    host: 0,
                    number,
                    address: None,
                });
            }
        }
        self.judge_gpu_counts(expected)
    }

    /// Takes the GPUs of a run across nodes, and judges whether they are the right ones. If the
    /// list cannot be trusted to name them, there are none.
    fn place_processes(&mut self, report: &Report, expected: &Expected<'_>) -> Finding {
        let mut hosts = IndexSet::new();
        let mut distinct = IndexSet::new();
        let mut is_in_order = true;
        for (place, gpu) in report.gpus.iter().enumerate() {
            is_in_order &= gpu.process.as_ref().is_some_and(|(rank, _)| *rank == place);
            hosts.extend(gpu.host());
            distinct.insert((gpu.host(), gpu.number));
        }
        if report.gpus.is_empty() || !is_in_order || distinct.len() < report.gpus.len() {
            return Finding::unknown(
                "nvbandwidth does not list one process for each GPU",
                "run one rank for each GPU, and keep all that nvbandwidth prints as text",
            );
        }

        let nodes = expected.nodes;
        let place_of = |host: &str| match nodes {
            [] => hosts.get_index_of(host),
            _ => nodes.iter().position(|node| node.hostname() == host),
        };
        let is_known = hosts.iter().all(|host| place_of(host).is_some());
        if !is_known || hosts.len() < nodes.len().max(2) {
            let wanted = match nodes {
                [] => "two hosts or more".into(),
                _ => list(nodes.iter().map(|node| node.hostname())),
            };
            let remedy = "check the launcher's settings, and the hosts' names";
            let finding = Finding::unknown("it did not run on the right hosts", remedy);
            return finding.expected(wanted).observed(list(&hosts));
        }
        self.hosts = match nodes {
            [] => hosts.iter().map(ToString::to_string).collect(),
            _ => nodes.iter().map(|node| node.name.to_string()).collect(),
        };
        for gpu in &report.gpus {
            let host = gpu.host().and_then(place_of).unwrap_or(0);
            self.gpus.push(PlacedGpu::new(host, gpu));
        }
        self.judge_gpu_counts(expected)
    }

    /// Without a known number of GPUs, the hosts must at least have the same.
    fn judge_gpu_counts(&self, expected: &Expected<'_>) -> Finding {
        let mut counts = vec![0; self.hosts.len()];
        for gpu in &self.gpus {
            counts[gpu.host] += 1;
        }
        let most = counts.iter().copied().max().unwrap_or(0);
        let wanted = expected.gpus_per_node.unwrap_or(most);
        let Some(odd) = counts.iter().position(|count| *count != wanted) else {
            let observed = format!(
                "{} on {}",
                count(self.gpus.len(), "GPU"),
                count(self.hosts.len(), "host")
            );
            let finding = match expected.gpus_per_node {
                Some(_) => Finding::pass("every GPU took part"),
                None => Finding::skipped("nothing says how many GPUs a node should have"),
            };
            return finding.observed(observed);
        };
        let finding = Finding::unknown(
            "nvbandwidth did not use as many GPUs as a node should have",
            "check that nvidia-smi lists them all, and that CUDA_VISIBLE_DEVICES is not set",
        );
        let mut observed = counts[odd].to_string();
        if self.hosts.len() > 1 {
            observed += &format!(" on {}", self.hosts[odd]);
        }
        finding.expected(wanted).observed(observed)
    }

    /// Makes tables of a test's matrices, or else notes why not.
    fn add_case(&mut self, case: &Case, is_across_nodes: bool) {
        if case.outcome != Outcome::Ran || self.gpus.is_empty() {
            return;
        }
        let route = Route::of(case).filter(|_| case.is_across_nodes() == is_across_nodes);
        for (index, matrix) in case.matrices.iter().enumerate() {
            let Some(route) = route.filter(|_| matrix.is_bandwidth) else {
                self.other_tests.push(case.name.clone());
                continue;
            };
            let Some(copies) = copies_of(matrix, route, self.gpus.len()) else {
                let message = "a matrix does not have one cell for each GPU, or pair of GPUs";
                let columns = matrix.rows.first().map_or(0, Vec::len);
                let finding = Finding::unknown(message, RUN_AGAIN)
                    .subject(&case.name)
                    .expected(count(self.gpus.len(), "GPU"))
                    .observed(format!("{} by {columns}", matrix.rows.len()));
                self.findings.push(finding.with_check(RESULT));
                continue;
            };
            self.tables.push(Table {
                route,
                source: (case.name.clone(), index),
                is_plain: is_plain(case),
                copies,
            });
        }
    }
}

impl PlacedGpu {
    fn new(host: usize, listed: &ListedGpu) -> Self {
        Self {
            host,
            number: listed.number,
            address: listed.address.clone(),
        }
    }
}
