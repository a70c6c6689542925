//! A run's verdict with its waivers and notes, and the formats that it is shown in.

use jiff::Timestamp;

use super::Error;
use super::context::{Context, Format};
use super::progress::say;
use crate::history::Annotations;
use crate::model::finding::Report;
use crate::report::data::History;
use crate::report::{csv, html, junit, markdown, text};
use crate::run::Run;
use crate::store::RunFolder;

pub struct Judged {
    pub run: Run,
    pub folder: RunFolder,
    pub remarks: Annotations,
    pub report: Report,
}

impl Judged {
    /// `report` is what the evidence alone gives.
    pub fn new(
        run: Run,
        folder: RunFolder,
        report: Report,
        context: &Context,
    ) -> Result<Self, Error> {
        let remarks = context
            .store(run.simulated)
            .remarks(&run, &folder, Timestamp::now())?;
        Ok(Self {
            report: remarks.apply(&run, report),
            run,
            folder,
            remarks,
        })
    }

    pub fn of(folder: RunFolder, context: &Context) -> Result<Self, Error> {
        let run = folder.run()?;
        let report = folder.judge(&run)?;
        Self::new(run, folder, report, context)
    }

    pub fn history(&self, context: &Context) -> Result<History, Error> {
        Ok(context.store(self.run.simulated).history(&self.run)?)
    }

    pub fn page(&self, history: History) -> Result<String, Error> {
        html::render(&self.folder.dossier(&self.run, &self.report, history)?).map_err(own)
    }

    pub fn show(&self, context: &Context) -> Result<(), Error> {
        show(
            &self.report,
            context,
            || text::render(&self.report, context.verbose > 0),
            || self.page(self.history(context)?),
        )
    }

    /// The verdict is shown even if it cannot be saved.
    pub fn save_and_show(&self, context: &Context) -> Result<(), Error> {
        let saved = self.folder.save_report(&self.report);
        self.show(context)?;
        Ok(saved?)
    }
}

pub fn own(error: impl ToString) -> Error {
    Error::Own(error.to_string())
}

pub fn show(
    report: &Report,
    context: &Context,
    as_text: impl FnOnce() -> String,
    as_page: impl FnOnce() -> Result<String, Error>,
) -> Result<(), Error> {
    match context.format {
        Format::Text | Format::Json => context.show(report, as_text)?,
        Format::Junit => context.write(&junit::render(report).map_err(own)?)?,
        Format::Html => context.write(&as_page()?)?,
        Format::Markdown => context.write(&markdown::render(report))?,
        Format::Csv => context.write(&csv::render(report).map_err(own)?)?,
    }
    if context.output.is_some() {
        say(text::verdict_line(report).trim_end());
    }
    Ok(())
}
