//! Named faults, which are changes to a machine's values.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::firmware;
use super::mocks::Mocks;
use super::values::Values;
use crate::config::catalogue::{Catalogue, Package};
use crate::config::device::Device;
use crate::config::targets;
use crate::model::finding::Status;
use crate::model::name::Name;
use crate::model::text::{did_you_mean, glob};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    #[serde(default)]
    pub name: String,
    pub about: String,
    /// None for trouble that bringup should survive.
    pub gives: Option<Gives>,
    #[serde(skip_serializing)]
    needs: Option<String>,
    #[serde(skip_serializing)]
    set: IndexMap<String, Value>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gives {
    pub check: String,
    pub status: Status,
}

/// Something wrong with a device, as the user named it.
#[derive(Clone)]
pub enum Planted<'a> {
    Fault(&'a Fault),
    /// `runs=GLOB`: it has the versions of those of these packages that are for its model.
    Runs(&'a str, Vec<&'a Package>),
}

impl Planted<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Fault(fault) => &fault.name,
            Self::Runs(name, _) => name,
        }
    }

    pub fn apply(&self, values: &mut Values) -> Result<(), String> {
        let packages = match self {
            Self::Fault(fault) => return fault.apply(values),
            Self::Runs(_, packages) => packages,
        };
        let own: Vec<_> = packages
            .iter()
            .filter(|package| {
                values
                    .text("model")
                    .is_some_and(|model| package.fits(model))
            })
            .collect();
        own.iter()
            .for_each(|package| firmware::install(values, package));
        if own.is_empty() {
            Err(format!(
                "`{}` names no package of the catalogue for this model",
                self.name()
            ))
        } else {
            Ok(())
        }
    }
}

/// The faults for each device, from `DEVICES:NAME` as the user wrote them.
pub fn plant<'a>(
    written: &'a [String],
    inventory: &[Device],
    mocks: &'a Mocks,
    catalogue: &'a Catalogue,
) -> Result<HashMap<Name, Vec<Planted<'a>>>, String> {
    let mut planted: HashMap<Name, Vec<Planted<'a>>> = HashMap::new();
    for text in written {
        let (devices, name) = text
            .rsplit_once(':')
            .ok_or(format!("`{text}` is not a fault; write DEVICE:NAME"))?;
        let packages = |pattern| {
            catalogue
                .packages
                .iter()
                .filter(|package| glob(pattern, package.name.as_str()))
                .collect()
        };
        let runs = name
            .trim()
            .strip_prefix("runs=")
            .map(|pattern| Planted::Runs(name.trim(), packages(pattern)));
        let fault = mocks
            .faults
            .iter()
            .find(|fault| fault.name == name.trim())
            .map(Planted::Fault)
            .or(runs)
            .ok_or_else(|| {
                let hint = did_you_mean(name, mocks.faults.iter().map(|fault| fault.name.as_str()));
                format!("there is no fault `{name}` (`bringup sim faults` lists them){hint}")
            })?;
        for device in targets::select(inventory, &[devices.into()], &[])? {
            planted
                .entry(device.name.clone())
                .or_default()
                .push(fault.clone());
        }
    }
    Ok(planted)
}

impl Fault {
    pub(super) fn named(self, name: String) -> Self {
        Self { name, ..self }
    }

    /// A fault that cannot be planted is an error, or the run would pass and seem to have missed it.
    pub(super) fn apply(&self, values: &mut Values) -> Result<(), String> {
        let unfit = || {
            format!(
                "the fault `{}` does not fit this device, which has no such part",
                self.name
            )
        };
        if self
            .needs
            .as_ref()
            .is_some_and(|path| locate(values, path).is_none())
        {
            return Err(unfit());
        }
        for (path, wanted) in &self.set {
            let (keys, now) = locate(values, path).ok_or_else(unfit)?;
            let wanted = now
                .as_bool()
                .filter(|_| wanted == "flip")
                .map_or_else(|| wanted.clone(), |on| (!on).into());
            if wanted == *now {
                return Err(format!(
                    "the fault `{}` changes nothing, as {path} is already {wanted}",
                    self.name
                ));
            }
            *values.slot(keys.iter().map(String::as_str)) = wanted;
        }
        Ok(())
    }
}

/// The keys that `path` stands for, and the value there now.
fn locate<'a>(values: &'a Values, path: &str) -> Option<(Vec<String>, &'a Value)> {
    let (mut keys, mut here) = (Vec::new(), &values.0);
    for pattern in path.split('.') {
        if pattern == "last" {
            values
                .resolved(&here["count"])
                .as_u64()
                .filter(|count| *count > 0)?;
            keys.push(pattern.into());
        } else {
            let (key, value) = here
                .as_object()?
                .iter()
                .find(|(key, _)| glob(pattern, key))?;
            keys.push(key.clone());
            here = value;
        }
    }
    Some((keys, values.resolved(here))).filter(|(_, value)| !value.is_null())
}
