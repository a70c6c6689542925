//! `bringup inventory import`. It writes all of its files or none, and replaces one only when told to.

use std::io;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::context::Context;
use super::progress::say;
use super::{CommandResult, Error, Exit, output};
use crate::checks::lint;
use crate::config::import::leases::Leases;
use crate::config::import::write::{self, Difference, PasswordFiles};
use crate::config::import::{Field, Import, Options, Record, role_of};
use crate::config::inventory::records;
use crate::config::sheet::File;
use crate::config::source::Source;
use crate::model::SCHEMA;
use crate::model::finding::Status;
use crate::model::name::{Name, Role};
use crate::model::text::{count, list, printable};
use crate::report::layout::table;
use crate::report::problems;

#[derive(clap::Args)]
pub struct Args {
    /// A delivery sheet (CSV or xlsx), an Ansible inventory, a NetBox export, or Slurm's configuration
    file: PathBuf,
    /// Take a field from this column, by its name or letter, or from `none`
    #[arg(long = "column", value_name = "FIELD=COLUMN", value_parser = column)]
    columns: Vec<(Field, String)>,
    /// Say what the file means by a role: compute, nvlink-switch, power-shelf, or skip
    #[arg(long = "role", value_name = "WORD=ROLE", value_parser = role)]
    roles: Vec<(String, Option<Role>)>,
    /// Read only this sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The rack of devices that the file puts in none
    #[arg(long, value_name = "NAME")]
    rack: Option<Name>,
    /// Find addresses by MAC in this dnsmasq or Kea lease file
    #[arg(long, value_name = "FILE")]
    leases: Option<PathBuf>,
    /// The baseline that a new inventory names
    #[arg(long, value_name = "NAME|FILE")]
    baseline: Option<String>,
    /// Replace the racks of an inventory that is there, and its passwords
    #[arg(long, alias = "force")]
    overwrite: bool,
}

fn column(text: &str) -> Result<(Field, String), String> {
    let fields = || {
        format!(
            "write FIELD=COLUMN, with one of: {}",
            list(Field::value_variants())
        )
    };
    let (field, column) = text.split_once('=').ok_or_else(fields)?;
    Ok((
        Field::from_str(&field.replace(['_', '.'], "-"), true).map_err(|_| fields())?,
        column.into(),
    ))
}

fn role(text: &str) -> Result<(String, Option<Role>), String> {
    let role = text.rsplit_once('=').and_then(|(word, role)| {
        Some((
            word.into(),
            if role == "skip" {
                None
            } else {
                Some(role_of(role)?)
            },
        ))
    });
    role.ok_or_else(|| "write WORD=ROLE, with compute, nvlink-switch, power-shelf or skip".into())
}

/// A file to write, if it is not there as it should be.
struct Output {
    path: PathBuf,
    text: String,
    was: Option<Vec<u8>>,
    is_secret: bool,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let path = context
        .output
        .as_deref()
        .ok_or_else(|| Error::Usage("give -o the inventory to write".into()))?;
    let options = Options {
        columns: args.columns,
        roles: args.roles,
        sheet: args.sheet,
        rack: args.rack.map(|rack| rack.to_string()),
    };
    let mut import = Import::read(&File::read(&args.file)?, &options)?;
    if let Some(leases) = &args.leases {
        Leases::parse(&Source::read(leases)?)?.fill(&mut import, jiff::Timestamp::now());
    }
    let is_refused = import
        .problems
        .iter()
        .any(|problem| problem.status == Status::Fail);
    // These are written as they stand, for the user to mend in the sheet or in the inventory.
    let flaws = lint::records(&import.records, &|_| 1)
        .into_iter()
        .filter(|_| !is_refused);
    import
        .problems
        .extend(flaws.map(|flaw| crate::config::problem::Problem {
            status: Status::Warn,
            ..flaw
        }));
    import
        .problems
        .sort_by_cached_key(|it| (it.place.sheet.clone(), it.place.line));

