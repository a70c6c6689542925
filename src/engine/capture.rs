//! Reads one device for a capture: all that a preflight reads, and then the rest of its BMC's tree.

use std::time::Instant;

use super::collect::{COUNTER_PROBES, probes_of};
use super::shared::Engine;
use super::{bmc, host};
use crate::capture::{Capture, TreeWalk};
use crate::config::access::BmcAccess;
use crate::config::device::Device;
use crate::model::event::Event;
use crate::model::evidence::{Evidence, Via};
use crate::run::Run;

/// How the URLs of a BMC's own resources begin.
pub fn origin_of(access: &BmcAccess) -> String {
    format!("https://{}", access.address)
}

impl Engine {
    /// Reads a device of `run`. Whatever ends a visit early is recorded in the capture, which
    /// still has its secrets and identities.
    pub async fn capture(&self, run: &Run, device: &Device) -> Capture {
        let is_visited = |via| run.selection.visits(device, via);
        let bmc_access = device.bmc.as_ref().filter(|_| is_visited(Via::Bmc));
        let ssh_access = device.ssh.as_ref().filter(|_| is_visited(Via::Ssh));
        let visits = Via::BOTH.into_iter().filter(|via| is_visited(*via)).count();
        self.emit(Event::Started { devices: 1, visits });

        let started = Instant::now();
        let mut walk = TreeWalk::new(bmc_access.map(origin_of).unwrap_or_default());
        let of_bmc = async {
            // The walk fetches the settings, and knows which of them are private.
            let subject = run.bmc_subject(device).without_settings();
            let evidence = bmc::visit_and_walk(self, device, bmc_access?, subject, &mut walk).await;
            self.announce(device, Via::Bmc, started, &evidence);
            Some(evidence)
        };
        let of_host = async {
            let lanes = host::lanes(&probes_of(run, device, COUNTER_PROBES), &[]);
            let evidence = host::visit(self, None, device, ssh_access?, lanes).await;
            self.announce(device, Via::Ssh, started, &evidence);
            Some(evidence)
        };
        let (bmc, host) = tokio::join!(of_bmc, of_host);
        Capture::new(device, run.started, bmc, walk.finish(), host)
    }

    fn announce<T>(&self, device: &Device, via: Via, started: Instant, evidence: &Evidence<T>) {
        self.emit(Event::Visited {
            device: device.name.clone(),
            via,
            took: started.elapsed(),
            failure: evidence.failure.clone(),
        });
    }
}
