//! Compares the versions of firmware and drivers, which rarely follow semantic versioning.

use std::cmp::Ordering;

/// Compares a version with a bound, field by field, so that `580.105.08` is greater than `580.65`.
///
/// Only as many fields count as `bound` has, so `580.105.08` is equal to the bound `580`. A field
/// that the version lacks counts as 0. The result is `None` if the two have no evident order.
pub fn compare(version: &str, bound: &str) -> Option<Ordering> {
    let mut version_fields = fields(version);
    for bound_field in fields(bound) {
        let version_field = version_fields.next().unwrap_or("0");
        let order = compare_fields(version_field, bound_field)?;
        if order.is_ne() {
            return Some(order);
        }
    }
    Some(Ordering::Equal)
}

/// Whether two texts spell the same version, as `01.01.03` and `1.1.3` do.
pub fn same(a: &str, b: &str) -> bool {
    compare(a, b) == Some(Ordering::Equal) && compare(b, a) == Some(Ordering::Equal)
}

/// The runs of letters and digits in a version.
fn fields(version: &str) -> impl Iterator<Item = &str> {
    version
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|field| !field.is_empty())
}

fn compare_fields(a: &str, b: &str) -> Option<Ordering> {
    if let (Ok(a), Ok(b)) = (a.parse::<u64>(), b.parse::<u64>()) {
        return Some(a.cmp(&b));
    }
    if a.eq_ignore_ascii_case(b) {
        return Some(Ordering::Equal);
    }
    // Hexadecimal fields of equal width, as in the VBIOS version 96.00.AF.00.02, sort as text.
    if a.len() == b.len() && is_hex(a) && is_hex(b) {
        return Some(a.to_ascii_uppercase().cmp(&b.to_ascii_uppercase()));
    }
    None
}

fn is_hex(field: &str) -> bool {
    field.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_compare_as_numbers() {
        assert_eq!(compare("580.105.08", "580.65"), Some(Ordering::Greater));
        assert_eq!(compare("580.105.08", "580"), Some(Ordering::Equal));
        assert_eq!(compare("580", "580.65"), Some(Ordering::Less));
        assert_eq!(
            compare("96.00.AF.00.02", "96.00.89"),
            Some(Ordering::Greater)
        );
    }

    #[test]
    fn unlike_texts_have_no_order() {
        assert_eq!(compare("buildbrain-gcid-1", "2.04"), None);
        assert_eq!(compare("N/A", "580"), None);
    }
}
