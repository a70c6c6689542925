//! Finds where a loaded device was written in its inventory file.

use std::collections::HashMap;

use crate::config::device::Device;
use crate::config::import::{DeviceRecord, Field};
use crate::config::problem::Place;

/// An inventory's records by device name. A `Device` does not know its own line, but a record does.
pub struct DevicePlaces<'a> {
    file: &'a str,
    records: HashMap<&'a str, &'a DeviceRecord>,
}

impl<'a> DevicePlaces<'a> {
    /// Indexes the records that were read from the inventory with the label `file`.
    pub fn new(file: &'a str, records: &'a [DeviceRecord]) -> Self {
        let by_name = records.iter().map(|record| (record.name(), record));
        Self {
            file,
            records: by_name.collect(),
        }
    }

    /// Where a field of the device is written, or else the file as a whole.
    pub fn of(&self, device: &Device, field: Field) -> Place {
        match self.records.get(device.name.as_str()) {
            Some(record) => record.place_of(field).clone(),
            None => Place::in_file(self.file),
        }
    }
}
