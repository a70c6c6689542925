//! The firmware's own tables: BIOS, product and serial.

use super::probe::{Outputs, Probe, files};
use crate::facts::{meaningful, real_serial};
use crate::model::reading::Reading;

pub static PROBE: Probe = Probe::new(
    "dmi",
    "cd /sys/class/dmi/id 2>/dev/null || exit 127; grep -H . bios_version bios_date bios_vendor product_name; true",
)
.from("DMI tables (/sys/class/dmi)");

pub static SERIAL: Probe = Probe::new(
    "serial",
    "[ -d /sys/class/dmi/id ] || exit 127; $SUDO cat /sys/class/dmi/id/product_serial /sys/class/dmi/id/board_serial",
)
.from("DMI tables (/sys/class/dmi)")
.needs_root(&["/usr/bin/cat /sys/class/dmi/id/product_serial /sys/class/dmi/id/board_serial"]);

#[derive(Debug)]
pub struct Dmi {
    pub bios_version: Option<String>,
    pub bios_date: Option<String>,
    pub bios_vendor: Option<String>,
    pub product: Option<String>,
}

pub fn read(outputs: &Outputs<'_>) -> Reading<Dmi> {
    let text = outputs.stdout(&PROBE)?;
    let field = |name| {
        files(text, "")
            .find(|(file, _)| *file == name)
            .and_then(|(_, value)| meaningful(value))
            .map(Into::into)
    };
    Ok(Dmi {
        bios_version: field("bios_version"),
        bios_date: field("bios_date"),
        bios_vendor: field("bios_vendor"),
        product: field("product_name"),
    })
}

/// The product's serial or, where the factory left that blank, the board's.
pub fn serial(outputs: &Outputs<'_>) -> Reading<Option<String>> {
    // Firmware with no table for the board has no file for its serial, and cat then fails.
    match outputs
        .finished(&SERIAL)?
        .1
        .stdout
        .lines()
        .find_map(real_serial)
    {
        Some(serial) => Ok(Some(serial.into())),
        None => outputs.stdout(&SERIAL).and(Ok(None)),
    }
}
