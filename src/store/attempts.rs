//! The attempts in a stage's folder.
//!
//! An attempt that has ended is one file, `attempt-N.json`. While it runs, its jobs' output can
//! grow too large to hold or to write again and again. The earlier output then goes into parts,
//! `output-N/JOB-PART.json`, which are written once. The attempt's file has what followed them,
//! and says how many there are. A part is written before the file that counts it, so the files
//! make sense wherever the process dies.

use std::mem;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::runs::RunFolder;
use crate::acceptance::{few_at_a_time, prints_much};
use crate::config::playbook::Stage;
use crate::model::SCHEMA;
use crate::model::trial::{Attempt, EarlierOutput, JobOutput};

/// A running job's output goes into a part once there is this much of it.
const PART_BYTES: usize = 64 << 10;
/// The most that one job's parts may hold. bringup ends a job well before that.
const MOST_BYTES_IN_PARTS: usize = 1 << 30;

/// Some whole lines of each of a job's streams.
#[derive(Debug, Serialize, Deserialize)]
struct OutputPart {
    schema: u32,
    stdout: String,
    stderr: String,
    samples: String,
}

impl RunFolder {
    /// Saves an attempt in this stage's folder, in place of any with the same number.
    pub fn save_attempt(&self, attempt: &Attempt) -> Result<()> {
        assert!(!attempt.is_outline, "an outline would replace the output");
        file::write(&self.attempt_path(attempt.number), attempt)
    }

    /// Moves what a running job has printed into a new part, if there is enough of it. `job` is
    /// its place among the jobs of the attempt with this `number`.
    pub fn set_output_aside(
        &self,
        number: usize,
        job: usize,
        output: &mut JobOutput,
    ) -> Result<()> {
        if output.held_bytes() < PART_BYTES {
            return Ok(());
        }
        let earlier = output.so_far();
        let part = OutputPart {
            schema: SCHEMA,
            stdout: mem::take(&mut output.stdout),
            stderr: mem::take(&mut output.stderr),
            samples: mem::take(&mut output.samples),
        };
        file::write(&self.part_path(number, job, earlier.parts), &part)?;
        output.earlier = earlier;
        Ok(())
    }

    /// Saves an attempt that has ended as one file, and returns it with all of its output.
    pub fn save_ended_attempt(&self, mut attempt: Attempt) -> Result<Attempt> {
        self.join_parts(&mut attempt)?;
        self.save_attempt(&attempt)?;
        self.parts_folder(attempt.number).discard()?;
        Ok(attempt)
    }

