//! `bringup bmc`.

use std::collections::HashMap;

use super::change::{self, Downtime, Request};
use super::collect::Visit;
use super::context::Context;
use super::{CommandResult, Error};
use crate::config::access::Password;
use crate::config::source::expand_home;
use crate::engine::NewPassword;
use crate::model::name::Name;
use crate::plan::Intent;
use crate::store::Passwords;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Restart the BMC. The host keeps running
    Reset {
        /// Even while it shows a firmware update under way
        #[arg(long = "even-if-flashing", alias = "force")]
        force: bool,
        #[command(flatten)]
        args: change::Args,
    },
    /// Switch the locator LED
    Locator {
        /// Its new state
        light: Light,
        #[command(flatten)]
        args: change::Args,
    },
    /// Replace the login's password, even where the BMC insists on that first
    ///
    /// A PLACE is env:NAME, file:PATH, or folder:PATH with a file named after each device. Where the new password's
    /// file is not there, a random one is made and stored in it first.
    Password {
        #[command(flatten)]
        rotation: Rotation,
        #[command(flatten)]
        args: change::Args,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Light {
    On,
    Off,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Rotation {
    /// Where the present password is kept [default: the inventory's]
    #[arg(long, value_name = "PLACE", value_parser = place)]
    from: Option<String>,
    /// Where the new password is kept [default: the inventory's]
    #[arg(long, value_name = "PLACE", value_parser = place)]
    to: Option<String>,
}

pub async fn run(command: Command, context: &Context) -> CommandResult {
    let request = match command {
        Command::Reset { force, args } => Request {
            downtime: Downtime {
                force,
                even_if_busy: false,
            },
            ..Request::new(Intent::BmcReset, args)
        },
        Command::Locator { light, args } => Request::new(Intent::Locator(light == Light::On), args),
        Command::Password { rotation, args } => Request {
            rotation: Some(rotation),
            ..Request::new(Intent::Password, args)
        },
    };
    change::run(request, context).await
}

/// Takes any text, since clap would quote what it refuses, and that may be a password.
fn place(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.into())
}

fn kept_at(place: &str) -> Result<Password, Error> {
    match place.split_once(':').filter(|(_, rest)| !rest.is_empty()) {
        Some(("env", name)) => Ok(Password::Env(name.into())),
        Some(("file", path)) => Ok(Password::File(expand_home(path.as_ref()))),
        Some(("folder", path)) => Ok(Password::Folder(expand_home(path.as_ref()))),
        _ => Err(Error::Usage(
            "say where a password is kept, not what it is: env:NAME, file:PATH or folder:PATH"
                .into(),
        )),
    }
}

impl Rotation {
    /// Gives each device its present password to log in with, and returns the new ones.
    pub async fn prepare(
        &self,
        visit: &mut Visit,
        context: &Context,
    ) -> Result<HashMap<Name, NewPassword>, Error> {
        let [from, to] =
            [&self.from, &self.to].map(|place| place.as_deref().map(kept_at).transpose());
        let (mut from, mut to) = (from?, to?);
        // A rehearsal neither reads the site's passwords nor makes any among them.
        if visit.is_stood_in() {
            (from, to) = (
                None,
                Some(Password::Folder(
                    context.store(true).root().join("passwords"),
                )),
            );
        }
        let (mut fetched, mut news) = (Passwords::default(), HashMap::new());
        for device in &mut visit.run.devices {
            let Some(access) = &mut device.bmc else {
                continue;
            };
            let own = |place: &Option<Password>| {
                place
                    .clone()
                    .map(|place| place.of_device(&device.name))
                    .or(access.password.clone())
            };
            let named = |why: String| Error::Usage(format!("{}: {why}", device.name));
            let (old, new) = own(&from).zip(own(&to)).ok_or_else(|| {
                named("the inventory has no password; give --from and --to".into())
            })?;
            access.password = Some(old);
            let new = match new {
                Password::File(path) if path.symlink_metadata().is_err() => {
                    NewPassword::ToMake(path)
                }
                new => NewPassword::Known(fetched.fetch(&new).await.map_err(named)?.clone()),
            };
            news.insert(device.name.clone(), new);
        }
        Ok(news)
    }

    pub fn note(&self) -> Option<String> {
        let (kind, place) = self.to.as_ref()?.split_once(':')?;
        Some(format!(
            "Afterwards, put `password: {{{kind}: {place}}}` under `bmc` in the inventory."
        ))
    }
}
