//! The nodes that are armed for an install, and the address of the boot server that serves them.
//!
//! `provision` and `image serve` can be separate processes, and these files are how they talk.

use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::file::{self, Result, StoreError};
use super::lock::{self, Claim};
use super::state::Store;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::plan::provision::Arming;

/// Held for as long as `image serve` runs.
const SERVER_LOCK: &str = "server.lock";
const SERVER_FILE: &str = "server.json";

/// The folder that has an [`Arming`] for each node that may be offered an install.
#[derive(Clone)]
pub struct Armings {
    folder: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
struct ServerAddress {
    schema: u32,
    address: SocketAddr,
}

impl Store {
    /// The armed nodes of this side of the state folder.
    pub fn armings(&self) -> Armings {
        Armings {
            folder: self.root.join("boot"),
        }
    }
}

impl Armings {
    /// The device's arming, if it has one.
    pub fn get(&self, device: &Name) -> Result<Option<Arming>> {
        file::read(&self.path(device))
    }

    /// Every arming, in order of device.
    pub fn all(&self) -> Result<Vec<Arming>> {
        file::read_all(&self.folder.join("nodes"))
    }

    /// Saves an arming in place of any that its device has.
    pub fn put(&self, arming: &Arming) -> Result<()> {
        let _lock = self.lock_device(&arming.device)?;
        file::write(&self.path(&arming.device), arming)
    }

    /// Edits the device's arming, and returns what `change` returned. None if there is no arming.
    /// The change is on the disk when this returns.
    pub fn update<T>(
        &self,
        device: &Name,
        change: impl FnOnce(&mut Arming) -> T,
    ) -> Result<Option<T>> {
        if !file::exists(&self.path(device))? {
            return Ok(None);
        }
        let _lock = self.lock_device(device)?;
        let Some(mut arming) = self.get(device)? else {
            return Ok(None);
        };
        let result = change(&mut arming);
        file::write(&self.path(device), &arming)?;
        Ok(Some(result))
    }

    /// Disarms the device.
    pub fn remove(&self, device: &Name) -> Result<()> {
        let _lock = self.lock_device(device)?;
        file::remove(&self.path(device))
    }

    /// Records that this process serves boot files at `address`, until the claim is dropped. None
    /// if another server is using this state folder.
    pub fn announce(&self, address: SocketAddr) -> Result<Option<Claim>> {
        file::make_folders(&self.folder)?;
        let path = self.folder.join(SERVER_LOCK);
        let claim = Claim::try_new(lock::open(&path)?, &path)?;
        if claim.is_some() {
            let server = ServerAddress {
                schema: SCHEMA,
                address,
            };
            file::write(&self.folder.join(SERVER_FILE), &server)?;
        }
        Ok(claim)
    }

    /// Where `image serve` listens, if it is running.
    pub fn server(&self) -> Result<Option<SocketAddr>> {
        let is_running = lock::is_held(&self.folder.join(SERVER_LOCK));
        match file::read::<ServerAddress>(&self.folder.join(SERVER_FILE))? {
            Some(server) if is_running => Ok(Some(server.address)),
            _ => Ok(None),
        }
    }

    fn path(&self, device: &Name) -> PathBuf {
        self.folder.join(format!("nodes/{device}.json"))
    }

    /// Waits for the device's lock, which nobody holds for more than one read and one write.
    fn lock_device(&self, device: &Name) -> Result<File> {
        file::make_folders(&self.folder)?;
        let path = self.folder.join(format!("{device}.node.lock"));
        let file = lock::open(&path)?;
        file.lock()
            .map_err(|error| StoreError::Write(path, error))?;
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::round_trip::assert_round_trip;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_address_round_trips(ip: std::net::IpAddr, port: u16) {
            assert_round_trip(&ServerAddress { schema: SCHEMA, address: (ip, port).into() });
        }
    }
}
