//! Writes an inventory from someone else's list of devices, or merges the list into one that
//! exists. It writes all of its files or none, and changes a file only when told to.
//!
//! `job` says what to import, `history` finds what was imported the time before, and `output`
//! writes the files.

mod history;
mod job;
mod output;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use self::history::{Recalled, recall};
pub use self::job::ImportJob;
use self::output::{OutputFile, SiteFile, write_all};
use super::error::{AppError, Result};
use super::files::Readers;
use super::lint::DEFAULT_HEIGHT;
use crate::checks::lint;
use crate::config::import::Import;
use crate::config::import::merge::{History, MergeReport, MergeRules, Merged, SiteFiles, merge};
use crate::config::import::write::{self, PasswordFiles};
use crate::config::inventory::{self, Inventory};
use crate::config::problem::Problem;
use crate::config::source::{Source, decode};
use crate::model::finding::Status;
use crate::model::range;

/// What was read, and what became of it.
pub struct ImportResult {
    pub import: Import,
    /// What changes in the files that were there, and what stays.
    pub report: MergeReport,
    /// What the list was compared with. None for a new inventory.
    pub comparison: Option<Comparison>,
    pub end: ImportEnd,
}

/// How the user's edits were told from the list's changes.
pub enum Comparison {
    /// By the record that the last import left.
    Record,
    /// By this file, which was imported before.
    EarlierList(PathBuf),
    /// They could not be.
    Nothing,
}

/// Whether an import wrote its files.
pub enum ImportEnd {
    /// These files were written. There are none if the inventory had all of it already.
    Written {
        paths: Vec<PathBuf>,
        replaced_any: bool,
        /// The record of this import, for the next one.
        record: PathBuf,
    },
    /// Nothing was written, because of this failure in the source.
    BadSource(String),
    /// Nothing was written, because these files would change.
    WouldOverwrite(Vec<PathBuf>),
    /// Nothing was written, because there is nothing but conflicts.
    OnlyConflicts,
}

/// The files that an import reads and writes, as they are before it.
struct ImportFiles {
    inventory: SiteFile,
    bmc_passwords: SiteFile,
    ssh_passwords: SiteFile,
    record: SiteFile,
}

impl ImportFiles {
    fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            inventory: SiteFile::read(path.into())?,
            bmc_passwords: SiteFile::read(path.with_extension("bmc-passwords"))?,
            ssh_passwords: SiteFile::read(path.with_extension("ssh-passwords"))?,
            record: SiteFile::read(path.with_extension("last-import"))?,
        })
    }

    fn texts(&self) -> SiteFiles {
        SiteFiles {
            inventory: decode(self.inventory.contents()),
            bmc_passwords: decode(self.bmc_passwords.contents()),
            ssh_passwords: decode(self.ssh_passwords.contents()),
        }
    }

    /// The files that are not yet as they should be. The inventory comes after the lists, so that
    /// it never names a file which has not been written.
    fn changed(&self, old: &SiteFiles, new: &SiteFiles) -> Vec<OutputFile<'_>> {
        let files = [
            (
                &self.bmc_passwords,
                &old.bmc_passwords,
                &new.bmc_passwords,
                Readers::OwnerOnly,
            ),
            (
                &self.ssh_passwords,
                &old.ssh_passwords,
                &new.ssh_passwords,
                Readers::OwnerOnly,
            ),
            (
                &self.inventory,
                &old.inventory,
                &new.inventory,
                Readers::Anyone,
            ),
        ];
        let mut outputs = Vec::new();
        for (file, old_text, new_text, readers) in files {
            if old_text != new_text {
                let is_from_windows = file.contents().windows(2).any(|pair| pair == b"\r\n");
                let text = new_text.replace('\n', if is_from_windows { "\r\n" } else { "\n" });
                outputs.push(OutputFile {
                    file,
                    text,
                    readers,
                });
            }
        }
        outputs
    }
}

