//! The GPU driver's kernel module: the one that runs, and the one that the next boot will load.

use super::probe::{Outputs, Probe, files, pairs};
use crate::model::reading::Reading;

pub static LOADED: Probe = Probe::new(
    "driver-loaded",
    "cd /sys/module/nvidia 2>/dev/null || exit 127; grep -H '' version taint",
);
pub static INSTALLED: Probe = Probe::new("driver-installed", "modinfo nvidia").from("kmod");

#[derive(Debug)]
pub struct Loaded {
    pub version: String,
    /// The kernel found no signature that it trusts.
    pub unsigned: bool,
}

#[derive(Debug)]
pub struct Installed {
    pub version: String,
    pub signer: Option<String>,
}

pub fn loaded(outputs: &Outputs<'_>) -> Reading<Option<Loaded>> {
    outputs.parsed_if_there(&LOADED, |text| {
        let field = |name| {
            files(text, "")
                .find(|(file, _)| *file == name)
                .map(|(_, value)| value)
        };
        Some(Loaded {
            version: field("version")?.into(),
            unsigned: field("taint")?.contains('E'),
        })
    })
}

pub fn installed(outputs: &Outputs<'_>) -> Reading<Option<Installed>> {
    if matches!(outputs.finished(&INSTALLED)?, (1, output) if output.stderr.contains("not found")) {
        return Ok(None);
    }
    outputs.parsed(&INSTALLED, |text| {
        let fields = pairs(text, ':');
        let signer = fields
            .get("signer")
            .filter(|signer| !signer.is_empty())
            .map(ToString::to_string);
        Some(Some(Installed {
            version: fields.get("version")?.to_string(),
            signer,
        }))
    })
}
