//! The simulator's data: machines, templates and faults.
//!
//! They are built in. A file in `./bmc-mocks` takes the place of the built-in one of the same name,
//! and any other file there is added to them. `choice` picks the mock for a device, and `shape`
//! fits it to the device's platform.

mod choice;
mod gpu_vendor;
mod shape;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tera::{Context, Kwargs, State, Tera};

use super::faults::Fault;
use super::values::Values;
use crate::config::source::Source;
use crate::config::yaml;
use crate::model::json::merged;
use crate::model::range;
use crate::model::text::error_chain;

/// The built-in mocks, which `bringup init` writes out.
pub static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/bmc-mocks");

/// The folder of a site's own mocks, under the working folder.
const OWN_FOLDER: &str = "bmc-mocks";

/// The sections of a machine whose keys may hold ranges.
const SECTIONS_WITH_RANGES: [&str; 2] = ["firmware", "ports"];

/// The programs that every release's `server.yaml` has listed. A copy that lacks one means to.
const FIRST_PROGRAMS: &[&str] = &[
    "all_reduce_perf",
    "mpirun",
    "ib_write_bw",
    "ib_write_lat",
    "dcgmi",
    "fio",
    "gpu_burn",
    "dcgmproftester",
];

/// The contents of `bmc-mocks/`, parsed.
pub struct Mocks {
    templates: Tera,
    /// The names of the templates in `probes/`.
    probes: Vec<String>,
    /// Each file of `machines/` by its name, before `extends` is followed.
    machines: IndexMap<String, Value>,
    /// `settings.yaml`, over which every machine is laid.
    settings: Value,
    pub faults: Vec<Fault>,
}

impl Mocks {
    /// Reads the built-in mocks, and the user's own in their place.
    pub fn load() -> Result<Self, String> {
        Ok(Self {
            templates: load_templates()?,
            probes: files_in("probes")?.iter().map(template_name).collect(),
            machines: load_machines()?,
            settings: parse(Path::new("settings.yaml"))?,
            faults: load_faults()?,
        })
    }

    /// The fault with this name.
    pub(super) fn fault(&self, name: &str) -> Option<&Fault> {
        self.faults.iter().find(|fault| fault.name == name)
    }

    /// The values of one file of `machines/`, laid over those of the files that it extends.
    pub(super) fn machine(&self, name: &str) -> Result<Values, String> {
        let mut files: Vec<&Value> = Vec::new();
        let mut next = Some(name);
        while let Some(wanted) = next {
            let Some(file) = self.machines.get(wanted) else {
                return Err(format!(
                    "bmc-mocks/machines has no `{wanted}`, which the mock {name} needs; add it, or \
                     correct `extends`"
                ));
            };
            if files.len() == self.machines.len() {
                return Err(format!(
                    "in bmc-mocks/machines, the `extends` of {name} leads round in a circle"
                ));
            }
            files.push(file);
            next = file["extends"].as_str();
        }

        let mut values = self.settings.clone();
        for file in files.into_iter().rev() {
            values = merged(values, file);
        }
        for section in SECTIONS_WITH_RANGES {
            if let Some(Value::Object(entries)) = values.get_mut(section) {
                *entries = with_ranges_expanded(entries)?;
            }
        }
        Ok(Values(values))
    }

    /// Renders a template, which is named by its path in `bmc-mocks/`.
    pub(super) fn render(&self, template: &str, values: &Values) -> Result<String, String> {
        let context = context_of(values)?;
        self.templates
            .render(template, &context)
            .map_err(|error| error_chain(&error))
    }

    /// The replies of a host, from its template in `hosts/`.
    ///
    /// A Linux host also gives the replies of every template in `probes/`, which come first. Those
    /// files are not included by name, so a site's older copy of `hosts/` still answers new probes.
    pub(super) fn host_replies(&self, name: &str, values: &Values) -> Result<String, String> {
        let mut templates = Vec::new();
        if name == "linux" {
            templates.extend_from_slice(&self.probes);
        }
        templates.push(format!("hosts/{name}.txt.tera"));

        let context = context_of(values)?;
        let mut replies = String::new();
        for template in templates {
            let rendered = self.templates.render(&template, &context);
            replies += &rendered.map_err(|error| error_chain(&error))?;
            replies.push('\n');
        }
        Ok(replies)
    }

    /// What a test program prints, from its template in `tools/`. A broken template prints its
    /// error, so that the error shows in the evidence.
    pub(super) fn tool_output(&self, tool: &str, values: Value) -> String {
        let rendered = self.render(&format!("tools/{tool}.txt.tera"), &Values(values));
        rendered.unwrap_or_else(|error| error)
    }
}

/// A machine's values, as the variables of a template.
fn context_of(values: &Values) -> Result<Context, String> {
    Context::from_serialize(&values.expanded()).map_err(|error| error_chain(&error))
}

