//! Judges a dump of a whole InfiniBand fabric, including the links between switches that no host
//! can see.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::facts::host::neighbours::IbLink;
use crate::model::check_ids;
use crate::model::finding::Finding;

/// Gives `cabling.width` findings for the links that `ibnetdiscover` or `iblinkinfo` listed.
///
/// A link with one lane fails. A link at another rate than most only warns, as it may be by design.
pub fn judge_fabric(links: &[IbLink]) -> Vec<Finding> {
    let usual_rate = most_common_rate(links);

    let mut cables = HashSet::new();
    let mut findings = Vec::new();
    for link in links {
        // Each cable is listed from both its ends, and is judged once.
        let is_new_cable = cables.insert(cable_id(link));
        if is_new_cable && let Some(problem) = link_problem(link, usual_rate) {
            findings.push(problem);
        }
    }

    if findings.is_empty() {
        let summary = format!(
            "{} links of {} switches and {} adapters",
            cables.len(),
            count_nodes(links.iter().filter(|link| link.is_switch)),
            count_nodes(links.iter().filter(|link| !link.is_switch)),
        );
        findings.push(Finding::pass(format!("every link is {usual_rate}")).observed(summary));
    }
    for finding in &mut findings {
        finding.check = check_ids::CABLING_WIDTH;
    }
    findings
}

/// The rate that most links have, such as `4xNDR`. It is empty if there are no links.
fn most_common_rate(links: &[IbLink]) -> &str {
    let mut links_by_rate: IndexMap<&str, usize> = IndexMap::new();
    for link in links {
        *links_by_rate.entry(&link.rate).or_default() += 1;
    }
    let most_common = links_by_rate.into_iter().max_by_key(|(_, count)| *count);
    most_common.map_or("", |(rate, _)| rate)
}

/// Identifies a cable by the GUID and port at each end, in the same way from either end.
fn cable_id(link: &IbLink) -> [String; 2] {
    let far_guid = &link.far.device[1];
    let far_port = &link.far.port[0];
    let mut ends = [
        format!("{:#018x}:{}", link.guid, link.port),
        format!("{far_guid}:{far_port}"),
    ];
    ends.sort();
    ends
}

fn link_problem(link: &IbLink, usual_rate: &str) -> Option<Finding> {
    let port = format!("{}:{}", link.name, link.port);
    let far_end = &link.far;
    let finding = if far_end.width.is_some_and(|lanes| lanes <= 1) {
        Finding::fail(
            format!("{port} is 1x wide to {far_end}"),
            "clean or swap the cable and its optics",
        )
    } else if link.rate != usual_rate {
        Finding::warn(
            format!("the link from {port} to {far_end} runs at another rate than most links"),
            "check the cable, unless the link is meant to run at this rate",
        )
    } else {
        return None;
    };
    let finding = finding.subject(port);
    Some(finding.expected(usual_rate).observed(&link.rate))
}

/// How many different switches or adapters these links start from.
fn count_nodes<'a>(links: impl Iterator<Item = &'a IbLink>) -> usize {
    let guids: HashSet<u64> = links.map(|link| link.guid).collect();
    guids.len()
}
