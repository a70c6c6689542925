//! Reads the versions of the CUDA toolkit, NVIDIA's container toolkit and OFED.

use serde_json::Value;

use super::outputs::ProbeOutputs;
use super::probe::Probe;
use super::version::Version;
use crate::facts::json::Lenient;
use crate::model::reading::Reading;

/// Prints the version of the CUDA toolkit on disk.
///
/// nvidia-smi's "CUDA version" cannot be used, as it is only the newest that the driver can run.
pub static CUDA: Probe = Probe::new(
    "cuda",
    "if command -v nvcc >/dev/null; then nvcc --version; \
     else cat /usr/local/cuda/version.json 2>/dev/null || exit 127; fi",
);

/// Prints the version of NVIDIA's container toolkit.
pub static CONTAINER_TOOLKIT: Probe = Probe::new("container-toolkit", "nvidia-ctk --version");

/// Prints the version of the OFED network drivers.
pub static OFED: Probe = Probe::new("ofed", "ofed_info -s");

/// The CUDA toolkit's version, such as `12.8.93`, with the alias `12.8`. `None` if not installed.
pub fn cuda(outputs: &ProbeOutputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_present(&CUDA, |text| {
        let full = full_cuda_version(text)?;
        let major_and_minor: Vec<&str> = full.split('.').take(2).collect();
        Some(Version::with_alias(&full, &major_and_minor.join(".")))
    })
}

/// Reads nvcc's `release 12.8, V12.8.93`, or else the toolkit's `version.json`.
fn full_cuda_version(text: &str) -> Option<String> {
    if let Some((_, rest)) = text.split_once(", V") {
        return rest.split_whitespace().next().map(str::to_owned);
    }
    let versions: Value = serde_json::from_str(text).ok()?;
    versions["cuda"]["version"].scalar()
}

/// The container toolkit's version. `None` if it is not installed.
pub fn container_toolkit(outputs: &ProbeOutputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_present(&CONTAINER_TOOLKIT, |text| {
        let (_, rest) = text.split_once("version ")?;
        rest.split_whitespace().next().map(Version::from)
    })
}

/// OFED's version, with its whole name as an alias. `None` if it is not installed.
///
/// The output is, for example, `MLNX_OFED_LINUX-24.10-0.6.8.0:` or `OFED-internal-25.07-0.9.7:`.
pub fn ofed(outputs: &ProbeOutputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_present(&OFED, |text| {
        let name = text.split_whitespace().next()?.trim_end_matches(':');
        let first_digit = name.find(|c: char| c.is_ascii_digit())?;
        Some(Version::with_alias(&name[first_digit..], name))
    })
}