    /// The numbers of this stage's attempts, in order.
    pub fn attempt_numbers(&self) -> Result<Vec<usize>> {
        let paths = file::entries(&self.path)?;
        let mut numbers: Vec<usize> = paths.iter().filter_map(|it| attempt_number(it)).collect();
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    /// One attempt, with all of its output.
    pub fn attempt(&self, number: usize) -> Result<Attempt> {
        let mut attempt = self.attempt_without_parts(number)?;
        if self.join_parts(&mut attempt).is_err() {
            // Another process may be running it, and may just have put the parts into its file.
            attempt = self.attempt_without_parts(number)?;
            self.join_parts(&mut attempt)?;
        }
        Ok(attempt)
    }

    /// One attempt as its own file has it, without any output that has been set aside.
    pub fn attempt_without_parts(&self, number: usize) -> Result<Attempt> {
        let path = self.attempt_path(number);
        let attempt: Option<Attempt> = file::read(&path)?;
        let attempt = attempt.ok_or_else(|| file::unreadable(&path, "it is gone"))?;
        // Its output is found again by its number, which must not lead to another's.
        if attempt.number != number {
            let reason = format!("it holds attempt {}", attempt.number);
            return Err(file::unreadable(&path, reason));
        }
        Ok(attempt)
    }

    /// The attempts whose number is wanted, with all of their output.
    pub fn attempts_numbered(&self, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Attempt>> {
        let numbers = self.attempt_numbers()?.into_iter();
        let wanted = numbers.filter(|number| is_wanted(*number));
        wanted.map(|number| self.attempt(number)).collect()
    }

    /// This stage's attempts without their output, in the order that they began.
    pub fn attempt_outlines(&self) -> Result<Vec<Attempt>> {
        let outline = |number: &usize| Ok(self.attempt_without_parts(*number)?.into_outline());
        let outlines = few_at_a_time::map(&self.attempt_numbers()?, outline);
        outlines.into_iter().collect()
    }

    /// The attempts that this stage's record holds: outlines, if its test prints much.
    pub fn attempts_to_hold(&self, stage: &Stage) -> Result<Vec<Attempt>> {
        if prints_much(stage) {
            self.attempt_outlines()
        } else {
            self.attempts_numbered(|_| true)
        }
    }

    /// Puts each job's earlier output back in front of the rest.
    fn join_parts(&self, attempt: &mut Attempt) -> Result<()> {
        for (job, output) in attempt.outputs.iter_mut().enumerate() {
            if output.earlier.is_empty() {
                continue;
            }
            let mut joined = JobOutput::default();
            for part in 1..=output.earlier.parts {
                let path = self.part_path(attempt.number, job, part);
                let part: OutputPart =
                    file::read(&path)?.ok_or_else(|| file::unreadable(&path, "it is gone"))?;
                joined.stdout += &part.stdout;
                joined.stderr += &part.stderr;
                joined.samples += &part.samples;
                if joined.held_bytes() > MOST_BYTES_IN_PARTS {
                    return Err(file::unreadable(&path, "the job's output is too large"));
                }
            }
            output.stdout = joined.stdout + &output.stdout;
            output.stderr = joined.stderr + &output.stderr;
            output.samples = joined.samples + &output.samples;
            output.earlier = EarlierOutput::NONE;
        }
        Ok(())
    }

    fn attempt_path(&self, number: usize) -> PathBuf {
        self.path.join(format!("attempt-{number}.json"))
    }

    fn parts_folder(&self, number: usize) -> Self {
        self.subfolder(&format!("output-{number}"))
    }

    fn part_path(&self, number: usize, job: usize, part: usize) -> PathBuf {
        let folder = self.parts_folder(number).path;
        folder.join(format!("{job}-{part}.json"))
    }
}

fn attempt_number(path: &Path) -> Option<usize> {
    let stem = path.file_stem()?.to_str()?;
    stem.strip_prefix("attempt-")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::trial::{Aim, Trial};

    /// An attempt with one job, which has printed nothing.
    fn begun() -> Attempt {
        let trial = Trial {
            aim: Aim::Measure,
            nodes: Vec::new(),
            rail: None,
            jobs: Vec::new(),
        };
        Attempt {
            outputs: vec![JobOutput::default()],
            ..Attempt::new(1, Timestamp::UNIX_EPOCH, trial)
        }
    }

    fn stage_in(folder: &Path) -> RunFolder {
        RunFolder::at("run".into(), folder.into())
    }

    /// Has the job print enough for a part, sets that aside, and returns it.
    fn print_a_part(stage: &RunFolder, attempt: &mut Attempt, word: &str) -> String {
        let lines = format!("{word}\n").repeat(PART_BYTES);
        let output = &mut attempt.outputs[0];
        output.samples += &lines;
        output.stdout += "progress\n";
        stage.set_output_aside(1, 0, output).unwrap();
        assert_eq!(output.held_bytes(), 0);
        lines
    }

    #[test]
    fn an_attempt_reads_as_last_saved_wherever_its_process_died() {
        let folder = tempfile::tempdir().unwrap();
        let stage = stage_in(folder.path());
        let samples = || stage.attempt(1).unwrap().outputs.remove(0).samples;
        let mut attempt = begun();
        let first = print_a_part(&stage, &mut attempt, "first");
        attempt.outputs[0].samples += "tail\n";
        stage.save_attempt(&attempt).unwrap();
        print_a_part(&stage, &mut attempt, "unsaved");
        assert!(samples() == format!("{first}tail\n"));

        let mut resumed = stage.attempt_without_parts(1).unwrap();
        let so_far = resumed.outputs[0].so_far();
        assert_eq!(so_far.sample_lines, PART_BYTES + 1);
        assert_eq!(so_far.stdout_lines, 1);
        let second = print_a_part(&stage, &mut resumed, "second");
        let ended = stage.save_ended_attempt(resumed).unwrap();
        assert_eq!(ended.outputs[0].stdout, "progress\nprogress\n");
        assert!(samples() == format!("{first}tail\n{second}"));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_missing_part_or_a_misplaced_attempt_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let stage = stage_in(folder.path());
        let mut attempt = begun();
        print_a_part(&stage, &mut attempt, "first");
        stage.save_attempt(&attempt).unwrap();
        std::fs::remove_file(stage.part_path(1, 0, 1)).unwrap();
        let error = stage.attempt(1).unwrap_err().to_string();
        assert!(error.contains("output-1/0-1.json"), "{error}");

        std::fs::copy(stage.attempt_path(1), stage.attempt_path(2)).unwrap();
        let error = stage.attempt_outlines().unwrap_err().to_string();
        assert!(error.contains("it holds attempt 1"), "{error}");
    }
}
