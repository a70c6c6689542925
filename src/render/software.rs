//! An image's packages, at the versions that a baseline pins.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::missing;
use crate::config::baseline::Baseline;
use crate::config::pin::Pin;
use crate::config::provision::Arch;
use crate::config::provision::image::{Image, Installer};
use crate::config::provision::word::{Package, Word};
use crate::model::name::Role;
use crate::model::text::{glob, printable};
use crate::platform::{self, Fabric, Platform};

pub struct Software {
    pub image: Arc<Image>,
    pub arch: Arch,
    pub pins: Pins,
    pub cmdline: Vec<Word>,
    /// Its GPUs share memory across the rack.
    pub(super) has_imex: bool,
    /// The driver's and the fabric manager's packages.
    pinned: Vec<Pinned>,
    details: Value,
}

/// Each is a version, or a glob for one.
#[derive(PartialEq, Serialize)]
pub struct Pins {
    pub kernel: Option<String>,
    pub driver: Option<String>,
    pub fabric_manager: Option<String>,
}

#[derive(Serialize)]
struct Pinned {
    name: String,
    version: String,
}

fn platform_of(baseline: Option<&Baseline>) -> Option<&'static Platform> {
    platform::named(baseline?.platform()?, Role::Compute)
}

/// What was asked for, or else the platform's, or else the only one that the image has.
pub fn arch_of(
    asked: Option<Arch>,
    baseline: Option<&Baseline>,
    image: &Image,
) -> Result<Arch, String> {
    let platform = platform_of(baseline);
    let builds = &image.definition.architectures;
    match (
        asked,
        platform.and_then(|platform| Some((platform.name, platform.arch?))),
    ) {
        (Some(asked), Some((name, own))) if asked != own => Err(format!(
            "a {name} is {own}, and not {asked}; remove `provision.arch`"
        )),
        (Some(arch), _) | (_, Some((_, arch))) => Ok(arch),
        _ => builds
            .keys()
            .next()
            .copied()
            .filter(|_| builds.len() == 1)
            .ok_or_else(|| missing("provision.arch", "x86-64 or arm64")),
    }
}

impl Software {
    pub fn new(image: Arc<Image>, arch: Arch, baseline: Option<&Baseline>) -> Result<Self, String> {
        let (definition, build, software) = (
            &image.definition,
            image.build(arch)?,
            baseline.map(|it| &it.software),
        );
        let pins = Pins {
            kernel: version("kernel", software.and_then(|it| it.kernel.as_ref()))?,
            driver: version("driver", software.and_then(|it| it.driver.as_ref()))?,
            fabric_manager: version(
                "fabric_manager",
                software.and_then(|it| it.fabric_manager.as_ref()),
            )?,
        };
        if pins.driver.is_none() && !definition.driver.is_empty() {
            let what = format!(
                "it in the baseline, as the version of the driver that {} installs",
                image.name
            );
            return Err(missing("software.driver", &what));
        }
        let mut pinned = at_version(&definition.driver, pins.driver.as_deref())?;
        pinned.extend(at_version(
            &definition.fabric_manager,
            pins.fabric_manager.as_deref(),
        )?);
        let gpus = platform_of(baseline).and_then(|platform| platform.gpus.as_ref());
        let has_imex =
            gpus.is_some_and(|gpus| gpus.fabric == Fabric::Rack) && !definition.imex.is_empty();
        pinned.extend(at_version(
            &definition.imex,
            pins.driver.as_deref().filter(|_| has_imex),
        )?);
        let packages = at_version(
            &[&definition.packages[..], &build.packages].concat(),
            Some(pins.driver.as_deref().unwrap_or("")),
        )?;
        let details = json!({
            "name": image.name,
            "installer": definition.installer,
            "packager": if definition.installer == Installer::Kickstart { "dnf" } else { "apt" },
            "arch": arch,
            "kernel": build.kernel,
            "mirror": *build.mirror,
            "repositories": build.repositories,
            "packages": packages.iter().map(|package| &package.name).collect::<Vec<_>>(),
            "pinned": pinned,
            "installer_cmdline": ([&build.cmdline[..], &build.installer_cmdline].concat()),
        });
        Ok(Self {
            cmdline: build.cmdline.clone(),
            image,
            arch,
            pins,
            has_imex,
            pinned,
            details,
        })
    }

    pub(super) fn context(&self) -> Value {
        json!({"image": self.details, "pins": self.pins})
    }

    pub(super) fn has_fabric_manager(&self) -> bool {
        self.pins.fabric_manager.is_some() && !self.image.definition.fabric_manager.is_empty()
    }

    /// A repository's key that is not among a node's `files`. apt would find that out only after the disk is erased.
    pub fn missing_key(&self, files: &super::Files) -> Option<String> {
        let lines = self
            .image
            .build(self.arch)
            .ok()
            .filter(|_| self.image.definition.installer == Installer::Autoinstall)?
            .repositories
            .iter();
        let mut keys = lines.filter_map(|line| {
            line.split_once("signed-by=/etc/")?
                .1
                .split([' ', ']', ','])
                .next()
        });
        let key = keys.find(|key| !files.contains_key(&format!("root/etc/{key}")))?;
        Some(format!(
            "{} needs a repository's key; put it, as text, in images/templates/os/etc/{key}",
            self.image.name
        ))
    }

    /// What a golden image with these packages lacks, because it was built for other pins.
    pub fn lacking_in(&self, packages: &BTreeMap<String, String>) -> Option<String> {
        let has_kernel = |pin: &&String| {
            packages
                .keys()
                .any(|name| glob(&format!("linux-image-{pin}"), name))
        };
        let kernel = self
            .pins
            .kernel
            .iter()
            .filter(|pin| !has_kernel(pin))
            .map(|pin| format!("kernel {pin}"));
        let is_there = |it: &&Pinned| {
            packages
                .get(&it.name)
                .is_some_and(|has| glob(&format!("{}-*", it.version), has))
        };
        kernel
            .chain(
                self.pinned
                    .iter()
                    .filter(|it| !is_there(it))
                    .map(|it| format!("{} {}", it.name, it.version)),
            )
            .next()
    }
}

/// Of a list, the first. A bound names nothing to install.
fn version(key: &str, pin: Option<&Pin>) -> Result<Option<String>, String> {
    let Some(first) = pin.and_then(|pin| pin.choices().first()) else {
        return Ok(None);
    };
    match first
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._+~-*?".contains(c))
        && !first.starts_with('-')
    {
        true => Ok(Some(first.clone())),
        false => Err(format!(
            "the baseline's `software.{key}` is `{}`, which cannot be installed; give a version or a glob, or a list that begins with one",
            printable(first)
        )),
    }
}

fn at_version(packages: &[Package], version: Option<&str>) -> Result<Vec<Pinned>, String> {
    let Some(version) = version else {
        return Ok(Vec::new());
    };
    let branch = version
        .split('.')
        .next()
        .filter(|branch| branch.parse::<u32>().is_ok());
    let named = |package: &Package| match branch {
        None if package.contains("{branch}") => Err(format!(
            "{package} needs a pin that begins with the driver's branch, such as 580.*"
        )),
        _ => Ok(Pinned {
            name: package.replace("{branch}", branch.unwrap_or("")),
            version: version.into(),
        }),
    };
    packages.iter().map(named).collect()
}
