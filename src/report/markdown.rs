//! A report as Markdown, to paste into a ticket: the verdict, and the problems that are open.

use super::checklist;
use super::groups::IntendedChange;
use super::signing::{
    LimitResult, SoakLength, TestResult, gaps_in_words, playbook_in_words, tests_run,
};
use super::summary::{ProblemEntry, Summary};
use crate::model::finding::{Paperwork, Report};
use crate::model::text::{list, printable};

/// The characters that can start markup in the middle of a line.
const MARKUP_CHARACTERS: &str = "\\`*_[]<>|~&$!#";
/// An invisible character that keeps a tracker from recognising a link or a mention.
const WORD_JOINER: char = '\u{2060}';

/// The whole report as one Markdown document.
pub fn render(report: &Report) -> String {
    let summary = Summary::of(report);

    // Each block ends with a newline, and blocks are separated by an empty line.
    let mut blocks = Vec::new();
    blocks.push(format!(
        "# {}: {}\n",
        escape(&summary.title),
        escape(&summary.headline)
    ));
    for mark in &summary.marks {
        blocks.push(format!("**{}**\n", escape(mark)));
    }
    blocks.push(format!(
        "{}. Run {}, begun {}, bringup {}.\n",
        summary.tally,
        escape(&report.run),
        summary.started,
        report.tool_version
    ));

    let facts = signing_facts(report);
    if !facts.is_empty() {
        blocks.push(facts);
    }

    if !summary.punch_list.is_empty() {
        blocks.push(problem_section("Punch list", &summary.punch_list, report));
    }
    if !summary.waived.is_empty() {
        blocks.push(problem_section("Waivers", &summary.waived, report));
    }
    if !summary.intended_changes.is_empty() {
        let rows = summary
            .intended_changes
            .into_iter()
            .map(IntendedChange::into_cells);
        blocks.push(table_section(
            "Intended changes",
            IntendedChange::COLUMNS,
            rows,
        ));
    }
    if !report.stages.is_empty() {
        blocks.push(limit_section(report));
        blocks.push(stage_section(report));
    }
    if !report.paperwork.checklist.is_empty() {
        blocks.push(checklist_section(report));
    }
    if !report.notes.is_empty() {
        blocks.push(note_section(report));
    }
    if !report.inputs.is_empty() {
        blocks.push(input_section(report));
    }
    blocks.join("\n")
}

/// The order and its parties, the playbook and the soak, as far as the report has them.
fn signing_facts(report: &Report) -> String {
    let Paperwork {
        order, playbooks, ..
    } = &report.paperwork;
    let known = [
        ("Supplier", &order.supplier),
        ("Customer", &order.customer),
        ("Order", &order.number),
    ];
    let mut text = String::new();
    for (label, value) in known {
        if let Some(value) = value {
            text += &bullet(label, value);
        }
    }
    for playbook in playbooks {
        text += &bullet("Playbook", &playbook_in_words(playbook));
    }
    if !playbooks.is_empty() {
        text += &bullet("Soak", &SoakLength::of(report).in_full());
    }
    text
}

/// Each test's limits beside its worst figures, and then the tests that were left out.
fn limit_section(report: &Report) -> String {
    let tests = tests_run(report);
    let mut rows = Vec::new();
    for test in tests.iter().filter(|test| test.needs_a_row()) {
        if test.limits.is_empty() {
            let mut row: [String; 6] = Default::default();
            row[0] = test.stage.to_owned();
            row[5] = test.status.to_string();
            rows.push(row);
        }
        rows.extend(test.limits.iter().map(|result| limit_row(test, result)));
    }
    let titles = ["Test", "Figure", "Limit", "Worst", "Where", "Result"];
    let mut text = table_section("Limits and worst figures", titles, rows);
    for gap in gaps_in_words(&tests) {
        text += &format!("\n{}\n", escape(&gap));
    }
    text
}

