//! The file in a run's folder that lists its problems: a header, and then one problem on each line.

use std::fs::File;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::Deserializer;

use super::file::{self, LARGEST_FILE, Result, StoreError};
use super::runs::RunFolder;
use crate::history::problem_index::{IndexHeader, IndexedProblem};
use crate::model::finding::Report;
use crate::run::Run;

/// It is not evidence, and its suffix keeps it out of signed records.
const INDEX_FILE: &str = "problems.jsonl";

impl RunFolder {
    /// Saves the problems of `report`, which is what the run's evidence alone gives.
    pub fn save_problems(&self, report: &Report) -> Result<()> {
        let path = self.path.join(INDEX_FILE);
        let encode = || {
            let mut bytes = serde_json::to_vec(&IndexHeader::of(report))?;
            for problem in IndexedProblem::all_of(report) {
                bytes.push(b'\n');
                serde_json::to_writer(&mut bytes, &problem)?;
            }
            Ok(bytes)
        };
        let bytes = encode().map_err(|error| StoreError::Write(path.clone(), error))?;
        file::write_bytes(&path, &bytes)
    }

    /// The saved problems that are wanted. No other is kept in memory.
    ///
    /// None if the file is missing, damaged or out of date. The run must then be judged.
    pub fn saved_problems(
        &self,
        run: &Run,
        is_wanted: impl Fn(&IndexedProblem) -> bool,
    ) -> Option<(IndexHeader, Vec<IndexedProblem>)> {
        let file = File::open(self.path.join(INDEX_FILE)).ok()?;
        let mut lines = Deserializer::from_reader(BufReader::new(file.take(LARGEST_FILE)));
        let header = IndexHeader::deserialize(&mut lines).ok()?;
        if !header.is_current(run) {
            return None;
        }
        let mut wanted = Vec::new();
        for _ in 0..header.problem_count {
            let problem = IndexedProblem::deserialize(&mut lines).ok()?;
            if is_wanted(&problem) {
                wanted.push(problem);
            }
        }
        Some((header, wanted))
    }
}
