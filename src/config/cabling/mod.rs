//! Cabling plans: spreadsheets with a row for each cable, and a device and a port at either end.
//!
//! Every site names its columns differently, so `columns` works out from a header row which column
//! holds what. `read` then turns each row below it into a [`Link`] between two [`LinkEnd`]s, and
//! `speed` reads the link's speed. The result is a [`CablingPlan`], which the checks compare with
//! the neighbours that the hosts report.

mod columns;
mod plan;
mod read;
mod speed;

pub use self::plan::*;
