//! Refuses a platform whose keys are each well formed, but make no sense.

use super::fitted::Fitted;
use super::gpus::{GpuSpec, NvlinkFabric};
use super::machine::{Platform, Rails};
use super::mistake::Mistake;
use crate::model::text::glob;

/// The widths that a PCIe link can have.
const PCIE_WIDTHS: [u64; 6] = [1, 2, 4, 8, 16, 32];
/// The height of the tallest racks, in units.
const TALLEST: u16 = 60;

/// Gives the first mistake in the platform of one role.
pub(super) fn validate(platform: &Platform) -> Result<(), Mistake> {
    validate_names(platform)?;
    validate_power(platform)?;
    require(
        (1..=TALLEST).contains(&platform.height),
        &["height"],
        "give the height in rack units, from 1 to 60",
    )?;
    for (role, numbers) in &platform.rack {
        require(
            !numbers.is_empty(),
            &["rack", &role.to_string()],
            "no rack could pass; give the numbers of such devices that a rack may have",
        )?;
    }
    if let Some(gpus) = &platform.gpus {
        validate_gpus(gpus).map_err(|mistake| mistake.within("gpus"))?;
    }
    for address in platform.port_labels.keys() {
        require(
            glob("*??:??.?", address),
            &["port_labels", address],
            "give a PCI address, such as \"0000:18:00.0\"; to label a port by its name, use the \
             baseline's `network.labels`",
        )?;
    }
    if let Some(rails) = &platform.rails {
        validate_rails(rails).map_err(|mistake| mistake.within("rails"))?;
        let mut others = platform.other_ports.iter();
        if let Some(port) = others.find(|port| rails.ports.contains(port)) {
            let message = format!("`{port}` is a rail too; remove it from one of the two lists");
            return Err(Mistake::at(&["other_ports"], message).or_in("rails"));
        }
    }
    Ok(())
}

fn require(holds: bool, key: &[&str], message: &str) -> Result<(), Mistake> {
    if holds {
        return Ok(());
    }
    Err(Mistake::at(key, message))
}

fn validate_names(platform: &Platform) -> Result<(), Mistake> {
    for (key, patterns) in [
        ("models", &platform.models),
        ("shared_models", &platform.shared_models),
    ] {
        let names_a_model = |pattern: &String| pattern.contains(char::is_alphanumeric);
        require(
            patterns.iter().all(names_a_model),
            &[key],
            "a pattern must have part of the model's name; for a platform that fits any machine, \
             leave this key out, and name the platform in a baseline",
        )?;
    }
    for (key, id) in [
        ("chassis", &platform.chassis),
        ("power_sensor", &platform.power_sensor),
    ] {
        let is_id = |id: &String| !id.is_empty() && !id.contains(['/', '?', '#', '*']);
        require(
            id.as_ref().is_none_or(is_id),
            &[key],
            "give an id here, which is the last part of the Redfish path",
        )?;
    }
    Ok(())
}

fn validate_power(platform: &Platform) -> Result<(), Mistake> {
    require(
        platform.supplies_needed != Some(0),
        &["supplies_needed"],
        "a machine needs at least one supply; if it has none, say so in `supplies`",
    )?;
    if let (Fitted::Count(fitted), Some(needed)) = (&platform.supplies, platform.supplies_needed) {
        let message = format!(
            "`supplies_needed` is {needed}, but only {fitted} supplies are fitted; correct \
             `supplies` or `supplies_needed`"
        );
        require(needed <= *fitted, &["supplies_needed"], &message)
            .map_err(|mistake| mistake.or_in("supplies"))?;
    }
    if let Some(sensors) = &platform.supply_sensors {
        for (key, id) in [("output", &sensors.output), ("status", &sensors.status)] {
            require(
                id.contains("{}"),
                &["supply_sensors", key],
                "every supply would be judged by one sensor; put `{}` where the supply's id goes",
            )?;
        }
    }
    if let Some(peak) = &platform.peak {
        for (key, power) in [("draw", peak.draw), ("heat", peak.heat)] {
            require(power.0 > 0.0, &["peak", key], "give a power above zero")?;
        }
    }
    Ok(())
}

fn validate_gpus(gpus: &GpuSpec) -> Result<(), Mistake> {
    require(
        gpus.count().is_some() || !gpus.models.is_empty() || gpus.form.is_some(),
        &[],
        "`gpus` does not say which GPUs there are; give their `count` and `models`, or extend a \
         platform that does",
    )?;
    require(
        gpus.per_cpu != Some(0),
        &["per_cpu"],
        "give at least 1, or leave this key out",
    )?;
    require(
        gpus.nvlink_rate.is_none_or(|rate| rate > 0.0),
        &["nvlink_rate"],
        "give a rate above zero, in GB/s",
    )?;
    let has_switches = matches!(gpus.fabric, NvlinkFabric::Baseboard | NvlinkFabric::Rack);
    require(
        !has_switches || gpus.nvlinks != Some(0),
        &["nvlinks"],
        "GPUs with no NVLinks have no NVSwitches; correct this, or say `fabric: direct`",
    )?;
    require(
        gpus.pcie_generation
            .is_none_or(|generation| (1..=9).contains(&generation)),
        &["pcie_generation"],
        "give the generation, such as 5, and not the speed",
    )?;
    require(
        gpus.pcie_width
            .is_none_or(|width| PCIE_WIDTHS.contains(&width)),
        &["pcie_width"],
        "a PCIe link has 1, 2, 4, 8, 16 or 32 lanes; give one of those",
    )
}

fn validate_rails(rails: &Rails) -> Result<(), Mistake> {
    require(
        !rails.ports.is_empty(),
        &["ports"],
        "name at least one port; for a machine with no rails, write `rails: null`",
    )?;
    for (position, port) in rails.ports.iter().enumerate() {
        require(
            !rails.ports[..position].contains(port),
            &["ports", &position.to_string()],
            &format!("`{port}` is listed twice; give each rail a port of its own"),
        )?;
    }
    require(rails.rate.0 > 0.0, &["rate"], "give a rate above zero")
}
