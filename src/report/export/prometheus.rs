//! Targets for `file_sd_configs`, and the verdicts for the node exporter's textfile collector.

use super::Handover;
use crate::model::name::Role;

const NODE_EXPORTER: u16 = 9100;

pub fn render(all: &[Handover<'_>], is_simulated: bool) -> Vec<(&'static str, String)> {
    let hosts = all
        .iter()
        .filter(|it| it.device.role == Role::Compute)
        .filter_map(|it| Some((it, it.device.ssh.as_ref()?)));
    let targets = hosts.map(|(it, ssh)| {
        let (address, device) = (ssh.address.with_port(NODE_EXPORTER), it.device);
        format!(
            "- targets: [\"{address}\"]\n  labels: {{node: \"{}\", rack: \"{}\"}}\n",
            device.name, device.rack
        )
    });
    // Names and check ids need no escaping.
    let gauge = |name: &str, help: &str, samples: &dyn Fn(&Handover<'_>) -> Vec<(String, i64)>| {
        let lines = all.iter().flat_map(|it| {
            let own = format!(
                "node=\"{}\",rack=\"{}\",role=\"{}\"",
                it.device.name, it.device.rack, it.device.role
            );
            samples(it)
                .into_iter()
                .map(move |(more, value)| format!("bringup_{name}{{{own}{more}}} {value}\n"))
        });
        format!(
            "# HELP bringup_{name} {help}\n# TYPE bringup_{name} gauge\n{}",
            lines.collect::<String>()
        )
    };
    let metrics = [
        gauge(
            "ready",
            "1 if the device passed, and 0 if it is drained.",
            &|it| vec![(String::new(), it.reason.is_none().into())],
        ),
        gauge("verdict", "1 for the verdict of the device.", &|it| {
            vec![(format!(",verdict=\"{}\"", it.verdict), 1)]
        }),
        gauge("problem", "1 for each check that does not pass.", &|it| {
            it.problems
                .iter()
                .map(|(check, status)| (format!(",check=\"{check}\",status=\"{status}\""), 1))
                .collect()
        }),
        gauge(
            "checked_timestamp_seconds",
            "When the device was last checked in full.",
            &|it| {
                it.checked
                    .iter()
                    .map(|at| (String::new(), at.as_second()))
                    .collect()
            },
        ),
        format!(
            "# HELP bringup_simulated 1 if these come from the simulator.\n# TYPE bringup_simulated gauge\nbringup_simulated {}\n",
            u8::from(is_simulated)
        ),
    ];
    vec![
        ("targets.yaml", targets.collect()),
        ("bringup.prom", metrics.concat()),
    ]
}