/// Gives a key such as `mlx5_[0-3]` an entry for each name. A null removes an inherited entry.
fn with_ranges_expanded(entries: &Map<String, Value>) -> Result<Map<String, Value>, String> {
    let mut expanded = Map::new();
    for (pattern, value) in entries.iter().filter(|(_, value)| !value.is_null()) {
        for name in range::expand(pattern)? {
            expanded.insert(name, value.clone());
        }
    }
    Ok(expanded)
}

fn load_templates() -> Result<Tera, String> {
    let mut templates = Tera::new();
    templates.autoescape_on([".json.tera"]);
    templates.set_escape_fn(escape_for_json);
    // Makes a name fit to be the last part of a Redfish path.
    templates.register_filter("id", |name: &str, _: Kwargs, _: &State| {
        name.replace(
            |c: char| !c.is_ascii_alphanumeric() && !"._-:".contains(c),
            "_",
        )
    });

    let mut texts = Vec::new();
    for folder in ["redfish", "hosts", "probes", "tools"] {
        for path in files_in(folder)? {
            texts.push((template_name(&path), read(&path)?.text));
        }
    }
    templates
        .add_raw_templates(texts)
        .map_err(|error| error_chain(&error))?;
    Ok(templates)
}

/// Writes text as it stands between the quotes of a JSON string.
fn escape_for_json(text: &str, output: &mut dyn Write) -> io::Result<()> {
    let quoted = Value::from(text).to_string();
    output.write_all(&quoted.as_bytes()[1..quoted.len() - 1])
}

fn load_machines() -> Result<IndexMap<String, Value>, String> {
    let mut machines = IndexMap::new();
    for path in files_in("machines")? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        machines.insert(name.into_owned(), parse(&path)?);
    }
    if let Some(server) = machines.get_mut("server") {
        add_newer_programs(server)?;
    }
    Ok(machines)
}

/// Gives a site's own copy of `server.yaml` the test programs that it is too old to list.
fn add_newer_programs(server: &mut Value) -> Result<(), String> {
    let Some(Value::Object(listed)) = server.pointer_mut("/host/tools") else {
        return Ok(());
    };
    let built_in = read_built_in(Path::new("machines/server.yaml"))?;
    let built_in: Value = yaml::parse(&built_in).map_err(|error| error.to_string())?;
    for (name, is_there) in Values(built_in).entries("host.tools") {
        if !FIRST_PROGRAMS.contains(&name.as_str()) {
            listed.entry(name).or_insert_with(|| is_there.clone());
        }
    }
    Ok(())
}

fn load_faults() -> Result<Vec<Fault>, String> {
    let by_name: IndexMap<String, Fault> = parse(Path::new("faults.yaml"))?;
    let mut faults = Vec::new();
    for (name, mut fault) in by_name {
        fault.name = name;
        faults.push(fault);
    }
    Ok(faults)
}

/// The paths of the files in one folder of `bmc-mocks/`: the built-in ones, and then the further
/// ones that the user has. An editor's backups and hidden files are left out.
fn files_in(folder: &str) -> Result<Vec<PathBuf>, String> {
    let built_in = FILES.get_dir(folder).into_iter().flat_map(Dir::files);
    let mut paths: Vec<PathBuf> = built_in.map(|file| file.path().into()).collect();

    let own_folder = Path::new(OWN_FOLDER).join(folder);
    if !own_folder.is_dir() {
        return Ok(paths);
    }
    let endings: &[&str] = match folder {
        "machines" => &[".yaml", ".yml"],
        _ => &[".tera"],
    };
    let cannot_list = |error| format!("{} cannot be listed: {error}", own_folder.display());
    let mut further = Vec::new();
    for entry in fs::read_dir(&own_folder).map_err(cannot_list)? {
        let file_name = entry.map_err(cannot_list)?.file_name();
        let name = file_name.to_string_lossy();
        let path = Path::new(folder).join(&file_name);
        let is_mock = !name.starts_with('.') && endings.iter().any(|end| name.ends_with(end));
        if is_mock && !paths.contains(&path) {
            further.push(path);
        }
    }
    further.sort();
    paths.extend(further);
    Ok(paths)
}

fn template_name(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

fn is_built_in_machine(name: &str) -> bool {
    FILES.contains(format!("machines/{name}.yaml"))
}

/// The user's own file of this name if there is one, and otherwise the built-in one.
fn read(name: &Path) -> Result<Source, String> {
    let own = Path::new(OWN_FOLDER).join(name);
    if own.exists() {
        return Source::read(&own).map_err(|error| error.to_string());
    }
    read_built_in(name)
}

fn read_built_in(name: &Path) -> Result<Source, String> {
    let built_in = FILES.get_file(name).and_then(|file| file.contents_utf8());
    let text = built_in.ok_or("a built-in mock is missing")?;
    Ok(Source::from_text(
        format!("built-in {}", Path::new(OWN_FOLDER).join(name).display()),
        text,
    ))
}

fn parse<T: DeserializeOwned>(name: &Path) -> Result<T, String> {
    yaml::parse(&read(name)?).map_err(|error| error.to_string())
}
