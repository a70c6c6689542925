//! A test between pairs of nodes: from its attempts to the search, and from the search to findings.

use super::figure::{Measurement, of, outliers};
use super::search::{Search, Standing, Tried};
use super::{Node, Outcome};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::trial::Attempt;

pub struct Pairs<'a> {
    nodes: &'a [&'a Node],
    racks: Vec<&'a Name>,
    tried: Vec<Tried>,
    /// Pairs with `tried`.
    results: Vec<(usize, Measurement)>,
}

impl<'a> Pairs<'a> {
    pub fn new<'t>(
        nodes: &'a [&'a Node],
        measured: impl IntoIterator<Item = (&'t Attempt, Measurement)>,
    ) -> Self {
        let mut pairs = Self {
            nodes,
            racks: nodes.iter().map(|node| &node.rack).collect(),
            tried: Vec::new(),
            results: Vec::new(),
        };
        let index = |name: &Name| nodes.iter().position(|node| node.name == *name);
        for (attempt, measurement) in measured {
            if let [Some(a), Some(b)] =
                attempt.trial.nodes.iter().map(index).collect::<Vec<_>>()[..]
            {
                pairs.tried.push((a, b, measurement.is_sound()));
                pairs.results.push((attempt.number, measurement));
            }
        }
        pairs
    }

    pub fn next(&self) -> Vec<[&'a Node; 2]> {
        Search::new(&self.racks, &self.tried)
            .next()
            .into_iter()
            .map(|(a, b)| [self.nodes[a], self.nodes[b]])
            .collect()
    }

    pub fn with_standing(&self, standing: Standing) -> Vec<&'a Node> {
        let search = Search::new(&self.racks, &self.tried);
        (0..self.nodes.len())
            .filter(|node| search.standing(*node) == standing)
            .map(|node| self.nodes[node])
            .collect()
    }

    /// The results of a node's pairs, each with its partner.
    fn of_node(&self, node: usize) -> impl Iterator<Item = (usize, &Measurement)> {
        let partner =
            move |&(a, b, _): &Tried| (a == node).then_some(b).or((b == node).then_some(a));
        self.tried
            .iter()
            .zip(&self.results)
            .filter_map(move |(tried, (_, result))| Some((partner(tried)?, result)))
    }

    /// For each node that is proved bad, what its first failure with a good partner showed.
    pub fn culprits(&self) -> Vec<(&'a Node, Finding)> {
        let search = Search::new(&self.racks, &self.tried);
        let blame = |node: usize| {
            let witnesses: Vec<usize> = search.witnesses(node).collect();
            let worst = self
                .of_node(node)
                .find(|(partner, _)| witnesses.contains(partner))?
                .1
                .worst()?;
            let partners = fold(witnesses.iter().map(|partner| &self.nodes[*partner].name));
            let lead = worst
                .observed
                .as_ref()
                .map_or_else(String::new, |observed| format!("{observed}, "));
            let finding = worst.clone().observed(format!(
                "{lead}with each of {partners}, which pass with others"
            ));
            let evidence = self
                .of_node(node)
                .filter_map(|(_, result)| result.worst()?.evidence.first().cloned());
            Some((
                self.nodes[node],
                Finding {
                    evidence: evidence.collect(),
                    ..finding
                },
            ))
        };
        (0..self.nodes.len())
            .filter(|node| search.standing(*node) == Standing::Bad)
            .filter_map(blame)
            .collect()
    }

    /// Every failed pair ends up in a finding: a node's if one is proved bad, and otherwise the racks'.
    pub fn judge(&self, check: CheckId, outcome: &mut Outcome) {
        if let [only] = self.nodes {
            let finding = Finding::unknown(
                "there is no other node to pair it with",
                "accept it together with a like node",
            );
            return outcome.give(&only.name, [of(check, finding)]);
        }
        let search = Search::new(&self.racks, &self.tried);
        let failed = self
            .tried
            .iter()
            .zip(&self.results)
            .filter(|((a, b, passed), _)| {
                !passed
                    && search.standing(*a) != Standing::Bad
                    && search.standing(*b) != Standing::Bad
            });
        let unexplained: Vec<(&Tried, &Finding)> = failed
            .filter_map(|(tried, (_, result))| Some((tried, result.worst()?)))
            .collect();
        for &(&(a, b, _), worst) in &unexplained {
            let why = match [a, b].map(|node| search.standing(node)) {
                [Standing::Good, Standing::Good] => {
                    "both pass with others, so it is the path between them, or it comes and goes"
                }
                _ => "which of them is at fault cannot be told",
            };
            let subject = [
                worst.subject.clone(),
                Some(format!(
                    "{} with {}",
                    self.nodes[a].name, self.nodes[b].name
                )),
            ];
            let finding = Finding {
                message: format!("{}; {why}", worst.message),
                ..worst.clone()
            };
            outcome.share(
                [self.racks[a], self.racks[b]],
                Vec::new(),
                finding.subject(subject.into_iter().flatten().collect::<Vec<_>>().join(", ")),
            );
        }
        for (index, node) in self.nodes.iter().enumerate() {
            let passed = self.of_node(index).find(|(_, result)| result.is_sound());
            match (search.standing(index), passed) {
                (_, Some((_, result))) => outcome.give(&node.name, result.findings.clone()),
                (Standing::Bad, _) => {}
                _ => {
                    let cause = unexplained
                        .iter()
                        .find(|((a, b, _), _)| [*a, *b].contains(&index))
                        .map(|(_, worst)| worst.check);
                    let finding = Finding::unknown(
                        "it has not passed with any partner",
                        "resume the run, or add good nodes to it",
                    );
                    outcome.give(
                        &node.name,
                        [Finding {
                            check,
                            cause,
                            ..finding
                        }],
                    );
                }
            }
        }
        self.culprits()
            .into_iter()
            .for_each(|(node, finding)| outcome.give(&node.name, [finding]));
        for (&(a, b, _), warning) in outliers(
            self.tried
                .iter()
                .zip(self.results.iter().map(|(_, result)| result)),
        ) {
            let rail = warning
                .subject
                .as_ref()
                .map_or_else(String::new, |rail| format!("{rail}, "));
            let subject = format!("{rail}{} with {}", self.nodes[a].name, self.nodes[b].name);
            outcome.share(
                [self.racks[a], self.racks[b]],
                Vec::new(),
                Finding {
                    status: Status::Warn,
                    ..warning.subject(subject)
                },
            );
        }
        // A pair that failed for no known reason must be tried again by a rerun, and so must its nodes' other passes.
        let is_cleared = |(a, b, _): &Tried| {
            !unexplained
                .iter()
                .any(|((c, d, _), _)| [c, d].contains(&a) || [c, d].contains(&b))
        };
        let good = self
            .tried
            .iter()
            .zip(&self.results)
            .filter(|(tried, (_, result))| result.passes() && is_cleared(tried));
        outcome.good.extend(good.map(|(_, (number, _))| *number));
    }
}