    let earlier = path
        .exists()
        .then(|| Source::read(path))
        .transpose()?
        .filter(|source| !source.text.trim().is_empty());
    let outputs = outputs(
        &import.records,
        path,
        earlier.as_ref(),
        &args.file,
        args.baseline.as_deref(),
    )?;
    let old = earlier.as_ref().map(records).transpose()?;
    let differences = old.map_or_else(Vec::new, |(old, _)| {
        write::differences(&old, &import.records)
    });
    let lost = earlier
        .as_ref()
        .map_or_else(Vec::new, |earlier| lost_keys(&earlier.text));
    let changed: Vec<&Output> = outputs
        .iter()
        .filter(|it| it.was.as_deref() != Some(it.text.as_bytes()))
        .collect();
    let in_the_way: Vec<_> = changed
        .iter()
        .filter(|it| it.was.as_ref().is_some_and(|was| !was.is_empty()))
        .map(|it| it.path.display())
        .collect();
    let is_written = !is_refused && (args.overwrite || in_the_way.is_empty());
    if is_written {
        put(&changed)
            .map_err(|error| Error::Own(format!("cannot write {}: {error}", path.display())))?;
    }

    let written = Vec::from_iter(changed.iter().filter(|_| is_written).map(|it| &it.path));
    let json = json!({
        "schema": SCHEMA, "kind": import.kind, "device_count": import.records.len(), "gpu_count": gpus(&import.records),
        "mapping": import.mapping, "problems": import.problems, "changes": differences, "written": written,
    });
    context.tell(&json, || {
        let lost = (!lost.is_empty() && !changed.is_empty()).then(|| {
            format!(
                "An import replaces what was added under `racks`: {}.\n",
                list(&lost)
            )
        });
        let ending = match written.is_empty() {
            true => is_written.then(|| format!("{} has all this already.\n", path.display())),
            false => Some(format!(
                "Wrote {}. Fill in its `defaults`, and run `bringup inventory lint`.\n",
                list(written.iter().map(|it| it.display()))
            )),
        };
        let blocks = [
            mapping(&import),
            problems::render(&import.problems),
            summary(&import),
            changes(&differences),
        ];
        blocks
            .into_iter()
            .chain(lost)
            .chain(ending)
            .filter(|block| !block.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    if is_written && !in_the_way.is_empty() {
        say("What was replaced is kept beside it, as .bak.");
    }
    match () {
        () if is_refused => {
            let first = import
                .problems
                .iter()
                .find(|it| it.status == Status::Fail)
                .map(|it| format!("{}: {}", it.place, it.message));
            Err(Error::Usage(format!(
                "nothing was written; {}",
                first.unwrap_or_default()
            )))
        }
        () if !is_written => Err(Error::Usage(format!(
            "nothing was written, since it would change {}; add --overwrite",
            list(in_the_way)
        ))),
        () => Ok(Exit::Pass),
    }
}

/// The inventory comes last, so that it never names a file which is not yet there.
fn outputs(
    records: &[Record],
    path: &Path,
    earlier: Option<&Source>,
    from: &Path,
    baseline: Option<&str>,
) -> Result<Vec<Output>, Error> {
    let beside = |side: &str| path.with_extension(format!("{side}-passwords"));
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let racks = write::racks(
        records,
        &PasswordFiles {
            bmc: name(&beside("bmc")),
            ssh: name(&beside("ssh")),
        },
    );
    let text = match earlier.map(|earlier| write::split(&earlier.text)) {
        Some(Some([before, _, after])) => [before, &racks, after].concat(),
        Some(None) => {
            return Err(Error::Usage(format!(
                "{} is there, and is no inventory; give -o another name",
                path.display()
            )));
        }
        None => write::head(records, &name(from), baseline) + &racks,
    };
    let secrets = [("bmc", Field::BmcPassword), ("ssh", Field::SshPassword)]
        .map(|(side, field)| (beside(side), write::passwords(records, field), true));
    let all = secrets
        .into_iter()
        .chain([(path.into(), text, false)])
        .filter(|(_, text, _)| !text.is_empty());
    let output = |(path, text, is_secret): (PathBuf, _, _)| {
        let was = path
            .exists()
            .then(|| File::read(&path))
            .transpose()?
            .map(|file| file.bytes);
        Ok(Output {
            path,
            text,
            was,
            is_secret,
        })
    };
    all.map(output).collect()
}

fn put(outputs: &[&Output]) -> io::Result<()> {
    let mut staged = Vec::new();
    for Output {
        path,
        text,
        was,
        is_secret,
    } in outputs
    {
        let kept = was
            .iter()
            .map(|was| (path.with_added_extension("bak"), was.as_slice()));
        for (path, bytes) in kept.chain([(path.clone(), text.as_bytes())]) {
            staged.push((
                output::staged(
                    &path,
                    bytes,
                    if *is_secret {
                        output::OWNER
                    } else {
                        output::ANYONE
                    },
                )?,
                path,
            ));
        }
    }
    staged.into_iter().try_for_each(|(file, path)| {
        file.persist(path)
            .map(drop)
            .map_err(|refused| refused.error)
    })
}

/// The keys under `racks` that no import writes.
fn lost_keys(text: &str) -> Vec<&'static str> {
    let racks = write::split(text).map_or("", |[_, racks, _]| racks);
    let keys = [
        "baseline",
        "jump",
        "facility",
        "provision",
        "system",
        "certificate",
        "identity",
        "sudo",
        "host_key",
        "config",
        "env",
        "file",
    ];
    keys.into_iter()
        .filter(|key| {
            [" ", "{"]
                .iter()
                .any(|before| racks.contains(&format!("{before}{key}:")))
        })
        .collect()
}

fn gpus(records: &[Record]) -> Option<u64> {
    records
        .iter()
        .filter_map(|record| record.get(Field::Gpus)?.parse().ok())
        .reduce(u64::saturating_add)
}

fn mapping(import: &Import) -> String {
    let rows = import.mapping.iter().map(|it| {
        let from = it
            .column
            .iter()
            .map(|column| format!("{column}: "))
            .collect::<String>()
            + &it.header;
        [
            from,
            it.field
                .map_or("(not used)".into(), |field| field.to_string()),
        ]
    });
    if import.mapping.is_empty() {
        String::new()
    } else {
        table("", &["from", "field"], rows)
    }
}

fn summary(Import { kind, records, .. }: &Import) -> String {
    let mut racks: IndexMap<&str, IndexMap<&str, usize>> = IndexMap::new();
    for record in records {
        *racks
            .entry(record.get(Field::Rack).unwrap_or(""))
            .or_default()
            .entry(record.get(Field::Role).unwrap_or("compute"))
            .or_default() += 1;
    }
    let groups: IndexSet<_> = records.iter().flat_map(|record| &record.groups).collect();
    let gpus = gpus(records).map_or(String::new(), |gpus| format!(", with {gpus} GPUs"));
    let roles = |roles: &IndexMap<&str, usize>| {
        list(
            roles
                .iter()
                .map(|(role, number)| format!("{number} {role}")),
        )
    };
    let rows = racks
        .iter()
        .map(|(rack, own)| format!("  {}  {}\n", printable(rack), roles(own)));
    format!(
        "The {kind} has {} in {} and {}{gpus}.\n{}",
        count(records.len(), "device"),
        count(racks.len(), "rack"),
        count(groups.len(), "group"),
        rows.collect::<String>()
    )
}

fn changes(differences: &[Difference]) -> String {
    let row = |Difference {
                   device,
                   field,
                   was,
                   now,
               }: &Difference| {
        let what = field.map_or(
            if was.is_none() { "added" } else { "removed" }.into(),
            |field| field.to_string(),
        );
        [Some(device), Some(&what), was.as_ref(), now.as_ref()]
            .map(|text| text.cloned().unwrap_or_else(|| "-".into()))
    };
    if differences.is_empty() {
        String::new()
    } else {
        table(
            "",
            &["device", "change", "was", "now"],
            differences.iter().map(row),
        )
    }
}
