//! The files of `bringup bundle`, which go to the vendor together with a faulty device.

use indexmap::IndexMap;
use serde_json::Value;

use super::excerpt::Excerpt;
use super::markdown::{bullet, escape};
use super::marks::marks;
use super::{collection, facts};
use crate::drift::PartChange;
use crate::model::finding::{DeviceReport, Finding, Report};
use crate::model::name::Name;
use crate::model::text::{format_time, list, printable};
use crate::plan::collection::CollectionPlan;

/// A test's command may call these shell functions of the node's supervisor, `node.sh`, which the
/// vendor does not have. Each is given with the body of a stand-in. The first four wrap another
/// command, and the last two only check or wait.
const SUPERVISOR_FUNCTIONS: [(&str, &str); 6] = [
    ("terse", "\"$@\""),
    ("burn", "\"$@\""),
    ("thin", "\"$@\""),
    ("patiently", "\"$@\""),
    ("room", "true"),
    ("gate", "true"),
];

/// One open finding of the device, with the evidence for it.
pub struct BundledFinding<'a> {
    pub finding: &'a Finding,
    /// The device's raw evidence.
    pub excerpts: Vec<Excerpt>,
    /// For comparison, a healthy device's name, its passing finding and its raw evidence.
    pub peer: Option<(&'a Name, &'a Finding, Vec<Excerpt>)>,
}

/// What a bundle says, apart from the device's raw evidence and the files that were collected.
pub struct BundleContents<'a> {
    pub report: &'a Report,
    pub device: &'a DeviceReport,
    pub cases: &'a [BundledFinding<'a>],
    /// The JSON of `bringup facts` for this device alone, which includes the BMC's log.
    pub facts: Value,
    /// What the host has logged.
    pub kernel_log: Option<Excerpt>,
    /// The device's parts that have been replaced since the run.
    pub replaced_since: &'a [PartChange],
    /// What was collected from the machine itself, if anything was asked for.
    pub collection: Option<&'a CollectionPlan>,
}

impl BundleContents<'_> {
    /// The text of each file, by its path.
    pub fn files(&self) -> IndexMap<String, String> {
        let mut files = IndexMap::new();
        let coloured_facts = facts::text(&self.facts, true);
        let plain_facts = anstream::adapter::strip_str(&coloured_facts).to_string();
        files.insert("facts.txt".to_owned(), plain_facts);
        files.insert("facts.json".to_owned(), format!("{:#}\n", self.facts));
        if let Some(log) = &self.kernel_log {
            files.insert("kernel-log.txt".to_owned(), log.to_text());
        }

        let mut readme = readme_introduction(self.report, self.device);
        readme += &describe_replacements(self.replaced_since);
        if let Some(plan) = self.collection {
            readme += &collection::readme_section(plan);
        }
        for (index, case) in self.cases.iter().enumerate() {
            let number = index + 1;
            readme += &describe_finding(case, number);

            let mut outputs = vec![(&self.device.name, &case.excerpts)];
            if let Some((peer_name, _, peer_excerpts)) = &case.peer {
                outputs.push((peer_name, peer_excerpts));
            }
            for (name, excerpts) in outputs {
                if !excerpts.is_empty() {
                    let path = format!("{number}-{}/{name}.txt", case.finding.check);
                    readme += &format!("- Output: `{path}`\n");
                    files.insert(path, excerpt_file(excerpts));
                }
            }

            readme += &how_to_reproduce(&case.excerpts);
        }
        files.shift_insert(0, "README.md".to_owned(), readme);
        files
    }
}

fn describe_replacements(changes: &[PartChange]) -> String {
    let Some(first) = changes.first() else {
        return String::new();
    };
    let parts = list(
        changes
            .iter()
            .map(|change| format!("{} ({})", change.part, change.was)),
    );
    format!(
        "\nThe findings are of the machine as it was then. These parts have been replaced since, as \
         first seen at {}: {}.\n",
        format_time(first.seen),
        escape(&parts)
    )
}

fn excerpt_file(excerpts: &[Excerpt]) -> String {
    let texts: Vec<String> = excerpts.iter().map(Excerpt::to_text).collect();
    texts.join("\n")
}

fn readme_introduction(report: &Report, device: &DeviceReport) -> String {
    let name = escape(device.name.as_str());
    let serial = escape(device.serial.as_deref().unwrap_or("unknown"));
    let mut text = format!("# {name}, serial {serial}\n\n");
    for mark in marks(report) {
        text += &format!("**{}**\n\n", escape(&mark));
    }
    text += &format!(
        "From run {}, begun {}, bringup {}.\n",
        escape(&report.run),
        format_time(report.started),
        report.tool_version
    );
    text += &format!("It was in {}.\n", escape(&device.location().position()));
    text += "`facts.txt` has the device's model, its parts' serials, its firmware and its BMC's \
             log. `evidence/` has every answer that the device gave.\n";
    text
}

fn describe_finding(case: &BundledFinding<'_>, number: usize) -> String {
    let finding = case.finding;
    let status = finding.status.to_string().to_uppercase();
    let check = escape(finding.check.as_str());
    let mut text = format!("\n## {number}. {status}: {check}\n\n");

    text += &bullet("Problem", &finding.message);
    let fields = [
        ("Part", &finding.subject),
        ("Stage", &finding.stage),
        ("Expected", &finding.expected),
        ("Observed", &finding.observed),
    ];
    for (label, value) in fields {
        if let Some(value) = value {
            text += &bullet(label, value);
        }
    }

    for location in &finding.locations {
        text += &bullet("Where", &location.to_string());
    }

    if let Some(permission) = &finding.waiver {
        text += &bullet("Waiver", &permission.to_string());
    }

    if let Some((peer_name, peer_finding, _)) = &case.peer {
        let result = peer_finding
            .observed
            .as_ref()
            .unwrap_or(&peer_finding.message);
        text += &bullet("Healthy peer", &format!("{peer_name} gives {result}"));
    }
    text
}

/// The excerpts' commands as a Markdown code block, or nothing if they have no commands.
fn how_to_reproduce(excerpts: &[Excerpt]) -> String {
    let mut script = Vec::new();
    for (function, body) in SUPERVISOR_FUNCTIONS {
        if excerpts.iter().any(|excerpt| calls(excerpt, function)) {
            script.push(format!("{function}() {{ {body}; }}"));
        }
    }
    for excerpt in excerpts {
        if !excerpt.command.is_empty() {
            script.push(format!("# {}", excerpt.title));
            script.extend(excerpt.command.lines().map(String::from));
        }
    }
    if script.is_empty() {
        return String::new();
    }

    let mut text = "\nTo reproduce it:\n\n".to_owned();
    for line in script {
        text += &format!("    {}\n", printable(&line));
    }
    text
}

fn calls(excerpt: &Excerpt, function: &str) -> bool {
    excerpt
        .command
        .split_whitespace()
        .any(|word| word == function)
}
