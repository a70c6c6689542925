//! `bringup inventory lint`.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::context::Context;
use super::{CommandResult, Error};
use crate::checks::lint;
use crate::config::cabling::CablingPlan;
use crate::config::import::{Field, Import, Options, Record};
use crate::config::inventory::{self, Inventory};
use crate::config::problem::Problem;
use crate::config::sheet::File;
use crate::config::source::{Source, decode};
use crate::model::SCHEMA;
use crate::model::finding::{Status, Verdict};
use crate::model::text::{count, printable};
use crate::platform;
use crate::report::layout::coloured;
use crate::report::problems;

#[derive(clap::Args)]
pub struct Args {
    /// An inventory, a cabling plan, or anything that can be imported [default: the inventory]
    file: Option<PathBuf>,
}

#[derive(Default)]
struct Linted {
    label: String,
    /// What it holds, in words and for JSON.
    holds: Vec<String>,
    devices: Option<usize>,
    plan: Option<lint::Tally>,
    problems: Vec<Problem>,
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let mut linted = Linted::default();
    let file = args.file.as_deref().map(File::read).transpose()?;
    let is_an_inventory = |file: &&File| {
        decode(&file.bytes)
            .lines()
            .any(|line| line.starts_with("schema:") || line.starts_with("{\"schema\""))
    };
    match (
        &args.file,
        file.as_ref().filter(|file| !is_an_inventory(file)),
    ) {
        (_, Some(file)) => linted.other(file)?,
        (Some(path), _) => linted.inventory(&Source::read(path)?)?,
        (None, _) => linted.inventory(&context.inventory_source()?)?,
    }
    let Linted {
        label,
        holds,
        devices,
        plan,
        mut problems,
    } = linted;
    problems.sort_by_cached_key(|it| {
        (
            it.place.file != label,
            it.place.sheet.clone(),
            it.place.line,
        )
    });
    let verdict = Verdict::of(
        problems
            .iter()
            .map(|problem| problem.status)
            .chain([Status::Pass]),
    );
    let json: Value = json!({
        "schema": SCHEMA, "file": label, "verdict": verdict, "device_count": devices, "cabling": plan, "problems": problems,
    });
    context.show(&json, || {
        let has = |status| {
            problems
                .iter()
                .filter(|problem| problem.status == status)
                .count()
        };
        let (stamp, gap) = (
            coloured(verdict.into(), &verdict.to_string().to_uppercase()),
            if problems.is_empty() { "" } else { "\n" },
        );
        let tally = format!(
            "{}, {}",
            count(has(Status::Fail), "failure"),
            count(has(Status::Warn), "warning")
        );
        format!(
            "{}{gap}{} has {}.\nVerdict: {stamp} ({tally}).\n",
            problems::render(&problems),
            printable(&label),
            holds.join(", and ")
        )
    })?;
    Ok(verdict.into())
}

impl Linted {
    fn inventory(&mut self, source: &Source) -> Result<(), Error> {
        let (records, problems) = inventory::records(source)?;
        let loaded = Inventory::load(source, &platform::names());
        let devices = loaded.iter().flat_map(|inventory| {
            inventory
                .devices
                .iter()
                .map(move |device| (inventory, device))
        });
        let heights: HashMap<&str, u16> = devices
            .filter_map(|(all, it)| Some((it.name.as_str(), platform::of(all, it)?.height)))
            .collect();
        (self.label, self.problems) = (source.label.clone(), problems);
        self.records(&records, &|record| {
            heights.get(record.name()).copied().unwrap_or(1)
        });
        // What stops it from loading has been said already, if it is among the failures.
        let has_failed = self
            .problems
            .iter()
            .any(|problem| problem.status == Status::Fail);
        let inventory = match loaded {
            Err(_) if has_failed => return Ok(()),
            loaded => loaded?,
        };
        self.problems.extend(lint::racks(&inventory, &records));
        if let Some(plan) = inventory
            .cabling
            .as_deref()
            .map(CablingPlan::load)
            .transpose()?
        {
            self.problems.extend(lint::plan_against(&plan, &inventory));
            self.plan(&plan);
        }
        Ok(())
    }

    fn other(&mut self, file: &File) -> Result<(), Error> {
        self.label = file.label.clone();
        match CablingPlan::read(file)? {
            Some(plan) => self.plan(&plan),
            None => {
                let Import {
                    records, problems, ..
                } = Import::read(file, &Options::default())?;
                self.records(&records, &|_| 1);
                let is_said = |own: &Problem| {
                    self.problems.iter().any(|it| {
                        it.check == own.check
                            && (it.place == own.place || own.check == "duplicate.name")
                    })
                };
                let more: Vec<_> = problems.into_iter().filter(|own| !is_said(own)).collect();
                self.problems.extend(more);
            }
        }
        Ok(())
    }

    fn records(&mut self, records: &[Record], height: &dyn Fn(&Record) -> u16) {
        self.problems.extend(lint::records(records, height));
        let racks: std::collections::HashSet<_> = records
            .iter()
            .map(|record| record.get(Field::Rack))
            .collect();
        self.holds.push(format!(
            "{} in {}",
            count(records.len(), "device"),
            count(racks.len(), "rack")
        ));
        self.devices = Some(records.len());
    }

    fn plan(&mut self, plan: &CablingPlan) {
        let (tally, problems) = lint::plan(plan);
        self.problems.extend(problems);
        self.holds.push(format!(
            "{} between {}",
            count(tally.links, "link"),
            count(tally.devices.len(), "device")
        ));
        self.plan = Some(tally);
    }
}
