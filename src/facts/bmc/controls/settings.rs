//! Reads the BMC's own settings, for a change to them.

use super::consult::BmcControls;
use crate::facts::bmc::settings::{Account, Protocols, ServerSetting, SettingsReader};
use crate::model::reading::{Listing, Reading};
use crate::model::servers::Service;

impl<'a> BmcControls<'a> {
    fn settings_reader(&self) -> SettingsReader<'_, 'a> {
        SettingsReader::new(&self.machine, self.dialect())
    }

    /// The NTP or the syslog servers.
    pub fn servers(&self, service: Service) -> Reading<ServerSetting> {
        self.settings_reader().servers(service)
    }

    /// Whether one of the BMC's interfaces is seen to ask DHCP for NTP servers.
    pub fn takes_ntp_from_dhcp(&self) -> bool {
        self.settings_reader().takes_ntp_from_dhcp()
    }

    /// The local accounts.
    pub fn accounts(&self) -> Listing<Account> {
        self.settings_reader().accounts()
    }

    /// The network protocols.
    pub fn protocols(&self) -> Reading<Protocols> {
        self.settings_reader().protocols()
    }
}
