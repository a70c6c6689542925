//! Judges every cell of a run's tables, and says which host or GPU each finding belongs to.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::blame::blame;
use super::readout::Readout;
use super::settings::{CopyBandwidth, RESULT, Route};
use super::table::{Table, TimedCopy};
use crate::acceptance::like_parts::{LikeParts, Limits};
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::text::{count, list};
use crate::model::units::GBps;

/// More bad pairs than this, with no GPU to explain them, are reported as one finding.
const MOST_PAIRS_NAMED: usize = 4;

/// The limits of a stage, and the like copies of all its runs.
pub struct Yardstick<'a> {
    settings: &'a CopyBandwidth,
    /// Where the limits come from.
    source: Option<String>,
    layout: Layout,
    /// One entry for a whole table if its paths are alike, and otherwise one for each copy.
    like_copies: HashMap<TableKind, Vec<LikeParts<GBps>>>,
}

/// How the GPUs of a machine are connected.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Every GPU has the same links, so all the cells of a table should be alike.
    Even,
    /// The paths depend on the slots, so a cell is only like the same cell of another node.
    BySlot,
}

/// What the tables that are compared with each other have in common.
#[derive(PartialEq, Eq, Hash)]
struct TableKind {
    source: (String, usize),
    model: String,
    gpus_per_host: usize,
}

/// Two GPUs on different hosts, each with the index of its host in the readout.
pub type PairEnds = [(usize, Part); 2];

/// The findings of one run, by whom they belong to.
#[derive(Default)]
pub struct Verdict {
    /// Each comes with an index into the readout's hosts.
    pub of_hosts: Vec<(usize, Finding)>,
    /// Each names two GPUs on different hosts.
    pub of_pairs: Vec<(PairEnds, Finding)>,
    /// These name no host.
    pub of_run: Vec<Finding>,
}

impl TableKind {
    fn new(readout: &Readout, table: &Table) -> Self {
        Self {
            source: table.source.clone(),
            model: readout.model.clone(),
            gpus_per_host: readout.gpus.len() / readout.hosts.len().max(1),
        }
    }
}

impl<'a> Yardstick<'a> {
    pub fn new<'r>(
        settings: &'a CopyBandwidth,
        source: Option<String>,
        layout: Layout,
        readouts: impl IntoIterator<Item = &'r Readout>,
    ) -> Self {
        let mut rates: HashMap<TableKind, Vec<Vec<GBps>>> = HashMap::new();
        for readout in readouts {
            for table in &readout.tables {
                let sets = rates.entry(TableKind::new(readout, table)).or_default();
                for (index, copy) in table.copies.iter().enumerate() {
                    let set = layout.set_of(index);
                    sets.resize(sets.len().max(set + 1), Vec::new());
                    sets[set].extend(copy.rate);
                }
            }
        }
        let mut like_copies = HashMap::new();
        for (kind, sets) in rates {
            like_copies.insert(kind, sets.into_iter().map(LikeParts::of_paths).collect());
        }
        Self {
            settings,
            source,
            layout,
            like_copies,
        }
    }

    /// Judges a readout, which must be one of those that the yardstick was made from.
    pub fn judge(&self, readout: &Readout) -> Verdict {
        let mut verdict = Verdict {
            of_run: readout.findings.clone(),
            ..Verdict::default()
        };
        let mut not_judged: IndexSet<&String> = readout.other_tests.iter().collect();
        for table in &readout.tables {
            let limit = self.settings.limit_of(table.route);
            let limits = Limits {
                absolute: limit.filter(|_| table.is_plain),
                of_median: self.settings.limits.of_median.as_ref(),
                source: self.source.clone(),
            };
            let is_wanted = table.is_plain && self.settings.routes().contains(&table.route);
            let can_be_compared = limits.of_median.is_some() && self.layout == Layout::Even;
            if !is_wanted && !can_be_compared && limits.absolute.is_none() {
                not_judged.insert(&table.source.0);
                continue;
            }
            let judge = TableJudge {
                readout,
                table,
                limits,
                layout: self.layout,
                like_copies: &self.like_copies[&TableKind::new(readout, table)],
            };
            verdict.add(judge.judge(is_wanted));
        }
        if !not_judged.is_empty() {
            let finding = Finding::skipped("no limit applies to some of nvbandwidth's tests");
            let finding = finding.observed(list(not_judged)).with_check(RESULT);
            verdict.of_run.push(finding);
        }
        verdict
    }
}

impl Layout {
    /// Which set of like copies the one at this index of its table is in.
    fn set_of(self, index: usize) -> usize {
        match self {
            Self::Even => 0,
            Self::BySlot => index,
        }
    }
}

