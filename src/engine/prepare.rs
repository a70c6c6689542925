//! Finds everything that logins will need, so that a mistake stops the run before it starts.

use std::collections::HashSet;
use std::path::Path;

use crate::config::access::{BmcAccess, Route, SshAccess, SshConfig, Trust};
use crate::config::device::Device;
use crate::model::evidence::Via;
use crate::redfish;
use crate::run::Selection;
use crate::store::Passwords;

/// Only what this run will use must be there: `--via ssh` needs no BMC password.
pub async fn credentials(devices: &[Device], selection: &Selection) -> Result<Passwords, String> {
    let mut found = Found::default();
    for device in devices {
        let named = |why: String| format!("{}: {why}", device.name);
        let [bmc, ssh] = Via::BOTH.map(|via| selection.visits(device, via));
        if let Some(access) = device.bmc.as_ref().filter(|_| bmc) {
            found.bmc(access).await.map_err(named)?;
        }
        if let Some(access) = device.ssh.as_ref().filter(|_| ssh) {
            found.ssh(access).await.map_err(named)?;
        }
        if let (Route::Jump(access), true) = (&device.route, bmc || ssh) {
            found.ssh(access).await.map_err(named)?;
        }
    }
    Ok(found.passwords)
}

#[derive(Default)]
struct Found<'a> {
    passwords: Passwords,
    files: HashSet<&'a Path>,
}

impl<'a> Found<'a> {
    async fn bmc(&mut self, access: &'a BmcAccess) -> Result<(), String> {
        if let Trust::Authority(path) = &access.certificate
            && self.files.insert(path)
        {
            redfish::authorities(path)?;
        }
        match (&access.user, &access.password) {
            (Some(_), Some(password)) => self.passwords.fetch(password).await.map(drop),
            (None, None) => Ok(()),
            _ => Err(
                "`bmc` has only one of `user` and `password`; give both in the inventory".into(),
            ),
        }
    }

    async fn ssh(&mut self, access: &'a SshAccess) -> Result<(), String> {
        let authority = if let Trust::Authority(path) = &access.host_key {
            Some(path)
        } else {
            None
        };
        let config = if let SshConfig::File(path) = &access.config {
            Some(path)
        } else {
            None
        };
        for (key, path) in [
            ("identity", access.identity.as_ref()),
            ("host_key", authority),
            ("config", config),
        ] {
            if let Some(path) = path.filter(|path| self.files.insert(path))
                && let Err(error) = std::fs::File::open(path)
            {
                return Err(format!(
                    "cannot read {}: {error}; correct `{key}` in the inventory",
                    path.display()
                ));
            }
        }
        match &access.password {
            Some(password) => self.passwords.fetch(password).await.map(drop),
            None => Ok(()),
        }
    }
}
