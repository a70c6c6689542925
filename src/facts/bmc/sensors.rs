//! Reads temperatures, fans, voltages and humidity.
//!
//! Redfish has two models for these. The deprecated `Thermal` and `Power` resources cost two
//! requests in all, so they are preferred. The newer `Sensors` may cost one for each sensor.

use super::fans;
use super::machine::BmcMachine;
use super::resource::{Resource, child_path, same_path};
use super::sensor::{Sensor, SensorKind};
use super::status::Condition;
use super::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::text::any_glob;
use crate::model::units::Percent;
use crate::platform::{Fitted, on_baseboard};

/// Ids of sensors that are not read. They measure load and not health, and one Grace CPU has 75.
const LOAD_SENSORS: &[&str] = &["*CoreUtil*", "*Energy*", "*Freq*", "*EnforcedEDP*", "*_PWM"];

/// The sensors of the whole machine.
pub fn read(machine: &BmcMachine<'_, '_>) -> Listing<Sensor> {
    let tree = machine.tree;
    let chassis = if machine.platform.sensors_in_one_chassis {
        machine.main_chassis_only()
    } else {
        machine.hosts_chassis()
    };
    let mut sensors = chassis.flat_map(|chassis| sensors_in(machine, chassis));

    if lacks(&sensors, SensorKind::Fan) {
        let chassis = machine.main_chassis_only();
        sensors.append(chassis.flat_map(|chassis| fans::in_subsystem(tree, chassis)));
    }
    if tree.edition().is_first() {
        return sensors;
    }
    if lacks(&sensors, SensorKind::Fan) && !matches!(machine.platform.fans, Fitted::Never(_)) {
        sensors.append(fans_elsewhere(machine));
    }
    if lacks(&sensors, SensorKind::Temperature) {
        add_thermal_metrics(machine, &mut sensors);
    }
    fans::mark_unfitted(machine, &mut sensors.items);
    sensors
}

/// Whether all the sensors were read, and none is of this kind.
fn lacks(sensors: &Listing<Sensor>, kind: SensorKind) -> bool {
    sensors.gaps.is_empty() && sensors.items.iter().all(|sensor| sensor.kind != kind)
}

/// The sensors of one chassis, from whichever model suits this BMC.
fn sensors_in<'a>(machine: &BmcMachine<'_, 'a>, chassis: Resource<'a>) -> Listing<Sensor> {
    let tree = machine.tree;
    let serves_thermal = tree.served_link(chassis, "Thermal").is_some();
    let serves_sensors = collection_path(machine, chassis).is_some();
    let is_first_edition = tree.edition().is_first();

    // If the main chassis' only source of sensors is a broken `Thermal` link, report the 404.
    if !serves_thermal
        && !serves_sensors
        && machine.is_main_chassis(chassis)
        && let Some(Err(not_found)) = tree.follow(chassis, "Thermal")
    {
        return Listing::unread(not_found);
    }
    let prefers_sensors = !serves_thermal || machine.dialect.prefer_sensors;
    if (serves_sensors && prefers_sensors) || (is_first_edition && !serves_thermal) {
        return in_collection(machine, chassis);
    }
    let mut sensors = Listing::default();
    for list in LEGACY_LISTS {
        sensors.append(list.read(tree, chassis));
    }
    if machine.dialect.prefer_sensors && !is_first_edition {
        sensors.items.iter_mut().for_each(mark_empty_cage);
    }
    // A BMC that has moved to the newer model may leave the temperatures out of the older one.
    if lacks(&sensors, SensorKind::Temperature) && !is_first_edition {
        let is_new =
            |sensor: &Sensor| sensor.kind != SensorKind::Other && lacks(&sensors, sensor.kind);
        let newer = in_collection(machine, chassis).filter(is_new);
        sensors.append(newer);
    }
    sensors
}

/// Marks a temperature as absent if it is Critical with no reading, which is how `Thermal` shows an
/// empty cage on a BMC whose dialect prefers `Sensors`.
fn mark_empty_cage(sensor: &mut Sensor) {
    let is_silent = sensor.kind == SensorKind::Temperature && sensor.reading.is_none();
    if is_silent && sensor.status.condition() == Condition::Critical {
        sensor.status = sensor.status.clone().absent();
    }
}

/// The path of a chassis' `Sensors`, unless that has answered 404.
///
/// A power shelf has little else to read, so the standard's path is tried if it links to none.
fn collection_path<'a>(machine: &BmcMachine<'_, 'a>, chassis: Resource<'a>) -> Option<String> {
    let tree = machine.tree;
    let has_no_link = chassis
        .link("Sensors")
        .or(chassis.link("Thermal"))
        .is_none();
    let is_shelf = machine.role == Role::PowerShelf && machine.is_main_chassis(chassis);
    if has_no_link && is_shelf && !tree.edition().is_first() {
        return Some(child_path(chassis.path, "Sensors")).filter(|path| !tree.is_not_found(path));
    }
    tree.served_link(chassis, "Sensors").map(str::to_owned)
}

