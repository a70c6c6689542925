//! The options that every command takes: where its input comes from, and where its result goes.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::ValueEnum;
use serde::Serialize;

use super::args::ConnectArgs;
use super::output;
use super::terminal::Terminal;
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::site::Site;
use crate::model::timeouts::Timeouts;

/// The global options.
#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Context {
    /// The file that lists your racks and devices [default: inventory.yaml, or else the simulated
    /// GB200 pilot]
    #[arg(
        short,
        long,
        global = true,
        value_name = "FILE",
        env = "BRINGUP_INVENTORY"
    )]
    inventory: Option<PathBuf>,
    /// The folder where runs, journals, waivers and trusted keys are kept [default: the inventory's
    /// `state`, or else .bringup]
    #[arg(long, global = true, value_name = "DIR", env = "BRINGUP_STATE")]
    state: Option<PathBuf>,
    /// The format of the result. Formats other than text and json are only for commands that judge
    /// devices
    #[arg(long, global = true, value_enum, default_value = "text")]
    pub format: Format,
    /// Write the result to this file instead of standard output
    #[arg(short, long, global = true, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Use the built-in simulator in place of the inventory's devices
    #[arg(long, global = true)]
    sim: bool,
    /// Show more detail, such as every finding. Give it twice to log every request and step too
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The site, once it has been asked for. Finding its state folder takes a read of the inventory.
    #[arg(skip)]
    site: OnceLock<Site>,
}

/// The values of `--format`.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Html,
    Markdown,
    Csv,
}

impl Context {
    /// The inventory and the state folder that the options name.
    pub fn site(&self) -> Site {
        let find = || Site::new(self.inventory.clone(), self.state.clone(), self.sim);
        self.site.get_or_init(find).clone()
    }

    /// The operator, as jobs see them.
    pub fn terminal(&self) -> Terminal {
        Terminal {
            verbosity: self.verbose,
        }
    }

    /// Everything that a job needs in order to reach devices.
    pub fn job(&self, connect: &ConnectArgs) -> JobContext {
        JobContext {
            site: self.site(),
            operator: Box::new(self.terminal()),
            timeouts: Timeouts(connect.timeout),
            parallel: connect.parallel,
            simulator: connect.simulator.options(),
        }
    }

    /// Whether `-v` was given at all.
    pub fn is_verbose(&self) -> bool {
        self.verbose > 0
    }

    /// Refuses the formats that only a report on devices has.
    pub fn require_text_or_json(&self) -> Result<()> {
        match self.format {
            Format::Text | Format::Json => Ok(()),
            _ => Err(AppError::usage(
                "this command gives no verdict on devices, so it has no such format; use text or \
                 json",
            )),
        }
    }

    /// Refuses, before any work is done, an `-o` that must not or cannot be written at the end.
    pub fn check_output(&self) -> Result<()> {
        let Some(path) = &self.output else {
            return Ok(());
        };
        if path.is_file()
            && let Some(description) = output::describe_if_protected(path)
        {
            return Err(AppError::Usage(format!(
                "{} is {description}; give -o another name",
                path.display()
            )));
        }
        let lacks_folder = path
            .parent()
            .is_some_and(|folder| folder != "" && !folder.is_dir());
        if path.is_dir() || lacks_folder {
            return Err(AppError::Usage(format!(
                "cannot write {}; give -o a file in a folder that exists",
                path.display()
            )));
        }
        Ok(())
    }

    /// Writes the result, as JSON or as text, to `-o` or else to standard output.
    pub fn show(&self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        self.show_in(self.output.as_deref(), json, text)
    }

    /// Like [`Self::show`], for a command whose `-o` names the file that it makes.
    pub fn show_on_stdout(
        &self,
        json: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        self.show_in(None, json, text)
    }

    fn show_in(
        &self,
        file: Option<&Path>,
        json: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        match self.format {
            Format::Json => output::write_json(file, json),
            _ => output::write_text(file, &text()),
        }
    }

    /// Writes a result that is already formatted, to `-o` or else to standard output.
    pub fn write(&self, text: &str) -> Result<()> {
        output::write_text(self.output.as_deref(), text)
    }
}
