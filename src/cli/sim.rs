//! `bringup sim`, and the simulator's options on other commands.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::collect::stop_on_signal;
use super::context::{Context, Targets};
use super::progress::say;
use super::{CommandResult, Error, Exit};
use crate::config::cabling::CablingPlan;
use crate::config::catalogue::{Catalogue, Place};
use crate::config::device::Device;
use crate::config::inventory::{self, Baselines, Inventory};
use crate::config::source::EXAMPLES;
use crate::model::SCHEMA;
use crate::model::range::fold;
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
    fn with(&self, written: Option<&inventory::Simulator>) -> sim::Options {
        let latency = self.latency.or(written.and_then(|written| written.latency));
        sim::Options {
            faults: written
                .iter()
                .flat_map(|written| &written.faults)
                .chain(&self.faults)
                .cloned()
                .collect(),
            latency: latency.map_or(Duration::ZERO, |Seconds(seconds)| {
                Duration::from_secs_f64(seconds.clamp(0.0, 3600.0))
            }),
            ..sim::Options::default()
        }
    }

    /// For the built-in simulator. A catalogue that cannot be read is reported by the commands that need it.
    pub fn of(&self, inventory: &Inventory, context: &Context) -> sim::Options {
        let catalogue = inventory
            .catalogue
            .as_ref()
            .and_then(|place| Catalogue::load(place).ok());
        let (catalogue, memory) = (
            catalogue.map_or_else(Default::default, Into::into),
            context.store(true).machines(),
        );
        let cabling = inventory
            .cabling
            .as_deref()
            .and_then(|path| CablingPlan::load(path).ok())
            .map(Into::into);
        sim::Options {
            catalogue,
            cabling,
            memory,
            is_built_in: true,
            ..self.with(inventory.simulator.as_ref())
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
    /// Plant faults that last until they are mended, or the simulator is reset
    Plant {
        /// `bringup sim faults` lists the names
        #[arg(required = true, value_name = "DEVICE:NAME")]
        faults: Vec<String>,
    },
    /// Show the writes that simulated devices have been sent
    Writes {
        /// Racks, devices, ranges or groups [default: all]
        targets: Vec<String>,
        /// Leave these out
        #[arg(long, value_name = "TARGETS")]
        exclude: Vec<String>,
    },
    /// Put every simulated device back as new, and forget its journal
    Reset,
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
    /// Reset, stall, cut off and garble replies at random, from this seed
    #[arg(long, value_name = "SEED")]
    chaos: Option<u64>,
    /// Count ports up from this one, so that they are the same on every start
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    #[command(flatten)]
    options: Options,
}

pub async fn run(command: Command, context: &Context) -> CommandResult {
    match command {
        Command::Serve(args) => serve(args, context).await,
        Command::Faults => faults(context),
        Command::Plant { faults } => plant(faults, context),
        Command::Writes { targets, exclude } => writes(&Targets::or_all(targets, exclude), context),
        Command::Reset => {
            context.store(true).forget_machines()?;
            context
                .show(&json!({"schema": SCHEMA}), || {
                    "The simulated devices are as new.\n".into()
                })
                .and(Ok(Exit::Pass))
        }
    }
}

fn faults(context: &Context) -> CommandResult {
    let faults = Mocks::load().map_err(Error::Usage)?.faults;
    let row = |fault: &Fault| {
        let gives = fault.gives.as_ref().map_or("nothing".into(), |gives| {
            format!("{} {}", gives.status, gives.check)
        });
        [fault.name.clone(), gives, fault.about.clone()]
    };
    context.show(&json!({"schema": SCHEMA, "faults": faults}), || {
        table(
            "",
            &["fault", "gives", "what is wrong"],
            faults.iter().map(row),
        )
    })?;
    Ok(Exit::Pass)
}

fn plant(faults: Vec<String>, context: &Context) -> CommandResult {
    let inventory = context.inventory()?;
    let options = sim::Options {
        faults,
        ..Options {
            faults: Vec::new(),
            latency: None,
        }
        .of(&inventory, context)
    };
    let mut devices = inventory.devices.clone();
    sim::plant(
        devices
            .iter_mut()
            .zip(own_baselines(&inventory.devices, &inventory)),
        &inventory.devices,
        &options,
    )
    .map_err(Error::Usage)?;
    let text = || {
        format!(
            "Planted {}. `bringup sim reset` takes all out again.\n",
            count(options.faults.len(), "fault")
        )
    };
    context
        .show(&json!({"schema": SCHEMA, "planted": options.faults}), text)
        .and(Ok(Exit::Pass))
}

fn writes(targets: &Targets, context: &Context) -> CommandResult {
    let (inventory, mut all) = (context.inventory()?, indexmap::IndexMap::new());
    for device in targets.pick(&inventory)? {
        let writes =
            sim::writes(&context.store(true).machines(), &device.name).map_err(Error::Usage)?;
        all.extend((!writes.is_empty()).then_some((&device.name, writes)));
    }
    let mut alike: indexmap::IndexMap<String, Vec<_>> = indexmap::IndexMap::new();
    all.iter()
        .for_each(|(name, writes)| alike.entry(writes.join(", ")).or_default().push(name));
    let rows = alike
        .into_iter()
        .map(|(writes, names)| [fold(names), writes]);
    let text = || {
        if all.is_empty() {
            "No write has been sent.\n".into()
        } else {
            table("", &["devices", "writes"], rows)
        }
    };
    context
        .show(
            &json!({"schema": SCHEMA, "simulated": true, "writes": all}),
            text,
        )
        .and(Ok(Exit::Pass))
}

fn own_baselines(
    devices: &[Device],
    inventory: &Inventory,
) -> Vec<Option<std::sync::Arc<crate::config::baseline::BaselineFile>>> {
    devices
        .iter()
        .map(|device| inventory.baselines.get(device.baseline.as_ref()?).cloned())
        .collect()
}

async fn serve(args: Serve, context: &Context) -> CommandResult {
    let path = context
        .output
        .clone()
        .unwrap_or_else(|| context.store(true).root().join("inventory.yaml"));
    if fs::read(&path)
        .is_ok_and(|there| !there.is_empty() && !there.starts_with(served::HEADING.as_bytes()))
    {
        return Err(Error::Usage(format!(
            "{} was not written by `sim serve`; give -o another name",
            path.display()
        )));
    }
    let start = |options| {
        let Serve {
            no_expand,
            chaos,
            port: first_port,
            ..
        } = args;
        Simulator::new(sim::Options {
            no_expand,
            chaos,
            first_port,
            is_built_in: false,
            ..options
        })
    };
    let (mut catalogue, mut cabling) = (None, None);
    let (simulator, devices, baselines) = if args.replay.is_empty() {
        let inventory = context.inventory()?;
        let mut simulator = start(args.options.of(&inventory, context));
        (catalogue, cabling) = (inventory.catalogue.clone(), inventory.cabling.clone());
        let mut devices: Vec<Device> = Targets::or_all(args.targets, Vec::new())
            .pick(&inventory)?
            .into_iter()
            .cloned()
            .collect();
        let own = own_baselines(&devices, &inventory);
        simulator
            .stand_in(devices.iter_mut().zip(own), &inventory.devices)
            .map_err(Error::Usage)?;
        (simulator, devices, inventory.baselines.clone())
    } else {
        let mut simulator = start(args.options.with(None));
        let devices = args
            .replay
            .iter()
            .map(|capture| simulator.replay(capture))
            .collect::<Result<_, _>>();
        (simulator, devices.map_err(Error::Usage)?, Baselines::new())
    };
    let stop = stop_on_signal()?;
    write_files(&path, &devices, &baselines, catalogue, cabling)
        .map_err(|error| Error::Own(format!("cannot write {}: {error}", path.display())))?;
    say(&format!(
        "SIMULATED: serving {} on loopback until Ctrl-C. Try:",
        count(devices.len(), "device")
    ));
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
    _ = writeln!(
        io::stdout(),
        "{}",
        if context.format == super::context::Format::Json {
            json
        } else {
            text
        }
    );
    Ok(Exit::Pass)
}

/// The inventory appears last and whole, so that a script may wait for it.
fn write_files(
    path: &Path,
    devices: &[Device],
    baselines: &Baselines,
    catalogue: Option<Place>,
    cabling: Option<PathBuf>,
) -> io::Result<()> {
    let beside = path.with_extension("files");
    fs::create_dir_all(&beside)?;
    let name = beside
        .file_name()
        .map(|name| name.to_string_lossy())
        .ok_or(ErrorKind::InvalidInput)?;
    let catalogue = match catalogue {
        Some(Place::File(path)) => Some(std::path::absolute(path)?),
        Some(Place::BuiltIn(path)) => {
            let files = path
                .parent()
                .and_then(|folder| EXAMPLES.get_dir(folder))
                .into_iter()
                .flat_map(|folder| folder.files());
            files.into_iter().try_for_each(|file| {
                fs::write(
                    beside.join(file.path().file_name().ok_or(ErrorKind::InvalidInput)?),
                    file.contents(),
                )
            })?;
            path.file_name().map(|file| Path::new(&*name).join(file))
        }
        None => None,
    };
    let cabling = cabling.map(std::path::absolute).transpose()?;
    let (text, files) = served::inventory(
        devices,
        baselines,
        [catalogue.as_deref(), cabling.as_deref()],
        &name,
    );
    files
        .iter()
        .try_for_each(|(name, contents)| fs::write(beside.join(name), contents))?;
    let staged = beside.join("inventory");
    fs::write(&staged, text)?;
    fs::rename(staged, path)
}
