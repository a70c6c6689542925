//! Runs the parser of each topic, and gathers the results in [`BmcFacts`].

use std::sync::Arc;

use super::actions::{self, UpdateMethods};
use super::alarms::{self, PartInAlarm};
use super::bios::{self, Bios};
use super::component::Component;
use super::equipment::{self, Equipment, EquipmentReport, PowerUnit};
use super::firmware::{self, FirmwareEntry};
use super::identity::{self, BmcManager, Identity};
use super::leaks::{self, LeakDetector};
use super::logs::{self, LogEntry};
use super::machine::BmcMachine;
use super::oem::{NvidiaPart, tray_slot};
use super::offers::{self, Housing, Offers};
use super::other_parts::{self, OtherParts};
use super::parts::{self, Tpm};
use super::power::{self, SupplyGroup};
use super::resource::without_trailing_slash;
use super::sections::{Section, Sections};
use super::sensor::Sensor;
use super::sensors;
use super::settings::{self, BmcSettings};
use super::subject::{BmcSubject, Focus};
use super::supply::Supply;
use super::tree::Tree;
use super::{drives, memory, processors, supply_input};
use crate::model::edition::Edition;
use crate::model::evidence::BmcEvidence;
use crate::model::name::Role;
use crate::model::power::PowerState;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{GiB, Percent, Watts};
use crate::platform::Dialect;
use crate::platform::Platform;

/// Everything that a BMC reports about its machine.
///
/// A `None` means that the BMC does not offer the value. An `Err`, or a gap in a `Listing`, means
/// that the value could not be read.
#[derive(Debug)]
pub struct BmcFacts {
    /// The maker of the BMC's firmware, with its quirks.
    pub dialect: Arc<Dialect>,
    /// The platform that was recognised from the machine's model.
    pub platform: Option<Arc<Platform>>,
    /// The inventory's role, unless the device shows itself to be a switch tray or a power shelf.
    pub role: Role,
    /// Which kinds of fact the BMC has a place for.
    pub offers: Offers,
    /// How the machine is housed.
    pub housing: Housing,
    /// The slot of its rack that a tray is in.
    pub tray_slot: Option<u32>,
    /// The paths of all the systems that the BMC lists.
    pub systems: Vec<String>,
    /// The path of the host's system. A power shelf may have none.
    pub system: Option<String>,
    /// The machine's maker, model and serial numbers.
    pub identity: Identity,
    /// The BMC's own firmware version and clock.
    pub manager: Reading<BmcManager>,
    /// The power state of the host, or of a power shelf's chassis.
    pub power: Option<PowerState>,
    /// Whether the host is off or its power is changing, which makes some parts unreadable.
    pub host_off: bool,
    /// Whether the GPU baseboard's own controller answers. `None` if there is no baseboard.
    pub baseboard: Option<Reading<()>>,
    /// The system's `BiosVersion`.
    pub bios_version: Option<String>,
    /// The firmware inventory.
    pub firmware: Listing<FirmwareEntry>,
    /// The current and pending BIOS settings.
    pub bios: Reading<Option<Bios>>,
    /// The boot order and any lasting boot override, each as a name and a value.
    pub boot: Vec<(&'static str, String)>,
    /// Whether this boot was a secure one or, with the host off, whether the next will be.
    pub secure_boot: Reading<Option<bool>>,
    /// The first trusted module that the system lists.
    pub tpm: Option<Tpm>,
    /// The system, its chassis and its GPU baseboard. The health of each sums up its parts.
    pub summaries: Vec<Component>,
    /// Every other chassis, and every management controller.
    pub boards: Listing<Component>,
    /// The CPUs that are fitted.
    pub cpus: Listing<Component>,
    /// How many CPUs the system's own summary counts.
    pub cpu_count: Option<usize>,
    /// The GPUs that are fitted.
    pub gpus: Listing<Component>,
    /// The GPUs that the BMC lists, but calls absent.
    pub absent_gpus: Vec<Component>,
    /// The memory modules that are fitted.
    pub dimms: Listing<Component>,
    /// The size of each of those modules. `None` unless all were read, and give their sizes.
    pub dimm_sizes: Option<Vec<GiB>>,
    /// The total size of the system's memory.
    pub memory: Option<GiB>,
    /// The drives that are fitted.
    pub drives: Listing<Component>,
    /// Every power supply bay, including the empty ones.
    pub supplies: Listing<Supply>,
    /// The BMC's redundancy groups of power supplies.
    pub redundancy: Vec<SupplyGroup>,
    /// The inlets and branches of a power shelf that publishes them.
    pub shelf_circuits: Option<PowerUnit>,
    /// Temperature, fan, voltage and other sensors.
    pub sensors: Listing<Sensor>,
    /// The power that the whole machine draws.
    pub draw: Reading<Option<Watts>>,
    /// The relative humidity at the main chassis.
    pub humidity: Reading<Option<Percent>>,
    /// The coolant leak detectors.
    pub leak_detectors: Listing<LeakDetector>,
    /// Network adapters, PCIe devices, storage controllers, switches and subsystems.
    pub other_parts: OtherParts,
    /// Everything in the replies whose health is not OK, including the parts in the lists above.
    pub alarms: Vec<PartInAlarm>,
    /// Unresolved warnings and errors. `None` if the BMC has no hardware log.
    pub log: Option<Listing<LogEntry>>,
    /// Whether no log gave its entries, for some other reason than a link that answers 404.
    pub withholds_logs: bool,
    /// The values of `ResetType` that the system accepts, sorted.
    pub reset_types: Option<Vec<String>>,
    /// The path of the system's settings object.
    pub system_settings: Option<String>,
    /// The ways in which the BMC accepts a firmware package.
    pub update_methods: Option<UpdateMethods>,
    /// The BMC's own servers, accounts and protocols, as far as the subject wants them.
    pub settings: BmcSettings,
    /// The readings of a PDU or a CDU. Such a device has none of a server's parts.
    pub equipment: Option<Equipment>,
}

impl BmcFacts {
    /// The facts of a PDU or a CDU.
    fn of_equipment(report: EquipmentReport, subject: BmcSubject<'_>) -> Self {
        Self {
            dialect: subject.registry.standard_dialect().clone(),
            platform: None,
            role: subject.role,
            offers: Offers::default(),
            housing: Housing::OwnBox,
            tray_slot: None,
            systems: Vec::new(),
            system: None,
            identity: report.identity,
            manager: report.manager,
            power: None,
            host_off: false,
            baseboard: None,
            bios_version: None,
            firmware: Listing::default(),
            bios: Ok(None),
            boot: Vec::new(),
            secure_boot: Ok(None),
            tpm: None,
            summaries: Vec::new(),
            boards: Listing::default(),
            cpus: Listing::default(),
            cpu_count: None,
            gpus: Listing::default(),
            absent_gpus: Vec::new(),
            dimms: Listing::default(),
            dimm_sizes: None,
            memory: None,
            drives: Listing::default(),
            supplies: Listing::default(),
            redundancy: Vec::new(),
            shelf_circuits: None,
            sensors: Listing::default(),
            draw: report.draw,
            humidity: Ok(None),
            leak_detectors: report.leak_detectors,
            other_parts: OtherParts::default(),
            alarms: Vec::new(),
            log: None,
            withholds_logs: false,
            reset_types: None,
            system_settings: None,
            update_methods: None,
            settings: BmcSettings::default(),
            equipment: Some(report.equipment),
        }
    }

