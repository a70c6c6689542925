//! The error for a setting that is optional in general, but that an install cannot do without.

/// Says that `key` is not set, and what to give as its value.
pub(super) fn missing_setting(key: &str, what_to_give: &str) -> String {
    format!("`{key}` is missing; give {what_to_give}")
}
