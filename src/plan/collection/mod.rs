//! What `bundle` collects from a live machine: NVIDIA's bug report, and the BMC's dumps.
//!
//! A [`CollectionPlan`] has one [`CollectionItem`] for each of them, which is first its plan and
//! then its result. [`KnownMachine`] keeps both from being taken from another machine than the
//! bundle's. A dump is a write, so `dump.rs` has its guards, and finds in the journal a [`SentDump`]
//! that is not to be sent again.

mod dump;
mod item;
mod machine;

pub use self::dump::{SentDump, check_dump_guards, plan_dumps};
pub use self::item::{CollectedFile, CollectionItem, CollectionPlan, Method, Offer, Wanted};
pub use self::machine::KnownMachine;
