//! The options that every command takes: where input comes from, and where results go.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::Serialize;

use super::{Error, output};
use crate::config::baseline::BaselineFile;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::source::Source;
use crate::config::targets;
use crate::model::text::did_you_mean;
use crate::platform;
use crate::store::{RunFolder, Store};

const PILOT: &str = "gb200-pilot.yaml";

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Context {
    /// The inventory [default: inventory.yaml, or else the simulated GB200 pilot]
    #[arg(
        short,
        long,
        global = true,
        value_name = "FILE",
        env = "BRINGUP_INVENTORY"
    )]
    inventory: Option<PathBuf>,
    /// Where runs and trusted keys are kept
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        env = "BRINGUP_STATE",
        default_value = ".bringup"
    )]
    pub state: PathBuf,
    /// The form of the result; all but text and json need a verdict
    #[arg(long, global = true, value_enum, default_value = "text")]
    pub format: Format,
    /// Write the result here and not to standard output
    #[arg(short, long, global = true, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Use the simulator in place of the inventory's devices
    #[arg(long, global = true)]
    sim: bool,
    /// Show every finding; twice, also log every request
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Html,
    Markdown,
    Csv,
}

#[derive(clap::Args)]
pub struct Targets {
    /// Racks, devices, ranges such as 'a-n[01-04]', groups, or all
    #[arg(required = true)]
    pub targets: Vec<String>,
    /// Leave these out
    #[arg(long, value_name = "TARGETS")]
    pub exclude: Vec<String>,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Baselines {
    /// Use this baseline in place of the devices' own; repeat it for each role
    #[arg(long = "baseline", value_name = "FILE")]
    pub paths: Vec<PathBuf>,
}

pub fn read_baseline(path: &Path) -> Result<BaselineFile, Error> {
    Ok(BaselineFile::parse(
        Source::read(path)?,
        &platform::names(),
    )?)
}

impl Targets {
    pub fn pick<'a>(&self, inventory: &'a Inventory) -> Result<Vec<&'a Device>, Error> {
        targets::select(&inventory.devices, &self.targets, &self.exclude)
            .map_err(|why| Error::Usage(format!("{}: {why}", inventory.label)))
    }

    /// For commands that only list, no targets means all.
    pub fn or_all(targets: Vec<String>, exclude: Vec<String>) -> Self {
        Self {
            targets: if targets.is_empty() {
                vec!["all".into()]
            } else {
                targets
            },
            exclude,
        }
    }
}

impl Context {
    pub fn check_format(&self, has_verdict: bool) -> Result<(), Error> {
        if !matches!(self.format, Format::Text | Format::Json) && !has_verdict {
            return Err(Error::Usage(
                "this command gives no verdict on devices, so it has no such format; use text or json".into(),
            ));
        }
        Ok(())
    }

    /// Refuses, before any work is done, what would go wrong at the end of it.
    pub fn check_output(&self) -> Result<(), Error> {
        let there = self.output.as_deref().filter(|path| path.is_file());
        if let Some((path, what)) = there.and_then(|path| Some((path, output::treasure(path)?))) {
            return Err(Error::Usage(format!(
                "{} is {what}; give -o another name",
                path.display()
            )));
        }
        let has_no_folder = |path: &Path| {
            path.parent()
                .is_some_and(|folder| folder != "" && !folder.is_dir())
        };
        match self
            .output
            .as_deref()
            .filter(|path| path.is_dir() || has_no_folder(path))
        {
            Some(path) => Err(Error::Usage(format!(
                "cannot write {}; give -o a file in a folder that exists",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    pub fn inventory(&self) -> Result<Inventory, Error> {
        self.load(&self.inventory_source()?)
    }

    pub fn inventory_at(&self, path: Option<PathBuf>) -> Result<Inventory, Error> {
        self.load(&self.source_at(path)?)
    }

    pub fn inventory_source(&self) -> Result<Source, Error> {
        let usual = [
            "inventory.yaml".into(),
            "inventory.yml".into(),
            Path::new("inventories").join(PILOT),
        ];
        self.source_at(usual.into_iter().find(|path| path.exists()))
    }

    /// The one given with `-i`, or else this one, or else the built-in pilot.
    fn source_at(&self, path: Option<PathBuf>) -> Result<Source, Error> {
        match self.inventory.clone().or(path) {
            Some(path) => Ok(Source::read(&path)?),
            None => Source::built_in(PILOT)
                .ok_or_else(|| Error::Own("the built-in inventory is missing".into())),
        }
    }

    fn load(&self, source: &Source) -> Result<Inventory, Error> {
        let mut inventory = Inventory::load(source, &platform::names())?;
        if self.sim {
            inventory.simulator.get_or_insert_default().external = false;
        }
        Ok(inventory)
    }

    pub fn store(&self, simulated: bool) -> Store {
        Store::new(&self.state, simulated)
    }

    /// The real side of the state folder, and then the simulator's. With `--sim`, that alone.
    pub fn stores(&self) -> Vec<Store> {
        [false, true]
            .into_iter()
            .filter(|simulated| *simulated || !self.sim)
            .map(|side| self.store(side))
            .collect()
    }

    /// `last`, or a tag, is a simulated run only where there is no real one, or the simulator is asked for.
    pub fn find_run(&self, wanted: &str) -> Result<RunFolder, Error> {
        let mut sides = self
            .stores()
            .iter()
            .map(Store::runs)
            .collect::<Result<Vec<_>, _>>()?;
        if self.inventory.is_some()
            && self
                .inventory()
                .is_ok_and(|inventory| inventory.simulator.is_some())
        {
            sides.reverse();
        }
        let tags = self
            .stores()
            .iter()
            .map(Store::tags)
            .collect::<Result<Vec<_>, _>>()?;
        let tagged = tags
            .iter()
            .flatten()
            .filter(|(tag, _)| tag.as_str() == wanted)
            .map(|(_, run)| run)
            .collect::<Vec<_>>();
        let mut runs = sides.iter().flat_map(|side| side.iter().rev());
        runs.find(|run| wanted == "last" || run.id == wanted || tagged.contains(&&run.id))
            .cloned()
            .ok_or_else(|| {
                let hint = did_you_mean(
                    wanted,
                    sides
                        .iter()
                        .flatten()
                        .map(|run| run.id.as_str())
                        .chain(tags.iter().flatten().map(|(tag, _)| tag.as_str())),
                );
                Error::Usage(format!(
                    "{} has no run `{wanted}` (`bringup runs list` shows them){hint}",
                    self.state.display()
                ))
            })
    }

    /// The run that was named or else, newest first, all on the side of `last`.
    pub fn runs_to_search(
        &self,
        wanted: Option<&str>,
    ) -> Result<impl Iterator<Item = RunFolder>, Error> {
        let last = self.find_run(wanted.unwrap_or("last"))?;
        let runs = if wanted.is_some() {
            vec![last]
        } else {
            self.store(last.run()?.simulated).runs()?
        };
        Ok(runs.into_iter().rev())
    }

    /// Writes the result in the format asked for.
    pub fn show(&self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Error> {
        self.show_in(self.output.as_deref(), json, text)
    }

    /// For a command whose `-o` names the file that it makes.
    pub fn tell(&self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Error> {
        self.show_in(None, json, text)
    }

    fn show_in(
        &self,
        file: Option<&Path>,
        json: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        match self.format {
            Format::Json => output::json(file, json),
            _ => output::text(file, &text()),
        }
    }

    pub fn write(&self, text: &str) -> Result<(), Error> {
        output::text(self.output.as_deref(), text)
    }
}
