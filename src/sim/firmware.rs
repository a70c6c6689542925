//! Flashing. The simulator cannot read a vendor's package, so the catalogue tells it what one carries.

use serde_json::{Value, json};

use super::life::Happening;
use super::machine::Machine;
use super::replies::Reply;
use super::values::Values;
use crate::config::catalogue::{Activation, Package};
use crate::model::text::glob;
use crate::model::version;

const ON_HOST: &str = ".bringup-flash/";

pub fn restarts_the_bmc(package: &Package) -> bool {
    package.activation == Activation::None && package.versions.contains_key("bmc")
}

/// Where the machine keeps each version that the package carries.
fn places<'p>(values: &Values, package: &'p Package) -> Vec<(Vec<String>, &'p String)> {
    let keys = |path: &str| path.split('.').map(String::from).collect::<Vec<_>>();
    let mut places = Vec::new();
    for (pattern, version) in &package.versions {
        let named = |section: &str| {
            values
                .get(section)
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| glob(pattern, name))
        };
        let own = Some(format!("{pattern}.version"))
            .filter(|_| ["bmc", "bios", "nvos"].contains(&pattern.as_str()));
        let vbios = named("firmware")
            .any(|(name, _)| name.starts_with("HGX_FW_GPU_"))
            .then(|| "gpu.vbios".into());
        let host_bios = (pattern == "bios").then(|| "host.bios_version".into());
        let plain = [own, vbios, host_bios]
            .into_iter()
            .flatten()
            .filter(|path| !values.get(path).is_null())
            .map(|path| keys(&path));
        let entries = named("firmware").map(|(name, _)| vec!["firmware".into(), name.clone()]);
        let is_its_board = |port: &Value| {
            package.boards.is_empty() || package.boards.iter().any(|board| port["board"] == *board)
        };
        let ports = named("ports")
            .filter(|(_, port)| is_its_board(port))
            .map(|(name, _)| vec!["ports".into(), name.clone(), "firmware".into()]);
        places.extend(
            plain
                .chain(entries)
                .chain(ports)
                .map(|keys| (keys, version)),
        );
    }
    places
}

/// The version at each place now, and the package's.
fn versions<'a>(
    values: &'a Values,
    package: &'a Package,
) -> impl Iterator<Item = (&'a str, &'a String)> {
    let now = |keys: &[String]| {
        values
            .resolved(keys.iter().fold(&values.0, |value, key| &value[key]))
            .as_str()
    };
    places(values, package)
        .into_iter()
        .filter_map(move |(keys, version)| Some((now(&keys)?, version)))
}

pub fn install(values: &mut Values, package: &Package) {
    for (keys, version) in places(values, package) {
        *values.slot(keys.iter().map(String::as_str)) = version.as_str().into();
    }
}

pub fn activate(machine: &Machine, values: &mut Values, is_due: impl Fn(&Package) -> bool) {
    let staged = values
        .get("life.staged")
        .as_array()
        .cloned()
        .into_iter()
        .flatten();
    let packages = staged.filter_map(|name| {
        machine
            .catalogue
            .packages
            .iter()
            .find(|package| name == package.name.as_str())
    });
    let (due, waiting): (Vec<&Package>, Vec<&Package>) =
        packages.partition(|package| is_due(package));
    values.set(
        "life.staged",
        Value::from_iter(waiting.iter().map(|package| package.name.as_str())),
    );
    for package in due {
        install(values, package);
        machine.spring(values, "trouble.after_flash");
    }
}

/// Why the machine will not take the package, if it will not.
fn objection(
    machine: &Machine,
    values: &Values,
    package: &Package,
    parameters: &Value,
) -> Option<&'static str> {
    let is_downgrade = versions(values, package)
        .any(|(now, new)| version::compare(new, now).is_some_and(|order| order.is_lt()));
    let is_barrier = |other: &Package| {
        other.is_irreversible()
            && versions(values, other).next().is_some()
            && versions(values, other).all(|(now, own)| now == own)
    };
    let target = values
        .text("quirks.baseboard_target")
        .filter(|target| !target.is_empty() && !package.is_over_ssh());
    let has_baseboard = package
        .versions
        .keys()
        .any(|pattern| pattern.starts_with("HGX_"));
    let objections = [
        (
            !values
                .text("model")
                .is_some_and(|model| package.fits(model)),
            "The package is not for this machine.",
        ),
        (
            values.is("trouble.flash_fails", true),
            "The image failed verification.",
        ),
        (
            is_downgrade && machine.catalogue.packages.iter().any(is_barrier),
            "The image is older than the security version allows.",
        ),
        (
            is_downgrade && target.is_some() && parameters["ForceUpdate"] != true,
            "The image is older than the running one.",
        ),
        (
            has_baseboard && target.is_some_and(|target| parameters["Targets"] != json!([target])),
            "No component matches the targets.",
        ),
    ];
    objections
        .into_iter()
        .find_map(|(holds, why)| holds.then_some(why))
}

