//! Finds the faults in an inventory, a cabling plan, or any file that can be imported.

use std::collections::{HashMap, HashSet};
use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::error::Result;
use super::requirement::required_playbook;
use super::site::Site;
use crate::checks::lint;
use crate::config::cabling::CablingPlan;
use crate::config::import::{DeviceRecord, Field, Import, ImportOptions};
use crate::config::inventory::{self, Inventory};
use crate::config::lint_check::{LintCheck, UniqueValue};
use crate::config::problem::{Place, Problem};
use crate::config::sheet::InputFile;
use crate::config::source::{Source, decode};
use crate::model::finding::{Status, Verdict};

/// The height in rack units of a device whose platform is not known.
pub(super) const DEFAULT_HEIGHT: u16 = 1;

/// What a file holds, and what is wrong with it.
#[derive(Default)]
pub struct LintResult {
    /// The file's name, as messages give it.
    pub label: String,
    /// None if the file lists no devices.
    pub devices: Option<DeviceCount>,
    /// None if there is no cabling plan.
    pub cabling: Option<lint::CablingSummary>,
    /// In order of place, with those of the file itself first.
    pub problems: Vec<Problem>,
}

/// How many devices a file lists, and in how many racks.
pub struct DeviceCount {
    pub devices: usize,
    pub racks: usize,
}

/// Lints the file at `path`, or else the site's inventory.
pub fn lint_file(site: &Site, path: Option<&Path>) -> Result<LintResult> {
    let mut result = LintResult::default();
    if let Some(path) = path {
        let file = InputFile::read(path)?;
        if is_inventory(&file) {
            result.lint_inventory(&Source::read(path)?)?;
        } else {
            result.lint_other(&file)?;
        }
    } else {
        result.lint_inventory(&site.inventory_source()?)?;
    }
    result.problems.sort_by_cached_key(|Problem { place, .. }| {
        (place.file != result.label, place.sheet.clone(), place.line)
    });
    Ok(result)
}

fn is_inventory(file: &InputFile) -> bool {
    let is_schema_line =
        |line: &str| line.starts_with("schema:") || line.starts_with("{\"schema\"");
    decode(&file.bytes).lines().any(is_schema_line)
}

/// Whether `program` is an executable file, in `PATH` if it is a bare name and else from `folder`.
fn can_start(program: &Path, folder: &Path) -> bool {
    let is_executable = |path: PathBuf| {
        let file = folder.join(path).metadata();
        file.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if program.components().count() > 1 {
        return is_executable(program.into());
    }
    let search_path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&search_path).any(|place| is_executable(place.join(program)))
}

impl LintResult {
    /// The worst of the problems. A file with none passes.
    pub fn verdict(&self) -> Verdict {
        let statuses = self.problems.iter().map(|problem| problem.status);
        Verdict::of(statuses.chain([Status::Pass]))
    }

    /// How many problems have this status.
    pub fn count(&self, status: Status) -> usize {
        self.problems
            .iter()
            .filter(|problem| problem.status == status)
            .count()
    }

    fn lint_inventory(&mut self, source: &Source) -> Result<()> {
        let (records, problems) = inventory::records(source)?;
        self.label = source.label.clone();
        self.problems = problems;

        let loaded = Inventory::load(source);
        let mut heights: HashMap<&str, u16> = HashMap::new();
        if let Ok(inventory) = &loaded {
            for device in &inventory.devices {
                if let Some(platform) = inventory.platform(device) {
                    heights.insert(device.name.as_str(), platform.height);
                }
            }
        }
        self.lint_records(&records, &|record| {
            heights
                .get(record.name())
                .copied()
                .unwrap_or(DEFAULT_HEIGHT)
        });

        // If there are failures, they already say what stops the inventory from loading.
        if loaded.is_err() && self.count(Status::Fail) > 0 {
            return Ok(());
        }
        let inventory = loaded?;
        self.problems.extend(lint::lint_racks(&inventory, &records));
        self.problems.extend(lint::lint_accounts(&inventory));
        self.lint_handover(&inventory)?;
        self.lint_toolkit(&inventory);
        self.lint_programs(&inventory, &records);
        if let Some(path) = &inventory.cabling {
            let plan = CablingPlan::load(path)?;
            self.problems
                .extend(lint::hosts_missing_from_plan(&plan, &inventory));
            self.lint_cabling(&plan);
        }
        Ok(())
    }

