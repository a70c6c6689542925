//! The nodes that are armed for an install, a file each, and the boot server that is serving them.

use std::fs::{File, TryLockError};
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::file::{self, Result, StoreError};
use super::stages::missing_is_fine;
use super::{Claim, Store};
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::plan::provision::Arming;

#[derive(Clone)]
pub struct Armings {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Listening {
    schema: u32,
    address: SocketAddr,
}

impl Store {
    pub fn armings(&self) -> Armings {
        Armings {
            folder: self.root.join("boot"),
        }
    }
}

impl Armings {
    pub fn get(&self, device: &Name) -> Result<Option<Arming>> {
        file::read(&self.path(device))
    }

    pub fn all(&self) -> Result<Vec<Arming>> {
        file::entries(&self.folder.join("nodes"))?
            .iter()
            .filter_map(|path| file::read(path).transpose())
            .collect()
    }

    pub fn put(&self, arming: &Arming) -> Result<()> {
        let _held = self.hold(&arming.device)?;
        file::write(&self.path(&arming.device), arming)
    }

    /// None if the device has no arming. The change is on the disk when this returns.
    pub fn update<T>(
        &self,
        device: &Name,
        change: impl FnOnce(&mut Arming) -> T,
    ) -> Result<Option<T>> {
        if !self.path(device).exists() {
            return Ok(None);
        }
        let _held = self.hold(device)?;
        let Some(mut arming) = self.get(device)? else {
            return Ok(None);
        };
        let outcome = change(&mut arming);
        file::write(&self.path(device), &arming).and(Ok(Some(outcome)))
    }

    pub fn remove(&self, device: &Name) -> Result<()> {
        let _held = self.hold(device)?;
        missing_is_fine(std::fs::remove_file(self.path(device)), &self.path(device))
    }

    /// None if another server has this state folder.
    pub fn announce(&self, address: SocketAddr) -> Result<Option<Claim>> {
        let (file, path) = self.lock_file("server.lock")?;
        match file.try_lock() {
            Ok(()) => file::write(
                &self.folder.join("server.json"),
                &Listening {
                    schema: SCHEMA,
                    address,
                },
            )?,
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(StoreError::Write(path, error)),
        }
        Ok(Some(file.into()))
    }

    /// Where `image serve` listens, if it runs.
    pub fn server(&self) -> Result<Option<SocketAddr>> {
        let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let is_running = File::open(self.folder.join("server.lock")).is_ok_and(is_held);
        Ok(file::read::<Listening>(&self.folder.join("server.json"))?
            .filter(|_| is_running)
            .map(|it| it.address))
    }

    fn path(&self, device: &Name) -> PathBuf {
        self.folder.join(format!("nodes/{device}.json"))
    }

    /// It is held only for one read and one write.
    fn hold(&self, device: &Name) -> Result<File> {
        let (file, path) = self.lock_file(&format!("{device}.node.lock"))?;
        file.lock()
            .map_err(|error| StoreError::Write(path, error))
            .and(Ok(file))
    }

    fn lock_file(&self, name: &str) -> Result<(File, PathBuf)> {
        file::make_folders(&self.folder)?;
        let path = self.folder.join(name);
        Ok((
            File::create(&path).map_err(|error| StoreError::Write(path.clone(), error))?,
            path,
        ))
    }
}
