//! What `power status`, `bios show` and `firmware list` share. They change nothing.

use std::path::PathBuf;

use serde::Serialize;

use super::collect::{self, Visit};
use super::context::{Context, Targets};
use super::{CommandResult, Error, Exit};
use crate::config::device::Device;
use crate::engine::Changer;
use crate::model::evidence::Via;
use crate::model::reading::Reading;
use crate::plan::{ChangeRequest, DeviceSnapshot, Intent, Moment};
use crate::report::standing::{Row, Sheet};
use crate::store::Store;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    options: collect::Options,
}

pub struct Question<'a, T> {
    pub moment: Moment<'a>,
    pub baselines: &'a [PathBuf],
    pub is_about: fn(&Device) -> bool,
    pub read: &'a dyn Fn(&DeviceSnapshot<'_>) -> Reading<T>,
}

/// Also gives the side of the state folder that the devices belong to.
pub async fn read<T: Default>(
    args: &Args,
    question: Question<'_, T>,
    context: &Context,
) -> Result<(Sheet<T>, Store), Error> {
    let inventory = context.inventory()?;
    let chosen: Vec<&Device> = args
        .targets
        .pick(&inventory)?
        .into_iter()
        .filter(|device| (question.is_about)(device))
        .collect();
    if chosen.is_empty() {
        return Err(Error::Usage(
            "only compute devices have BIOS settings, and none is targeted".into(),
        ));
    }
    let visit = Visit::new(
        chosen.into_iter(),
        question.baselines,
        &inventory,
        &args.options,
        context,
    )?;
    let order = ChangeRequest::new(&visit.run, Intent::Nothing);
    let (devices, mut sheet) = (
        Vec::from_iter(&visit.run.devices),
        Sheet {
            schema: crate::model::SCHEMA,
            simulated: visit.run.simulated,
            devices: Vec::new(),
        },
    );
    let via = matches!(question.moment, Moment::Glance).then_some(Via::Bmc);
    let exit = visit.with_engine(via, context, async |engine| {
        let answers = Changer::new(engine, &order)
            .read(&devices, question.moment, question.read)
            .await;
        for (device, (answer, is_simulated)) in devices.iter().zip(answers) {
            let (read, error) =
                answer.map_or_else(|error| (T::default(), Some(error)), |read| (read, None));
            sheet.simulated |= is_simulated;
            sheet.devices.push(Row {
                name: device.name.clone(),
                rack: device.rack.clone(),
                role: device.role,
                read,
                error,
            });
        }
        Ok(Exit::Pass)
    });
    match exit.await? {
        Exit::Interrupted => Err(Error::Interrupted),
        _ => Ok((sheet, context.store(visit.run.simulated))),
    }
}

/// `is_whole` is false for a reading with something unknown in it.
pub fn show<T: Serialize>(
    sheet: &Sheet<T>,
    is_whole: fn(&T) -> bool,
    text: impl FnOnce() -> String,
    context: &Context,
) -> CommandResult {
    context.show(sheet, text)?;
    Ok(
        if sheet
            .devices
            .iter()
            .all(|row| row.error.is_none() && is_whole(&row.read))
        {
            Exit::Pass
        } else {
            Exit::Unknown
        },
    )
}