impl Verdict {
    /// Adds another table's findings, less those that say the same of the same part.
    fn add(&mut self, other: Self) {
        for (host, finding) in other.of_hosts {
            let mut earlier = self.of_hosts.iter().filter(|(own, _)| *own == host);
            if !earlier.any(|(_, earlier)| repeats(&finding, earlier)) {
                self.of_hosts.push((host, finding));
            }
        }
        for (ends, finding) in other.of_pairs {
            let mut earlier = self.of_pairs.iter();
            if !earlier.any(|(_, earlier)| repeats(&finding, earlier)) {
                self.of_pairs.push((ends, finding));
            }
        }
        for finding in other.of_run {
            if !self.of_run.iter().any(|earlier| repeats(&finding, earlier)) {
                self.of_run.push(finding);
            }
        }
    }

    /// Whether it has a problem that names a host or a pair of GPUs.
    pub fn names_a_part(&self) -> bool {
        let of_hosts = self.of_hosts.iter().map(|(_, finding)| finding);
        let mut findings = of_hosts.chain(self.of_pairs.iter().map(|(_, finding)| finding));
        findings.any(|finding| finding.status > Status::Warn)
    }

    /// Whether nothing failed and nothing is unknown.
    pub fn passes(&self) -> bool {
        let mut of_run = self.of_run.iter();
        !self.names_a_part() && of_run.all(|finding| finding.status <= Status::Warn)
    }
}

/// Whether two findings give the same status to the same route of the same part.
pub fn repeats(finding: &Finding, earlier: &Finding) -> bool {
    let metric = |finding: &Finding| finding.metrics.first().map(|metric| metric.name);
    finding.check == earlier.check
        && finding.status == earlier.status
        && finding.subject == earlier.subject
        && metric(finding) == metric(earlier)
}

/// Judges one table. Copies are given by their indexes in it.
struct TableJudge<'a> {
    readout: &'a Readout,
    table: &'a Table,
    limits: Limits<'a, GBps>,
    layout: Layout,
    like_copies: &'a [LikeParts<GBps>],
}

