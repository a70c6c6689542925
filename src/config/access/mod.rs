//! How to reach a device and log in to it.
//!
//! A device has a [`BmcAccess`] for Redfish, an [`SshAccess`] for its host, or both. Each holds an
//! [`Address`], a [`PasswordSource`] that says where the secret is kept, and a [`Trust`] that says
//! how the other end is recognised. The device's [`Route`] says whether connections go through a
//! jump host. A PDU or a CDU may have a [`ReadingsAccess`] in place of Redfish. Nothing here opens a
//! connection, starts a program or reads a secret.

mod address;
mod connection;
mod password;
mod readings;
mod trust;

pub use self::address::Address;
pub use self::connection::{BmcAccess, Route, SshAccess, SshConfig};
pub use self::password::PasswordSource;
pub(super) use self::password::WrittenPassword;
pub use self::readings::{ReadingsAccess, ReadingsCommand};
pub use self::trust::Trust;
pub(super) use self::trust::WrittenTrust;
