//! What a run is: its devices, its inputs and its selection of checks.

mod definition;
mod selection;
mod waiver;

pub use self::definition::{Acceptance, EarlierFailure, InventorySlot, Purpose, Run};
pub use self::selection::Selection;
pub use self::waiver::Waiver;