/// Reads the source and, if nothing is in the way, writes the inventory and its lists of passwords.
pub fn import(job: &ImportJob) -> Result<ImportResult> {
    let mut import = job.read_source()?;
    let failure = import
        .problems
        .iter()
        .filter(|problem| problem.status == Status::Fail);
    if let Some(failure) = failure.min_by_key(|problem| position(problem)) {
        let end = ImportEnd::BadSource(format!("{}: {}", failure.place, failure.message));
        import.problems.sort_by_cached_key(position);
        return Ok(ImportResult {
            import,
            report: MergeReport::default(),
            comparison: None,
            end,
        });
    }
    // What the linter finds is only a warning here. The devices are written as they stand, for the
    // user to correct in the sheet or in the inventory.
    let linted = lint::lint_records(&import.records, &|_| DEFAULT_HEIGHT);
    import.problems.extend(linted.into_iter().map(as_warning));

    let files = ImportFiles::read(&job.inventory_path)?;
    let mut old = files.texts();
    let old_inventory = read_old_inventory(job, &old)?;
    if let Some(source) = &old_inventory {
        old.inventory = source.text.clone();
    }
    let recalled = recall(job, &old.inventory, &files.record)?;
    let comparison = old_inventory.as_ref().map(|_| comparison_of(&recalled));
    let mut merged = merge_list(job, &import, &files, old_inventory.as_ref(), recalled)?;
    import.problems.append(&mut merged.report.warnings);
    import.problems.sort_by_cached_key(position);
    if let Some(source) = &old_inventory {
        let clashes = check_merged(source, &merged.files.inventory, &import.problems)?;
        import.problems.extend(clashes);
    }

    let end = write_files(job, &files, &old, &merged)?;
    Ok(ImportResult {
        import,
        report: merged.report,
        comparison,
        end,
    })
}

fn position(problem: &Problem) -> (Option<String>, Option<usize>) {
    (problem.place.sheet.clone(), problem.place.line)
}

fn as_warning(problem: Problem) -> Problem {
    Problem {
        status: Status::Warn,
        ..problem
    }
}

fn comparison_of(recalled: &Recalled) -> Comparison {
    match &recalled.previous {
        Some(path) => Comparison::EarlierList(path.clone()),
        None if recalled.history == History::Recorded => Comparison::Record,
        None => Comparison::Nothing,
    }
}

/// None if there is no such file, or if it is blank.
fn read_old_inventory(job: &ImportJob, old: &SiteFiles) -> Result<Option<Source>> {
    if old.inventory.trim().is_empty() {
        return Ok(None);
    }
    let source = Source::read(&job.inventory_path)?;
    if !source.text.contains("racks") {
        return Err(AppError::Usage(format!(
            "{} is there, and is no inventory; give -o another name",
            source.label
        )));
    }
    let (_, problems) = inventory::records(&source)?;
    if let Some(Problem { place, message, .. }) = problems.first() {
        return Err(AppError::Usage(format!(
            "nothing was written; {place}: {message}"
        )));
    }
    Ok(Some(source))
}

/// A new inventory is made by merging the list into one that has no racks.
fn merge_list(
    job: &ImportJob,
    import: &Import,
    files: &ImportFiles,
    old_inventory: Option<&Source>,
    recalled: Recalled,
) -> Result<Merged> {
    let password_files = PasswordFiles {
        bmc: file_name(&files.bmc_passwords.path),
        ssh: file_name(&files.ssh_passwords.path),
    };
    let inventory = match old_inventory {
        Some(source) => source.text.clone(),
        None => {
            let source = file_name(&job.source);
            let state = job.state_key().map_err(AppError::internal)?;
            write::preamble(&import.records, &source, job.baseline.as_deref(), &state)
        }
    };
    let start = SiteFiles {
        inventory,
        ..files.texts()
    };
    let rules = MergeRules {
        last_import: recalled.last_import,
        history: recalled.history,
        prefer: job.prefer,
        reset: devices_to_reset(job, import)?,
    };
    let mut merged = merge(import, &start, &password_files, &rules).ok_or_else(|| {
        AppError::Usage(format!(
            "nothing was written, since a change to {} would reach other devices too, as through \
             a YAML anchor; move what its entries share into `defaults`, and import again",
            job.inventory_path.display()
        ))
    })?;
    if old_inventory.is_none() {
        merged
            .report
            .changes
            .retain(|change| change.field.is_some());
    }
    Ok(merged)
}

