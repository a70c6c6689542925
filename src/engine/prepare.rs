//! Finds everything that logins will need, so that a mistake stops a command before it starts.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use crate::config::access::{BmcAccess, PasswordSource, Route, SshAccess, SshConfig, Trust};
use crate::config::device::Device;
use crate::model::evidence::Via;
use crate::model::name::Name;
use crate::redfish;
use crate::run::Selection;
use crate::store::Passwords;

/// Fetches the passwords of `devices`, and checks that their key files can be read.
///
/// Only what `selection` will use must be there: `--via ssh` needs no BMC password.
pub async fn credentials(devices: &[Device], selection: &Selection) -> Result<Passwords, String> {
    let mut found = FoundCredentials::default();
    for device in devices {
        if let Err(why) = found.add_device(device, selection).await {
            return Err(format!("{}: {why}", device.name));
        }
    }
    Ok(found.passwords)
}

/// As [`credentials`], but goes on past a device that lacks something, and returns the reason for
/// each such device. This is for the emergency stop.
pub async fn credentials_where_found(
    devices: &[Device],
    selection: &Selection,
) -> (Passwords, HashMap<Name, String>) {
    let mut found = FoundCredentials::default();
    let mut missing = HashMap::new();
    for device in devices {
        if let Err(why) = found.add_device(device, selection).await {
            missing.insert(device.name.clone(), why);
        }
    }
    (found.passwords, missing)
}

#[derive(Default)]
struct FoundCredentials<'a> {
    passwords: Passwords,
    /// Many devices name the same files, and each is checked only once.
    checked_files: HashSet<&'a Path>,
    /// The places that gave no password, which are not asked again, and the reason for each.
    failed_places: HashMap<&'a PasswordSource, String>,
}

impl<'a> FoundCredentials<'a> {
    async fn add_device(
        &mut self,
        device: &'a Device,
        selection: &Selection,
    ) -> Result<(), String> {
        let uses_bmc = selection.visits(device, Via::Bmc);
        let uses_ssh = selection.visits(device, Via::Ssh);
        if uses_bmc && let Some(access) = &device.bmc {
            self.add_bmc(access).await?;
        }
        if uses_bmc && let Some(access) = &device.readings {
            for place in access.secrets() {
                self.add_password(place).await?;
            }
        }
        if uses_ssh && let Some(access) = &device.ssh {
            self.add_ssh(access).await?;
        }
        if (uses_bmc || uses_ssh)
            && let Route::Jump(jump_host) = &device.route
        {
            self.add_ssh(jump_host).await?;
        }
        Ok(())
    }

    async fn add_bmc(&mut self, access: &'a BmcAccess) -> Result<(), String> {
        if let Trust::Authority(path) = &access.certificate
            && self.checked_files.insert(path)
        {
            redfish::load_authorities(path)?;
        }
        if access.user.is_some() != access.password.is_some() {
            return Err(
                "`bmc` has only one of `user` and `password`; give both in the inventory".into(),
            );
        }
        if let Some(password) = &access.password {
            self.add_password(password).await?;
        }
        Ok(())
    }

    async fn add_ssh(&mut self, access: &'a SshAccess) -> Result<(), String> {
        if let Some(path) = &access.identity {
            self.check_file("identity", path)?;
        }
        if let Trust::Authority(path) = &access.host_key {
            self.check_file("host_key", path)?;
        }
        if let SshConfig::File(path) = &access.config {
            self.check_file("config", path)?;
        }
        if let Some(password) = &access.password {
            self.add_password(password).await?;
        }
        Ok(())
    }

    async fn add_password(&mut self, place: &'a PasswordSource) -> Result<(), String> {
        if let Some(why) = self.failed_places.get(place) {
            return Err(why.clone());
        }
        if let Err(why) = self.passwords.fetch(place).await {
            self.failed_places.insert(place, why.clone());
            return Err(why);
        }
        Ok(())
    }

    /// Checks that the file which the inventory gives under `key` can be read.
    fn check_file(&mut self, key: &str, path: &'a Path) -> Result<(), String> {
        if self.checked_files.insert(path)
            && let Err(error) = File::open(path)
        {
            let path = path.display();
            return Err(format!(
                "cannot read {path}: {error}; correct `{key}` in the inventory"
            ));
        }
        Ok(())
    }
}
