//! Works out each BMC's present and new password for `bmc password`.

use std::collections::HashMap;

use super::error::{AppError, Result};
use super::site::Site;
use super::visit::Visit;
use crate::config::access::PasswordSource;
use crate::config::source::expand_home;
use crate::engine::NewPassword;
use crate::model::name::Name;
use crate::store::Passwords;

/// Where the passwords are kept, each as `env:NAME`, `file:PATH` or `folder:PATH`. None means the
/// place that the inventory gives.
pub struct PasswordRotation {
    pub from: Option<String>,
    pub to: Option<String>,
}

impl PasswordRotation {
    /// Gives each device of the visit its present password to log in with, and returns the new
    /// ones.
    pub(super) async fn prepare(
        &self,
        site: &Site,
        visit: &mut Visit,
    ) -> Result<HashMap<Name, NewPassword>> {
        let mut from = self.from.as_deref().map(parse_place).transpose()?;
        let mut to = self.to.as_deref().map(parse_place).transpose()?;
        // A rehearsal neither reads the site's passwords nor makes any among them.
        if visit.is_rehearsal() {
            from = None;
            let folder = site.store(true).make_rehearsal_passwords_folder()?;
            to = Some(PasswordSource::Folder(folder));
        }

        let mut passwords = Passwords::default();
        let mut new_passwords = HashMap::new();
        for device in &mut visit.run.devices {
            let name = &device.name;
            let Some(access) = &mut device.bmc else {
                continue;
            };
            let place_for_device = |given: &Option<PasswordSource>| match given {
                Some(place) => Some(place.clone().for_device(name)),
                None => access.password.clone(),
            };
            let (Some(old), Some(new)) = (place_for_device(&from), place_for_device(&to)) else {
                return Err(AppError::Usage(format!(
                    "{name}: the inventory has no password; give --from and --to"
                )));
            };
            access.password = Some(old);

            let new_password = match new {
                PasswordSource::File(path) if path.symlink_metadata().is_err() => {
                    NewPassword::ToMake(path)
                }
                place => match passwords.fetch(&place).await {
                    Ok(password) => NewPassword::Known(password.clone()),
                    Err(reason) => return Err(AppError::Usage(format!("{name}: {reason}"))),
                },
            };
            new_passwords.insert(name.clone(), new_password);
        }
        Ok(new_passwords)
    }

    /// A reminder to point the inventory at the new passwords, if they are in a new place.
    pub(super) fn note(&self) -> Option<String> {
        let (kind, place) = self.to.as_ref()?.split_once(':')?;
        Some(format!(
            "Afterwards, put `password: {{{kind}: {place}}}` under `bmc` in the inventory, in \
             place of each present one."
        ))
    }
}

/// The error does not quote `text`, which may be a password that was given by mistake.
fn parse_place(text: &str) -> Result<PasswordSource> {
    match text.split_once(':').filter(|(_, rest)| !rest.is_empty()) {
        Some(("env", name)) => Ok(PasswordSource::Env(name.into())),
        Some(("file", path)) => Ok(PasswordSource::File(expand_home(path.as_ref()))),
        Some(("folder", path)) => Ok(PasswordSource::Folder(expand_home(path.as_ref()))),
        _ => Err(AppError::usage(
            "say where a password is kept, not what it is: env:NAME, file:PATH or folder:PATH",
        )),
    }
}