    /// The circuits of a PDU, or of a power shelf that publishes them.
    pub fn power_unit(&self) -> Option<&PowerUnit> {
        match &self.equipment {
            Some(Equipment::Pdu(unit)) => Some(unit),
            Some(Equipment::Cdu(_)) | None => self.shelf_circuits.as_ref(),
        }
    }

    /// How many chips of this kind the BMC lists boards or firmware for, whichever is more.
    pub fn count_shown(&self, part: NvidiaPart) -> usize {
        let boards = self.boards.items.iter().filter(|it| part.has_board(it));
        let images = self.firmware.items.iter();
        let images = images.filter(|image| part.has_image(&image.id));
        boards.count().max(images.count())
    }
}

/// Parses a BMC's evidence. It fails only if the service root or the host's system is unreadable.
pub fn read(evidence: &BmcEvidence, subject: BmcSubject<'_>) -> Reading<BmcFacts> {
    if let Some(report) = equipment::read_printed(evidence, subject.role) {
        return Ok(BmcFacts::of_equipment(report?, subject));
    }
    let tree = Tree::new(evidence);
    let mut facts = read_with_other_parts(&tree, subject, Sections::All)?;
    facts.alarms = alarms::read(&tree);
    Ok(facts)
}

/// Parses the given sections of a tree, and the other parts if the subject's evidence has them.
pub(super) fn read_with_other_parts(
    tree: &Tree<'_>,
    subject: BmcSubject<'_>,
    mut sections: Sections<'_>,
) -> Reading<BmcFacts> {
    let is_whole_reading = matches!(subject.focus, Focus::Everything | Focus::WithoutLogs);
    if let Some(report) = equipment::read(tree, subject) {
        let mut facts = BmcFacts::of_equipment(report?, subject);
        if is_whole_reading {
            facts.settings = settings::read_of_equipment(tree, subject);
        }
        return Ok(facts);
    }
    let machine = &BmcMachine::find(tree, subject)?;
    if !is_whole_reading || subject.edition < Edition::SECOND {
        let mut facts = read_machine(machine, subject, &mut sections);
        if subject.focus == Focus::Environment {
            facts.shelf_circuits = equipment::shelf_circuits(machine, &facts.sensors.items);
        }
        return Ok(facts);
    }
    // This comes first, so that the parsers do not ask for single sensors as well.
    sensors::look_up_all(machine);
    let mut facts = read_machine(machine, subject, &mut sections);
    facts.other_parts = sections.read(Section::OtherParts, machine, other_parts::read);
    facts.settings = settings::read(machine, subject.settings);
    facts.shelf_circuits = equipment::shelf_circuits(machine, &facts.sensors.items);
    supply_input::add_shelf_voltages(machine, &mut facts.supplies.items);
    Ok(facts)
}

/// Parses the given sections of a tree, without the other parts. A change looks at a BMC many
/// times, and does not judge those.
pub(super) fn read_sections(
    tree: &Tree<'_>,
    subject: BmcSubject<'_>,
    mut sections: Sections<'_>,
) -> Reading<BmcFacts> {
    let machine = BmcMachine::find(tree, subject)?;
    Ok(read_machine(&machine, subject, &mut sections))
}

/// Runs the parsers in the order written here, which is the order in which their requests are sent.
fn read_machine(
    machine: &BmcMachine<'_, '_>,
    subject: BmcSubject<'_>,
    sections: &mut Sections<'_>,
) -> BmcFacts {
    let tree = machine.tree;
    let system = machine.system;
    let processors = sections.read(Section::Processors, machine, processors::read);
    let dimms = sections.read(Section::Dimms, machine, memory::read);
    let system_paths = machine.system_paths.iter();
    let mut facts = BmcFacts {
        dialect: machine.dialect.clone(),
        platform: machine.detected_platform.clone(),
        systems: system_paths
            .map(|path| without_trailing_slash(path).into())
            .collect(),
        system: system.map(|system| without_trailing_slash(system.path).into()),
        identity: identity::read(machine),
        manager: identity::manager(machine),
        power: machine.power.clone(),
        host_off: tree.is_host_off(),
        baseboard: machine.baseboard_answers(),
        bios_version: system.and_then(|system| system.text("BiosVersion")),
        firmware: sections.read(Section::Firmware, machine, firmware::read),
        bios: bios::read(machine),
        boot: system.map(bios::boot_settings).unwrap_or_default(),
        secure_boot: bios::secure_boot(machine),
        tpm: system.and_then(parts::tpm),
        summaries: parts::summaries(machine),
        boards: sections.read(Section::Boards, machine, parts::boards),
        cpus: processors.cpus,
        cpu_count: processors.cpu_count,
        gpus: processors.gpus,
        absent_gpus: processors.absent_gpus,
        dimms: dimms.modules,
        dimm_sizes: dimms.sizes,
        memory: dimms.total,
        drives: sections.read(Section::Drives, machine, drives::read),
        supplies: sections.read(Section::Supplies, machine, power::supplies),
        redundancy: power::redundancy(machine),
        shelf_circuits: None,
        sensors: sections.read(Section::Sensors, machine, sensors::read),
        draw: power::draw(machine),
        humidity: sensors::humidity(machine),
        leak_detectors: sections.read(Section::LeakDetectors, machine, leaks::read),
        other_parts: OtherParts::unread(&Unread::new("this run did not read the other parts")),
        alarms: Vec::new(),
        log: if subject.focus == Focus::Everything {
            sections.read(Section::Log, machine, logs::read)
        } else {
            Some(Listing::unread(Unread::new("the logs were not read")))
        },
        withholds_logs: logs::are_withheld(tree),
        reset_types: actions::reset_types(machine),
        system_settings: system.and_then(bios::settings_path),
        update_methods: actions::update_methods(machine),
        role: machine.role,
        offers: offers::read(machine),
        housing: Housing::Unstated,
        tray_slot: tray_slot(&machine.all_chassis.items),
        settings: BmcSettings::default(),
        equipment: None,
    };
    facts.housing = offers::housing(machine, !facts.leak_detectors.items.is_empty());
    facts
}
