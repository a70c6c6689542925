//! Recognises the filler text that devices put in fields for which they have no value.

/// Texts that mean "no value", in any letter case.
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

/// The trimmed text, or `None` if it is a placeholder such as `N/A`.
pub fn meaningful(text: &str) -> Option<&str> {
    let text = text.trim();
    let is_placeholder = PLACEHOLDERS
        .iter()
        .any(|placeholder| text.eq_ignore_ascii_case(placeholder));
    if is_placeholder { None } else { Some(text) }
}

/// The trimmed serial number, or `None` if it is a placeholder or a factory default.
///
/// Many machines share a factory default, so it cannot identify one of them.
pub fn real_serial(text: &str) -> Option<&str> {
    meaningful(text).filter(|serial| !is_factory_default(serial))
}

fn is_factory_default(serial: &str) -> bool {
    serial.bytes().all(|byte| byte == b'0')
        || serial.starts_with("0123456789")
        || matches!(serial, "123456789" | "1234567890")
        || serial.to_lowercase().ends_with("serial number")
        || serial.contains("XXXXX")
}
