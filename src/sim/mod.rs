//! A simulator that stands in for hardware, on loopback, with real TLS and real SSH.
//!
//! It shares no parser with the rest of bringup, so that a mistake in one cannot hide in the other.
//!
//! A [`Simulator`] builds one `Machine` for each device. A machine is a tree of `Values`: those of
//! its mock, changed to meet its baseline's pins, and then changed by its faults and by the writes
//! that it has been sent. The templates in `bmc-mocks/` turn the values into Redfish resources,
//! which `bmc/` serves, and into the output of commands, which `host/` serves. For a
//! capture, `replay/` gives the answers in their place.

mod bmc;
mod bmc_pins;
mod build;
mod cabling;
mod chaos;
mod faults;
mod firmware;
mod fleet;
mod host;
mod installed;
mod keys;
mod life;
mod listen;
mod machine;
mod memory;
mod mocks;
mod netboot;
mod options;
mod pins;
mod planting;
mod rack;
mod rack_load;
mod replay;
mod schedule;
pub mod served;
mod simulator;
mod state;
mod values;
mod wire;

pub use self::build::plant;
pub use self::faults::Fault;
pub use self::memory::writes;
pub use self::mocks::{FILES, Mocks};
pub use self::options::Options;
pub use self::replay::Recording;
pub use self::simulator::Simulator;
