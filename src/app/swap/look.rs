//! Asks a slot which machine it holds.

use super::request::SwapRequest;
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::installs::read_macs;
use crate::app::visit::Visit;
use crate::checks::Observed;
use crate::config::access::Trust;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::engine::Engine;
use crate::model::check_ids;
use crate::model::evidence::{Failure, Hop, ServerKey, Via};
use crate::model::mac::Mac;
use crate::run::Selection;

/// What one look at a slot showed.
pub(super) struct SlotReading {
    /// The serials that the machine goes by, with its main one first. Empty if none was read.
    pub labels: Vec<String>,
    /// Why none was read.
    pub why_unread: Option<String>,
    /// Whether that is only because of a key that is not trusted yet.
    pub awaits_trust: bool,
    /// The boot port's MAC, if the inventory has one to correct and the BMC gives it.
    pub mac: Option<Mac>,
    /// The keys that the BMC and the host offered, and that are not trusted.
    pub offered: Vec<ServerKey>,
}

/// Reads the slot. The `agreed` keys are trusted for this look alone, and are not recorded.
pub(super) async fn look(
    context: &JobContext,
    request: &SwapRequest,
    agreed: &[ServerKey],
) -> Result<SlotReading> {
    let mut inventory = context.site.inventory()?;
    rehearse_with(request, &mut inventory);
    let mut devices = inventory.devices.iter();
    let listed = devices.find(|device| device.name == request.device);
    let mut visit = Visit::new(context, &inventory, listed, &[])?;
    let only = vec![check_ids::IDENTITY_SERIAL.family().to_owned()];
    visit.run.selection = Selection::new(None, only, Vec::new()).map_err(AppError::usage)?;
    // `read_macs` asks only the devices that have no MAC.
    let wants_mac = visit.run.devices[0].mac.take().is_some() && request.mac.is_none();
    for key in agreed {
        pin(&mut visit.run.devices[0], key);
    }

    let run = &visit.run;
    let device = &run.devices[0];
    let read = async |engine: &Engine| {
        let (bmc, host) = engine.identify(run, device).await;
        let observed = Observed::new(run.bmc_subject(device), bmc.as_ref(), host.as_ref());
        let bmc_failure = bmc.and_then(|evidence| evidence.failure);
        let host_failure = host.and_then(|evidence| evidence.failure);
        let mut reading = SlotReading::new(device, &observed, bmc_failure, host_failure);
        if wants_mac && observed.bmc().is_ok() {
            let answer = read_macs(engine, run).await.remove(&device.name);
            reading.mac = answer.and_then(|answer| answer.ok());
        }
        Ok(reading)
    };
    visit.with_engine(context, None, read).await?.finished()
}

/// The built-in simulator builds each machine from the inventory. Giving it the new serial lets a
/// swap be rehearsed with `--serial` alone.
fn rehearse_with(request: &SwapRequest, inventory: &mut Inventory) {
    let is_built_in = inventory.simulator.as_ref().is_some_and(|it| !it.external);
    for device in &mut inventory.devices {
        if is_built_in && device.name == request.device && request.serial.is_some() {
            device.serial = request.serial.clone();
        }
    }
}

fn pin(device: &mut Device, key: &ServerKey) {
    let trust = Trust::Fingerprint(key.fingerprint.clone());
    match (key.via, &mut device.bmc, &mut device.ssh) {
        (Via::Bmc, Some(bmc), _) => bmc.certificate = trust,
        (Via::Ssh, _, Some(ssh)) => ssh.host_key = trust,
        _ => {}
    }
}

impl SlotReading {
    fn new(
        device: &Device,
        observed: &Observed,
        bmc_failure: Option<Failure>,
        host_failure: Option<Failure>,
    ) -> Self {
        let failures = [&bmc_failure, &host_failure].into_iter().flatten();
        let offered = failures.filter_map(own_key).cloned().collect();

        // A host may give the serial of one of its boards, so it is believed only if there is no BMC.
        let (labels, failure) = if device.has(Via::Bmc) {
            let labels = observed
                .bmc()
                .into_iter()
                .flat_map(|bmc| bmc.identity.labels());
            (labels.cloned().collect(), bmc_failure)
        } else {
            (Vec::from_iter(observed.serial()), host_failure)
        };
        let why_unread = labels.is_empty().then(|| match &failure {
            Some(failure) => format!("{} could not be read ({})", failure.hop, failure.detail),
            None => "the machine gives no serial".to_owned(),
        });
        Self {
            labels,
            why_unread,
            awaits_trust: failure.as_ref().and_then(own_key).is_some(),
            mac: None,
            offered,
        }
    }
}

/// The key that the device itself offered. A swap does not explain a jump host's new key.
fn own_key(failure: &Failure) -> Option<&ServerKey> {
    if failure.hop == Hop::JumpHost {
        return None;
    }
    failure.offered.as_deref()
}
