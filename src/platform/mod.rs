//! What differs from one kind of machine, or one kind of BMC firmware, to another.
//!
//! A [`Platform`] is a kind of machine: which parts it has, and what its sensors mean. A
//! [`Dialect`] is a kind of BMC firmware: how it departs from the Redfish standard when it is read,
//! in [`writes`] when it is written to, and in [`updates`] when it is flashed. Both are data.
//! `config::definitions` reads their files into [`Definitions`], a [`Registry`] follows `extends`
//! and finds the right one for a machine, and a run saves its registry. `resolve` turns a file's
//! keys into a platform through `reader` and `validate`, whose mistakes each name a key.
//! `recognition` has the rules by which a machine gets its platform.
//!
//! [`xid`] says what each of the GPU driver's error codes means, and [`link_counters`] how much
//! each error counter of a link may grow.

mod baseboard;
mod definitions;
pub mod dialect;
pub mod dumps;
mod fitted;
mod gpus;
mod images;
pub mod link_counters;
mod machine;
mod mistake;
mod part_kind;
mod reader;
mod recognition;
mod registry;
mod resolve;
pub mod settings;
pub mod updates;
mod validate;
pub mod writes;
pub mod xid;

pub use self::baseboard::on_baseboard;
pub use self::definitions::{Definition, Definitions, SiteFile};
pub use self::dialect::Dialect;
pub use self::fitted::Fitted;
pub use self::gpus::{GpuSpec, NvlinkFabric};
pub use self::machine::{PeakPower, Platform, Rails, SupplySensors};
pub use self::mistake::{DefinitionError, Mistake, suggest};
pub use self::part_kind::PartKind;
pub use self::recognition::MachineSigns;
pub use self::registry::{DefinitionKind, Lineages, Registry};
