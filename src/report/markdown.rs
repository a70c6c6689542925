//! Markdown, for a ticket: the verdict and what is open.

use super::summary::{Entry, Summary};
use crate::model::finding::Report;
use crate::model::text::printable;

pub fn render(report: &Report) -> String {
    let summary = Summary::of(report);
    let mut blocks = vec![format!(
        "# {}: {}\n",
        plain(&summary.title),
        summary.headline
    )];
    blocks.extend(
        summary
            .marks
            .iter()
            .map(|mark| format!("**{}**\n", plain(mark))),
    );
    let Summary { tally, started, .. } = &summary;
    blocks.push(format!(
        "{tally}. Run {}, begun {started}, bringup {}.\n",
        plain(&report.run),
        report.tool_version
    ));
    for (heading, entries) in [
        ("Punch list", &summary.punch_list),
        ("Waivers", &summary.waived),
    ] {
        blocks.extend((!entries.is_empty()).then(|| format!("## {heading}\n")));
        blocks.extend(entries.iter().map(|entry| describe(entry, report)));
    }
    let stages = report.stages.iter().map(|stage| {
        [
            stage.name.clone(),
            stage.status.to_string(),
            stage.figures.clone(),
        ]
    });
    let inputs = report
        .inputs
        .iter()
        .map(|input| [input.kind.into(), input.label.clone(), input.sha256.clone()]);
    blocks.extend(table(
        "Changes that were meant",
        ["Devices", "What", "Was", "Now", "Why"],
        summary.meant,
    ));
    blocks.extend(table("Stages", ["Stage", "Result", "Figures"], stages));
    let notes: String = report
        .notes
        .iter()
        .map(|note| format!("- {}\n", plain(&note.text)))
        .collect();
    blocks.extend((!notes.is_empty()).then(|| format!("## Notes\n\n{notes}")));
    blocks.extend(table("Inputs", ["Input", "File", "sha256"], inputs));
    blocks.join("\n")
}

fn describe(entry: &Entry, report: &Report) -> String {
    let stage = entry
        .stage
        .iter()
        .map(|stage| format!(", in stage {stage}"))
        .collect::<String>();
    let heading = format!(
        "{} {}: {}{stage}",
        entry.status.to_string().to_uppercase(),
        entry.devices,
        entry.check
    );
    let serials = report
        .devices
        .iter()
        .filter(|device| entry.names.contains(&device.name));
    let serials = crate::model::text::list(serials.filter_map(|device| device.serial.as_ref()));
    let fields = [("Problem", entry.message.clone()), ("Serial", serials)]
        .into_iter()
        .chain(entry.fields.iter().cloned());
    let lines = fields
        .filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| format!("- {label}: {}\n", plain(&value)));
    format!("### {}\n\n{}", plain(&heading), lines.collect::<String>())
}

fn table<const N: usize>(
    heading: &str,
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Option<String> {
    let body: String = rows
        .into_iter()
        .map(|row| format!("| {} |\n", row.map(|cell| plain(&cell)).join(" | ")))
        .collect();
    (!body.is_empty()).then(|| {
        format!(
            "## {heading}\n\n| {} |\n{}|\n{body}",
            head.join(" | "),
            "|---".repeat(N)
        )
    })
}

/// Text in the middle of a line that makes no markup, no link and no mention.
pub(super) fn plain(text: &str) -> String {
    let mut safe = String::new();
    for c in printable(text).chars() {
        // Trackers find links and mentions after they have undone escapes. A word joiner stops that.
        let may_link = c == '@'
            || c == '#'
            || (c == '/' && safe.ends_with(':'))
            || (c == '.' && safe.ends_with("www"));
        safe.extend("\\`*_[]<>|~&$!#".contains(c).then_some('\\'));
        safe.push(c);
        safe.extend(may_link.then_some('\u{2060}'));
    }
    safe
}
