//! Resolves an entry's `readings` into a command for each of its devices.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use serde_saphyr::Spanned;

use super::file::{DeviceEntry, ReadingsSettings};
use super::ranges::EntryRanges;
use crate::config::access::{Address, PasswordSource, ReadingsAccess, ReadingsCommand, Route};
use crate::config::device::Device;
use crate::config::error::ConfigError;
use crate::config::source::{Source, expand_home};
use crate::config::yaml::TextOr;
use crate::model::name::Name;

/// An argument that stands for the device's name.
const NAME: &str = "{name}";
/// An argument that stands for the device's address.
const ADDRESS: &str = "{address}";
/// A command that hangs for longer would keep the news of a leak from a rack under load.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(300);

/// Gives each of an entry's `devices` its command, if the entry has one.
///
/// The command takes the place of Redfish. Of a `bmc` section only the address is then used, so a
/// login that the defaults give to every BMC is never sent to such a device.
pub(super) fn set_commands(
    devices: &mut [Device],
    entry: &DeviceEntry,
    source: &Source,
) -> Result<(), ConfigError> {
    let Some(written) = &entry.readings else {
        return Ok(());
    };
    let error = |message: String| source.error(written.referenced, message);
    if !entry.role.is_facility_equipment() {
        let message = "only a pdu or a cdu has `readings`; correct the `role`, or remove it";
        return Err(error(message.into()));
    }
    let settings = &written.value;
    let (program, arguments) =
        split_command(settings).map_err(|why| source.error(settings.command.referenced, why))?;
    let timeout = timeout_of(settings).map_err(error)?;
    let addresses = addresses_of(devices, settings.address.as_ref(), source)?;

    for (device, address) in devices.iter_mut().zip(addresses) {
        let command = ReadingsCommand {
            program: expand_home(Path::new(program)),
            arguments: fill_in(arguments, &device.name, address.as_ref()).map_err(error)?,
            folder: folder_of(source),
            secrets: secrets_of(settings, &device.name, source).map_err(error)?,
            timeout,
        };
        device.readings = Some(ReadingsAccess {
            address,
            command: Some(command),
        });
        device.bmc = None;
        // The command runs where bringup does, so nothing logs in to a jump host for it.
        device.route = Route::Direct;
    }
    Ok(())
}

/// The program and its arguments.
fn split_command(settings: &ReadingsSettings) -> Result<(&str, &[String]), &'static str> {
    const NO_PROGRAM: &str = "`command` names no program; write `[PROGRAM, ARGUMENT, ...]`";
    match &settings.command.value {
        TextOr::Text(line) if line.contains(char::is_whitespace) => Err(
            "no shell reads `command`, so write it as a list: `[PROGRAM, ARGUMENT, ...]`, or \
             `[sh, -c, 'LINE']`",
        ),
        TextOr::Text(program) if !program.is_empty() => Ok((program, &[])),
        TextOr::Text(_) => Err(NO_PROGRAM),
        TextOr::Other(words) => match words.split_first() {
            Some((program, arguments)) if !program.is_empty() => Ok((program, arguments)),
            _ => Err(NO_PROGRAM),
        },
    }
}

fn timeout_of(settings: &ReadingsSettings) -> Result<Option<Duration>, String> {
    let Some(seconds) = *settings.timeout else {
        return Ok(None);
    };
    match Duration::try_from_secs_f64(seconds.0) {
        Ok(timeout) if !timeout.is_zero() && timeout <= LONGEST_TIMEOUT => Ok(Some(timeout)),
        _ => Err(format!(
            "give `readings` a `timeout` of more than 0 s and at most {} s",
            LONGEST_TIMEOUT.as_secs()
        )),
    }
}

/// Each device's share of `readings.address`, or else its `bmc.address`.
fn addresses_of(
    devices: &[Device],
    pattern: Option<&Spanned<String>>,
    source: &Source,
) -> Result<Vec<Option<Address>>, ConfigError> {
    let Some(pattern) = pattern else {
        let bmc_address = |device: &Device| Some(device.bmc.as_ref()?.address.clone());
        return Ok(devices.iter().map(bmc_address).collect());
    };
    let ranges = EntryRanges {
        source,
        device_count: devices.len(),
    };
    Ok(ranges.addresses(pattern)?.into_iter().map(Some).collect())
}

/// Puts the device's name and address in the place of the arguments that stand for them. Only a
/// whole argument is replaced, so that nothing is ever pasted into a script.
fn fill_in(
    arguments: &[String],
    name: &Name,
    address: Option<&Address>,
) -> Result<Vec<String>, String> {
    let mut filled = Vec::new();
    for argument in arguments {
        filled.push(match (argument.as_str(), address) {
            (NAME, _) => name.to_string(),
            (ADDRESS, Some(address)) => address.to_string(),
            (ADDRESS, None) => {
                return Err(format!(
                    "the command takes `{ADDRESS}`, but `readings` has no `address`; add one"
                ));
            }
            _ => argument.clone(),
        });
    }
    Ok(filled)
}

fn secrets_of(
    settings: &ReadingsSettings,
    device: &Name,
    source: &Source,
) -> Result<IndexMap<String, PasswordSource>, String> {
    let mut secrets = IndexMap::new();
    for (variable, place) in &settings.secrets {
        if !is_variable_name(variable) {
            return Err(
                "each key of `secrets` names an environment variable, so use only letters, digits \
                 and `_`, as in `SNMP_COMMUNITY`"
                    .into(),
            );
        }
        let place = place.clone().relative_to(source).for_device(device);
        secrets.insert(variable.clone(), place);
    }
    Ok(secrets)
}

fn is_variable_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The folder of an inventory that was given by its bare file name is empty.
fn folder_of(source: &Source) -> PathBuf {
    match &source.folder {
        Some(folder) if !folder.as_os_str().is_empty() => folder.clone(),
        _ => ".".into(),
    }
}
