//! Reads a PDU or a CDU from what the site's command printed.
//!
//! `output` decides whether the command gave a document at all. `pdu` and `cdu` then fill the same
//! types as their Redfish namesakes do, with the rules in `values` and `unit`.
//!
//! A document that does not fit the form is refused whole. In one that fits, a value that is `null`
//! or impossible, or a list that is empty, leaves a gap, so the rest is still judged.

mod cdu;
mod output;
mod pdu;
#[cfg(test)]
mod tests;
mod unit;
mod values;

pub use self::output::read;
