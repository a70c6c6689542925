//! `bringup image render`. It writes only to a folder that is empty or its own.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path};

use serde_json::json;
use similar::TextDiff;

use crate::cli::context::{Context, Targets};
use crate::cli::installs::{self, Installs, Macs};
use crate::cli::{CommandResult, Error, Exit, collect};
use crate::config::provision::media::columns;
use crate::config::provision::word::Port;
use crate::config::source::read_limited;
use crate::model::SCHEMA;
use crate::model::text::{count, printable, sha256};
use crate::render::{Files, Service};

/// It lists what was rendered, as `sha256sum -c` reads it.
const LIST: &str = "rendered.sha256";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Write nothing; show how the folder differs, and exit 1 if it does
    #[arg(long)]
    check: bool,
    /// Use this image in place of the inventory's
    #[arg(long, value_name = "NAME|FILE")]
    image: Option<String>,
    /// The interface that the DHCP server is to listen on
    #[arg(long, value_name = "NAME", value_parser = installs::interface)]
    interface: Option<Port>,
    /// Read the MACs that the inventory lacks from the BMCs
    #[arg(long)]
    ask_bmcs: bool,
    #[command(flatten)]
    options: collect::Options,
}

pub async fn run(args: Args, context: &Context) -> CommandResult {
    let folder = context
        .output
        .as_deref()
        .ok_or_else(|| Error::Usage("give -o the folder to render into".into()))?;
    let (inventory, earlier) = (context.inventory()?, rendered_in(folder)?);
    let installs = Installs::new(&inventory)?;
    let devices = installs.hosts(&args.targets)?;
    let macs = if args.ask_bmcs {
        installs.ask_bmcs(&devices, &args.options, context).await?
    } else {
        Some(Macs::new())
    };
    let Some(macs) = macs else {
        return Ok(Exit::Unknown);
    };
    let files = render(
        &installs,
        &installs.nodes(&devices, args.image.as_deref(), &macs)?,
        args.interface,
    )
    .map_err(Error::Usage)?;

    let read = |path: &str| {
        read_limited(&folder.join(path), 64 << 20)
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let paths: BTreeSet<&String> = files.keys().chain(&earlier).collect();
    let changes = paths
        .into_iter()
        .map(|path| (path, read(path), files.get(path)));
    let changes: Vec<_> = changes
        .filter(|(_, was, now)| was.as_ref() != *now)
        .collect();
    let changed: Vec<_> = changes.iter().map(|(path, ..)| path).collect();
    let written: Vec<_> = changed
        .iter()
        .filter(|path| !args.check && files.contains_key(***path))
        .collect();
    let json = json!({
        "schema": SCHEMA, "folder": folder, "files": Vec::from_iter(files.keys()), "changed": changed, "written": written,
    });
    let shown = printable(&folder.display().to_string());
    if args.check {
        let diffs = changes
            .iter()
            .map(|(path, was, now)| diff(path, was.as_deref(), now.map(String::as_str)));
        context.tell(&json, || match changes.len() {
            0 => format!("{shown} is as it would be rendered.\n"),
            number => {
                diffs.collect::<String>()
                    + &format!("\n{} of {shown} would change.\n", count(number, "file"))
            }
        })?;
        return Ok(if changes.is_empty() {
            Exit::Pass
        } else {
            Exit::Fail
        });
    }
    // The list has both the old and the new until the end, so that an interrupted render leaves nothing unaccounted for.
    let listed = |path: &String| {
        format!(
            "{}  {path}\n",
            sha256(files.get(path).map_or("", String::as_str).as_bytes())
        )
    };
    let [both, own]: [String; 2] = [
        files.keys().chain(&earlier).map(listed).collect(),
        files.keys().map(listed).collect(),
    ];
    let steps = changes.iter().map(|(path, _, now)| (path.as_str(), *now));
    for (path, text) in [(LIST, Some(&both))]
        .into_iter()
        .chain(steps)
        .chain([(LIST, Some(&own))])
    {
        let path = folder.join(path);
        put(&path, text, folder)
            .map_err(|error| Error::Own(format!("cannot write {}: {error}", path.display())))?;
    }
    context.tell(&json, || {
        let (all, nodes) = (count(files.len(), "file"), count(devices.len(), "node"));
        format!(
            "Rendered {all} for {nodes} in {shown}; {} changed.\n",
            changes.len()
        )
    })?;
    Ok(Exit::Pass)
}

fn render(
    installs: &Installs<'_>,
    nodes: &[crate::render::Node],
    interface: Option<Port>,
) -> Result<Files, String> {
    let service = Service {
        interface,
        ..nodes.first().ok_or("there is no node to render")?.service()
    };
    let below = |folder: String, files: Files| {
        files
            .into_iter()
            .map(move |(path, text)| (format!("{folder}/{path}"), text))
    };
    let mut files = installs.templates.dhcp(&service, nodes)?;
    files.extend(below("boot".into(), installs.templates.boot(&service)?));
    for node in nodes {
        files.extend(below(
            format!("nodes/{}", node.name),
            installs.templates.node(node)?,
        ));
    }
    Ok(files)
}

/// The files of an earlier render.
fn rendered_in(folder: &Path) -> Result<Vec<String>, Error> {
    let is_empty = || {
        folder.read_dir().map_or_else(
            |error| error.kind() == ErrorKind::NotFound,
            |mut all| all.next().is_none(),
        )
    };
    let is_inside = |path: &String| {
        Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    };
    match read_limited(&folder.join(LIST), 256 << 20) {
        Ok(list) => Ok(columns(&String::from_utf8_lossy(&list))
            .into_iter()
            .map(|(_, path)| path)
            .filter(is_inside)
            .collect()),
        Err(_) if is_empty() => Ok(Vec::new()),
        Err(_) => Err(Error::Usage(format!(
            "{} holds what bringup did not render; give -o a new folder",
            folder.display()
        ))),
    }
}

/// With no text, removes the file and the folders that are then empty.
fn put(path: &Path, text: Option<&String>, top: &Path) -> io::Result<()> {
    let Some(text) = text else {
        fs::remove_file(path)?;
        _ = path
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != top)
            .try_for_each(fs::remove_dir);
        return Ok(());
    };
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, text)
}

fn diff(path: &str, was: Option<&str>, now: Option<&str>) -> String {
    let [old, new] = [("a", was), ("b", now)]
        .map(|(side, text)| text.map_or("/dev/null".into(), |_| format!("{side}/{path}")));
    let diff = TextDiff::from_lines(was.unwrap_or(""), now.unwrap_or(""))
        .unified_diff()
        .header(&old, &new)
        .to_string();
    diff.lines().map(|line| printable(line) + "\n").collect()
}
