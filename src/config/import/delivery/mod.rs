//! Reads a delivery sheet: a spreadsheet with a row for each device.
//!
//! Such a sheet is written for people. Its header may be anywhere near the top, it may hold several
//! tables, and there are notes and totals between the devices. `headings` recognises one heading,
//! and `columns` decides which column of a table gives which field. `sheets` finds the tables, and
//! `table` reads the rows of one. Every row that is left out is reported.

mod columns;
mod headings;
mod sheets;
mod table;

pub(super) use self::sheets::read;