fn limit_row(test: &TestResult<'_>, result: &LimitResult<'_>) -> [String; 6] {
    let mut limit = result.limit_in_words();
    if result.provisional {
        limit += " (provisional)";
    }
    let mut worst = result.figure_in_words();
    if let Some(share) = result.share_in_words() {
        worst += &format!(", {share}");
    }
    let place = [Some(result.at.as_str()), result.part];
    // A figure can be good in a test that failed for another reason.
    let status = if test.status > result.status {
        format!("{}; the test is {}", result.status, test.status)
    } else {
        result.status.to_string()
    };
    [
        test.stage.to_owned(),
        result.figure.to_owned(),
        limit,
        worst,
        list(place.into_iter().flatten()),
        status,
    ]
}

fn problem_section(heading: &str, entries: &[ProblemEntry], report: &Report) -> String {
    let mut text = format!("## {heading}\n");
    for entry in entries {
        text.push('\n');
        text += &describe_problem(entry, report);
    }
    text
}

fn describe_problem(entry: &ProblemEntry, report: &Report) -> String {
    let status = entry.status.to_string().to_uppercase();
    let mut heading = format!("{status} {}: {}", entry.devices, entry.check);
    if let Some(stage) = &entry.stage {
        heading += &format!(", in stage {stage}");
    }

    let serials = report
        .devices
        .iter()
        .filter(|device| entry.names.contains(&device.name))
        .filter_map(|device| device.serial.as_ref());
    let serials = list(serials);

    let mut text = format!("### {}\n\n", escape(&heading));
    if !entry.message.is_empty() {
        text += &bullet("Problem", &entry.message);
    }
    if !serials.is_empty() {
        text += &bullet("Serial", &serials);
    }
    for detail in &entry.details {
        text += &bullet(detail.label, &detail.value);
    }
    text
}

fn stage_section(report: &Report) -> String {
    let rows = report.stages.iter().map(|stage| {
        [
            stage.name.clone(),
            stage.status.to_string(),
            stage.figures.clone(),
        ]
    });
    table_section("Stages", ["Stage", "Result", "Figures"], rows)
}

fn checklist_section(report: &Report) -> String {
    let rows = checklist::rows(&report.paperwork.checklist);
    let rows = rows.into_iter().map(|row| {
        [
            row.state.to_string(),
            row.racks,
            row.item.to_string(),
            row.text.to_owned(),
            row.account,
        ]
    });
    let titles = ["State", "Racks", "Item", "Text", "Who says so"];
    table_section(checklist::HEADING, titles, rows)
}

fn note_section(report: &Report) -> String {
    let mut text = "## Notes\n\n".to_owned();
    for note in &report.notes {
        text += &format!("- {}\n", escape(&note.text));
    }
    text
}

fn input_section(report: &Report) -> String {
    let rows = report.inputs.iter().map(|input| {
        [
            input.kind.to_owned(),
            input.label.clone(),
            input.sha256.clone(),
        ]
    });
    table_section("Inputs", ["Input", "File", "sha256"], rows)
}

fn table_section<const COLUMNS: usize>(
    heading: &str,
    titles: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut text = format!("## {heading}\n\n");
    text += &format!("| {} |\n", titles.join(" | "));
    text += &format!("{}|\n", "|---".repeat(COLUMNS));
    for row in rows {
        let cells = row.map(|cell| escape(&cell));
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

/// A list item of the form `- LABEL: VALUE`. The value is escaped.
pub(super) fn bullet(label: &str, value: &str) -> String {
    format!("- {label}: {}\n", escape(value))
}

/// Escapes text for the middle of a line, so that it makes no markup, no link and no mention.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        // Trackers look for links and mentions after they have undone backslash escapes.
        let may_start_link = match character {
            '@' | '#' => true,
            '/' => escaped.ends_with(':'),
            '.' => escaped.ends_with("www"),
            _ => false,
        };
        if MARKUP_CHARACTERS.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        if may_start_link {
            escaped.push(WORD_JOINER);
        }
    }
    escaped
}
