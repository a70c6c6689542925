//! A baseline: what a good device looks like. Every key but `schema` is optional.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_saphyr::Spanned;

use super::ConfigError;
use super::pin::Pin;
use super::ports::Network;
use super::source::Source;
use super::yaml::{self, Optional, Switch, Whole};
use crate::model::evidence::Via;
use crate::model::name::{Name, Role};
use crate::model::text::list;
use crate::model::units::{GiB, Watts};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Baseline {
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    /// Its figures are illustrations, and every report says so.
    pub example: Optional<Switch>,
    #[schemars(with = "Optional<String>")]
    platform: Optional<Spanned<String>>,
    /// With `--baseline`, the only role that it applies to.
    pub role: Optional<Role>,
    pub hardware: Hardware,
    pub firmware: Firmware,
    pub bios: IndexMap<String, Pin>,
    pub security: Security,
    pub software: Software,
    pub gpu: Gpu,
    pub pcie: Pcie,
    pub network: Network,
    pub host: Host,
    pub commands: IndexMap<Name, Command>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hardware {
    pub model: Optional<Pin>,
    pub revision: Optional<Pin>,
    pub cpus: Whole<usize>,
    pub memory: Optional<GiB>,
    pub drives: Whole<usize>,
    pub supplies: Whole<usize>,
    pub supplies_needed: Whole<usize>,
    pub fans: Whole<usize>,
    pub leak_detectors: Whole<usize>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Firmware {
    pub bios: Optional<Pin>,
    /// For a host that spells its BIOS version otherwise than its BMC does.
    pub host_bios: Optional<Pin>,
    pub bios_date: Optional<Pin>,
    pub bios_vendor: Optional<Pin>,
    pub bmc: Optional<Pin>,
    pub components: IndexMap<String, Pin>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Security {
    pub secure_boot: Optional<Switch>,
    pub tpm: Optional<Switch>,
    pub signed_modules: Optional<Switch>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Software {
    pub os: Optional<Pin>,
    pub dgx_os: Optional<Pin>,
    pub kernel: Optional<Pin>,
    /// Words that must be there, or with a leading `!` must not.
    pub cmdline: Vec<String>,
    pub driver: Optional<Pin>,
    pub fabric_manager: Optional<Pin>,
    pub cuda: Optional<Pin>,
    pub container_toolkit: Optional<Pin>,
    pub ofed: Optional<Pin>,
    pub nvos: Optional<Pin>,
    pub modules: Vec<String>,
    pub packages: IndexMap<String, Pin>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gpu {
    pub count: Whole<usize>,
    pub model: Optional<Pin>,
    pub vbios: Optional<Pin>,
    pub persistence: Optional<Switch>,
    pub ecc: Optional<Switch>,
    pub mig: Optional<Switch>,
    pub power_limit: Optional<Watts>,
    pub nvlinks: Whole<usize>,
    /// The site's own view of an Xid, in place of ours.
    pub xids: XidRules,
}

pub type XidRules = IndexMap<u32, XidAction>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum XidAction {
    Ignore,
    Warn,
    Fail,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pcie {
    pub gpu_width: Whole<u64>,
    pub gpu_generation: Whole<u64>,
    pub acs: Optional<Switch>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    pub cpu_model: Optional<Pin>,
    pub threads: Whole<usize>,
    pub numa_nodes: Whole<usize>,
    pub memory: Optional<GiB>,
    pub governor: Optional<Pin>,
    pub nvme_drives: Whole<usize>,
    pub nvme_paths: Whole<usize>,
    /// Each mount point with its file system type.
    pub mounts: IndexMap<String, Pin>,
    pub services: Vec<String>,
}

/// The site's own check: it must exit 0, and print what `expect` allows.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub run: String,
    #[serde(default)]
    pub expect: Optional<Pin>,
    pub remedy: Option<String>,
}

impl Baseline {
    pub fn platform(&self) -> Option<&str> {
        self.platform.as_ref().map(|name| name.value.as_str())
    }

    /// The sections with pins that only a compute device can meet.
    pub fn compute_only(&self) -> Vec<&'static str> {
        let mut sections = [self.needs(Via::Bmc), self.needs(Via::Ssh)].concat();
        let is_nvos = |section: &str| section == "software" && self.software.nvos.is_some();
        sections.retain(|section| {
            !["firmware", "hardware", "commands"].contains(section) && !is_nvos(section)
        });
        sections.extend((self.gpu.count.is_some_and(|count| count > 0)).then_some("gpu"));
        sections.sort_unstable();
        sections.dedup();
        sections
    }

    /// The sections with pins that only this way in can check.
    pub fn needs(&self, via: Via) -> Vec<&'static str> {
        let Self {
            hardware,
            firmware,
            security,
            software,
            gpu,
            pcie,
            network,
            host,
            ..
        } = self;
        let any = |pins: &[&Optional<Pin>]| pins.iter().any(|pin| pin.is_some());
        let sections = match via {
            Via::Bmc => vec![
                (
                    "firmware",
                    firmware.bmc.is_some() || !firmware.components.is_empty(),
                ),
                ("bios", !self.bios.is_empty()),
                (
                    "security",
                    security.secure_boot.is_some() || security.tpm.is_some(),
                ),
                (
                    "hardware",
                    any(&[&hardware.model, &hardware.revision])
                        || hardware.memory.is_some()
                        || [
                            &hardware.cpus,
                            &hardware.drives,
                            &hardware.supplies,
                            &hardware.fans,
                            &hardware.leak_detectors,
                        ]
                        .iter()
                        .any(|count| count.is_some()),
                ),
            ],
            Via::Ssh => vec![
                (
                    "firmware",
                    any(&[
                        &firmware.host_bios,
                        &firmware.bios_date,
                        &firmware.bios_vendor,
                    ]),
                ),
                ("security", security.signed_modules.is_some()),
                (
                    "software",
                    any(&[
                        &software.os,
                        &software.dgx_os,
                        &software.kernel,
                        &software.driver,
                        &software.nvos,
                    ]) || any(&[
                        &software.fabric_manager,
                        &software.cuda,
                        &software.container_toolkit,
                        &software.ofed,
                    ]) || software.cmdline.len() + software.modules.len() + software.packages.len()
                        > 0,
                ),
                (
                    "gpu",
                    any(&[&gpu.model, &gpu.vbios])
                        || gpu.persistence.or(*gpu.ecc).or(*gpu.mig).is_some()
                        || gpu.power_limit.is_some()
                        || gpu.nvlinks.is_some(),
                ),
                (
                    "pcie",
                    pcie.gpu_width.or(*pcie.gpu_generation).is_some() || pcie.acs.is_some(),
                ),
                ("network", network.ports.len() + network.bonds.len() > 0),
                (
                    "host",
                    any(&[&host.cpu_model, &host.governor])
                        || host
                            .threads
                            .or(*host.numa_nodes)
                            .or(*host.nvme_drives)
                            .or(*host.nvme_paths)
                            .is_some()
                        || host.memory.is_some()
                        || host.mounts.len() + host.services.len() > 0,
                ),
                ("commands", !self.commands.is_empty()),
            ],
        };
        sections
            .into_iter()
            .filter_map(|(section, pinned)| pinned.then_some(section))
            .collect()
    }
}

/// A baseline with the text it came from. A run saves the text, so it opens as long as baselines do.
#[derive(Debug)]
pub struct BaselineFile {
    pub source: Source,
    pub baseline: Baseline,
}

impl BaselineFile {
    pub fn parse(source: Source, platforms: &[&str]) -> Result<Self, ConfigError> {
        let baseline: Baseline = yaml::read(&source)?;
        if let Some(name) = baseline
            .platform
            .as_ref()
            .filter(|name| !platforms.contains(&name.value.as_str()))
        {
            let message = format!(
                "unknown platform `{}`; leave it out, or use one of: {}",
                name.value,
                list(platforms)
            );
            return Err(source.error(name.referenced, message));
        }
        let network = &baseline.network;
        for (key, spec) in [
            ("rail", &network.rail),
            ("storage", &network.storage),
            ("management", &network.management),
        ] {
            let pinned = spec.link.is_some()
                || spec.rate.is_some()
                || spec.firmware.is_some()
                || spec.mtu.is_some();
            if pinned && !network.used().any(|(_, _, used)| std::ptr::eq(used, spec)) {
                let message = format!(
                    "`network.{key}` would check nothing; give a port that use in `network.ports`"
                );
                return Err(ConfigError::new(&source.label, message));
            }
        }
        Ok(Self { source, baseline })
    }
}

impl Serialize for BaselineFile {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&self.source.text)
    }
}

impl<'de> Deserialize<'de> for BaselineFile {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let source = Source::of("saved baseline", String::deserialize(input)?);
        Ok(Self {
            baseline: yaml::read(&source).map_err(de::Error::custom)?,
            source,
        })
    }
}
