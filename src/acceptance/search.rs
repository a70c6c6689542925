//! Finds the bad nodes from tests of pairs, and never blames a good one for its partner.
//!
//! A node is good once it has passed with anyone. First, neighbours are paired. Then each suspect
//! is paired with good nodes, until it passes or has failed with two. With up to a fifth of the
//! nodes bad that takes three rounds.

use std::collections::HashSet;

/// Failures with good partners that it takes to blame a node.
const PROOF: usize = 2;
/// The same, once two good nodes have failed together, and so results are known to mislead.
const PROOF_AMID_NOISE: usize = 4;
/// Where no pair has passed, each node is tried with this many partners.
const BLIND_TRIES: usize = 3;

/// A pair's nodes, by index, and whether it passed.
pub type Tried = (usize, usize, bool);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Good,
    Bad,
    Unclear,
}

pub struct Search<'a, R> {
    /// Each node's rack. Neighbours in this list are likely to share a switch.
    racks: &'a [R],
    /// For each node, its partners in order, and whether it passed with them.
    history: Vec<Vec<(usize, bool)>>,
    good: Vec<bool>,
    /// Pairs of racks between which some pair has passed.
    paths: HashSet<(&'a R, &'a R)>,
    proof: usize,
}

impl<'a, R: Eq + std::hash::Hash> Search<'a, R> {
    pub fn new(racks: &'a [R], tried: &[Tried]) -> Self {
        let (mut history, mut good, mut paths) = (
            vec![Vec::new(); racks.len()],
            vec![false; racks.len()],
            HashSet::new(),
        );
        for (node, partner, passed) in tried
            .iter()
            .flat_map(|&(a, b, passed)| [(a, b, passed), (b, a, passed)])
        {
            history[node].push((partner, passed));
            good[node] |= passed;
            paths.extend(passed.then_some((&racks[node], &racks[partner])));
        }
        let is_noisy = tried
            .iter()
            .any(|&(a, b, passed)| !passed && good[a] && good[b]);
        let proof = if is_noisy { PROOF_AMID_NOISE } else { PROOF };
        Self {
            racks,
            history,
            good,
            paths,
            proof,
        }
    }

    pub fn standing(&self, node: usize) -> Standing {
        match () {
            () if self.good[node] => Standing::Good,
            () if self.witnesses(node).count() >= self.proof => Standing::Bad,
            () => Standing::Unclear,
        }
    }

    /// The good partners that a node failed with, where neither they nor the path can be at fault.
    pub fn witnesses(&self, node: usize) -> impl Iterator<Item = usize> {
        // The failure that made two nodes suspects cannot also convict one of them.
        let is_first_for_both = move |partner: usize| {
            self.history[node][0].0 == partner && self.history[partner][0].0 == node
        };
        let partners = self.history[node].iter().map(|(partner, _)| *partner);
        partners.filter(move |partner| {
            self.good[*partner] && !is_first_for_both(*partner) && self.is_fair(node, *partner)
        })
    }

    fn is_fair(&self, node: usize, partner: usize) -> bool {
        let (own, other) = (&self.racks[node], &self.racks[partner]);
        own == other
            || self.paths.contains(&(own, other))
            || self.racks.iter().filter(|rack| *rack == own).count() == 1
    }

    fn have_met(&self, node: usize, partner: usize) -> bool {
        node == partner || self.history[node].iter().any(|(met, _)| *met == partner)
    }

    /// The pairs of the next round, in which no node appears twice. None when no more can be learnt.
    pub fn next(&self) -> Vec<(usize, usize)> {
        let all = || 0..self.racks.len();
        let untried: Vec<usize> = all()
            .filter(|node| self.history[*node].is_empty())
            .collect();
        let neighbours = self.matched(&untried, &untried, |a, b| self.racks[a] == self.racks[b]);
        if !neighbours.is_empty() {
            return neighbours;
        }
        let (good, mut suspects): (Vec<usize>, Vec<usize>) =
            all().partition(|node| self.good[*node]);
        let most_tries = if good.is_empty() {
            BLIND_TRIES
        } else {
            self.proof + BLIND_TRIES
        };
        suspects.retain(|node| {
            self.standing(*node) == Standing::Unclear && self.history[*node].len() < most_tries
        });
        // Good partners may be short, and a node that has failed is the likelier to need two rounds.
        suspects.sort_by_key(|node| self.history[*node].is_empty() != good.is_empty());
        let with_good = self.matched(&suspects, &good, |_, _| true);
        if with_good.is_empty() && good.len() < self.proof {
            self.matched(&suspects, &suspects, |_, _| true)
        } else {
            with_good
        }
    }