/// `job` is the task, or the folder on the host, that tells how it goes.
pub fn begin(
    machine: &Machine,
    values: &mut Values,
    job: &str,
    package: Option<&Package>,
    parameters: &Value,
) {
    let why = package.map_or(Some("The file is not a firmware package."), |package| {
        objection(machine, values, package, parameters)
    });
    let waits = values.is("quirks.bios_job", true)
        && parameters["@Redfish.OperationApplyTime"] == "OnReset";
    let state = if why.is_some() {
        "Exception"
    } else {
        "Running"
    };
    values.set(
        &format!("life.{job}"),
        json!({"state": state, "message": why.unwrap_or("In progress."), "waits": waits}),
    );
    if let Some(package) = package.filter(|_| why.is_none()) {
        let wipes = values.is("quirks.must_preserve", true)
            && package.versions.contains_key("bios")
            && parameters["Oem"]["Supermicro"]["BIOS"]["PreserveNVRAM"] != true;
        values.replace("trouble.after_flash", wipes.then_some("bios-setting"));
        values.expect(Happening::Flashed {
            job: job.into(),
            package: package.name.to_string(),
        });
    }
    if values.is("trouble.task_vanishes", true) {
        values.set("life.tasks", json!({}));
    }
}

pub fn flashed(machine: &Machine, values: &mut Values, job: &str, name: &str) {
    values.replace(&format!("life.{job}.state"), Some("Completed"));
    let package = machine
        .catalogue
        .packages
        .iter()
        .find(|package| package.name.as_str() == name);
    let Some(package) = package.filter(|_| values.is("trouble.task_lies", false)) else {
        return;
    };
    values.push("life.staged", name.into());
    match package.activation {
        Activation::None if restarts_the_bmc(package) => {
            values.expect(Happening::BmcGone { is_ac: false })
        }
        Activation::None if package.versions.contains_key("nvos") => values.boot(false),
        Activation::None => activate(machine, values, |staged| staged.name == package.name),
        _ => {}
    }
}

pub fn by_hash<'m>(machine: &'m Machine, sha256: &str) -> Option<&'m Package> {
    machine.catalogue.packages.iter().find(|package| {
        package
            .image
            .as_ref()
            .is_some_and(|image| image.sha256 == sha256)
    })
}

/// The job that one of bringup's commands for a package on the host is about.
pub fn job_on_host(command: &str) -> Option<String> {
    Some(format!(
        "copies.{}",
        command.split_once(ON_HOST)?.1.get(..16)?
    ))
}

pub fn copied(machine: &Machine, job: &str, sha256: &str) {
    machine.act(|values| values.set(&format!("life.{job}"), json!({"sha256": sha256})));
}

/// None for a command that is about no package. The package's own command is not run.
pub fn answer_on_host(machine: &Machine, command: &str) -> Option<Reply> {
    let job = job_on_host(command)?;
    let copy = machine.values().get(&format!("life.{job}")).clone();
    if !command.contains("sha256sum -c") {
        let states = [
            ("Running", "running"),
            ("Completed", "ended 0"),
            ("Exception", "ended 1"),
        ];
        let state = states
            .iter()
            .find(|(own, _)| copy["state"] == *own)
            .map_or("none", |(_, state)| state);
        return Some(Reply {
            stdout: format!(
                "state={state}\nsaid={}\n",
                copy["message"].as_str().unwrap_or("")
            )
            .into(),
            ..Reply::default()
        });
    }
    let Some(sha256) = copy["sha256"]
        .as_str()
        .filter(|sha256| command.contains(sha256))
    else {
        return Some(Reply {
            status: 1,
            stderr: "sha256sum: FAILED\n".into(),
            ..Reply::default()
        });
    };
    let package = by_hash(machine, sha256);
    machine.count_write(format!(
        "flash {}",
        package.map_or("?", |package| package.name.as_str())
    ));
    machine.act(|values| begin(machine, values, &job, package, &Value::Null));
    Some(Reply::default())
}
