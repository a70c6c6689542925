//! What is wrong with an inventory, a sheet or a cabling plan, found without reaching any device.

mod plan;
mod racks;
mod records;

pub use self::plan::{Tally, plan, plan_against};
pub use self::racks::racks;
pub use self::records::records;
