//! A report as one HTML page that needs no network.
//!
//! `page.rs` gathers the values of the page, and renders `templates/page.html` with them. The other
//! files each work out the values of one part: `tables.rs` the racks, the firmware and the stages,
//! `matrix.rs` the grid of devices and checks, `charts.rs` with `axis.rs` the charts,
//! `timelines.rs` each rack's power and cooling, and `rate_grids.rs` the matrices of copies.
//! `signing.rs` has the first page, which people sign.
//! `style.css`, `signing.css` and `filter.js` are embedded in the page.
//!
//! The templates escape every value. Only the style sheet and the script are marked as safe.

mod axis;
mod charts;
mod matrix;
mod page;
mod rate_grids;
mod signing;
mod swaps;
mod tables;
mod timelines;

pub(super) use self::page::make_printable;
pub use self::page::{render, render_record};
