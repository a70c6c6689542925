//! Reads the BIOS version, the product name and the serial number from the firmware's DMI tables.

use super::lines::file_content;
use super::outputs::ProbeOutputs;
use super::probe::Probe;
use crate::facts::placeholders::{meaningful, real_serial};
use crate::model::reading::Reading;

const TOOL: &str = "DMI tables (/sys/class/dmi)";

/// Prints the DMI fields that any user may read, each as `name:value`.
pub static PROBE: Probe = Probe::new(
    "dmi",
    "cd /sys/class/dmi/id 2>/dev/null || exit 127; \
     grep -H . bios_version bios_date bios_vendor product_name; true",
)
.needs_tool(TOOL);

/// Prints the product's serial and then the board's. Only root may read them.
pub static SERIAL: Probe = Probe::new(
    "serial",
    "[ -d /sys/class/dmi/id ] || exit 127; \
     $SUDO cat /sys/class/dmi/id/product_serial /sys/class/dmi/id/board_serial",
)
.needs_tool(TOOL)
.needs_root(&["/usr/bin/cat /sys/class/dmi/id/product_serial /sys/class/dmi/id/board_serial"]);

/// What the DMI tables say. A field is `None` if it is missing, or holds a placeholder.
#[derive(Debug)]
pub struct Dmi {
    pub bios_version: Option<String>,
    pub bios_date: Option<String>,
    pub bios_vendor: Option<String>,
    /// The machine's model.
    pub product: Option<String>,
}

/// Reads the fields that need no root.
pub fn read(outputs: &ProbeOutputs<'_>) -> Reading<Dmi> {
    let text = outputs.stdout(&PROBE)?;
    let field = |name: &str| meaningful(file_content(text, name)?).map(str::to_owned);
    Ok(Dmi {
        bios_version: field("bios_version"),
        bios_date: field("bios_date"),
        bios_vendor: field("bios_vendor"),
        product: field("product_name"),
    })
}

/// The product's serial or, if the factory left that blank, the board's. `None` if both are blank.
pub fn serial(outputs: &ProbeOutputs<'_>) -> Reading<Option<String>> {
    // The exit status is ignored at first. Firmware with no table for the board has no file for the
    // board's serial, so cat fails after it has printed the product's.
    let exit = outputs.exit(&SERIAL)?;
    if let Some(serial) = exit.stdout.lines().find_map(real_serial) {
        return Ok(Some(serial.into()));
    }
    // Only a probe that succeeded shows that there is no serial.
    outputs.stdout(&SERIAL)?;
    Ok(None)
}