/// The members of a chassis' `Sensors`.
fn in_collection<'a>(machine: &BmcMachine<'_, 'a>, chassis: Resource<'a>) -> Listing<Sensor> {
    let tree = machine.tree;
    let path = match collection_path(machine, chassis) {
        Some(path) => path,
        // Where it is the chassis' only source of sensors, a broken link is reported.
        None if tree.served_link(chassis, "Thermal").is_some() => return Listing::default(),
        None => match chassis.link("Sensors") {
            Some(path) => path.into(),
            None => return Listing::default(),
        },
    };
    let is_first_edition = tree.edition().is_first();
    let misses_before = tree.misses();
    let mut listed = tree.listed(tree.expanded(&path));
    let has_arrived = tree.misses() == misses_before;
    if has_arrived && !listed.gaps.is_empty() && !is_first_edition {
        // A member that gives another's path as its own spoils only the expanded list.
        let plain = tree.listed(tree.get(&path));
        if plain.gaps.is_empty() {
            listed = plain;
        }
    }
    // A count of energy only grows, so it passes any threshold in time.
    let counts_energy = |member: &Resource| {
        let kind = member["ReadingType"].text().unwrap_or_default();
        kind.starts_with("Energy") || member.id().to_lowercase().contains("energy")
    };
    listed
        .filter(|member| !any_glob(LOAD_SENSORS, member.id()))
        .try_map(|member| tree.complete(member, &["Reading", "Status"]))
        .filter(|member| is_first_edition || !counts_energy(member))
        .map(|member| Sensor::of_resource(member, tree.edition()))
}

/// The fans of a BMC that lists none in the usual places: those in the other chassis' subsystems,
/// or else those in the main chassis' `Sensors`. Where each takes a request, its id must say so.
fn fans_elsewhere(machine: &BmcMachine<'_, '_>) -> Listing<Sensor> {
    let tree = machine.tree;
    let fans = machine
        .hosts_chassis()
        .filter(|chassis| !machine.is_main_chassis(*chassis) && !on_baseboard(chassis.path))
        .filter(|chassis| tree.served_link(*chassis, "ThermalSubsystem").is_some())
        .flat_map(|chassis| fans::in_subsystem(tree, chassis));
    if !fans.is_known_empty() {
        return fans;
    }
    let sensors = if tree.can_expand() {
        let main = machine.main_chassis_only();
        main.flat_map(|chassis| in_collection(machine, chassis))
    } else {
        let named = with_id(machine, |id| id.to_lowercase().contains("fan"));
        named.map(|member| Sensor::of_resource(member, tree.edition()))
    };
    sensors.filter(|sensor| sensor.kind == SensorKind::Fan)
}

/// The members of the main chassis' `Sensors` whose id passes a test. Only those can be gaps.
///
/// The list is read without its members, unless another parser is asking for them all.
pub fn with_id<'a>(
    machine: &BmcMachine<'_, 'a>,
    is_wanted: impl Fn(&str) -> bool,
) -> Listing<Resource<'a>> {
    let tree = machine.tree;
    let chassis = machine.chassis.as_ref().ok();
    let Some(path) = chassis.and_then(|chassis| tree.served_link(*chassis, "Sensors")) else {
        return Listing::default();
    };
    let request_for_all = tree.expanding_request(path);
    let is_among_all = request_for_all.is_some_and(|request| tree.is_requested(&request));
    let listed = if is_among_all && !tree.is_requested(path) {
        tree.listed_expanded(path)
    } else {
        tree.listed(tree.get(path))
    };
    Listing::of(listed.items)
        .filter(|member| is_wanted(member.id()))
        .try_map(|member| tree.complete(member, &["Status"]))
}

/// Adds the temperatures in `ThermalMetrics`, or gives their kind to the sensors that they repeat.
fn add_thermal_metrics(machine: &BmcMachine<'_, '_>, sensors: &mut Listing<Sensor>) {
    let tree = machine.tree;
    let entries = machine
        .main_chassis_only()
        .filter_map(|chassis| tree.served_link(chassis, "ThermalSubsystem"))
        .try_map(|path| tree.expanded(path))
        .flat_map(|subsystem| Listing::optional(tree.follow_if_served(subsystem, "ThermalMetrics")))
        .flat_map(|metrics| tree.entries(metrics, "TemperatureReadingsCelsius"));
    sensors.gaps.extend(entries.gaps);

    let kind = SensorKind::Temperature;
    for entry in entries.items {
        let listed = Sensor::of_entry(entry, kind, "Reading", tree.edition());
        let source = entry["DataSourceUri"].text().unwrap_or_default();
        let mut others = sensors.items.iter_mut();
        let repeated = others.find(|other| {
            same_path(&other.path, source) || other.label.as_ref() == Some(&listed.name)
        });
        match repeated {
            Some(sensor) => sensor.kind = kind,
            None => sensors.items.push(listed),
        }
    }
}

