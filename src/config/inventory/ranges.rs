//! Expands the ranges of one inventory entry, so that each of its devices gets one value.

use std::net::Ipv4Addr;

use serde_saphyr::{Location, Spanned};

use super::file::PerDevice;
use crate::config::access::Address;
use crate::config::error::ConfigError;
use crate::config::source::Source;
use crate::model::range::{self, MOST_NAMES};
use crate::model::text::count;

/// Expands a range such as `a-n[01-18]`, and parses each of its values.
pub(super) fn expand<T: TryFrom<String, Error = String>>(
    pattern: &Spanned<String>,
    source: &Source,
) -> Result<Vec<T>, ConfigError> {
    let error = |message: String| source.error(pattern.referenced, message);
    let texts = range::expand(pattern.value.trim()).map_err(error)?;
    texts
        .into_iter()
        .map(|text| T::try_from(text).map_err(error))
        .collect()
}

/// The error for the entry that takes an inventory over the limit on devices.
pub(super) fn too_many_devices(entry: Location, source: &Source) -> ConfigError {
    let message = format!("this inventory has more than {MOST_NAMES} devices; split the file");
    source.error(entry, message)
}

/// Expands the keys of an entry whose name stands for `device_count` devices. Every list that it
/// returns has exactly that length.
pub(super) struct EntryRanges<'a> {
    pub source: &'a Source,
    pub device_count: usize,
}

impl EntryRanges<'_> {
    /// The addresses in a range, for `bmc.address` or `ssh.address`.
    pub fn addresses(&self, pattern: &Spanned<String>) -> Result<Vec<Address>, ConfigError> {
        let addresses = expand(pattern, self.source)?;
        self.require_one_each(addresses, "address", pattern.referenced)
    }

    /// The addresses in a range that may hold only bare IPv4 addresses.
    pub fn ipv4_addresses(&self, pattern: &Spanned<String>) -> Result<Vec<Ipv4Addr>, ConfigError> {
        let mut addresses = Vec::new();
        for address in expand::<Address>(pattern, self.source)? {
            let Ok(ipv4) = address.to_string().parse() else {
                let message = "write IPv4 addresses, with no prefix";
                return Err(self.source.error(pattern.referenced, message));
            };
            addresses.push(ipv4);
        }
        self.require_one_each(addresses, "address", pattern.referenced)
    }

    /// The values in a range or a list of ranges. `noun` names one value in errors.
    pub fn texts(&self, written: &PerDevice, noun: &str) -> Result<Vec<String>, ConfigError> {
        let error = |message: String| self.source.error(written.referenced, message);
        let mut texts = Vec::new();
        for pattern in written.value.clone().into_list() {
            let pattern = pattern.trim();
            // Stopping as soon as there are too many keeps a list of large ranges from filling
            // memory.
            if pattern.is_empty() || texts.len() > self.device_count {
                return Err(error(format!(
                    "give one {noun} for each device, none of them empty"
                )));
            }
            texts.extend(range::expand(pattern).map_err(error)?);
        }
        self.require_one_each(texts, noun, written.referenced)
    }

    fn require_one_each<T>(
        &self,
        values: Vec<T>,
        noun: &str,
        location: Location,
    ) -> Result<Vec<T>, ConfigError> {
        if values.len() == self.device_count {
            return Ok(values);
        }
        let message = format!(
            "the name expands to {}, but the {noun} expands to {}; give one {noun} for each device",
            count(self.device_count, "device"),
            count(values.len(), "value"),
        );
        Err(self.source.error(location, message))
    }
}
