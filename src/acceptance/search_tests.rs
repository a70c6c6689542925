//! Runs the search for bad nodes on made-up fleets.

use std::collections::HashSet;

use proptest::prelude::*;

use super::search::{NodeVerdict, PairResult, Search};

struct Conclusion {
    blamed: Vec<usize>,
    rounds: usize,
}

/// Searches to the end, where `passes` gives the result of each pair.
fn search(racks: &[usize], mut passes: impl FnMut(usize, usize) -> bool) -> Conclusion {
    let mut results = Vec::new();
    for rounds in 0..200 {
        let search = Search::new(racks, &results);
        let pairs = search.next_round();
        if pairs.is_empty() {
            let blamed = (0..racks.len())
                .filter(|node| search.diagnosis(*node) == NodeVerdict::Bad)
                .collect();
            return Conclusion { blamed, rounds };
        }
        let distinct: HashSet<&usize> = pairs.iter().flatten().collect();
        assert_eq!(distinct.len(), pairs.len() * 2);
        for nodes in pairs {
            results.push(PairResult {
                nodes,
                passed: passes(nodes[0], nodes[1]),
            });
        }
    }
    panic!("the search does not end");
}

/// A number of nodes, and up to a fifth of them to be bad.
fn fleet(most: usize) -> impl Strategy<Value = (usize, Vec<usize>)> {
    let nodes = prop_oneof![5..=12usize, 5..=most];
    nodes.prop_flat_map(|nodes| {
        let bad = prop::sample::subsequence(Vec::from_iter(0..nodes), 0..=nodes / 5);
        (Just(nodes), bad)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::seeded() })]

    #[test]
    fn every_bad_node_and_no_other_is_found_in_three_rounds((nodes, bad) in fleet(512)) {
        let is_good = |node: usize| bad.binary_search(&node).is_err();
        let conclusion = search(&vec![0; nodes], |a, b| is_good(a) && is_good(b));
        prop_assert_eq!(conclusion.blamed, bad);
        prop_assert!(conclusion.rounds <= 3, "{} rounds", conclusion.rounds);
    }

    #[test]
    fn with_one_pair_in_fifty_failing_by_chance_no_good_node_is_blamed(
        (nodes, bad) in fleet(72),
        mut dice: u64,
    ) {
        let racks = Vec::from_iter((0..nodes).map(|node| node / 18));
        let Conclusion { blamed, .. } = search(&racks, |a, b| {
            dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            !bad.contains(&a) && !bad.contains(&b) && (dice >> 33) % 50 != 0
        });
        prop_assert!(blamed.iter().all(|node| bad.contains(node)), "{:?}", blamed);
    }

    #[test]
    fn a_rack_s_bad_switch_or_uplink_gets_no_good_node_blamed(
        (nodes, bad) in fleet(72),
        size in 2..19usize,
        is_switch_dead: bool,
    ) {
        let racks = Vec::from_iter((0..nodes).map(|node| node / size));
        let Conclusion { blamed, .. } = search(&racks, |a, b| {
            let is_cut = if is_switch_dead {
                racks[a] == 0 || racks[b] == 0
            } else {
                (racks[a] == 0) != (racks[b] == 0)
            };
            !bad.contains(&a) && !bad.contains(&b) && !is_cut
        });
        // A node alone in its rack cannot be told from its path.
        let is_alone = |node: usize| racks.iter().filter(|rack| **rack == racks[node]).count() == 1;
        let is_fair = blamed.iter().all(|node| bad.contains(node) || is_alone(*node));
        prop_assert!(is_fair, "{:?}", blamed);
    }
}
