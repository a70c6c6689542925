//! Prints a report on devices in the format that was asked for.

use super::context::{Context, Format};
use super::exit::{CommandResult, Exit};
use super::output::say;
use crate::app::error::{AppError, Result};
use crate::app::judge::JudgedRun;
use crate::model::finding::Report;
use crate::report::signing::ReportJson;
use crate::report::{csv, junit, markdown, text};

/// Prints a run's report, and returns the exit code of its verdict.
pub fn show_run(judged: &JudgedRun, context: &Context) -> CommandResult {
    let as_text = || text::render(&judged.report, context.is_verbose());
    let as_html = || judged.html(&context.site());
    show_report(&judged.report, context, as_text, as_html)
}

/// Saves and prints the report of a run that has just been made. The report is printed even if it
/// cannot be saved.
pub fn save_and_show(judged: &JudgedRun, context: &Context) -> CommandResult {
    let saved = judged.folder.save_report(&judged.report);
    show_run(judged, context)?;
    saved?;
    Ok(exit_of_new_run(judged))
}

/// The exit code of a run that this command made: that of its verdict, unless it was interrupted.
pub fn exit_of_new_run(judged: &JudgedRun) -> Exit {
    Exit::from(judged.report.verdict).unless_interrupted(judged.run.finished.is_none())
}

/// Prints any report, and returns the exit code of its verdict. If the report goes to a file, the
/// verdict is also said on stderr.
pub fn show_report(
    report: &Report,
    context: &Context,
    as_text: impl FnOnce() -> String,
    as_html: impl FnOnce() -> Result<String>,
) -> CommandResult {
    match context.format {
        Format::Text => context.write(&as_text())?,
        Format::Json => context.show(&ReportJson::of(report), as_text)?,
        Format::Junit => context.write(&junit::render(report).map_err(AppError::internal)?)?,
        Format::Html => context.write(&as_html()?)?,
        Format::Markdown => context.write(&markdown::render(report))?,
        Format::Csv => context.write(&csv::render(report).map_err(AppError::internal)?)?,
    }
    if context.output.is_some() {
        say(text::verdict_line(report).trim_end());
    }
    Ok(report.verdict.into())
}
