//! Parsers: pure functions from evidence to facts.

pub mod bmc;
pub mod host;
mod json;
pub mod tools;

/// Text that says something, trimmed. Devices fill fields they know nothing of with placeholders.
fn meaningful(text: &str) -> Option<&str> {
    const PLACEHOLDERS: &[&str] = &[
        "",
        "n/a",
        "na",
        "nil",
        "null",
        "none",
        "-",
        "-*",
        "unknown",
        "not present",
        "not available",
        "not specified",
        "version not available",
        "default string",
        "to be filled by o.e.m.",
    ];
    let text = text.trim();
    (!PLACEHOLDERS
        .iter()
        .any(|placeholder| text.eq_ignore_ascii_case(placeholder)))
    .then_some(text)
}

/// A serial that tells machines apart, unlike the ones that factories leave in.
pub fn real_serial(text: &str) -> Option<&str> {
    let is_filler = |serial: &&str| {
        serial.bytes().all(|b| b == b'0')
            || serial.starts_with("0123456789")
            || (serial.len() > 8 && "1234567890".starts_with(*serial))
            || serial.to_lowercase().ends_with("serial number")
            || serial.contains("XXXXX")
    };
    meaningful(text).filter(|serial| !is_filler(serial))
}
