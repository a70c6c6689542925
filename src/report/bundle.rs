//! The files that go to a vendor with one device.

use indexmap::IndexMap;
use serde_json::Value;

use super::data::Excerpt;
use super::markdown::plain;
use super::{facts, summary};
use crate::model::finding::{DeviceReport, Finding, Report, Status};
use crate::model::name::Name;
use crate::model::text::{minute, printable};

/// One finding, with its raw evidence and a healthy peer's.
pub struct Case<'a> {
    pub finding: &'a Finding,
    pub excerpts: Vec<Excerpt>,
    pub peer: Option<(&'a Name, &'a Finding, Vec<Excerpt>)>,
}

/// A like device that passed the same check in the same stage; one that passed everything, if there is one.
pub fn peer<'a>(
    report: &'a Report,
    device: &DeviceReport,
    finding: &Finding,
) -> Option<(&'a Name, &'a Finding)> {
    let is_same =
        |theirs: &&Finding| (theirs.check, &theirs.stage) == (finding.check, &finding.stage);
    let like = report.devices.iter().filter(|it| {
        it.name != device.name && (it.role, &it.baseline) == (device.role, &device.baseline)
    });
    let sound = like.filter(|it| {
        it.findings
            .iter()
            .filter(is_same)
            .map(|theirs| theirs.status)
            .max()
            == Some(Status::Pass)
    });
    let peer = sound.min_by_key(|it| it.verdict)?;
    Some((
        &peer.name,
        peer.findings
            .iter()
            .filter(is_same)
            .min_by_key(|theirs| theirs.subject != finding.subject)?,
    ))
}

/// `facts` is the device's own, and `logs` what its host has logged. The BMC's log is among the facts.
pub fn files(
    report: &Report,
    device: &DeviceReport,
    cases: &[Case<'_>],
    facts: &Value,
    logs: &[Excerpt],
) -> IndexMap<String, String> {
    let whole = |excerpts: &[Excerpt]| {
        excerpts
            .iter()
            .map(Excerpt::to_text)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let mut files = IndexMap::from([
        (
            "facts.txt".into(),
            anstream::adapter::strip_str(&facts::text(facts, true)).to_string(),
        ),
        ("facts.json".into(), format!("{facts:#}\n")),
    ]);
    files.extend((!logs.is_empty()).then(|| ("kernel-log.txt".into(), whole(logs))));
    let mut readme = format!(
        "# {}, serial {}\n\n",
        plain(device.name.as_str()),
        plain(device.serial.as_deref().unwrap_or("unknown"))
    );
    readme.extend(
        summary::marks(report)
            .iter()
            .map(|mark| format!("**{}**\n\n", plain(mark))),
    );
    readme += &format!(
        "From run {}, begun {}, bringup {}.\n",
        plain(&report.run),
        minute(report.started),
        report.tool_version
    );
    readme += "`facts.txt` has its model, its parts' serials, its firmware and its BMC's log. `evidence/` has all that it answered.\n";
    for (
        Case {
            finding,
            excerpts,
            peer,
        },
        number,
    ) in cases.iter().zip(1..)
    {
        readme += &format!(
            "\n## {number}. {}: {}\n\n",
            finding.status.to_string().to_uppercase(),
            plain(finding.check.as_str())
        );
        let healthy = peer.as_ref().map(|(name, theirs, _)| {
            format!(
                "{name} gives {}",
                theirs.observed.as_ref().unwrap_or(&theirs.message)
            )
        });
        let Finding {
            subject,
            expected,
            observed,
            stage,
            ..
        } = finding;
        let fields = [
            ("Problem", &Some(finding.message.clone())),
            ("Part", subject),
            ("Stage", stage),
            ("Expected", expected),
            ("Observed", observed),
            ("Healthy peer", &healthy),
        ];
        readme.extend(
            fields.into_iter().filter_map(|(label, value)| {
                Some(format!("- {label}: {}\n", plain(value.as_ref()?)))
            }),
        );
        let outputs = [(&device.name, excerpts)]
            .into_iter()
            .chain(peer.iter().map(|(name, _, excerpts)| (*name, excerpts)));
        for (name, excerpts) in outputs.filter(|(_, excerpts)| !excerpts.is_empty()) {
            let file = format!("{number}-{}/{name}.txt", finding.check);
            readme += &format!("- Output: `{file}`\n");
            files.insert(file, whole(excerpts));
        }
        let commands: String = script(excerpts)
            .iter()
            .map(|line| format!("    {}\n", printable(line)))
            .collect();
        readme.extend((!commands.is_empty()).then(|| format!("\nTo reproduce it:\n\n{commands}")));
    }
    files.shift_insert(0, "README.md".into(), readme);
    files
}

/// The commands, after stand-ins for those of the supervisor's shell functions that they call.
fn script(excerpts: &[Excerpt]) -> Vec<String> {
    let wrappers = ["terse", "burn", "thin", "patiently"].map(|name| (name, "\"$@\""));
    let is_called = |name: &str| {
        excerpts
            .iter()
            .any(|it| it.command.split_whitespace().any(|word| word == name))
    };
    let called = wrappers
        .into_iter()
        .chain([("room", "true"), ("gate", "true")])
        .filter(|(name, _)| is_called(name));
    let commands = excerpts.iter().filter(|it| !it.command.is_empty());
    let lines = commands.flat_map(|it| {
        [format!("# {}", it.title)]
            .into_iter()
            .chain(it.command.lines().map(Into::into))
    });
    called
        .map(|(name, body)| format!("{name}() {{ {body}; }}"))
        .chain(lines)
        .collect()
}
