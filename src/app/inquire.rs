//! Reads the state that a change would alter, and changes nothing: `power status`, `bios show` and
//! `firmware list`.

use std::path::PathBuf;

use super::context::JobContext;
use super::error::{AppError, Result};
use super::site::Targets;
use super::visit::Visit;
use crate::config::inventory::Inventory;
use crate::engine::{Changer, Engine};
use crate::model::SCHEMA;
use crate::model::evidence::Via;
use crate::model::name::Role;
use crate::model::reading::Reading;
use crate::plan::firmware::parts;
use crate::plan::journal::ChangeHistory;
use crate::plan::{ChangeRequest, DeviceSnapshot, Intent, LookPurpose, PowerStatus, bios};
use crate::report::standing::{BiosListing, DeviceReading, DeviceReadings, FirmwareListing};

/// Each target's power state, next boot and locator.
pub async fn power(context: &JobContext, targets: &Targets) -> Result<DeviceReadings<PowerStatus>> {
    let visit = visit_all(context, &context.site.inventory()?, targets, &[])?;
    read_sheet(context, &visit, LookPurpose::BmcOnly, &PowerStatus::read).await
}

/// Each compute device's pinned and pending BIOS settings. Every setting is given if `show_all` is
/// set, or if the device's baseline pins none.
pub async fn bios_settings(
    context: &JobContext,
    targets: &Targets,
    baselines: &[PathBuf],
    show_all: bool,
) -> Result<DeviceReadings<BiosListing>> {
    let inventory = context.site.inventory()?;
    let mut devices = targets.select(&inventory)?;
    devices.retain(|device| device.role == Role::Compute);
    if devices.is_empty() {
        return Err(AppError::usage(
            "only compute devices have BIOS settings, and none is targeted",
        ));
    }
    let visit = Visit::new(context, &inventory, devices, baselines)?;
    let read = |snapshot: &DeviceSnapshot<'_>| {
        let mut settings = bios::show(snapshot)?;
        if !show_all && !snapshot.baseline().bios.is_empty() {
            settings.retain(|setting| setting.pinned.is_some() || setting.pending.is_some());
        }
        Ok(BiosListing {
            settings: Some(settings),
        })
    };
    read_sheet(context, &visit, LookPurpose::BmcOnly, &read).await
}

/// Each target's firmware versions, with any that its journal shows to be waiting for a restart.
pub async fn firmware(
    context: &JobContext,
    targets: &Targets,
    baselines: &[PathBuf],
) -> Result<DeviceReadings<FirmwareListing>> {
    let visit = visit_all(context, &context.site.inventory()?, targets, baselines)?;
    let read = |snapshot: &DeviceSnapshot<'_>| {
        Ok(FirmwareListing {
            parts: Some(parts::list(snapshot)?),
        })
    };
    let mut sheet = read_sheet(context, &visit, LookPurpose::Listing, &read).await?;

    let store = context.site.store(visit.run.simulated);
    for row in &mut sheet.devices {
        let history = ChangeHistory::new(&store.journal(&row.name).entries()?);
        for part in row.read.parts.iter_mut().flatten() {
            part.note_staged(&history);
        }
    }
    Ok(sheet)
}

/// The visit to every target but the PDUs and CDUs, which have nothing that a change could set.
fn visit_all(
    context: &JobContext,
    inventory: &Inventory,
    targets: &Targets,
    baselines: &[PathBuf],
) -> Result<Visit> {
    let mut devices = targets.select(inventory)?;
    devices.retain(|device| !device.role.is_facility_equipment());
    if devices.is_empty() {
        return Err(AppError::usage(
            "this command is not for a PDU or a CDU; `bringup facts` shows what those report",
        ));
    }
    Visit::new(context, inventory, devices, baselines)
}

/// Looks once at each device of the visit, and makes a row of what `read` finds in the snapshot.
async fn read_sheet<T: Default>(
    context: &JobContext,
    visit: &Visit,
    moment: LookPurpose<'_>,
    read: &dyn Fn(&DeviceSnapshot<'_>) -> Reading<T>,
) -> Result<DeviceReadings<T>> {
    let request = ChangeRequest::new(&visit.run, Intent::Nothing);
    let devices: Vec<_> = visit.run.devices.iter().collect();
    let via = if matches!(moment, LookPurpose::BmcOnly) {
        Some(Via::Bmc)
    } else {
        None
    };
    let ask = async |engine: &Engine| {
        Ok(Changer::new(engine, &request)
            .read(&devices, moment, read)
            .await)
    };
    let answers = visit.with_engine(context, via, ask).await?.finished()?;

    let mut sheet = DeviceReadings {
        schema: SCHEMA,
        simulated: visit.run.simulated,
        devices: Vec::new(),
    };
    for (device, (answer, is_simulated)) in devices.iter().zip(answers) {
        sheet.simulated |= is_simulated;
        let mut row = DeviceReading {
            name: device.name.clone(),
            rack: device.rack.clone(),
            role: device.role,
            read: T::default(),
            error: None,
        };
        match answer {
            Ok(value) => row.read = value,
            Err(error) => row.error = Some(error),
        }
        sheet.devices.push(row);
    }
    Ok(sheet)
}
