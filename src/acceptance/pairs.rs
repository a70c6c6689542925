//! A test between pairs of nodes: feeds its attempts to the search, and turns that into findings.

use super::measurement::Measurement;
use super::node::Node;
use super::outliers::outliers;
use super::record::StageFindings;
use super::search::{NodeVerdict, PairResult, Search};
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::trial::Attempt;

/// The pairs that have been tested within one group of nodes.
pub struct Pairs<'a> {
    nodes: &'a [&'a Node],
    /// The rack of each of `nodes`.
    racks: Vec<&'a Name>,
    tested: Vec<TestedPair>,
}

struct TestedPair {
    /// Indexes into the group's nodes.
    nodes: [usize; 2],
    attempt: usize,
    measurement: Measurement,
}

/// A node that the search has shown to be at fault.
pub struct Culprit<'a> {
    pub node: &'a Node,
    pub finding: Finding,
}

/// A pair that failed although neither of its nodes has been shown to be at fault.
struct UnexplainedFailure<'p> {
    nodes: [usize; 2],
    finding: &'p Finding,
}

impl TestedPair {
    /// The other node, if `node` is one of the two.
    fn partner_of(&self, node: usize) -> Option<usize> {
        match self.nodes {
            [first, second] if first == node => Some(second),
            [first, second] if second == node => Some(first),
            _ => None,
        }
    }
}