/// A list of sensors inside the deprecated `Thermal` or `Power`.
struct LegacyList {
    /// The chassis' link to the resource that holds the list.
    link: &'static str,
    /// The list's property in that resource.
    key: &'static str,
    /// The property of each entry that holds its reading.
    reading_key: &'static str,
    kind: SensorKind,
}

const LEGACY_LISTS: &[LegacyList] = &[
    LegacyList {
        link: "Thermal",
        key: "Temperatures",
        reading_key: "ReadingCelsius",
        kind: SensorKind::Temperature,
    },
    LegacyList {
        link: "Thermal",
        key: "Fans",
        reading_key: "Reading",
        kind: SensorKind::Fan,
    },
    LegacyList {
        link: "Power",
        key: "Voltages",
        reading_key: "ReadingVolts",
        kind: SensorKind::Voltage,
    },
];

impl LegacyList {
    fn read<'a>(&self, tree: &Tree<'a>, chassis: Resource<'a>) -> Listing<Sensor> {
        Listing::optional(tree.follow_if_served(chassis, self.link))
            .flat_map(|resource| tree.entries(resource, self.key))
            .map(|entry| Sensor::of_entry(entry, self.kind, self.reading_key, tree.edition()))
    }
}

/// Asks for the main chassis' `Sensors`, so that `alarms.rs` finds any trouble in them.
///
/// `Thermal` and `Power` leave out currents, fault flags and, on a power shelf, voltages. Only a
/// shelf is worth a request for each sensor, since it has little else to read.
pub fn look_up_all(machine: &BmcMachine<'_, '_>) {
    let tree = machine.tree;
    let chassis = machine.chassis.as_ref().ok();
    let Some(path) = chassis.and_then(|chassis| tree.served_link(*chassis, "Sensors")) else {
        return;
    };
    if machine.role == Role::PowerShelf {
        _ = tree.members_at(path, &["Status"]);
    } else if tree.can_expand() {
        _ = tree.listed_expanded(path);
    }
}

/// One sensor of the main chassis. It is fetched alone, unless all of them are being fetched.
pub fn by_id<'a>(machine: &BmcMachine<'_, 'a>, id: &str) -> Reading<Resource<'a>> {
    let Some(collection) = machine.chassis.as_ref()?.link("Sensors") else {
        return Err(Unread::new("the chassis has no sensors"));
    };
    let tree = machine.tree;
    let path = child_path(collection, id);
    let request_for_all = tree.expanding_request(collection);
    let is_among_all = request_for_all.is_some_and(|request| tree.is_requested(&request));
    if !is_among_all || tree.is_requested(&path) {
        return tree.get(&path);
    }

    let misses_before = tree.misses();
    let all = tree.listed_expanded(collection);
    if let Some(sensor) = all.items.iter().find(|sensor| sensor.id() == id) {
        return tree.complete(*sensor, &["Reading", "Status"]);
    }
    if tree.misses() > misses_before {
        // The page that holds it has yet to arrive.
        all.whole()?;
    }
    tree.get(&path)
}

/// The first of these sensors that any chassis has. The main chassis is tried first.
pub fn first_of<'a>(machine: &BmcMachine<'_, 'a>, ids: &[&str]) -> Option<Reading<Resource<'a>>> {
    let tree = machine.tree;
    for chassis in machine.every_chassis().items {
        let Some(path) = collection_path(machine, chassis) else {
            continue;
        };
        let listed = tree.listed_expanded(&path);
        if let Some(sensor) = listed.items.iter().find(|it| ids.contains(&it.id())) {
            return Some(tree.complete(*sensor, &["Reading", "Status"]));
        }
        if let Err(gap) = listed.whole() {
            return Some(Err(gap));
        }
    }
    None
}

/// The sensors of every chassis whose id passes a test, as far as they can be read.
pub fn in_any_chassis<'a>(
    machine: &BmcMachine<'_, 'a>,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Resource<'a>> {
    let tree = machine.tree;
    let collections = machine
        .every_chassis()
        .filter_map(|it| collection_path(machine, it));
    let sensors = collections
        .flat_map(|path| tree.listed_expanded(&path))
        .filter(|sensor| is_wanted(sensor.id()))
        .try_map(|sensor| tree.complete(sensor, &["Reading"]));
    sensors.items
}

/// One reading in the main chassis' `EnvironmentMetrics`, such as `PowerWatts`.
pub fn environment_reading(machine: &BmcMachine<'_, '_>, key: &str) -> Reading<Option<f64>> {
    let chassis = *machine.chassis.as_ref()?;
    match machine.tree.follow_if_served(chassis, "EnvironmentMetrics") {
        Some(metrics) => Ok(metrics?[key]["Reading"].number()),
        None => Ok(None),
    }
}

/// The relative humidity at the main chassis.
pub fn humidity(machine: &BmcMachine<'_, '_>) -> Reading<Option<Percent>> {
    Ok(environment_reading(machine, "HumidityPercent")?.map(Percent))
}
