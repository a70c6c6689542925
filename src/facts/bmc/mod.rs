//! Parses a BMC's Redfish replies into facts about its machine.
//!
//! A `Tree` looks up `Resource`s in the saved evidence. `BmcMachine::find` picks out the host's
//! system, chassis and manager, and one parser for each topic (`firmware`, `sensors`, `power` and
//! so on) follows links from there. [`read`] runs all the parsers and returns [`BmcFacts`].
//! `other_parts` fetches the hardware that has no parser of its own, and `alarms` searches all the
//! replies for any health that is not OK. `offers` tells what a BMC never gives from what it
//! failed to give, and `oem` holds every key that is one vendor's own.
//! [`controls`] instead answers single questions for a change, such as "is the power on?".
//!
//! The parsers also decide which requests are sent. When a parser looks up a resource that the
//! evidence lacks, the tree records the request as wanted. The engine gets those requests from
//! [`RequestPlanner`], sends them, and runs the parsers again until nothing more is wanted. Adding
//! or reordering a look-up in a parser therefore changes what is sent to the BMC.

mod actions;
mod alarms;
mod bios;
mod collection;
mod component;
pub mod controls;
mod drives;
mod equipment;
mod facts;
mod fans;
mod firmware;
mod identity;
mod known_dialect;
mod known_platform;
mod leaks;
mod logs;
mod machine;
mod main_chassis;
mod memory;
mod oem;
mod offers;
mod other_parts;
mod parts;
mod planner;
mod power;
mod processor_list;
mod processors;
mod resource;
mod root_collection;
mod sections;
mod sensor;
mod sensors;
mod service_label;
mod settings;
mod status;
mod subject;
mod supply;
mod supply_input;
mod systems;
mod tree;

pub use self::alarms::PartInAlarm;
pub use self::bios::Bios;
pub use self::component::Component;
pub use self::equipment::{
    Breaker, Circuit, CircuitKind, CoolantLoop, CoolingUnit, Equipment, Outlet, PowerUnit, Pump,
    PumpGroup, Reservoir,
};
pub use self::facts::{BmcFacts, read};
pub use self::firmware::FirmwareEntry;
pub use self::identity::Identity;
pub use self::leaks::LeakDetector;
pub use self::logs::LogEntry;
pub use self::oem::NvidiaPart;
pub use self::offers::Housing;
pub use self::planner::RequestPlanner;
pub use self::resource::ROOT;
pub use self::sensor::{Sensor, SensorKind, Silence, Thresholds};
pub use self::settings::{Account, BmcSettings, Protocols, ServerSetting};
pub use self::status::{Activity, Alarm, Condition, RedfishStatus};
pub use self::subject::{BmcSubject, Focus, SettingsWanted};
pub use self::supply::{InputFault, Supply};
