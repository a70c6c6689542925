//! Named faults, which are changes to a machine's values.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mocks::Mocks;
use super::values::Values;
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

/// The faults for each device, from `DEVICES:NAME` as the user wrote them.
pub fn plant<'a>(
    written: &[String],
    inventory: &[Device],
    mocks: &'a Mocks,
) -> Result<HashMap<Name, Vec<&'a Fault>>, String> {
    let mut planted: HashMap<Name, Vec<&Fault>> = HashMap::new();
    for text in written {
        let (devices, name) = text.rsplit_once(':').ok_or(format!("`{text}` is not a fault; write DEVICE:NAME"))?;
        let fault = mocks.faults.iter().find(|fault| fault.name == name.trim()).ok_or_else(|| {
            let hint = did_you_mean(name, mocks.faults.iter().map(|fault| fault.name.as_str()));
            format!("there is no fault `{name}` (`bringup sim faults` lists them){hint}")
        })?;
        for device in targets::select(inventory, &[devices.into()], &[])? {
            planted.entry(device.name.clone()).or_default().push(fault);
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
        let unfit = || format!("the fault `{}` does not fit this device, which has no such part", self.name);
        if self.needs.as_ref().is_some_and(|path| locate(values, path).is_none()) {
            return Err(unfit());
        }
        for (path, wanted) in &self.set {
            let (keys, now) = locate(values, path).ok_or_else(unfit)?;
            let wanted = now.as_bool().filter(|_| wanted == "flip").map_or_else(|| wanted.clone(), |on| (!on).into());
            if wanted == *now {
                return Err(format!("the fault `{}` changes nothing, as {path} is already {wanted}", self.name));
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
            values.resolved(&here["count"]).as_u64().filter(|count| *count > 0)?;
            keys.push(pattern.into());
        } else {
            let (key, value) = here.as_object()?.iter().find(|(key, _)| glob(pattern, key))?;
            keys.push(key.clone());
            here = value;
        }
    }
    Some((keys, values.resolved(here))).filter(|(_, value)| !value.is_null())
}
