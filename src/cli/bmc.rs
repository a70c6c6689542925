//! `bringup bmc`, which sets the servers and passwords of BMCs, resets them, and switches their
//! locator LEDs.

use std::convert::Infallible;

use super::change::{self, ChangeArgs, DowntimeArgs};
use super::context::Context;
use super::exit::CommandResult;
use crate::app::password_rotation::PasswordRotation;
use crate::plan::Intent;

/// The subcommands of `bringup bmc`.
#[derive(clap::Subcommand)]
pub enum BmcCommand {
    /// Set the NTP and syslog servers that the baseline pins, and see whether the clock comes right
    ///
    /// Pin them in the baseline, as in `bmc: {ntp: [time.example], syslog: [logs.example]}`.
    /// Accounts and protocols are never changed, and neither the host nor the BMC is restarted.
    Apply {
        #[command(flatten)]
        args: ChangeArgs,
    },
    /// Restart the BMC. The host keeps running
    Reset {
        /// Restart it even while it shows a firmware update under way
        #[arg(long = "even-if-flashing", alias = "force")]
        force: bool,
        #[command(flatten)]
        args: ChangeArgs,
    },
    /// Switch the locator LED on or off
    Locator {
        /// The LED's new state
        light: Light,
        #[command(flatten)]
        args: ChangeArgs,
    },
    /// Change the password that bringup logs in with. This also works on a new BMC that allows
    /// nothing else until its factory password is changed
    ///
    /// A PLACE is env:NAME, file:PATH, or folder:PATH with a file named after each device. If the
    /// new password's file does not exist, a random password is made and stored in it first.
    Password {
        #[command(flatten)]
        rotation: RotationArgs,
        #[command(flatten)]
        args: ChangeArgs,
    },
}

/// A state of the locator LED.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Light {
    On,
    Off,
}

/// Where the passwords are kept. At least one place must be given.
#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct RotationArgs {
    /// Where the present password is kept [default: the inventory's]
    #[arg(long, value_name = "PLACE", value_parser = accept_any_text)]
    from: Option<String>,
    /// Where the new password is kept [default: the inventory's]
    #[arg(long, value_name = "PLACE", value_parser = accept_any_text)]
    to: Option<String>,
}

/// A place is checked later, because clap would quote what it refuses, and that may be a password.
fn accept_any_text(text: &str) -> Result<String, Infallible> {
    Ok(text.into())
}

/// Runs `bringup bmc`.
pub async fn run(command: BmcCommand, context: &Context) -> CommandResult {
    match command {
        BmcCommand::Apply { args } => {
            let job = args.job(Intent::BmcApply, DowntimeArgs::default());
            change::run(&job, &args, context).await
        }
        BmcCommand::Reset { force, args } => {
            let mut job = args.job(Intent::BmcReset, DowntimeArgs::default());
            job.overrides.force = force;
            change::run(&job, &args, context).await
        }
        BmcCommand::Locator { light, args } => {
            let job = args.job(Intent::Locator(light == Light::On), DowntimeArgs::default());
            change::run(&job, &args, context).await
        }
        BmcCommand::Password { rotation, args } => {
            let mut job = args.job(Intent::Password, DowntimeArgs::default());
            job.rotation = Some(PasswordRotation {
                from: rotation.from,
                to: rotation.to,
            });
            change::run(&job, &args, context).await
        }
    }
}
