//! `bringup export`. It reads saved runs, and reaches no device and no scheduler.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::context::{Context, Format, Targets};
use super::progress::say;
use super::{CommandResult, Error, Exit, output};
use crate::config::source::{decode, read_limited};
use crate::history::Handover;
use crate::model::SCHEMA;
use crate::model::name::Role;
use crate::model::range::fold;
use crate::model::text::list;
use crate::platform;
use crate::report::export::{self, Kind, MARK};
use crate::report::layout::hanging;
use crate::run::Purpose;

#[derive(clap::Args)]
pub struct Args {
    /// What to hand them over to
    #[arg(value_name = "FORMAT")]
    kind: Kind,
    /// Racks, devices, ranges or groups [default: all]
    targets: Vec<String>,
    /// Leave these out
    #[arg(long, value_name = "TARGETS")]
    exclude: Vec<String>,
    /// Go by this run alone [default: each device's latest preflight and latest acceptance]
    #[arg(long)]
    run: Option<String>,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let inventory = context.inventory()?;
    let (devices, is_simulated) = (
        Targets::or_all(args.targets, args.exclude).pick(&inventory)?,
        inventory.simulator.is_some(),
    );
    let store = context.store(is_simulated);
    let runs = match args
        .run
        .as_deref()
        .map(|wanted| context.find_run(wanted))
        .transpose()?
    {
        None => store.runs()?.into_iter().rev().collect(),
        Some(folder) => match folder.run()? {
            run if run.simulated != is_simulated => {
                return Err(Error::Usage(format!(
                    "only one of run {} and {} is simulated; give a run of this inventory",
                    run.id, inventory.label
                )));
            }
            run if ![Purpose::Preflight, Purpose::Accept].contains(&run.purpose) => {
                return Err(Error::Usage(format!(
                    "run {} is neither a preflight nor an acceptance; give one that is",
                    run.id
                )));
            }
            _ => vec![folder],
        },
    };
    let mut all = store.handovers(&devices, &runs)?;
    if all
        .iter()
        .all(|it| it.run.is_none() && it.problems.is_empty())
    {
        return Err(Error::Usage(
            "no whole preflight has measured these devices; run `bringup preflight` first".into(),
        ));
    }
    all.iter_mut().for_each(|it| {
        it.measured.platform = it.measured.platform.or(platform::of(&inventory, it.device))
    });
    let files = export::render(args.kind, &all, is_simulated);
    let written = context
        .output
        .as_ref()
        .map(|path| write(path, &files))
        .transpose()?;

    let standing = |it: &Handover<'_>| {
        let own = json!({"name": it.device.name, "rack": it.device.rack, "role": it.device.role, "ready": it.reason.is_none()});
        Value::from_iter(
            [own, json!(it)]
                .iter()
                .filter_map(Value::as_object)
                .flat_map(Clone::clone),
        )
    };
    let texts: IndexMap<_, _> = files.iter().cloned().collect();
    let json = json!({
        "schema": SCHEMA, "simulated": is_simulated, "devices": Value::from_iter(all.iter().map(standing)),
        "contents": texts, "written": written.as_deref().unwrap_or_default(),
    });
    let named = |(name, text): &(&str, String)| {
        if files.len() > 1 {
            format!("# ==> {name}\n{text}")
        } else {
            text.clone()
        }
    };
    context.tell(&json, || match &written {
        Some(paths) => format!(
            "{}Wrote {}.\n",
            summary(&all),
            list(paths.iter().map(|path| path.display()))
        ),
        None => files.iter().map(named).collect::<Vec<_>>().join("\n"),
    })?;
    if written.is_none() && context.format == Format::Text {
        say(summary(&all).trim_end());
    }
    Ok(Exit::Pass)
}

/// Several files go in a folder. One goes to the path itself, unless that is a folder.
fn write(path: &std::path::Path, files: &[(&str, String)]) -> Result<Vec<PathBuf>, Error> {
    let is_a_folder = files.len() > 1 || path.is_dir() || path.to_string_lossy().ends_with('/');
    let paths: Vec<PathBuf> = files
        .iter()
        .map(|(name, _)| {
            if is_a_folder {
                path.join(name)
            } else {
                path.into()
            }
        })
        .collect();
    let is_ours = |bytes: Vec<u8>| {
        bytes.is_empty()
            || decode(&bytes)
                .lines()
                .take(2)
                .any(|line| line.starts_with(MARK))
    };
    if let Some(other) = paths
        .iter()
        .find(|path| path.is_file() && !read_limited(path, 256 << 20).is_ok_and(is_ours))
    {
        return Err(Error::Usage(format!(
            "{} was not exported by bringup; give -o another place, and merge by hand",
            other.display()
        )));
    }
    for (path, (_, text)) in paths.iter().zip(files) {
        let put = || {
            if path.exists() && !path.is_file() {
                return std::fs::write(path, text);
            }
            // A collector must never read half a file.
            path.parent().map(std::fs::create_dir_all).transpose()?;
            Ok(output::staged(path, text.as_bytes(), output::ANYONE)?
                .persist(path)
                .map(drop)?)
        };
        put().map_err(|error| Error::Own(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(paths)
}

fn summary(all: &[Handover<'_>]) -> String {
    let mut alike: IndexMap<Option<&String>, Vec<_>> = IndexMap::new();
    all.iter()
        .filter(|it| it.reason.is_some() || it.device.role == Role::Compute)
        .for_each(|it| {
            alike
                .entry(it.reason.as_ref())
                .or_default()
                .push(&it.device.name)
        });
    alike.sort_by_key(|reason, _| reason.is_some());
    let lines = alike.iter().map(|(reason, names)| match reason {
        Some(reason) => hanging("DRAINED  ", &format!("{}: {reason}", fold(names))),
        None => hanging("READY    ", &fold(names)),
    });
    let untested = fold(
        all.iter()
            .filter(|it| it.reason.is_none() && !it.is_accepted && it.device.role == Role::Compute)
            .map(|it| &it.device.name),
    );
    lines
        .chain((!untested.is_empty()).then(|| {
            hanging(
                "Note: ",
                &format!(
                    "These have passed preflight, and have had no acceptance run: {untested}."
                ),
            )
        }))
        .collect()
}
