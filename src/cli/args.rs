//! The arguments that several commands share, and their parsers.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use crate::app::finding_search::FindingQuery;
use crate::app::installs::ListenOptions;
use crate::app::simulator::SimulatorOptions;
use crate::app::site::Targets;
use crate::config::provision::word::InterfaceName;
use crate::model::units::Seconds;

/// Targets that the user must name.
#[derive(clap::Args)]
pub struct TargetArgs {
    /// The devices to work on: racks, devices, ranges such as 'a-n[01-04]', groups, or all
    #[arg(required = true)]
    targets: Vec<String>,
    /// Leave out these racks, devices, ranges or groups
    #[arg(long, value_name = "TARGETS")]
    exclude: Vec<String>,
}

impl TargetArgs {
    /// The targets, as jobs take them.
    pub fn targets(&self) -> Targets {
        Targets {
            include: self.targets.clone(),
            exclude: self.exclude.clone(),
        }
    }
}

/// The targets of a command that reaches no device, where naming none means all.
#[derive(clap::Args)]
pub struct OptionalTargetArgs {
    /// Racks, devices, ranges or groups [default: all]
    targets: Vec<String>,
    /// Leave out these racks, devices, ranges or groups
    #[arg(long, value_name = "TARGETS")]
    exclude: Vec<String>,
}

impl OptionalTargetArgs {
    /// The targets, as jobs take them.
    pub fn targets(&self) -> Targets {
        let targets = Targets {
            include: self.targets.clone(),
            exclude: self.exclude.clone(),
        };
        targets.or_all()
    }
}

/// Baselines to use in place of the inventory's.
#[derive(clap::Args)]
#[group(skip)]
pub struct BaselineArgs {
    /// Use this baseline in place of the devices' own. Repeat the option to give one for each role
    #[arg(long = "baseline", value_name = "FILE")]
    pub paths: Vec<PathBuf>,
}

/// How to connect to devices.
#[derive(clap::Args)]
#[group(skip)]
pub struct ConnectArgs {
    /// How long one command on a host may take. A Redfish request may take twice as long
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = parse_timeout)]
    pub timeout: Duration,
    /// How many BMCs and hosts to talk to at once [default: 256]
    #[arg(long, value_name = "N")]
    pub parallel: Option<NonZeroU16>,
    #[command(flatten)]
    pub simulator: SimulatorArgs,
}

/// A bare number is taken as seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let Seconds(seconds) = match text.parse() {
        Ok(seconds) => seconds,
        Err(reason) => format!("{text}s").parse().map_err(|_| reason)?,
    };
    if !(0.1..=3600.0).contains(&seconds) {
        return Err("give a time from 100ms to 1h".into());
    }
    Ok(Duration::from_secs_f64(seconds))
}

/// How the simulator is to misbehave.
#[derive(clap::Args)]
#[command(next_help_heading = "Simulator")]
#[group(skip)]
pub struct SimulatorArgs {
    /// Give a simulated device a fault for this command only. `bringup sim faults` lists the names
    #[arg(long = "fault", value_name = "DEVICE:NAME")]
    faults: Vec<String>,
    /// Delay every simulated request and command by this long, such as 200ms
    #[arg(long, value_name = "TIME")]
    latency: Option<Seconds>,
}

impl SimulatorArgs {
    /// The options, as jobs take them.
    pub fn options(&self) -> SimulatorOptions {
        SimulatorOptions {
            faults: self.faults.clone(),
            latency: self.latency,
        }
    }
}

/// Where the boot services listen.
#[derive(clap::Args)]
#[group(skip)]
pub struct ListenArgs {
    /// Serve the boot files at this address [default: the inventory's `provision.server`]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    /// Also serve DHCP and TFTP on this interface with dnsmasq, answering only the targets' MACs
    #[arg(long, value_name = "INTERFACE", value_parser = parse_interface)]
    dhcp: Option<InterfaceName>,
}

impl ListenArgs {
    /// The options, as jobs take them.
    pub fn options(self) -> ListenOptions {
        ListenOptions {
            address: self.listen,
            dhcp_interface: self.dhcp,
        }
    }
}

/// Parses the name of a network interface.
pub fn parse_interface(text: &str) -> Result<InterfaceName, String> {
    text.to_owned().try_into()
}

/// Says which findings of a check are meant.
#[derive(clap::Args)]
#[group(skip)]
pub struct FindingArgs {
    /// The run that shows the findings [default: the last that judged the check]
    #[arg(long)]
    pub run: Option<String>,
    /// Take a rack to mean each of its devices, even if the check also judges the rack as a whole
    #[arg(long, alias = "each")]
    devices: bool,
}

impl FindingArgs {
    /// The query for the findings of a check on some targets.
    pub fn query(&self, targets: Vec<String>, check: String) -> FindingQuery {
        FindingQuery {
            targets,
            check,
            run: self.run.clone(),
            subject: None,
            of_devices: self.devices,
        }
    }
}

/// Trims free text, which must not be blank.
pub fn parse_non_blank(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it may not be empty"),
        trimmed => Ok(trimmed.to_owned()),
    }
}
