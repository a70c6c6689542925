//! Versions of CUDA, the container toolkit and OFED.

use serde_json::Value;

use super::Version;
use super::probe::{Outputs, Probe};
use crate::facts::json::Lenient;
use crate::model::reading::Reading;

/// The toolkit on disk. nvidia-smi's "CUDA version" is only the newest that the driver can run.
pub static CUDA: Probe = Probe::new(
    "cuda",
    "if command -v nvcc >/dev/null; then nvcc --version; else cat /usr/local/cuda/version.json 2>/dev/null || exit 127; fi",
);
pub static CONTAINER_TOOLKIT: Probe = Probe::new("container-toolkit", "nvidia-ctk --version");
pub static OFED: Probe = Probe::new("ofed", "ofed_info -s");

pub fn cuda(outputs: &Outputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_there(&CUDA, |text| {
        let full = match text.split_once(", V") {
            Some((_, rest)) => rest.split_whitespace().next()?.to_owned(),
            None => serde_json::from_str::<Value>(text).ok()?["cuda"]["version"].scalar()?,
        };
        Some(Version::with_alias(
            &full,
            &full.split('.').take(2).collect::<Vec<_>>().join("."),
        ))
    })
}

pub fn container_toolkit(outputs: &Outputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_there(&CONTAINER_TOOLKIT, |text| {
        Some(
            text.split_once("version ")?
                .1
                .split_whitespace()
                .next()?
                .into(),
        )
    })
}

/// From `MLNX_OFED_LINUX-24.10-0.6.8.0:` or `OFED-internal-25.07-0.9.7:`.
pub fn ofed(outputs: &Outputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_there(&OFED, |text| {
        let name = text.split_whitespace().next()?.trim_end_matches(':');
        Some(Version::with_alias(
            &name[name.find(|c: char| c.is_ascii_digit())?..],
            name,
        ))
    })
}
