//! The inventory: racks, their devices, and the baselines that the devices name.
//!
//! `file` mirrors the YAML, in which one entry can stand for a range of devices and settings can
//! come from the defaults of the rack or of the file. [`Inventory::load`] parses the file and has
//! `resolve` turn each entry into devices. `resolve` uses `ranges` to pair up names with addresses,
//! `inherit` to find the nearest setting, and `baselines` to load each baseline once. Loading stops
//! at the first mistake. For `lint` and `import`, [`records()`] instead keeps the values as text, so
//! that every mistake can be reported at once.

mod baselines;
mod equipment;
mod file;
mod handover;
mod inherit;
mod load;
mod ranges;
mod readings;
mod records;
mod resolve;
mod state_folder;

pub use self::baselines::Baselines;
pub use self::file::SimulatorSettings;
pub(super) use self::file::WrittenInventory;
pub use self::load::{Inventory, named_definitions_folder};
pub use self::records::records;
pub use self::state_folder::named_state_folder;
