//! The `cabling` checks, which judge what each port is really connected to.
//!
//! They read the `Wire`s that `wiring/` builds. `links.rs` compares them with the cabling plan.
//! Where there is no plan, `rails.rs` compares each rail with the same rail of other hosts.
//! `width.rs` finds links with failed lanes, and `roce.rs` checks the settings that a host and its
//! switch must agree on. `fabric.rs` is for `inspect`, and judges a dump of a whole fabric.

mod fabric;
mod links;
mod rails;
mod roce;
mod width;

pub use self::fabric::judge_fabric;
pub use self::links::{lacks_planned_link, links};
pub use self::rails::rails;
pub use self::roce::roce;
pub use self::width::{is_degraded, width};
