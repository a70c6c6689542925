//! Reads the GPU driver's kernel module: the one that runs, and the one that the next boot loads.

use super::lines::{file_content, pairs};
use super::outputs::ProbeOutputs;
use super::probe::Probe;
use crate::model::reading::Reading;

/// Prints the version and the taint flags of the running module.
pub static LOADED: Probe = Probe::new(
    "driver-loaded",
    "cd /sys/module/nvidia 2>/dev/null || exit 127; grep -H '' version taint",
);

/// Describes the module that is on disk for the running kernel.
pub static INSTALLED: Probe = Probe::new("driver-installed", "modinfo nvidia").needs_tool("kmod");

/// The kernel's taint flag for a module without a signature that it trusts.
const UNSIGNED_TAINT: char = 'E';

/// The module that is running.
#[derive(Debug)]
pub struct LoadedDriver {
    pub version: String,
    /// Whether the kernel found no signature on it that it trusts.
    pub unsigned: bool,
}

/// The module on disk, which the next boot will load.
#[derive(Debug)]
pub struct InstalledDriver {
    pub version: String,
    /// The name of the key that signed it, if it is signed.
    pub signer: Option<String>,
}

/// The running module. `None` if it is not loaded.
pub fn loaded(outputs: &ProbeOutputs<'_>) -> Reading<Option<LoadedDriver>> {
    outputs.parsed_if_present(&LOADED, |text| {
        Some(LoadedDriver {
            version: file_content(text, "version")?.into(),
            unsigned: file_content(text, "taint")?.contains(UNSIGNED_TAINT),
        })
    })
}

/// The module on disk. `None` if there is none for the running kernel.
pub fn installed(outputs: &ProbeOutputs<'_>) -> Reading<Option<InstalledDriver>> {
    let exit = outputs.exit(&INSTALLED)?;
    if exit.status == 1 && exit.stderr.contains("not found") {
        return Ok(None);
    }
    outputs.parsed(&INSTALLED, parse_modinfo).map(Some)
}

fn parse_modinfo(text: &str) -> Option<InstalledDriver> {
    let fields = pairs(text, ':');
    let signer = fields.get("signer").filter(|signer| !signer.is_empty());
    Some(InstalledDriver {
        version: fields.get("version")?.to_string(),
        signer: signer.map(ToString::to_string),
    })
}
