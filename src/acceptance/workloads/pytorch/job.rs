//! One start of the program, while it is being judged.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::facts::tools::pytorch::{DeviceKind, JobLog, RankLog};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::trial::JobOutput;

/// A job's evidence, and what has been found in it so far.
pub struct Job<'a> {
    pub log: &'a JobLog,
    pub output: &'a JobOutput,
    /// How many ranks each host should have. They have consecutive numbers.
    pub per_host: usize,
    /// The findings about single ranks, each with the rank's number.
    pub of_ranks: Vec<(usize, Finding)>,
    /// The findings that belong to no one rank.
    pub of_job: Vec<Finding>,
}

impl<'a> Job<'a> {
    pub fn new(log: &'a JobLog, output: &'a JobOutput, per_host: usize) -> Self {
        Self {
            log,
            output,
            per_host: per_host.max(1),
            of_ranks: Vec::new(),
            of_job: Vec::new(),
        }
    }

    /// The ranks that started, with their numbers.
    pub fn ranks(&self) -> impl Iterator<Item = (usize, &'a RankLog)> + use<'a> {
        self.log.ranks.iter().map(|(number, rank)| (*number, rank))
    }

    /// Whether every rank did all of its work.
    pub fn is_complete(&self) -> bool {
        let finished = self.ranks().filter(|(_, rank)| self.log.has_finished(rank));
        finished.count() == self.log.work.ranks
    }

    /// Adds a finding about one rank, and makes the rank's device its subject.
    pub fn add(&mut self, number: usize, check: CheckId, finding: Finding) {
        let rank = self.log.ranks.get(&number);
        let gpu = rank.map_or(number % self.per_host, |rank| rank.gpu);
        let finding = match self.log.work.device {
            DeviceKind::Cuda => finding.on_gpu(gpu),
            DeviceKind::Cpu => finding.subject(format!("CPU process {gpu}")),
        };
        self.of_ranks.push((number, finding.with_check(check)));
    }

    /// The check that some rank has failed, of these, if there is one.
    pub fn failed_by_a_rank(&self, checks: &[CheckId]) -> Option<CheckId> {
        let mut findings = self.of_ranks.iter().map(|(_, finding)| finding);
        let failure = findings
            .find(|finding| finding.status == Status::Fail && checks.contains(&finding.check))?;
        Some(failure.check)
    }

    /// The host name that each host's ranks gave, by the host's place in the job.
    pub fn host_names(&self) -> BTreeMap<usize, &'a str> {
        let mut names = BTreeMap::new();
        for (number, rank) in self.ranks() {
            let place = number / self.per_host;
            names.entry(place).or_insert(rank.host.as_str());
        }
        names
    }

    /// The findings about the ranks of each host, by the host's place in the job.
    ///
    /// Every problem is kept. Of a check that all of a host's ranks passed, only one finding is, and
    /// that is the one with the lowest figure.
    pub fn findings_by_host(&self) -> BTreeMap<usize, Vec<Finding>> {
        let mut groups: IndexMap<(usize, CheckId), Vec<&Finding>> = IndexMap::new();
        for (number, finding) in &self.of_ranks {
            let key = (number / self.per_host, finding.check);
            groups.entry(key).or_default().push(finding);
        }
        let mut by_host: BTreeMap<usize, Vec<Finding>> = BTreeMap::new();
        for ((place, _), mut findings) in groups {
            let figure = |finding: &Finding| finding.main_value().unwrap_or(0.0);
            let kept = by_host.entry(place).or_default();
            if findings.iter().any(|finding| finding.status.is_problem()) {
                findings.retain(|finding| finding.status.is_problem());
                kept.extend(findings.into_iter().cloned());
                continue;
            }
            findings.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
            let mut lowest = findings[0].clone();
            if lowest.metrics.is_empty() {
                lowest.clear_subject();
            }
            kept.push(lowest);
        }
        by_host
    }
}
