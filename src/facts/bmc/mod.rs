//! What a BMC says of its machine.

mod actions;
mod bios;
pub mod controls;
mod firmware;
mod identity;
mod leaks;
mod logs;
mod machine;
mod parts;
mod power;
mod sensors;
mod status;
mod tree;

pub use self::actions::UpdateMethods;
pub use self::bios::Bios;
pub use self::firmware::Firmware;
pub use self::identity::{Controller, Identity};
pub use self::leaks::LeakDetector;
pub use self::logs::LogEntry;
use self::machine::Machine;
pub use self::parts::{Part, Tpm};
pub use self::power::Supply;
pub use self::sensors::{Sensor, SensorKind};
pub use self::status::{Condition, Status};
pub use self::tree::ROOT;
use self::tree::Tree;
use crate::model::evidence::{BmcEvidence, Request};
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{GiB, Percent, Watts};
use crate::platform::Platform;
use crate::platform::vendor::Vendor;

#[derive(Debug)]
pub struct BmcFacts {
    pub vendor: &'static Vendor,
    /// The platform that the machine's model shows it to be.
    pub platform: Option<&'static Platform>,
    pub systems: Vec<String>,
    pub system: Option<String>,
    pub identity: Identity,
    pub controller: Reading<Controller>,
    pub power: Option<PowerState>,
    pub host_off: bool,
    /// Whether the GPU baseboard's own controller answers. None where there is none.
    pub baseboard: Option<Reading<()>>,
    pub bios_version: Option<String>,
    pub firmware: Listing<Firmware>,
    pub bios: Reading<Option<Bios>>,
    /// The boot order, and an override that lasts.
    pub boot: Vec<(&'static str, String)>,
    pub secure_boot: Reading<Option<bool>>,
    pub tpm: Option<Tpm>,
    /// The system, its chassis and its GPU baseboard, whose health sums up their parts'.
    pub summaries: Vec<Part>,
    /// Every other chassis and controller.
    pub boards: Listing<Part>,
    pub cpus: Listing<Part>,
    pub gpus: Listing<Part>,
    pub dimms: Listing<Part>,
    pub memory: Option<GiB>,
    pub drives: Listing<Part>,
    pub supplies: Listing<Supply>,
    pub redundancy: Vec<Part>,
    pub sensors: Listing<Sensor>,
    pub draw: Reading<Option<Watts>>,
    pub humidity: Reading<Option<Percent>>,
    pub leak_detectors: Listing<LeakDetector>,
    /// None where the BMC has no hardware log that we know of.
    pub log: Option<Listing<LogEntry>>,
    pub reset_types: Option<Vec<String>>,
    pub system_settings: Option<String>,
    pub update_methods: Option<UpdateMethods>,
}

/// What is known of a BMC before it is asked.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The host's system, where the inventory names it.
    pub system: Option<&'a str>,
    pub role: Role,
    /// The baseline's, for a machine whose model no table knows.
    pub platform: Option<&'static Platform>,
    pub focus: Focus,
}

/// How much is worth asking for.
#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    Everything,
    /// Logs are the slowest thing to read by far.
    WithoutLogs,
    /// What changes under load.
    Environment,
    /// The host's own system, chassis and manager, without the lists that they stand in.
    Controls,
}

pub fn read(evidence: &BmcEvidence, subject: Subject<'_>) -> Reading<BmcFacts> {
    walk(&Tree::new(evidence), subject, Sections::All)
}

/// Finds what to ask next, as one visit's evidence grows.
#[derive(Default)]
pub struct Planner {
    /// The sections that have all they want, and so need not be parsed again.
    settled: Vec<&'static str>,
}

impl Planner {
    /// The requests that would let [`read`] see more.
    pub fn next_requests(&mut self, evidence: &BmcEvidence, subject: Subject<'_>) -> Vec<Request> {
        let tree = Tree::new(evidence);
        if subject.focus != Focus::Environment {
            _ = walk(&tree, subject, Sections::Unsettled(&mut self.settled));
        } else if let Ok(machine) = &Machine::find(&tree, subject) {
            _ = (
                leaks::read(machine),
                sensors::read(machine),
                power::supplies(machine),
                power::draw(machine),
            );
        }
        tree.into_wanted()
    }
}

enum Sections<'a> {
    All,
    /// The others come out empty, so the facts are good for nothing but planning.
    Unsettled(&'a mut Vec<&'static str>),
}

impl Sections<'_> {
    fn read<T: Default>(
        &mut self,
        name: &'static str,
        machine: &Machine<'_, '_>,
        read: fn(&Machine) -> T,
    ) -> T {
        let Self::Unsettled(settled) = self else {
            return read(machine);
        };
        if settled.contains(&name) {
            return T::default();
        }
        let (misses, facts) = (machine.tree.misses(), read(machine));
        settled.extend((machine.is_whole && machine.tree.misses() == misses).then_some(name));
        facts
    }
}

fn walk(tree: &Tree<'_>, subject: Subject<'_>, mut sections: Sections<'_>) -> Reading<BmcFacts> {
    let machine = &Machine::find(tree, subject)?;
    let system = machine.system;
    let (cpus, gpus) = sections.read("processors", machine, parts::processors);
    let (summaries, boards) = sections.read("boards", machine, parts::boards);
    Ok(BmcFacts {
        vendor: machine.vendor,
        platform: machine.detected,
        systems: machine
            .systems
            .iter()
            .map(|path| path.trim_end_matches('/').into())
            .collect(),
        system: system.map(|system| system.path.trim_end_matches('/').into()),
        identity: identity::read(machine),
        controller: identity::controller(machine),
        power: machine.power.clone(),
        host_off: tree.host_off.get().is_some(),
        baseboard: machine
            .baseboard
            .clone()
            .map(|baseboard| baseboard.map(drop)),
        bios_version: system.and_then(|system| system.text("BiosVersion")),
        firmware: sections.read("firmware", machine, firmware::read),
        bios: bios::read(machine),
        boot: system.map(bios::boot).unwrap_or_default(),
        secure_boot: bios::secure_boot(machine),
        tpm: system.and_then(parts::tpm),
        summaries,
        boards,
        cpus,
        gpus,
        dimms: sections.read("dimms", machine, parts::dimms),
        memory: system.and_then(parts::memory),
        drives: sections.read("drives", machine, parts::drives),
        supplies: sections.read("supplies", machine, power::supplies),
        redundancy: power::redundancy(machine),
        sensors: sections.read("sensors", machine, sensors::read),
        draw: power::draw(machine),
        humidity: sensors::humidity(machine),
        leak_detectors: sections.read("leak_detectors", machine, leaks::read),
        log: if subject.focus == Focus::Everything {
            sections.read("log", machine, logs::read)
        } else {
            Some(Err(Unread::new("the logs were not read")).into())
        },
        reset_types: actions::reset_types(machine),
        system_settings: system.and_then(bios::settings_link),
        update_methods: actions::update_methods(machine),
    })
}