    /// A missing file is only a warning, since nodes that have the toolkit can be tested without it.
    fn lint_toolkit(&mut self, inventory: &Inventory) {
        let place = Place::in_file(&self.label);
        for file in inventory.toolkit.iter().flat_map(|toolkit| &toolkit.files) {
            match file.verify() {
                Ok(_) => {}
                Err(error) if file.path.exists() => self
                    .problems
                    .push(place.fail(LintCheck::Toolkit, error.to_string())),
                Err(error) => self
                    .problems
                    .push(place.warn(LintCheck::Toolkit, error.to_string())),
            }
        }
    }

    /// Warns of each readings command that this machine could not start. None of them is run.
    fn lint_programs(&mut self, inventory: &Inventory, records: &[DeviceRecord]) {
        let mut users: IndexMap<(&Path, &Path), Vec<&str>> = IndexMap::new();
        for device in &inventory.devices {
            if let Some(command) = device.readings.as_ref().and_then(|it| it.command.as_ref()) {
                let names = users.entry((&command.program, &command.folder));
                names.or_default().push(device.name.as_str());
            }
        }
        for ((program, folder), names) in users {
            if can_start(program, folder) {
                continue;
            }
            let message = format!(
                "its readings command, {}, is not an executable file on this machine; correct the \
                 path, which starts at the inventory's folder if it has a slash, or run chmod +x",
                program.display()
            );
            let record = records.iter().find(|record| record.name() == names[0]);
            let place = record.map_or(Place::in_file(&self.label), |it| it.place.clone());
            let problem = place.warn(LintCheck::Readings, message);
            self.problems.push(problem.for_devices(names));
        }
    }

    fn lint_handover(&mut self, inventory: &Inventory) -> Result<()> {
        if let Some(rule) = &inventory.handover
            && let Some(why) = rule.problem()
        {
            self.problems
                .push(rule.place.fail(LintCheck::Handover, why));
            return Ok(());
        }
        required_playbook(inventory)?;
        Ok(())
    }

    fn lint_other(&mut self, file: &InputFile) -> Result<()> {
        self.label = file.label.clone();
        if let Some(plan) = CablingPlan::read(file)? {
            self.lint_cabling(&plan);
            return Ok(());
        }
        let mut import = Import::read(file, &ImportOptions::default())?;
        self.lint_records(&import.records, &|_| DEFAULT_HEIGHT);
        import.problems.retain(|problem| !self.already_has(problem));
        self.problems.extend(import.problems);
        Ok(())
    }

    /// The importer and the linter find some of the same problems, but place a duplicate name on
    /// different rows.
    fn already_has(&self, problem: &Problem) -> bool {
        self.problems.iter().any(|known| {
            known.check == problem.check
                && (known.place == problem.place
                    || problem.check == LintCheck::Duplicate(UniqueValue::Name))
        })
    }

    fn lint_records(&mut self, records: &[DeviceRecord], height_of: &dyn Fn(&DeviceRecord) -> u16) {
        self.problems.extend(lint::lint_records(records, height_of));
        let racks: HashSet<_> = records
            .iter()
            .map(|record| record.get(Field::Rack))
            .collect();
        self.devices = Some(DeviceCount {
            devices: records.len(),
            racks: racks.len(),
        });
    }

    fn lint_cabling(&mut self, plan: &CablingPlan) {
        let (tally, problems) = lint::lint_plan(plan);
        self.problems.extend(problems);
        self.cabling = Some(tally);
    }
}
