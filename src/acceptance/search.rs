//! Finds the bad nodes from tests of pairs, and never blames a good node for its partner.
//!
//! A node is good once it has passed with anyone. First, neighbours are paired. Then each suspect
//! is paired with good nodes, until it passes or has failed with two. With up to a fifth of the
//! nodes bad, that takes three rounds.
//!
//! Nodes are known here only by their index. `pairs.rs` joins the search to attempts and findings.

use std::collections::HashSet;
use std::hash::Hash;

/// How many failures with good partners it takes to blame a node.
const FAILURES_TO_BLAME: usize = 2;
/// The same, once two good nodes have failed together, which shows that results can mislead.
const FAILURES_TO_BLAME_AMID_NOISE: usize = 4;
/// How many partners a node may be tried with beyond those that it takes to blame it. Where no
/// pair has passed, these are all that it gets.
const SPARE_TRIES: usize = 3;

/// The result of testing one pair.
#[derive(Clone, Copy, Debug)]
pub struct PairResult {
    pub nodes: [usize; 2],
    pub passed: bool,
}

/// What the results so far show of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeVerdict {
    /// It has passed with some partner.
    Good,
    /// It has failed with enough good partners to be blamed.
    Bad,
    Unclear,
}

/// The state of a search, worked out from all the results so far. `R` identifies a rack.
pub struct Search<'a, R> {
    /// Each node's rack. Nodes that are next to each other here are likely to share a switch.
    racks: &'a [R],
    /// For each node, the partners that it has been tested with, in order.
    partners: Vec<Vec<usize>>,
    is_good: Vec<bool>,
    /// The pairs of racks between which some pair of nodes has passed, in both orders.
    good_paths: HashSet<(&'a R, &'a R)>,
    failures_to_blame: usize,
}

impl<'a, R: Eq + Hash> Search<'a, R> {
    pub fn new(racks: &'a [R], results: &[PairResult]) -> Self {
        let mut search = Self {
            racks,
            partners: vec![Vec::new(); racks.len()],
            is_good: vec![false; racks.len()],
            good_paths: HashSet::new(),
            failures_to_blame: FAILURES_TO_BLAME,
        };
        for result in results {
            let [first, second] = result.nodes;
            for [node, partner] in [[first, second], [second, first]] {
                search.partners[node].push(partner);
                if result.passed {
                    search.is_good[node] = true;
                    search.good_paths.insert((&racks[node], &racks[partner]));
                }
            }
        }
        let is_noisy = results
            .iter()
            .any(|result| !result.passed && result.nodes.iter().all(|node| search.is_good[*node]));
        if is_noisy {
            search.failures_to_blame = FAILURES_TO_BLAME_AMID_NOISE;
        }
        search
    }

    pub fn diagnosis(&self, node: usize) -> NodeVerdict {
        if self.is_good[node] {
            NodeVerdict::Good
        } else if self.witnesses(node).len() >= self.failures_to_blame {
            NodeVerdict::Bad
        } else {
            NodeVerdict::Unclear
        }
    }

    /// For a node that has never passed, the partners whose failure with it counts against it:
    /// neither they nor the path to them can be at fault.
    pub fn witnesses(&self, node: usize) -> Vec<usize> {
        let mut witnesses = Vec::new();
        for &partner in &self.partners[node] {
            // The failure that made two nodes suspects cannot also convict one of them.
            let is_first_for_both =
                self.partners[node][0] == partner && self.partners[partner][0] == node;
            if self.is_good[partner] && !is_first_for_both && self.is_path_cleared(node, partner) {
                witnesses.push(partner);
            }
        }
        witnesses
    }

    /// Whether the path between two nodes can be ruled out as the cause of their failure.
    fn is_path_cleared(&self, node: usize, partner: usize) -> bool {
        let own_rack = &self.racks[node];
        let other_rack = &self.racks[partner];
        if own_rack == other_rack || self.good_paths.contains(&(own_rack, other_rack)) {
            return true;
        }
        // A node that is alone in its rack cannot be told from its path, so it takes the blame.
        self.racks.iter().filter(|rack| *rack == own_rack).count() == 1
    }

    /// The pairs of the next round, in which no node appears twice. There are none when nothing
    /// more can be learnt.
    pub fn next_round(&self) -> Vec<[usize; 2]> {
        let nodes = 0..self.racks.len();
        let untried: Vec<usize> = nodes
            .clone()
            .filter(|node| self.partners[*node].is_empty())
            .collect();
        let neighbours = self.pair_up(&untried, &untried, |a, b| self.racks[a] == self.racks[b]);
        if !neighbours.is_empty() {
            return neighbours;
        }

        let good: Vec<usize> = nodes.filter(|node| self.is_good[*node]).collect();
        let suspects = self.suspects(!good.is_empty());
        let with_good = self.pair_up(&suspects, &good, |_, _| true);
        if with_good.is_empty() && good.len() < self.failures_to_blame {
            // There are too few good nodes to blame anyone, so look for more among the suspects.
            return self.pair_up(&suspects, &suspects, |_, _| true);
        }
        with_good
    }

    /// The unclear nodes that have tries left, in the order in which they should get partners.
    fn suspects(&self, is_any_good: bool) -> Vec<usize> {
        let most_tries = if is_any_good {
            self.failures_to_blame + SPARE_TRIES
        } else {
            SPARE_TRIES
        };
        let mut untried = Vec::new();
        let mut have_failed = Vec::new();
        for (node, partners) in self.partners.iter().enumerate() {
            if self.diagnosis(node) != NodeVerdict::Unclear || partners.len() >= most_tries {
                continue;
            }
            if partners.is_empty() {
                untried.push(node);
            } else {
                have_failed.push(node);
            }
        }
        if is_any_good {
            // Good partners may be few, and a node that has failed is likelier to need two rounds.
            [have_failed, untried].concat()
        } else {
            [untried, have_failed].concat()
        }
    }

    /// Gives each of `seekers` the nearest free node of `pool` that it has not been tested with.
    fn pair_up(
        &self,
        seekers: &[usize],
        pool: &[usize],
        is_allowed: impl Fn(usize, usize) -> bool,
    ) -> Vec<[usize; 2]> {
        let mut is_taken = vec![false; self.racks.len()];
        let mut pairs = Vec::new();
        for &node in seekers {
            if is_taken[node] {
                continue;
            }
            let candidates = pool.iter().copied().filter(|&other| {
                let is_new = other != node && !self.partners[node].contains(&other);
                !is_taken[other] && is_new && is_allowed(node, other)
            });
            if let Some(partner) = candidates.min_by_key(|&other| self.remoteness(node, other)) {
                is_taken[node] = true;
                is_taken[partner] = true;
                pairs.push([node, partner]);
            }
        }
        pairs
    }

    fn remoteness(&self, node: usize, other: usize) -> Remoteness {
        let last_partner = self.partners[node].last();
        Remoteness {
            is_in_another_rack: self.racks[other] != self.racks[node],
            is_on_the_last_side: last_partner.is_some_and(|last| (*last < node) == (other < node)),
            distance: other.abs_diff(node),
        }
    }
}

/// How poor a choice of partner a node is. The fields are compared in order, and least is best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Remoteness {
    is_in_another_rack: bool,
    /// Partners come from either side in turn, so that one is likely to be on the same switch.
    is_on_the_last_side: bool,
    distance: usize,
}
