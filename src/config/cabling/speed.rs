//! Reads a link's speed in the ways that cabling plans write it.

use crate::model::units::finite;

/// The InfiniBand generations, in Gb/s. The first name that the text contains wins, so `hdr100`
/// comes before `hdr`.
const INFINIBAND_SPEEDS: [(&str, f64); 7] = [
    ("fdr", 56.0),
    ("edr", 100.0),
    ("hdr100", 100.0),
    ("hdr", 200.0),
    ("ndr200", 200.0),
    ("ndr", 400.0),
    ("xdr", 800.0),
];

const MEGABITS_PER_GIGABIT: f64 = 1000.0;

/// The speed in Gb/s of text such as `400G`, `NDR`, `2x400G`, `1000BASE-T` or `400000`. A bare
/// number of 1,000 or more is in Mb/s.
pub(super) fn parse_gigabits(text: &str) -> Option<f64> {
    let text = text.to_lowercase().replace(' ', "");
    for (name, speed) in INFINIBAND_SPEEDS {
        if text.contains(name) {
            return Some(speed);
        }
    }

    // `2x400G` is a cable that carries two links, and each link has 400.
    let one_link = match text.split_once('x') {
        Some((links, speed)) if links.parse::<u8>().is_ok() => speed,
        _ => &text,
    };
    let unit_start = one_link.find(['g', 'm', 'b']).unwrap_or(one_link.len());
    let (number, unit) = one_link.split_at(unit_start);
    let number = finite(number)?;
    if number <= 0.0 {
        return None;
    }

    // The `b` is that of `1000BASE-T`, whose number is in Mb/s.
    let is_megabits =
        unit.starts_with(['m', 'b']) || (unit.is_empty() && number >= MEGABITS_PER_GIGABIT);
    if is_megabits {
        Some(number / MEGABITS_PER_GIGABIT)
    } else {
        Some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::parse_gigabits;

    #[test]
    fn each_spelling_gives_gigabits() {
        for (text, gigabits) in [
            ("400G", Some(400.0)),
            ("HDR 100", Some(100.0)),
            ("2x400G", Some(400.0)),
            ("1000BASE-T", Some(1.0)),
            ("400000", Some(400.0)),
            ("0", None),
            ("fast", None),
        ] {
            assert_eq!(parse_gigabits(text), gigabits, "{text}");
        }
    }
}
