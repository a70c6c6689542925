//! Ordering of version texts, which are rarely semver.

use std::cmp::Ordering;

/// Compares `580.105.08` with `580.65` by number. None where no order is evident, as for hex.
///
/// Only as many fields count as `bound` has, so `580.105.08` is equal to the bound `580`.
pub fn compare(version: &str, bound: &str) -> Option<Ordering> {
    let mut found = fields(version);
    for wanted in fields(bound) {
        let field = found.next().unwrap_or("0");
        let order = match (field.parse::<u64>(), wanted.parse::<u64>()) {
            (Ok(field), Ok(wanted)) => field.cmp(&wanted),
            _ if field.eq_ignore_ascii_case(wanted) => Ordering::Equal,
            // Fixed-width hex fields, as in the VBIOS 96.00.AF.00.02, sort as text.
            _ if field.len() == wanted.len() && is_hex(field) && is_hex(wanted) => {
                field.to_ascii_uppercase().cmp(&wanted.to_ascii_uppercase())
            }
            _ => return None,
        };
        if order.is_ne() {
            return Some(order);
        }
    }
    Some(Ordering::Equal)
}

/// Whether two texts spell one version, as `01.01.03` and `1.1.3` do.
pub fn same(a: &str, b: &str) -> bool {
    compare(a, b) == Some(Ordering::Equal) && compare(b, a) == Some(Ordering::Equal)
}

fn fields(version: &str) -> impl Iterator<Item = &str> {
    version
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|field| !field.is_empty())
}

fn is_hex(field: &str) -> bool {
    field.bytes().all(|b| b.is_ascii_hexdigit())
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
