//! `bringup inventory import`, which writes an inventory from someone else's list of devices.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::output::say;
use crate::app::error::AppError;
use crate::app::import::{ImportEnd, ImportJob, ImportResult, import};
use crate::config::import::write::ImportDifference;
use crate::config::import::{DeviceRecord, Field, Import, ImportOptions, guess_role};
use crate::model::SCHEMA;
use crate::model::name::{Name, Role};
use crate::model::text::{count, list, printable};
use crate::report::layout::table;
use crate::report::problems;

/// The arguments of `bringup inventory import`.
#[derive(clap::Args)]
pub struct ImportArgs {
    /// A delivery sheet (CSV or xlsx), an Ansible inventory, a NetBox export, or Slurm's
    /// configuration
    file: PathBuf,
    /// Take a field from this column, given by its heading or its letter. `none` leaves it empty
    #[arg(long = "column", value_name = "FIELD=COLUMN", value_parser = parse_column)]
    columns: Vec<(Field, String)>,
    /// Say which role a word in the file means: compute, nvlink-switch, power-shelf, or skip to
    /// leave those rows out
    #[arg(long = "role", value_name = "WORD=ROLE", value_parser = parse_role)]
    roles: Vec<(String, Option<Role>)>,
    /// Read only this sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The rack for devices whose rack the file does not give
    #[arg(long, value_name = "NAME")]
    rack: Option<Name>,
    /// Find addresses by MAC in this dnsmasq or Kea lease file
    #[arg(long, value_name = "FILE")]
    leases: Option<PathBuf>,
    /// The baseline that a new inventory is to name
    #[arg(long, value_name = "NAME|FILE")]
    baseline: Option<String>,
    /// If the inventory exists, replace its racks and its lists of passwords
    #[arg(long, alias = "force")]
    overwrite: bool,
}

fn parse_column(text: &str) -> Result<(Field, String), String> {
    let usage = || {
        format!(
            "write FIELD=COLUMN, with one of: {}",
            list(Field::value_variants())
        )
    };
    let (field, column) = text.split_once('=').ok_or_else(usage)?;
    let ignore_case = true;
    let field =
        Field::from_str(&field.replace(['_', '.'], "-"), ignore_case).map_err(|_| usage())?;
    Ok((field, column.into()))
}

/// The role is None for `skip`.
fn parse_role(text: &str) -> Result<(String, Option<Role>), &'static str> {
    let usage = "write WORD=ROLE, with compute, nvlink-switch, power-shelf or skip";
    let (word, role) = text.rsplit_once('=').ok_or(usage)?;
    if role == "skip" {
        return Ok((word.into(), None));
    }
    Ok((word.into(), Some(guess_role(role).ok_or(usage)?)))
}

/// Runs `bringup inventory import`. What was read is shown even if nothing was written.
pub fn run(args: ImportArgs, context: &Context) -> CommandResult {
    let Some(inventory_path) = &context.output else {
        return Err(AppError::usage("give -o the inventory to write"));
    };
    let options = ImportOptions {
        columns: args.columns,
        roles: args.roles,
        sheet: args.sheet,
        rack: args.rack.map(|rack| rack.to_string()),
    };
    let result = import(&ImportJob {
        source: args.file,
        inventory_path: inventory_path.clone(),
        options,
        leases: args.leases,
        baseline: args.baseline,
        overwrite: args.overwrite,
    })?;

    let written: &[PathBuf] = match &result.end {
        ImportEnd::Written { paths, .. } => paths,
        _ => &[],
    };
    let json = json!({
        "schema": SCHEMA,
        "kind": result.import.kind,
        "device_count": result.import.records.len(),
        "gpu_count": total_gpus(&result.import.records),
        "mapping": result.import.mapping,
        "problems": result.import.problems,
        "changes": result.differences,
        "written": written,
    });
    context.show_on_stdout(&json, || text(&result, inventory_path))?;

    match result.end {
        ImportEnd::Written { replaced_any, .. } => {
            if replaced_any {
                say("What was replaced is kept beside it, as .bak.");
            }
            Ok(Exit::Pass)
        }
        ImportEnd::BadSource(failure) => {
            Err(AppError::Usage(format!("nothing was written; {failure}")))
        }
        ImportEnd::WouldOverwrite(paths) => Err(AppError::Usage(format!(
            "nothing was written, since it would change {}; add --overwrite",
            list_paths(&paths)
        ))),
    }
}

