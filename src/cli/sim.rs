//! `bringup sim`, and the simulator's options on other commands.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::collect::stop_on_signal;
use super::context::{Context, Targets};
use super::progress::say;
use super::{Error, Exit, Outcome};
use crate::config::device::Device;
use crate::config::inventory::{self, Baselines};
use crate::model::SCHEMA;
use crate::model::text::count;
use crate::model::units::Seconds;
use crate::report::layout::table;
use crate::sim::{self, Fault, Mocks, Simulator, served};

#[derive(clap::Args)]
#[command(next_help_heading = "Simulator")]
#[group(skip)]
pub struct Options {
    /// Plant a fault; `bringup sim faults` lists them
    #[arg(long = "fault", value_name = "DEVICE:NAME")]
    faults: Vec<String>,
    /// Delay every request and command, such as 200ms
    #[arg(long, value_name = "TIME")]
    latency: Option<Seconds>,
}

impl Options {
    pub fn with(&self, written: Option<&inventory::Simulator>) -> sim::Options {
        let latency = self.latency.or(written.and_then(|written| written.latency));
        sim::Options {
            faults: written.iter().flat_map(|written| &written.faults).chain(&self.faults).cloned().collect(),
            latency: latency
                .map_or(Duration::ZERO, |Seconds(seconds)| Duration::from_secs_f64(seconds.clamp(0.0, 3600.0))),
            ..sim::Options::default()
        }
    }

    /// With no simulator of our own to give them to, they would silently do nothing.
    pub fn refuse(&self, written: Option<&inventory::Simulator>) -> Result<(), Error> {
        let options = self.with(written);
        match options.faults.is_empty() && options.latency.is_zero() {
            true => Ok(()),
            false => Err(Error::Usage(
                "faults and latency need the built-in simulator; add --sim, or give them to `sim serve`".into(),
            )),
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve an inventory's devices on loopback until Ctrl-C, and write an inventory (-o) that points at them
    Serve(Serve),
    /// List the faults that can be planted
    Faults,
}

#[derive(clap::Args)]
pub struct Serve {
    /// Racks, devices, ranges or groups [default: all]
    #[arg(conflicts_with = "replay")]
    targets: Vec<String>,
    /// Serve this capture, a JSON object from Redfish paths to bodies, in place of the inventory
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "faults")]
    replay: Vec<PathBuf>,
    /// Offer no $expand
    #[arg(long)]
    no_expand: bool,
    /// Count ports up from this one, so that they are the same on every start
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    #[command(flatten)]
    options: Options,
}

pub async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Serve(args) => serve(args, context).await,
        Command::Faults => faults(context),
    }
}

fn faults(context: &Context) -> Outcome {
    let faults = Mocks::load().map_err(Error::Usage)?.faults;
    let row = |fault: &Fault| {
        let gives = fault.gives.as_ref().map_or("nothing".into(), |gives| format!("{} {}", gives.status, gives.check));
        [fault.name.clone(), gives, fault.about.clone()]
    };
    context.show(&json!({"schema": SCHEMA, "faults": faults}), || {
        table("", &["fault", "gives", "what is wrong"], faults.iter().map(row))
    })?;
    Ok(Exit::Pass)
}

async fn serve(args: Serve, context: &Context) -> Outcome {
    let path = context.output.clone().unwrap_or_else(|| context.store(true).root().join("inventory.yaml"));
    if fs::read(&path).is_ok_and(|there| !there.is_empty() && !there.starts_with(served::HEADING.as_bytes())) {
        return Err(Error::Usage(format!("{} was not written by `sim serve`; give -o another name", path.display())));
    }
    let start = |written| {
        Simulator::new(sim::Options { no_expand: args.no_expand, first_port: args.port, ..args.options.with(written) })
    };
    let (simulator, devices, baselines) = if args.replay.is_empty() {
        let inventory = context.inventory()?;
        let mut simulator = start(inventory.simulator.as_ref());
        let mut devices: Vec<Device> =
            Targets::or_all(args.targets, Vec::new()).pick(&inventory)?.into_iter().cloned().collect();
        let own: Vec<_> =
            devices.iter().map(|device| inventory.baselines.get(device.baseline.as_ref()?).cloned()).collect();
        simulator.stand_in(devices.iter_mut().zip(own), &inventory.devices).map_err(Error::Usage)?;
        (simulator, devices, inventory.baselines.clone())
    } else {
        let mut simulator = start(None);
        let devices = args.replay.iter().map(|capture| simulator.replay(capture)).collect::<Result<_, _>>();
        (simulator, devices.map_err(Error::Usage)?, Baselines::new())
    };
    let stop = stop_on_signal()?;
    write_files(&path, &devices, &baselines)
        .map_err(|error| Error::Own(format!("cannot write {}: {error}", path.display())))?;
    say(&format!("SIMULATED: serving {} on loopback until Ctrl-C. Try:", count(devices.len(), "device")));
    say(&format!("  bringup -i {} preflight all", path.display()));
    stop.cancelled().await;

    let tally = simulator.tally();
    let text = format!(
        "The BMCs saw {}, {} and {}; {} left open.",
        count(tally.requests, "request"),
        count(tally.writes, "write"),
        count(tally.rejected_logins, "rejected login"),
        count(tally.open_sessions, "session"),
    );
    let json = json!({"schema": SCHEMA, "simulated": true, "tally": tally}).to_string();
    _ = writeln!(io::stdout(), "{}", if context.format == super::context::Format::Json { json } else { text });
    Ok(Exit::Pass)
}

/// The inventory appears last and whole, so that a script may wait for it.
fn write_files(path: &Path, devices: &[Device], baselines: &Baselines) -> io::Result<()> {
    let beside = path.with_extension("files");
    fs::create_dir_all(&beside)?;
    let name = beside.file_name().map(|name| name.to_string_lossy()).ok_or(ErrorKind::InvalidInput)?;
    let (text, files) = served::inventory(devices, baselines, &name);
    files.iter().try_for_each(|(name, contents)| fs::write(beside.join(name), contents))?;
    let staged = beside.join("inventory");
    fs::write(&staged, text)?;
    fs::rename(staged, path)
}
