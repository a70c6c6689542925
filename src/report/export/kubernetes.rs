//! Labels and taints, as kubectl commands. A manifest would replace the taints that others have set.

use super::{Handover, slug};
use crate::model::shell::quote;

const TAINT: &str = "bringup/drained";

pub fn render(hosts: &[&Handover<'_>]) -> String {
    // Those to be kept out go first, and a node that has not joined yet stops no other.
    let (drained, ready): (Vec<_>, Vec<_>) = hosts
        .iter()
        .copied()
        .partition(|host| host.reason.is_some());
    format!(
        "status=0\n{}\nexit $status\n",
        drained
            .into_iter()
            .chain(ready)
            .map(node)
            .collect::<String>()
    )
}

fn node(host: &Handover<'_>) -> String {
    let (name, measured) = (host.device.name.as_str().to_lowercase(), &host.measured);
    let labels = [
        ("rack", Some(host.device.rack.to_string())),
        (
            "platform",
            measured.platform.map(|platform| platform.name.into()),
        ),
        (
            "gpu.product",
            measured.gpus.as_ref().map(|(_, model)| model.clone()),
        ),
        (
            "gpu.count",
            measured.gpus.as_ref().map(|(count, _)| count.to_string()),
        ),
        ("driver", measured.driver.clone()),
        (
            "leaf",
            measured
                .leaves
                .iter()
                .flatten()
                .map(|(_, name)| name.clone())
                .min(),
        ),
        ("verdict", Some(host.verdict.to_string())),
        ("ready", Some(host.reason.is_none().to_string())),
    ];
    let labels: String = labels
        .into_iter()
        .filter_map(|(key, text)| Some(format!(" bringup/{key}={}", value(&text?))))
        .collect();
    let taint = match &host.reason {
        Some(reason) => format!(
            "kubectl taint --overwrite node {name} {TAINT}={}:NoSchedule || status=1\n\
             kubectl annotate --overwrite node {name} {} || status=1",
            host.verdict,
            quote(&format!("bringup/reason={reason}"))
        ),
        None => format!(
            "kubectl taint node {name} {TAINT}- 2>/dev/null\nkubectl annotate node {name} bringup/reason- 2>/dev/null"
        ),
    };
    format!("\n{taint}\nkubectl label --overwrite node {name}{labels} || status=1\n")
}

/// At most 63 characters, with a letter or digit at either end.
fn value(text: &str) -> String {
    slug(text, "-")
        .chars()
        .take(63)
        .collect::<String>()
        .trim_matches(['-', '.'])
        .into()
}
