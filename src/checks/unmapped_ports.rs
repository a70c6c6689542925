//! Finds a dead or slow rail on a host for which neither a port map nor a platform names the rails.
//!
//! A healthy host often has ports that are down, such as the second port of each card. But rails
//! are a set of like adapters, so one that is down while most of its like are up stands out.

use indexmap::IndexMap;

use super::judged::{Judged, findings_or, skip};
use super::target::Target;
use crate::facts::host::network::Port;
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::run::Purpose;

const NO_MAP: &str = "the baseline has no port map";
const REMEDY: &str = "check the cable, the optics and the switch port; if the port is meant to be \
                      like this, map the ports in the baseline's `network.ports`";

/// So many like ports are rails. Four may as well be two cards for storage and management.
const SURELY_RAILS: usize = 8;

/// Compares each RDMA port with those on the same model of adapter. It never passes, because a rail
/// that is missing altogether cannot be seen.
pub fn judge_like_ports(target: &Target<'_>) -> Judged {
    // `inspect` has a rule of its own for ibstat, which says less about an adapter than sysfs does.
    if target.is_first_edition() || target.run.purpose == Purpose::Inspect {
        return skip(NO_MAP);
    }
    let mut by_model: IndexMap<Option<&str>, Vec<&Port>> = IndexMap::new();
    for port in target.host()?.network.as_ref()?.data_ports() {
        if !is_marked_unused(target, port) {
            let like_ports = by_model.entry(port.board_id.as_deref()).or_default();
            like_ports.push(port);
        }
    }

    let seen_gpus = target.smi().ok().map(|smi| smi.gpus.len());
    let gpu_count = target.expected_gpu_count().or(seen_gpus);
    let mut problems = Vec::new();
    for like_ports in by_model.values() {
        problems.extend(down_ports(like_ports, gpu_count));
        problems.extend(slow_ports(like_ports));
    }
    findings_or(problems, Finding::skipped(NO_MAP))
}

/// A map that uses no port may still list some as unused.
fn is_marked_unused(target: &Target<'_>, port: &Port) -> bool {
    let mut listed = target.baseline.network.ports.keys();
    listed.any(|name| {
        name.trim_end_matches(":1") == port.name || Some(name) == port.interface.as_ref()
    })
}

fn down_ports(like_ports: &[&Port], gpu_count: Option<usize>) -> Vec<Finding> {
    let total = like_ports.len();
    let up = like_ports.iter().filter(|port| port.is_up()).count();
    let Some(status) = status_of_down_port(up, total, gpu_count) else {
        return Vec::new();
    };
    let message = match status {
        Status::Fail => "a port is down, in a set of like ports that has one or two for each GPU",
        _ => "a port is down, and it is not known whether it is a rail",
    };
    let mut findings = Vec::new();
    for port in like_ports.iter().filter(|port| !port.is_up()) {
        let observed = format!("{}; {up} of {total} like ports are up", port.state);
        let finding = Finding::problem(status, message, REMEDY)
            .subject(&port.name)
            .at(Part::Port(port.name.clone()));
        findings.push(finding.expected("ACTIVE").observed(observed));
    }
    findings
}

/// What a down port counts as, if `up` of `total` like ports are up. `None` if it looks unused.
fn status_of_down_port(up: usize, total: usize, gpu_count: Option<usize>) -> Option<Status> {
    if up * 2 <= total {
        // Exactly half are up where only the first port of each card is cabled.
        let may_be_dead_rails = total >= SURELY_RAILS && up * 2 < total;
        return may_be_dead_rails.then_some(Status::Unknown);
    }
    Some(match gpu_count {
        Some(gpus) if total == gpus => Status::Fail,
        // On RoCE, a ConnectX-8 can show its 800 Gb/s as two devices, and each is a rail.
        Some(gpus) if total == gpus.saturating_mul(2) && total >= SURELY_RAILS => Status::Fail,
        // Every GPU can have a rail without this port.
        Some(gpus) if up >= gpus => Status::Warn,
        _ => Status::Unknown,
    })
}

/// Warns of each port that is slower than most of its like. It may serve storage.
fn slow_ports(like_ports: &[&Port]) -> Vec<Finding> {
    let up = like_ports.iter().filter(|port| port.is_up());
    let mut by_rate: Vec<_> = up.filter_map(|port| Some((port.rate?, port))).collect();
    by_rate.sort_by(|(one, _), (other, _)| one.0.total_cmp(&other.0));
    let Some((usual, _)) = by_rate.get(by_rate.len().saturating_sub(1) / 2) else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for (rate, port) in by_rate.iter().filter(|(rate, _)| rate < usual) {
        let warning = Finding::warn("a port is slower than others of its kind", REMEDY);
        warnings.push(
            warning
                .subject(&port.name)
                .at(Part::Port(port.name.clone()))
                .expected(usual)
                .observed(rate),
        );
    }
    warnings
}
