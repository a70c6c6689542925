//! Which of a BMC's own settings a run reads.

use super::definition::Run;
use crate::config::device::Device;
use crate::facts::bmc::SettingsWanted;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::model::purpose::Purpose;
use crate::model::servers::Service;

impl Run {
    /// The settings that the device's baseline pins, and whose checks are selected. A run that only
    /// gathers facts reads them all, and one that is older than their checks has read none.
    pub fn settings_wanted(&self, device: &Device) -> SettingsWanted {
        let pins = &self.baseline_or_empty(device).bmc;
        let wants = |check: CheckId, is_pinned: bool| {
            let is_known = !self.edition.is_first() && self.knows_check(check);
            let is_needed = is_pinned || self.purpose == Purpose::Facts;
            is_known && is_needed && self.selection.asks_for(check, Via::Bmc)
        };
        SettingsWanted {
            ntp: wants(check_ids::BMC_NTP, pins.servers(Service::Ntp).is_some()),
            syslog: wants(
                check_ids::BMC_SYSLOG,
                pins.servers(Service::Syslog).is_some(),
            ),
            accounts: wants(check_ids::BMC_ACCOUNTS, pins.accounts.is_some()),
            protocols: wants(check_ids::BMC_PROTOCOLS, pins.protocols.is_some()),
        }
    }
}
