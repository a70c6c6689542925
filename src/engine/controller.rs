//! Reads a device's controller by whichever means the inventory gives: Redfish, or a command.

use super::shared::Engine;
use super::turns::Turn;
use super::{bmc, readings};
use crate::config::device::Device;
use crate::facts::bmc::BmcSubject;
use crate::model::evidence::BmcEvidence;

/// Reads what `subject` asks for. Whatever ends the visit early is recorded in the evidence.
/// `None` if the device has neither `bmc` nor `readings`.
///
/// `turn` is the visit's turn, if it has one.
pub async fn visit(
    engine: &Engine,
    turn: Option<&mut Turn>,
    device: &Device,
    subject: BmcSubject<'_>,
) -> Option<BmcEvidence> {
    if let Some(access) = &device.readings {
        // Boxed, so that the visits to BMCs are no larger for it.
        return Some(Box::pin(readings::visit(engine, device, access)).await);
    }
    let access = device.bmc.as_ref()?;
    Some(bmc::visit(engine, turn, device, access, subject).await)
}