fn text(result: &ImportResult, inventory_path: &Path) -> String {
    let mut blocks = vec![
        mapping_table(&result.import),
        problems::render(&result.import.problems),
        rack_summary(&result.import),
        differences_table(&result.differences),
    ];
    if !result.lost_keys.is_empty() {
        blocks.push(format!(
            "An import replaces what was added under `racks`: {}.\n",
            list(&result.lost_keys)
        ));
    }
    if let ImportEnd::Written { paths, .. } = &result.end {
        blocks.push(if paths.is_empty() {
            format!("{} has all this already.\n", inventory_path.display())
        } else {
            let paths = list_paths(paths);
            format!("Wrote {paths}. Fill in its `defaults`, and run `bringup inventory lint`.\n")
        });
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn list_paths(paths: &[PathBuf]) -> String {
    list(paths.iter().map(|path| path.display()))
}

/// None if no record gives a number of GPUs.
fn total_gpus(records: &[DeviceRecord]) -> Option<u64> {
    let counts = records
        .iter()
        .filter_map(|record| record.get(Field::Gpus)?.parse().ok());
    counts.reduce(u64::saturating_add)
}

/// Which column of the source each field was taken from.
fn mapping_table(import: &Import) -> String {
    if import.mapping.is_empty() {
        return String::new();
    }
    let mut rows = Vec::new();
    for mapping in &import.mapping {
        let source = match &mapping.column {
            Some(letter) => format!("{letter}: {}", mapping.header),
            None => mapping.header.clone(),
        };
        let field = mapping
            .field
            .map_or("(not used)".into(), |field| field.to_string());
        rows.push([source, field]);
    }
    table("", &["from", "field"], rows)
}

/// The totals, and then a line for each rack with its devices counted by role.
fn rack_summary(import: &Import) -> String {
    let records = &import.records;
    let mut racks: IndexMap<&str, IndexMap<&str, usize>> = IndexMap::new();
    for record in records {
        let roles = racks
            .entry(record.get(Field::Rack).unwrap_or(""))
            .or_default();
        let role = record.get(Field::Role).unwrap_or("compute");
        *roles.entry(role).or_default() += 1;
    }
    let groups: IndexSet<_> = records.iter().flat_map(|record| &record.groups).collect();
    let gpus = total_gpus(records).map_or(String::new(), |gpus| format!(", with {gpus} GPUs"));

    let mut text = format!(
        "The {} has {} in {} and {}{gpus}.\n",
        import.kind,
        count(records.len(), "device"),
        count(racks.len(), "rack"),
        count(groups.len(), "group"),
    );
    for (rack, roles) in racks {
        let roles = list(
            roles
                .iter()
                .map(|(role, number)| format!("{number} {role}")),
        );
        text.push_str(&format!("  {}  {roles}\n", printable(rack)));
    }
    text
}

fn differences_table(differences: &[ImportDifference]) -> String {
    if differences.is_empty() {
        return String::new();
    }
    let or_dash = |value: &Option<String>| value.as_deref().unwrap_or("-").to_owned();
    let mut rows = Vec::new();
    for ImportDifference {
        device,
        field,
        was,
        now,
    } in differences
    {
        let change = match field {
            Some(field) => field.to_string(),
            None if was.is_none() => "added".into(),
            None => "removed".into(),
        };
        rows.push([device.clone(), change, or_dash(was), or_dash(now)]);
    }
    table("", &["device", "change", "was", "now"], rows)
}
