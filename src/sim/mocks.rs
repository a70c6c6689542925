//! The simulator's data. A file in `./bmc-mocks` takes the place of the built-in one of its name.

use std::path::Path;

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use serde_json::{Map, Value};
use tera::{Context, Kwargs, State, Tera};

use super::faults::Fault;
use super::values::{Values, merged};
use crate::config::baseline::Baseline;
use crate::config::pin::Pin;
use crate::config::source::Source;
use crate::config::yaml;
use crate::model::name::Role;
use crate::model::range;
use crate::model::text::chain;

pub static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/bmc-mocks");

/// Where a baseline names no platform, the first of these that fits its pins is used.
const SERVERS: &[&str] = &[
    "hgx-h100",
    "hgx-h200",
    "hgx-b200",
    "hgx-a100",
    "dgx-h100",
    "dgx-h200",
    "gb200-nvl72",
];

const VENDORS: &[&str] = &["dell", "hpe", "lenovo", "supermicro"];

pub struct Mocks {
    templates: Tera,
    machines: IndexMap<String, Value>,
    pub faults: Vec<Fault>,
}

impl Mocks {
    pub fn load() -> Result<Self, String> {
        let folder = |name| {
            FILES
                .get_dir(name)
                .into_iter()
                .flat_map(Dir::files)
                .map(|file| file.path())
        };
        let mut templates = Tera::new();
        templates.autoescape_on([".json.tera"]);
        templates.set_escape_fn(|text, output| {
            let quoted = Value::from(text).to_string();
            output.write_all(&quoted.as_bytes()[1..quoted.len() - 1])
        });
        templates.register_filter("id", |name: &str, _: Kwargs, _: &State| {
            name.replace(
                |c: char| !c.is_ascii_alphanumeric() && !"._-:".contains(c),
                "_",
            )
        });
        let texts = folder("redfish")
            .chain(folder("hosts"))
            .chain(folder("tools"))
            .map(|path| Ok((path.display().to_string(), source(path)?.text)));
        templates
            .add_raw_templates(texts.collect::<Result<Vec<_>, String>>()?)
            .map_err(|error| chain(&error))?;

        let machines = folder("machines")
            .filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)));
        let machines = machines
            .map(|(name, path)| Ok((name, parsed(path)?)))
            .collect::<Result<_, String>>()?;
        let faults: IndexMap<String, Fault> = parsed(Path::new("faults.yaml"))?;
        Ok(Self {
            templates,
            machines,
            faults: faults
                .into_iter()
                .map(|(name, fault)| fault.named(name))
                .collect(),
        })
    }

    /// An HGX server is a vendor's own if its baseline pins that vendor's model.
    pub(super) fn machine_for(
        &self,
        role: Role,
        baseline: Option<&Baseline>,
    ) -> Result<Values, String> {
        let values = self.platform_for(role, baseline)?;
        let pin = baseline
            .and_then(|baseline| baseline.hardware.model.as_ref())
            .filter(|_| values.is("tree", "server"));
        let is_pinned = |vendor: &&Value| {
            pin.zip(vendor["model"].as_str())
                .is_some_and(|(pin, model)| pin.allows(model) == Some(true))
        };
        let vendor = VENDORS
            .iter()
            .filter_map(|name| self.machines.get(*name))
            .find(is_pinned);
        Ok(vendor
            .into_iter()
            .fold(values, |values, vendor| Values(merged(values.0, vendor))))
    }

    fn platform_for(&self, role: Role, baseline: Option<&Baseline>) -> Result<Values, String> {
        let Some(baseline) = baseline.filter(|_| role == Role::Compute) else {
            return self.machine(&if role == Role::Compute {
                SERVERS[0].into()
            } else {
                role.to_string()
            });
        };
        if let Some(name) = baseline
            .platform()
            .filter(|name| self.machines.contains_key(*name))
        {
            return self.machine(name);
        }
        let allows = |pin: &Option<Pin>, value: Option<&str>| {
            pin.as_ref()
                .zip(value)
                .is_some_and(|(pin, value)| pin.allows(value) == Some(true))
        };
        let servers = SERVERS
            .iter()
            .map(|name| self.machine(name))
            .collect::<Result<Vec<_>, _>>()?;
        let by_model = servers
            .iter()
            .find(|values| allows(&baseline.hardware.model, values.text("model")));
        let by_gpu = servers
            .iter()
            .find(|values| allows(&baseline.gpu.model, values.text("gpu.model")));
        Ok(by_model.or(by_gpu).unwrap_or(&servers[0]).clone())
    }

    pub(super) fn machine(&self, name: &str) -> Result<Values, String> {
        let missing = || format!("bmc-mocks/machines has no `{name}`, or none that it extends");
        let parent = |layer: &&Value| self.machines.get(layer["extends"].as_str()?);
        let layers: Vec<&Value> = std::iter::successors(self.machines.get(name), parent)
            .take(self.machines.len())
            .collect();
        let mut values = layers
            .into_iter()
            .rev()
            .cloned()
            .reduce(|base, over| merged(base, &over))
            .ok_or_else(missing)?;
        for key in ["firmware", "ports"] {
            if let Some(Value::Object(entries)) = values.get_mut(key) {
                *entries = with_ranges_expanded(entries)?;
            }
        }
        Ok(Values(values))
    }

    pub(super) fn render(&self, template: &str, values: &Values) -> Result<String, String> {
        let context = Context::from_serialize(&values.expanded());
        context
            .and_then(|context| self.templates.render(template, &context))
            .map_err(|error| chain(&error))
    }
}

fn with_ranges_expanded(entries: &Map<String, Value>) -> Result<Map<String, Value>, String> {
    let mut expanded = Map::new();
    for (pattern, value) in entries.iter().filter(|(_, value)| !value.is_null()) {
        expanded.extend(
            range::expand(pattern)?
                .into_iter()
                .map(|name| (name, value.clone())),
        );
    }
    Ok(expanded)
}

fn source(name: &Path) -> Result<Source, String> {
    let own = Path::new("bmc-mocks").join(name);
    if own.exists() {
        return Source::read(&own).map_err(|error| error.to_string());
    }
    let text = FILES
        .get_file(name)
        .and_then(|file| file.contents_utf8())
        .ok_or("a built-in mock is missing")?;
    Ok(Source::of(format!("built-in {}", own.display()), text))
}

fn parsed<T: serde::de::DeserializeOwned>(name: &Path) -> Result<T, String> {
    yaml::parse(&source(name)?).map_err(|error| error.to_string())
}