impl TableJudge<'_> {
    /// A table that the stage did not ask for can only show that something is slow.
    fn judge(&self, is_wanted: bool) -> Verdict {
        let mut good = Vec::new();
        let mut slow = Vec::new();
        let mut blank = Vec::new();
        for (index, copy) in self.table.copies.iter().enumerate() {
            match copy.rate {
                Some(rate) if self.like(index).misses(rate, &self.limits) => slow.push(index),
                Some(GBps(0.0)) | None => blank.push(index),
                Some(_) => good.push(index),
            }
        }
        let mut verdict = Verdict::default();
        self.report_bad(&slow, &mut verdict);
        if is_wanted {
            self.report_bad(&blank, &mut verdict);
            self.report_good(&good, &mut verdict);
        }
        verdict
    }

    /// Gives each host that has no problem the finding of its slowest good copy.
    fn report_good(&self, good: &[usize], verdict: &mut Verdict) {
        let at_fault: HashSet<usize> = verdict.of_hosts.iter().map(|(host, _)| *host).collect();
        for host in (0..self.readout.hosts.len()).filter(|host| !at_fault.contains(host)) {
            let is_on_host = |gpu: usize| self.readout.gpus[gpu].host == host;
            let own = self.select(good, |copy| copy.gpus().any(is_on_host));
            let finding = self.finding_of_worst(&own);
            verdict.of_hosts.extend(finding.map(|found| (host, found)));
        }
    }

    fn report_bad(&self, bad: &[usize], verdict: &mut Verdict) {
        let gpus = &self.readout.gpus;
        if self.table.route != Route::GpuToGpu {
            if bad.len() == gpus.len() && gpus.len() > 1 {
                self.report(bad, "all GPUs".into(), verdict);
                return;
            }
            for &index in bad {
                self.report_gpu(self.table.copies[index].column, &[index], verdict);
            }
            return;
        }

        let copies = bad.iter().map(|index| &self.table.copies[*index]);
        let blame = blame(
            gpus.len(),
            copies.filter_map(|copy| Some([copy.row?, copy.column])),
        );
        for &gpu in &blame.gpus {
            let own = self.select(bad, |copy| copy.gpus().any(|end| end == gpu));
            self.report_gpu(gpu, &own, verdict);
        }
        let left = self.select(bad, |copy| {
            copy.gpus().all(|gpu| !blame.gpus.contains(&gpu))
        });
        if blame.pairs.len() > MOST_PAIRS_NAMED {
            let subject = if bad.len() == self.table.copies.len() {
                "all GPUs".into()
            } else {
                format!("{} of GPUs", count(blame.pairs.len(), "pair"))
            };
            self.report(&left, subject, verdict);
            return;
        }
        for pair in blame.pairs {
            let own = self.select(&left, |copy| copy.gpus().all(|gpu| pair.contains(&gpu)));
            self.report_pair(pair, &own, verdict);
        }
    }

    fn report_gpu(&self, place: usize, copies: &[usize], verdict: &mut Verdict) {
        let gpu = &self.readout.gpus[place];
        let Some(mut finding) = self.finding_of_worst(copies) else {
            return;
        };
        if self.table.route == Route::GpuToGpu {
            let all = 2 * (self.readout.gpus.len() - 1);
            let share = format!("in {} of its {all} copies", copies.len());
            add_detail(&mut finding, &share);
        }
        if let Some(address) = &gpu.address {
            add_detail(&mut finding, &format!("at PCI address {address}"));
        }
        let finding = finding
            .subject(format!("GPU {}", gpu.number))
            .at(gpu.part());
        verdict.of_hosts.push((gpu.host, finding));
    }

    fn report_pair(&self, pair: [usize; 2], copies: &[usize], verdict: &mut Verdict) {
        let [one, other] = pair.map(|place| &self.readout.gpus[place]);
        let Some(finding) = self.finding_of_worst(copies) else {
            return;
        };
        if one.host == other.host {
            let subject = format!("GPU {} with GPU {}", one.number, other.number);
            let finding = finding.subject(subject).at(one.part()).at(other.part());
            verdict.of_hosts.push((one.host, finding));
        } else {
            let ends = [one, other].map(|gpu| (gpu.host, gpu.part()));
            let [one, other] = [one, other]
                .map(|gpu| format!("{} GPU {}", self.readout.hosts[gpu.host], gpu.number));
            let finding = finding.subject(format!("{one} with {other}"));
            verdict.of_pairs.push((ends, finding));
        }
    }

    /// Reports some copies as their host's if they have just one, and otherwise as the run's.
    fn report(&self, copies: &[usize], subject: String, verdict: &mut Verdict) {
        let Some(finding) = self.finding_of_worst(copies) else {
            return;
        };
        let places = copies.iter().flat_map(|at| self.table.copies[*at].gpus());
        let hosts: IndexSet<usize> = places.map(|at| self.readout.gpus[at].host).collect();
        let finding = finding.subject(subject);
        match hosts.len() {
            1 => verdict.of_hosts.push((hosts[0], finding)),
            _ => verdict.of_run.push(finding),
        }
    }

    /// The finding of the slowest of some copies. None if there are none.
    fn finding_of_worst(&self, copies: &[usize]) -> Option<Finding> {
        let rate_of = |index: usize| self.table.copies[index].rate.map_or(0.0, |rate| rate.0);
        let indexes = copies.iter().copied();
        let worst = indexes.min_by(|one, other| rate_of(*one).total_cmp(&rate_of(*other)))?;
        let figure = self.table.route.figure();
        let Some(rate) = self.table.copies[worst].rate else {
            let finding = Finding::unknown(
                format!("{} was not measured", figure.what),
                "check the GPUs' NVLinks and their peer access; for cards that have none, give \
                 the stage `copies: host`",
            );
            return Some(finding.with_check(figure.check));
        };
        let mut finding = self.like(worst).judge(&figure, rate, &self.limits);
        // With nothing to judge it by, the reader is at least shown where to look.
        if finding.status == Status::Unknown && copies.len() > 1 {
            let places = self.table.copies[worst].gpus();
            let gpus = places.map(|place| format!("GPU {}", self.readout.gpus[place].number));
            let gpus = Vec::from_iter(gpus).join(" with ");
            add_detail(&mut finding, &format!("the slowest, for {gpus}"));
        }
        if !self.table.is_plain {
            add_detail(&mut finding, &format!("in {}", self.table.source.0));
        }
        Some(finding)
    }

    fn select(&self, copies: &[usize], is_wanted: impl Fn(&TimedCopy) -> bool) -> Vec<usize> {
        let indexes = copies.iter().copied();
        indexes
            .filter(|index| is_wanted(&self.table.copies[*index]))
            .collect()
    }

    fn like(&self, index: usize) -> &LikeParts<GBps> {
        &self.like_copies[self.layout.set_of(index)]
    }
}

fn add_detail(finding: &mut Finding, detail: &str) {
    finding.observed = Some(match &finding.observed {
        Some(observed) => format!("{observed}, {detail}"),
        None => detail.into(),
    });
}
