//! `bringup inventory import`, which writes an inventory from someone else's list of devices.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::context::Context;
use super::exit::{CommandResult, Exit};
use super::output::say;
use crate::app::error::AppError;
use crate::app::import::{Comparison, ImportEnd, ImportJob, ImportResult, import};
use crate::config::import::merge::{Conflict, ImportDifference, KeptEdit, Resolution, Side};
use crate::config::import::{DeviceRecord, Field, Import, ImportOptions, guess_role};
use crate::model::SCHEMA;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::{count, list, printable};
use crate::report::layout::{hanging, table};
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
    /// Say which role a word in the file means, or which role the devices with names like it have:
    /// compute, nvlink-switch, power-shelf, pdu, cdu, or skip to leave those rows out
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
    /// If the inventory exists, make the file's changes in it. Your edits stay
    #[arg(long, alias = "force")]
    overwrite: bool,
    /// Settle every conflict between the file and your edits this way. `sheet` replaces no password
    #[arg(long, value_name = "SIDE")]
    prefer: Option<Side>,
    /// Take all that the file says of these devices, over your edits and passwords
    #[arg(long, value_name = "DEVICES")]
    reset: Vec<String>,
    /// The file that was imported last time, for an inventory that has no record of it
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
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
    let usage = "write WORD=ROLE, with compute, nvlink-switch, power-shelf, pdu, cdu or skip";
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
        leased_macs: Default::default(),
        leaves_out_other_equipment: true,
    };
    let result = import(&ImportJob {
        source: args.file,
        inventory_path: inventory_path.clone(),
        options,
        leases: args.leases,
        baseline: args.baseline,
        given_state_folder: context.site().given_state_folder,
        overwrite: args.overwrite,
        previous: args.previous,
        prefer: args.prefer,
        reset: args.reset,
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
        "left_out": result.import.left_out,
        "changes": result.report.changes,
        "kept": result.report.kept,
        "conflicts": result.report.conflicts,
        "written": written,
    });
    context.show_on_stdout(&json, || text(&result, inventory_path))?;

    let open_conflicts = count(result.report.open_conflicts(), "conflict");
    match result.end {
        ImportEnd::Written { replaced_any, .. } => {
            if replaced_any {
                say("What was replaced is kept beside it, as .bak.");
            }
            if result.report.open_conflicts() > 0 {
                say(&format!(
                    "The import left {open_conflicts} open, for you to settle."
                ));
            }
            Ok(Exit::Pass)
        }
        ImportEnd::OnlyConflicts => Err(AppError::Usage(format!(
            "nothing was written; settle the {open_conflicts}, as with --prefer"
        ))),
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
        comparison_note(result),
        differences_table(&result.report.changes),
        kept_edits(&result.report.kept),
        conflicts_table(&result.report.conflicts),
        conflict_advice(&result.report.conflicts),
    ];
    if let ImportEnd::Written { paths, record, .. } = &result.end {
        let inventory = inventory_path.display();
        let written = list_paths(paths);
        blocks.push(match result.comparison {
            None => format!(
                "Wrote {written}. Fill in its `defaults`, and run `bringup inventory lint`.\n\
                 Keep {} with it, by which the next import tells your edits from the file's.\n",
                record.display()
            ),
            Some(_) if !paths.is_empty() => {
                format!("Wrote {written}. Run `bringup inventory lint`.\n")
            }
            Some(_) if result.report.conflicts.is_empty() => {
                format!("{inventory} has all this already.\n")
            }
            Some(_) => format!("{inventory} stays as it is.\n"),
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

fn or_dash(value: &Option<String>) -> String {
    value.as_deref().unwrap_or("-").to_owned()
}

/// Says so if there was no record of the last import to go by.
fn comparison_note(result: &ImportResult) -> String {
    let note = match &result.comparison {
        Some(Comparison::EarlierList(path)) => format!(
            "What differs between the inventory and {}, which was imported before, is taken for \
             your edits.",
            path.display()
        ),
        Some(Comparison::Nothing) if !result.report.conflicts.is_empty() => {
            "There is no record of the last import, so your edits cannot be told from the file's \
             corrections. If you have the file that was imported then, add --previous FILE."
                .into()
        }
        _ => return String::new(),
    };
    hanging("", &note)
}

/// A line for each field that the user has edited, with the devices.
fn kept_edits(edits: &[KeptEdit]) -> String {
    let mut devices_by_edit: IndexMap<String, Vec<&str>> = IndexMap::new();
    for edit in edits {
        let what = match edit.field {
            Some(field) => field.to_string(),
            None if edit.inventory.is_some() => "added by you".into(),
            None => "removed by you".into(),
        };
        devices_by_edit.entry(what).or_default().push(&edit.device);
    }
    if devices_by_edit.is_empty() {
        return String::new();
    }
    let rows = devices_by_edit
        .into_iter()
        .map(|(what, devices)| [what, fold(devices)]);
    table("", &["edit that stays", "devices"], rows)
}

fn conflicts_table(conflicts: &[Conflict]) -> String {
    if conflicts.is_empty() {
        return String::new();
    }
    let mut devices_by_row: IndexMap<[String; 5], Vec<&str>> = IndexMap::new();
    for conflict in conflicts {
        let result = match conflict.resolution {
            Resolution::Open => "open",
            Resolution::Inventory => "inventory's",
            Resolution::Sheet => "sheet's",
            Resolution::AssumedCorrection => "sheet's, assumed",
        };
        let row = [
            conflict
                .field
                .map_or("device".into(), |field| field.to_string()),
            or_dash(&conflict.last_import),
            or_dash(&conflict.inventory),
            or_dash(&conflict.sheet),
            result.into(),
        ];
        devices_by_row
            .entry(row)
            .or_default()
            .push(&conflict.device);
    }
    let rows = devices_by_row
        .into_iter()
        .map(|(row, devices)| std::iter::once(fold(devices)).chain(row));
    table(
        "",
        &[
            "device",
            "conflict",
            "last import",
            "inventory",
            "sheet",
            "result",
        ],
        rows,
    )
}

/// What the results in the table of conflicts mean, and how to get others.
fn conflict_advice(conflicts: &[Conflict]) -> String {
    let any = |resolution| {
        conflicts
            .iter()
            .any(|conflict| conflict.resolution == resolution)
    };
    let mut text = String::new();
    if any(Resolution::Open) {
        text += &hanging(
            "",
            "While a conflict is open, the inventory stays as it is. To settle it, make the two \
             agree, or add --prefer inventory or --prefer sheet. Only --reset DEVICE replaces a \
             password.",
        );
    }
    if any(Resolution::AssumedCorrection) {
        text += &hanging(
            "",
            "A serial, a MAC or a position that differs is assumed to be the sheet's correction. \
             If it is your edit, --prefer inventory keeps it.",
        );
    }
    text
}