impl<'a> Pairs<'a> {
    /// Keeps those of the `measured` attempts that were made on two of `nodes`.
    pub fn new<'t>(
        nodes: &'a [&'a Node],
        measured: impl IntoIterator<Item = (&'t Attempt, Measurement)>,
    ) -> Self {
        let index_of = |name: &Name| nodes.iter().position(|node| node.name == *name);
        let mut tested = Vec::new();
        for (attempt, measurement) in measured {
            if let [first, second] = &attempt.trial.nodes[..]
                && let Some(first) = index_of(first)
                && let Some(second) = index_of(second)
            {
                tested.push(TestedPair {
                    nodes: [first, second],
                    attempt: attempt.number,
                    measurement,
                });
            }
        }
        Self {
            nodes,
            racks: nodes.iter().map(|node| &node.rack).collect(),
            tested,
        }
    }

    fn search(&self) -> Search<'_, &'a Name> {
        let results: Vec<PairResult> = self
            .tested
            .iter()
            .map(|pair| PairResult {
                nodes: pair.nodes,
                passed: pair.measurement.is_sound(),
            })
            .collect();
        Search::new(&self.racks, &results)
    }

    /// The pairs to test next, all at once. There are none when nothing more can be learnt.
    pub fn next_round(&self) -> Vec<[&'a Node; 2]> {
        let pairs = self.search().next_round();
        pairs
            .into_iter()
            .map(|pair| pair.map(|index| self.nodes[index]))
            .collect()
    }

    /// The nodes that have passed with some partner.
    pub fn good_nodes(&self) -> Vec<&'a Node> {
        let search = self.search();
        (0..self.nodes.len())
            .filter(|index| search.diagnosis(*index) == NodeVerdict::Good)
            .map(|index| self.nodes[index])
            .collect()
    }

    /// The nodes that have been shown to be at fault.
    pub fn culprits(&self) -> Vec<Culprit<'a>> {
        let search = self.search();
        let mut culprits = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            if search.diagnosis(index) == NodeVerdict::Bad
                && let Some(finding) = self.blame(index, &search.witnesses(index))
            {
                culprits.push(Culprit { node, finding });
            }
        }
        culprits
    }

    fn pairs_of(&self, node: usize) -> impl Iterator<Item = &TestedPair> {
        self.tested
            .iter()
            .filter(move |pair| pair.nodes.contains(&node))
    }

    /// A bad node's finding: what its first failure with one of its `witnesses` showed.
    fn blame(&self, node: usize, witnesses: &[usize]) -> Option<Finding> {
        let first_failure = self.tested.iter().find(|pair| {
            pair.partner_of(node)
                .is_some_and(|partner| witnesses.contains(&partner))
        })?;
        let mut finding = first_failure.measurement.worst()?.clone();

        let partners = fold(witnesses.iter().map(|partner| &self.nodes[*partner].name));
        let proof = format!("with each of {partners}, which pass with others");
        finding.observed = Some(after_comma(finding.observed.as_deref(), &proof));
        finding.evidence = self
            .pairs_of(node)
            .filter_map(|pair| pair.measurement.worst()?.evidence.first().cloned())
            .collect();
        Some(finding)
    }

    /// Adds a finding for every node, and for every failed pair: the node's if one is shown to be
    /// at fault, and otherwise the racks'. `check` labels a node that has no result.
    pub fn judge(&self, check: CheckId, findings: &mut StageFindings) {
        if let [only] = self.nodes {
            let finding = Finding::unknown(
                "there is no other node to pair it with",
                "accept it together with another node of the same platform",
            );
            findings.add(&only.name, [finding.with_check(check)]);
            return;
        }
        let unexplained = self.unexplained_failures();
        self.report_unexplained(&unexplained, findings);
        self.report_nodes(check, &unexplained, findings);
        for culprit in self.culprits() {
            findings.add(&culprit.node.name, [culprit.finding]);
        }
        for (nodes, warning) in outliers(
            self.tested
                .iter()
                .map(|pair| (pair.nodes, &pair.measurement)),
        ) {
            self.report_pair(nodes, warning, findings);
        }
        // A rerun must try an unexplained failure again, and so may not keep its nodes' passes.
        for pair in &self.tested {
            let is_in_doubt = unexplained
                .iter()
                .flat_map(|failure| failure.nodes)
                .any(|node| pair.nodes.contains(&node));
            if pair.measurement.passes() && !is_in_doubt {
                findings.passed_attempts.push(pair.attempt);
            }
        }
    }

    fn unexplained_failures(&self) -> Vec<UnexplainedFailure<'_>> {
        let search = self.search();
        let mut failures = Vec::new();
        for pair in self
            .tested
            .iter()
            .filter(|pair| !pair.measurement.is_sound())
        {
            let has_culprit = pair
                .nodes
                .iter()
                .any(|node| search.diagnosis(*node) == NodeVerdict::Bad);
            if !has_culprit && let Some(finding) = pair.measurement.worst() {
                failures.push(UnexplainedFailure {
                    nodes: pair.nodes,
                    finding,
                });
            }
        }
        failures
    }

    fn report_unexplained(
        &self,
        unexplained: &[UnexplainedFailure<'_>],
        findings: &mut StageFindings,
    ) {
        let search = self.search();
        for failure in unexplained {
            let are_both_good = failure
                .nodes
                .iter()
                .all(|node| search.diagnosis(*node) == NodeVerdict::Good);
            let mut finding = failure.finding.clone();
            finding.message += if are_both_good {
                "; both pass with others, so it is the path between them, or it comes and goes"
            } else {
                "; which of them is at fault cannot be told"
            };
            self.report_pair(failure.nodes, finding, findings);
        }
    }

    /// Gives each node that is not a culprit the findings of its first pass, if it has one.
    fn report_nodes(
        &self,
        check: CheckId,
        unexplained: &[UnexplainedFailure<'_>],
        findings: &mut StageFindings,
    ) {
        let search = self.search();
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(pass) = self
                .pairs_of(index)
                .find(|pair| pair.measurement.is_sound())
            {
                findings.add(&node.name, pass.measurement.findings.clone());
            } else if search.diagnosis(index) != NodeVerdict::Bad {
                let failure = unexplained
                    .iter()
                    .find(|failure| failure.nodes.contains(&index));
                let cause = failure.map(|failure| failure.finding.check);
                let finding = Finding::unknown(
                    "it has not passed with any partner",
                    "resume the run, or add good nodes to it",
                );
                findings.add(&node.name, [finding.with_check(check).with_cause(cause)]);
            }
        }
    }

    /// Adds a finding that belongs to a pair's racks, with the pair named in its subject.
    fn report_pair(&self, nodes: [usize; 2], finding: Finding, findings: &mut StageFindings) {
        let [first, second] = nodes.map(|index| self.nodes[index]);
        let pair = format!("{} with {}", first.name, second.name);
        let subject = after_comma(finding.subject.as_deref(), &pair);
        let finding = finding
            .subject(subject)
            .at_each_of(&[&first.name, &second.name]);
        findings.add_shared([&first.rack, &second.rack], finding);
    }
}

/// "`lead`, `text`", or only `text` if there is no lead.
fn after_comma(lead: Option<&str>, text: &str) -> String {
    match lead {
        Some(lead) => format!("{lead}, {text}"),
        None => text.into(),
    }
}
