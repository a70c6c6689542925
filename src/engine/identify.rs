//! Asks one device which machine it is, and saves nothing.

use super::collect::probes_of;
use super::shared::Engine;
use super::{controller, host};
use crate::config::device::Device;
use crate::model::evidence::{BmcEvidence, HostEvidence};
use crate::run::Run;

impl Engine {
    /// What the BMC and the host of a device of `run` say. As in any visit, a server whose key is
    /// not trusted gets no password, and the evidence then has the key that it offered.
    pub async fn identify(
        &self,
        run: &Run,
        device: &Device,
    ) -> (Option<BmcEvidence>, Option<HostEvidence>) {
        let subject = run.bmc_subject(device).without_settings();
        let of_bmc = controller::visit(self, None, device, subject);
        let of_host = async {
            let access = device.ssh.as_ref()?;
            let lanes = host::lanes(&probes_of(run, device, &[]), &[]);
            Some(host::visit(self, None, device, access, lanes).await)
        };
        tokio::join!(of_bmc, of_host)
    }
}
