//! Gathers the files of a new record, and writes it.

use std::fs::File;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::manifest::{
    ANNOTATIONS, EVIDENCE, HTML_REPORT, JSON_REPORT, JUDGED_RUN, MANIFEST, Manifest, ManifestRun,
    SIGNATURE, member_of_run,
};
use super::spool::Spool;
use super::{container, evidence};
use crate::history::Annotations;
use crate::model::finding::Report;
use crate::run::Run;
use crate::store::runs::RunFolder;

/// What a record holds of one run, besides its reports.
pub struct RunContents<'a> {
    pub folder: &'a RunFolder,
    pub run: &'a Run,
    pub annotations: &'a Annotations,
    pub report: &'a Report,
}

/// A record that is being put together.
pub struct UnsignedRecord {
    spool: Spool,
    has_several_runs: bool,
    runs: Vec<ManifestRun>,
}

impl UnsignedRecord {
    /// An empty record, whose files are kept in `scratch` until it is sealed.
    pub fn new(scratch: &Path, has_several_runs: bool) -> io::Result<Self> {
        Ok(Self {
            spool: Spool::new_in(scratch)?,
            has_several_runs,
            runs: Vec::new(),
        })
    }

    /// Packs a run's folder and its reports.
    pub fn add_run(
        &mut self,
        contents: &RunContents<'_>,
        html: &str,
        json: &impl Serialize,
    ) -> io::Result<()> {
        let id = &contents.run.id;
        let [html_name, json_name, evidence_name] = [HTML_REPORT, JSON_REPORT, EVIDENCE]
            .map(|name| member_of_run(id, name, self.has_several_runs));
        self.add_reports_as([&html_name, &json_name], html, json)?;

        let extras = [
            (JUDGED_RUN, serde_json::to_vec_pretty(contents.run)?),
            (
                ANNOTATIONS,
                serde_json::to_vec_pretty(contents.annotations)?,
            ),
        ];
        let extent = self.spool.add(&evidence_name, |output| {
            evidence::pack(&extras, contents.folder.path(), output)
        })?;
        let (packed_size, _) = self.spool.open(&evidence_name)?;
        if !extent.is_allowed(packed_size) {
            return Err(io::Error::other(format!(
                "run {id} has more evidence than `verify` would unpack"
            )));
        }
        self.runs.push(ManifestRun {
            run: id.clone(),
            verdict: contents.report.verdict,
            rejudged: contents.report.rejudged,
        });
        Ok(())
    }

    /// Adds the reports of all the runs together, to a record that has several.
    pub fn add_whole_reports(&mut self, html: &str, json: &impl Serialize) -> io::Result<()> {
        self.add_reports_as([HTML_REPORT, JSON_REPORT], html, json)
    }

    fn add_reports_as(
        &mut self,
        [html_name, json_name]: [&str; 2],
        html: &str,
        json: &impl Serialize,
    ) -> io::Result<()> {
        self.spool.add_bytes(html_name, html.as_bytes())?;
        self.spool.add(json_name, |output| {
            Ok(serde_json::to_writer_pretty(output, json)?)
        })
    }

    /// The bytes to sign. `report` is that of the whole record, and `marks` its caveats in words.
    pub fn manifest(
        &self,
        report: &Report,
        marks: Vec<String>,
        signed: Timestamp,
    ) -> io::Result<Vec<u8>> {
        let mut manifest = Manifest::new(report, marks, signed);
        manifest.files = self.spool.hashes();
        if self.has_several_runs {
            manifest.runs = self.runs.clone();
        }
        Ok(serde_json::to_vec_pretty(&manifest)?)
    }

    /// Writes the record to `file`, with its manifest and the signature on that. Returns the sha256
    /// of the file.
    pub fn seal(mut self, manifest: &[u8], signature: &[u8], file: &File) -> io::Result<String> {
        let signed: Vec<String> = self.spool.names().map(String::from).collect();
        self.spool.add_bytes(MANIFEST, manifest)?;
        self.spool.add_bytes(SIGNATURE, signature)?;
        let signed = signed.iter().map(String::as_str);
        let names = [MANIFEST, SIGNATURE].into_iter().chain(signed);
        container::write(&self.spool, names, file)
    }
}
