//! What the operator says about a swap.

use crate::model::mac::Mac;
use crate::model::name::Name;

/// The slot, and whatever the operator knows of its new machine.
pub struct SwapRequest {
    pub device: Name,
    /// The serial on the new machine's label, which the machine must confirm if it can be read.
    pub serial: Option<String>,
    pub mac: Option<Mac>,
    pub bmc_mac: Option<Mac>,
    /// The machine really has been moved from another slot of the inventory.
    pub was_moved: bool,
}