    /// Gives each of `seekers` the nearest of `pool` that it has not met.
    fn matched(
        &self,
        seekers: &[usize],
        pool: &[usize],
        allowed: impl Fn(usize, usize) -> bool,
    ) -> Vec<(usize, usize)> {
        let (mut taken, mut pairs) = (vec![false; self.racks.len()], Vec::new());
        for &node in seekers {
            let free = pool.iter().copied().filter(|other| {
                !taken[*other] && !self.have_met(node, *other) && allowed(node, *other)
            });
            // Partners come from either side in turn, so that one is likely to be on its own switch.
            let last_was_below = self.history[node]
                .last()
                .map(|(partner, _)| *partner < node);
            let nearest = free.min_by_key(|other| {
                (
                    self.racks[*other] != self.racks[node],
                    last_was_below == Some(*other < node),
                    other.abs_diff(node),
                )
            });
            if let Some(partner) = nearest.filter(|_| !taken[node]) {
                (taken[node], taken[partner]) = (true, true);
                pairs.push((node, partner));
            }
        }
        pairs
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The nodes blamed, and the rounds taken.
    fn search(
        racks: &[usize],
        mut passes: impl FnMut(usize, usize) -> bool,
    ) -> (Vec<usize>, usize) {
        let mut tried = Vec::new();
        for rounds in 0..200 {
            let search = Search::new(racks, &tried);
            let pairs = search.next();
            if pairs.is_empty() {
                return (
                    (0..racks.len())
                        .filter(|node| search.standing(*node) == Standing::Bad)
                        .collect(),
                    rounds,
                );
            }
            assert_eq!(
                pairs
                    .iter()
                    .flat_map(|(a, b)| [a, b])
                    .collect::<HashSet<_>>()
                    .len(),
                pairs.len() * 2
            );
            tried.extend(pairs.into_iter().map(|(a, b)| (a, b, passes(a, b))));
        }
        panic!("the search does not end");
    }

    /// A number of nodes, and up to a fifth of them.
    fn fleet(most: usize) -> impl Strategy<Value = (usize, Vec<usize>)> {
        let nodes = prop_oneof![5..=12usize, 5..=most];
        nodes.prop_flat_map(|nodes| {
            (
                Just(nodes),
                prop::sample::subsequence(Vec::from_iter(0..nodes), 0..=nodes / 5),
            )
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, ..crate::seeded() })]

        #[test]
        fn every_bad_node_and_no_other_is_found_in_three_rounds((nodes, bad) in fleet(512)) {
            let (blamed, rounds) = search(&vec![0; nodes], |a, b| bad.binary_search(&a).is_err() && bad.binary_search(&b).is_err());
            prop_assert_eq!(blamed, bad);
            prop_assert!(rounds <= 3, "{} rounds", rounds);
        }

        #[test]
        fn with_one_pair_in_fifty_failing_by_chance_no_good_node_is_blamed((nodes, bad) in fleet(72), mut dice: u64) {
            let racks = Vec::from_iter((0..nodes).map(|node| node / 18));
            let (blamed, _) = search(&racks, |a, b| {
                dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                !bad.contains(&a) && !bad.contains(&b) && (dice >> 33) % 50 != 0
            });
            prop_assert!(blamed.iter().all(|node| bad.contains(node)), "{:?}", blamed);
        }

        #[test]
        fn a_rack_s_bad_switch_or_uplink_gets_no_good_node_blamed((nodes, bad) in fleet(72), size in 2..19usize, is_dead: bool) {
            let racks = Vec::from_iter((0..nodes).map(|node| node / size));
            let (blamed, _) = search(&racks, |a, b| {
                let is_cut = if is_dead { racks[a] == 0 || racks[b] == 0 } else { (racks[a] == 0) != (racks[b] == 0) };
                !bad.contains(&a) && !bad.contains(&b) && !is_cut
            });
            // A node alone in its rack cannot be told from its path.
            let is_alone = |node: usize| racks.iter().filter(|rack| **rack == racks[node]).count() == 1;
            prop_assert!(blamed.iter().all(|node| bad.contains(node) || is_alone(*node)), "{:?}", blamed);
        }
    }
}
