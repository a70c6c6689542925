//! Reads a BMC's own settings: its NTP and syslog servers, its accounts and its protocols.
//!
//! These cost requests that no other check needs, so only the topics in [`SettingsWanted`] are
//! read. A `SettingsReader` starts from the manager, and the dialect tells it where each vendor
//! keeps its servers. A setting for which the BMC has no place is an `Unread` that is marked as
//! never offered.
//!
//! [`SettingsWanted`]: super::subject::SettingsWanted

mod accounts;
mod protocols;
mod reader;
mod servers;
mod topics;

pub use self::accounts::Account;
pub use self::protocols::Protocols;
pub(super) use self::reader::SettingsReader;
pub use self::servers::ServerSetting;
pub use self::topics::BmcSettings;
pub(super) use self::topics::{read, read_of_equipment};
