//! The operating system, its kernel and its packages.

use super::Version;
use super::probe::{Outputs, Probe, pairs};
use crate::model::reading::Reading;

pub static RELEASE: Probe = Probe::new("os-release", "cat /etc/os-release");
pub static DGX_RELEASE: Probe = Probe::new(
    "dgx-release",
    "[ -e /etc/dgx-release ] || exit 127; cat /etc/dgx-release",
)
.from("DGX OS");
pub static KERNEL: Probe = Probe::new("kernel", "uname -r");
pub static CMDLINE: Probe = Probe::new("cmdline", "cat /proc/cmdline");
pub static MODULES: Probe = Probe::new("modules", "ls /sys/module");
/// All of them, so that a saved run can be judged against another baseline.
pub static PACKAGES: Probe = Probe::new(
    "packages",
    r"if [ -s /var/lib/dpkg/status ]; then dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\n'; else rpm -qa --qf 'installed %{NAME} %{VERSION}-%{RELEASE}\n'; fi",
)
.from("dpkg or rpm");

pub fn release(outputs: &Outputs<'_>) -> Reading<Version> {
    outputs.parsed(&RELEASE, |text| {
        let fields = pairs(text, '=');
        let short = fields
            .get("ID")
            .zip(fields.get("VERSION_ID"))
            .map(|(id, version)| format!("{id} {version}"));
        let mut spellings = fields
            .get("PRETTY_NAME")
            .map(ToString::to_string)
            .into_iter()
            .chain(short);
        Some(Version {
            shown: spellings.next()?,
            aliases: spellings.collect(),
        })
    })
}

/// Updates append a line each, and the build version stays that of the first install.
pub fn dgx_release(outputs: &Outputs<'_>) -> Reading<Option<Version>> {
    outputs.parsed_if_there(&DGX_RELEASE, |text| {
        let fields = pairs(text, '=');
        Some(
            (*fields
                .get("DGX_OTA_VERSION")
                .or(fields.get("DGX_SWBUILD_VERSION"))?)
            .into(),
        )
    })
}

pub fn modules(outputs: &Outputs<'_>) -> Reading<Vec<String>> {
    outputs.parsed(&MODULES, |text| {
        (!text.trim().is_empty()).then(|| text.split_whitespace().map(Into::into).collect())
    })
}

/// Names and versions. dpkg also lists what was removed but not purged.
pub fn packages(outputs: &Outputs<'_>) -> Reading<Vec<(String, String)>> {
    outputs.parsed(&PACKAGES, |text| {
        let installed = text
            .lines()
            .filter_map(|line| line.strip_prefix("installed ")?.split_once(' '));
        let packages: Vec<_> = installed
            .map(|(name, version)| (name.into(), version.into()))
            .collect();
        (!packages.is_empty()).then_some(packages)
    })
}
