//! Gathers the topics of a BMC's settings that a run wants.

use super::accounts::Account;
use super::protocols::Protocols;
use super::reader::SettingsReader;
use super::servers::ServerSetting;
use crate::facts::bmc::machine::BmcMachine;
use crate::facts::bmc::resource::{ROOT, service_path};
use crate::facts::bmc::root_collection::MANAGERS;
use crate::facts::bmc::subject::{BmcSubject, SettingsWanted};
use crate::facts::bmc::tree::Tree;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::servers::Service;

/// A BMC's own settings. A topic that the run did not want is unread.
#[derive(Debug)]
pub struct BmcSettings {
    pub ntp: Reading<ServerSetting>,
    pub syslog: Reading<ServerSetting>,
    /// The local accounts, without the empty slots.
    pub accounts: Listing<Account>,
    pub protocols: Reading<Protocols>,
}

impl BmcSettings {
    /// Settings of which none was read, for this reason.
    pub fn unread(why: Unread) -> Self {
        Self {
            ntp: Err(why.clone()),
            syslog: Err(why.clone()),
            accounts: Listing::unread(why.clone()),
            protocols: Err(why),
        }
    }

    /// The servers of one service.
    pub fn servers(&self, service: Service) -> &Reading<ServerSetting> {
        match service {
            Service::Ntp => &self.ntp,
            Service::Syslog => &self.syslog,
        }
    }
}

impl Default for BmcSettings {
    fn default() -> Self {
        let why = Unread::new("the BMC's settings were not read");
        Self::unread(why.never_offered().remedy("check them by hand"))
    }
}

/// Reads the settings of a server, a tray or a power shelf.
pub fn read(machine: &BmcMachine<'_, '_>, wanted: SettingsWanted) -> BmcSettings {
    read_topics(&SettingsReader::new(machine, &machine.dialect), wanted)
}

/// Reads the settings of a PDU's or a CDU's controller.
pub fn read_of_equipment(tree: &Tree<'_>, subject: BmcSubject<'_>) -> BmcSettings {
    if subject.settings == SettingsWanted::NONE {
        return BmcSettings::default();
    }
    let root = match tree.get(ROOT) {
        Ok(root) => root,
        Err(unread) => return BmcSettings::unread(unread),
    };
    if tree.is_not_found(&service_path(root, "Managers")) {
        let why = Unread::new("the device does not show its controller's settings");
        return BmcSettings::unread(why.never_offered().remedy("check them by hand"));
    }
    let managers = MANAGERS.list(tree, root, None, subject.focus);
    let reader = SettingsReader {
        tree,
        root,
        manager: MANAGERS.linked_or_first(tree, None, &managers),
        places: &subject.registry.standard_dialect().settings,
    };
    read_topics(&reader, subject.settings)
}

fn read_topics(reader: &SettingsReader<'_, '_>, wanted: SettingsWanted) -> BmcSettings {
    let mut settings = BmcSettings::default();
    if wanted.ntp {
        settings.ntp = reader.servers(Service::Ntp);
    }
    if wanted.syslog {
        settings.syslog = reader.servers(Service::Syslog);
    }
    if wanted.accounts {
        settings.accounts = reader.accounts();
    }
    if wanted.protocols {
        settings.protocols = reader.protocols();
    }
    settings
}
