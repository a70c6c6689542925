//! A whole InfiniBand fabric, with the links between switches that no host sees.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::WIDTH;
use crate::facts::host::neighbours::IbLink;
use crate::model::finding::Finding;

pub fn judge_fabric(links: &[IbLink]) -> Vec<Finding> {
    let mut rates: IndexMap<&str, usize> = IndexMap::new();
    links
        .iter()
        .for_each(|link| *rates.entry(&link.rate).or_default() += 1);
    let usual = rates
        .iter()
        .max_by_key(|(_, count)| **count)
        .map_or("", |(rate, _)| rate);
    let (mut seen, mut findings) = (HashSet::new(), Vec::new());
    for link in links {
        let mut ends = [
            format!("{:#018x}:{}", link.guid, link.port),
            format!("{}:{}", link.far.device[1], link.far.port[0]),
        ];
        ends.sort();
        let (own, far) = (format!("{}:{}", link.name, link.port), &link.far);
        let finding = match link.far.width {
            _ if !seen.insert(ends) => continue,
            Some(..=1) => Finding::fail(
                format!("{own} is 1x wide to {far}"),
                "clean or swap the cable and its optics",
            ),
            _ if link.rate != usual => Finding::warn(
                format!("{own} runs unlike most links, to {far}"),
                "unless it is so by design, check the cable",
            ),
            _ => continue,
        };
        findings.push(finding.subject(own).expected(usual).observed(&link.rate));
    }
    let nodes = |switches| {
        links
            .iter()
            .filter(|link| link.is_switch == switches)
            .map(|link| link.guid)
            .collect::<HashSet<_>>()
            .len()
    };
    let summary = format!(
        "{} links of {} switches and {} adapters",
        seen.len(),
        nodes(true),
        nodes(false)
    );
    findings.extend(
        findings
            .is_empty()
            .then(|| Finding::pass(format!("every link is {usual}")).observed(summary)),
    );
    findings
        .into_iter()
        .map(|finding| Finding {
            check: WIDTH,
            ..finding
        })
        .collect()
}
