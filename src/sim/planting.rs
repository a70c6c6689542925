//! Works out which faults go on which devices, from `--fault DEVICES:NAME`.

use std::collections::HashMap;

use super::faults::Fault;
use super::firmware;
use super::mocks::Mocks;
use super::values::Values;
use crate::config::catalogue::{Catalogue, Package};
use crate::config::device::Device;
use crate::config::targets;
use crate::model::name::{Name, Role};
use crate::model::text::{did_you_mean, glob};

/// Something wrong with a device, as the user named it.
#[derive(Clone)]
pub enum PlantedFault<'a> {
    /// An entry of `faults.yaml`.
    Listed(&'a Fault),
    /// `runs=GLOB`: the device has the versions of those of these packages that are for its model.
    Runs {
        name: &'a str,
        packages: Vec<&'a Package>,
    },
}

impl<'a> PlantedFault<'a> {
    fn named(name: &'a str, mocks: &'a Mocks, catalogue: &'a Catalogue) -> Result<Self, String> {
        if let Some(fault) = mocks.fault(name) {
            return Ok(Self::Listed(fault));
        }
        if let Some(pattern) = name.strip_prefix("runs=") {
            let all = catalogue.packages.iter();
            let packages = all
                .filter(|package| glob(pattern, package.name.as_str()))
                .collect();
            return Ok(Self::Runs { name, packages });
        }
        let hint = did_you_mean(name, mocks.faults.iter().map(|fault| fault.name.as_str()));
        Err(format!(
            "there is no fault `{name}` (`bringup sim faults` lists them){hint}"
        ))
    }

    /// The name that the user gave.
    pub fn name(&self) -> &str {
        match self {
            Self::Listed(fault) => &fault.name,
            Self::Runs { name, .. } => name,
        }
    }

    /// Whether it can be planted in the mock that is named after a role.
    fn fits(&self, role: Role, mocks: &Mocks) -> bool {
        let mock = mocks.machine(&role.to_string());
        mock.is_ok_and(|mut values| self.apply(&mut values).is_ok())
    }

    /// Changes the machine's values, or says why the fault does not fit the machine.
    pub fn apply(&self, values: &mut Values) -> Result<(), String> {
        match self {
            Self::Listed(fault) => fault.apply(values),
            Self::Runs { name, packages } => {
                let mut own = packages.clone();
                own.retain(|package| firmware::fits(values, package));
                if own.is_empty() {
                    return Err(format!(
                        "`{name}` names no package of the catalogue for this model"
                    ));
                }
                for package in own {
                    firmware::install(values, package);
                }
                Ok(())
            }
        }
    }
}

/// The faults of each device, from `DEVICES:NAME` as the user wrote them.
pub fn by_device<'a>(
    written: &'a [String],
    inventory: &[Device],
    mocks: &'a Mocks,
    catalogue: &'a Catalogue,
) -> Result<HashMap<Name, Vec<PlantedFault<'a>>>, String> {
    let mut faults: HashMap<Name, Vec<PlantedFault<'a>>> = HashMap::new();
    for text in written {
        let Some((devices, name)) = text.rsplit_once(':') else {
            return Err(format!("`{text}` is not a fault; write DEVICE:NAME"));
        };
        let fault = PlantedFault::named(name.trim(), mocks, catalogue)?;
        let mut chosen = targets::select_listed(inventory, &[devices.into()], &[])?;
        // A fault of a rack's machines passes over the PDUs and CDUs that it does not fit.
        let is_equipment = |device: &&Device| device.role.is_facility_equipment();
        if !chosen.iter().all(is_equipment) {
            chosen.retain(|device| !is_equipment(device) || fault.fits(device.role, mocks));
        }
        for device in chosen {
            faults
                .entry(device.name.clone())
                .or_default()
                .push(fault.clone());
        }
    }
    Ok(faults)
}