fn devices_to_reset(job: &ImportJob, import: &Import) -> Result<HashSet<String>> {
    let patterns = job.reset.iter().flat_map(|list| range::split_list(list));
    let names = range::expand_all(patterns).map_err(AppError::Usage)?;
    let listed: HashSet<&str> = import.records.iter().map(|record| record.name()).collect();
    if let Some(unknown) = names.iter().find(|name| !listed.contains(name.as_str())) {
        return Err(AppError::Usage(format!(
            "{} lists no device `{unknown}`; give --reset the names that are in that file",
            job.source.display()
        )));
    }
    Ok(names.into_iter().collect())
}

/// Refuses a merged inventory that does not load although the old one did. Returns a warning for
/// each clash, such as an address that is used twice, that neither it nor the list had before.
fn check_merged(old: &Source, text: &str, known: &[Problem]) -> Result<Vec<Problem>> {
    if old.text == text {
        return Ok(Vec::new());
    }
    let new = Source {
        text: text.into(),
        ..old.clone()
    };
    if let Err(error) = Inventory::load_despite_baselines(&new, None)
        && Inventory::load_despite_baselines(old, None).is_ok()
    {
        // The error goes on to quote a line of a text that the user does not have.
        let error = error.to_string();
        let mistake = error.lines().next().unwrap_or_default();
        return Err(AppError::Usage(format!(
            "nothing was written, since the merged inventory would have a mistake ({mistake}); if \
             an edit of yours is in the way, undo it or add --prefer sheet"
        )));
    }
    let lint_source = |source| -> Result<Vec<Problem>> {
        let (records, _) = inventory::records(source)?;
        Ok(lint::lint_records(&records, &|_| DEFAULT_HEIGHT))
    };
    let identity = |problem: &Problem| (problem.check.to_string(), range::fold(&problem.devices));
    let seen: HashSet<_> = lint_source(old)?
        .iter()
        .chain(known)
        .map(identity)
        .collect();
    let clashes = lint_source(&new)?
        .into_iter()
        .filter(|problem| !seen.contains(&identity(problem)));
    Ok(clashes.map(as_warning).collect())
}

fn write_files(
    job: &ImportJob,
    files: &ImportFiles,
    old: &SiteFiles,
    merged: &Merged,
) -> Result<ImportEnd> {
    let mut outputs = files.changed(old, &merged.files);
    let paths: Vec<PathBuf> = outputs
        .iter()
        .map(|output| output.file.path.clone())
        .collect();
    let in_the_way = outputs
        .iter()
        .filter(|output| !output.file.contents().is_empty());
    let in_the_way: Vec<PathBuf> = in_the_way.map(|output| output.file.path.clone()).collect();
    if !job.overwrite {
        if !in_the_way.is_empty() {
            return Ok(ImportEnd::WouldOverwrite(in_the_way));
        }
        if merged.report.open_conflicts() > 0 {
            return Ok(ImportEnd::OnlyConflicts);
        }
    }

    // The record goes last. If it is left behind, the next import finds that both sides agree.
    let text = merged.last_import.to_json();
    if files.record.contents() != text.as_bytes() {
        let is_private = merged.last_import.has_digests();
        let readers = if is_private {
            Readers::OwnerOnly
        } else {
            Readers::Anyone
        };
        outputs.push(OutputFile {
            file: &files.record,
            text,
            readers,
        });
    }
    write_all(&outputs).map_err(|error| AppError::cannot_write(&job.inventory_path, error))?;
    Ok(ImportEnd::Written {
        paths,
        replaced_any: !in_the_way.is_empty(),
        record: files.record.path.clone(),
    })
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
