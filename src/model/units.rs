//! Quantities that carry their unit, and limits on them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub trait Quantity: Copy + PartialOrd + fmt::Display {
    /// Each spelling with its worth in the base unit, which comes first.
    const UNITS: &[(&str, f64)];

    fn new(value: f64) -> Self;
    fn value(self) -> f64;
}

macro_rules! quantity {
    ($name:ident, $units:expr) => {
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
        pub struct $name(pub f64);

        impl Quantity for $name {
            const UNITS: &[(&str, f64)] = $units;

            fn new(value: f64) -> Self {
                Self(value)
            }

            fn value(self) -> f64 {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(
                    f,
                    "{} {}",
                    (self.0 * 100.0).round() / 100.0,
                    Self::UNITS[0].0
                )
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                parse(text)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?
                    .parse()
                    .map_err(de::Error::custom)
            }
        }
    };
}

quantity!(Celsius, &[("C", 1.0), ("°C", 1.0)]);
quantity!(Percent, &[("%", 1.0)]);
quantity!(Watts, &[("W", 1.0), ("kW", 1e3)]);
quantity!(
    Gbps,
    &[("Gb/s", 1.0), ("Gbps", 1.0), ("Mb/s", 1e-3), ("GB/s", 8.0)]
);
quantity!(GiB, &[("GiB", 1.0), ("TiB", 1024.0), ("MiB", 1.0 / 1024.0)]);
quantity!(
    Gigabytes,
    &[
        ("GB", 1.0),
        ("TB", 1e3),
        ("GiB", 1.073_741_824),
        ("TiB", 1_099.511_627_776)
    ]
);
quantity!(
    GBps,
    &[
        ("GB/s", 1.0),
        ("GiB/s", 1.073_741_824),
        ("MB/s", 1e-3),
        ("MiB/s", 1.048_576e-3),
        ("Gb/s", 0.125)
    ]
);
quantity!(
    Micros,
    &[("us", 1.0), ("µs", 1.0), ("ms", 1e3), ("ns", 1e-3)]
);
quantity!(Gflops, &[("Gflop/s", 1.0), ("Tflop/s", 1e3)]);
quantity!(Number, &[("", 1.0)]);
quantity!(
    Seconds,
    &[("s", 1.0), ("ms", 1e-3), ("m", 60.0), ("h", 3600.0)]
);

impl Seconds {
    /// "45 s", "12 min" or "4 h 5 min".
    pub fn in_words(self) -> String {
        match self.0.round() as u64 {
            seconds @ ..120 => format!("{seconds} s"),
            seconds @ ..3600 => format!("{} min", seconds / 60),
            seconds if seconds % 3600 < 60 => format!("{} h", seconds / 3600),
            seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        }
    }
}

/// A number as text. NaN and infinity are not numbers here: they would satisfy no comparison.
pub fn finite(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// Splits off the unit, and gives its worth.
fn unit<Q: Quantity>(text: &str) -> Option<(&str, f64)> {
    let start = text.rfind(|c: char| c.is_ascii_digit())? + 1;
    let (_, worth) = Q::UNITS
        .iter()
        .find(|(name, _)| *name == text[start..].trim())?;
    Some((&text[..start], *worth))
}

fn spellings<Q: Quantity>() -> String {
    Q::UNITS
        .iter()
        .map(|(name, _)| *name)
        .collect::<Vec<_>>()
        .join(", ")
}

fn parse<Q: Quantity>(text: &str) -> Result<Q, String> {
    unit::<Q>(text)
        .and_then(|(number, worth)| Some(finite(number)? * worth))
        // JSON has no infinity, so a number that overflows when it is scaled could not be saved.
        .filter(|value| value.is_finite())
        .map(Q::new)
        .ok_or_else(|| format!("`{text}` needs a number and a unit ({})", spellings::<Q>()))
}

/// One of `<`, `<=`, `>`, `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Below,
    AtMost,
    AtLeast,
    Above,
}

impl Comparison {
    pub fn split(text: &str) -> Option<(Self, &str)> {
        [
            ("<=", Self::AtMost),
            ("≤", Self::AtMost),
            (">=", Self::AtLeast),
            ("≥", Self::AtLeast),
        ]
        .into_iter()
        .chain([("<", Self::Below), (">", Self::Above)])
        .find_map(|(sign, comparison)| Some((comparison, text.trim().strip_prefix(sign)?.trim())))
    }

    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Below => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::AtLeast => order.is_ge(),
            Self::Above => order.is_gt(),
        }
    }
}

/// `18..27 C` or `<= 50 kW`.
#[derive(Clone, Debug)]
pub struct Limit<Q> {
    written: String,
    bounds: Vec<(Comparison, Q)>,
}

impl<Q: Quantity> Limit<Q> {
    pub fn allows(&self, value: Q) -> bool {
        self.bounds.iter().all(|(comparison, bound)| {
            value
                .partial_cmp(bound)
                .is_some_and(|o| comparison.holds(o))
        })
    }

    pub fn bounds(&self) -> &[(Comparison, Q)] {
        &self.bounds
    }

    /// Whether `value`, and so anything greater, is too high.
    pub fn exceeded_by(&self, value: Q) -> bool {
        !self.allows(value) && self.bounds.iter().all(|(_, bound)| value >= *bound)
    }
}

impl<Q: Quantity> FromStr for Limit<Q> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = || {
            let (low, high) = text.split_once("..")?;
            let (high, worth) = unit::<Q>(high).filter(|(high, _)| !high.starts_with('.'))?;
            let low = parse(low)
                .ok()
                .or_else(|| Some(Q::new(finite(low)? * worth)))?;
            let high = Q::new(finite(high)? * worth);
            (low <= high).then(|| vec![(Comparison::AtLeast, low), (Comparison::AtMost, high)])
        };
        let bounds = match Comparison::split(text) {
            Some((comparison, bound)) => vec![(comparison, parse(bound)?)],
            None => range().ok_or_else(|| {
                let unit = Q::UNITS[0].0;
                format!(
                    "`{text}` is not a limit; write `LOW..HIGH {unit}` or \"<= HIGH {unit}\" (units: {})",
                    spellings::<Q>()
                )
            })?,
        };
        Ok(Self {
            written: text.trim().into(),
            bounds,
        })
    }
}

impl<Q> fmt::Display for Limit<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl<Q> Serialize for Limit<Q> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&self.written)
    }
}

impl<'de, Q: Quantity> Deserialize<'de> for Limit<Q> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_include_their_ends_and_never_nan() {
        let room: Limit<Celsius> = "18..27 C".parse().unwrap();
        assert!(room.allows(Celsius(18.0)) && room.allows(Celsius(27.0)));
        assert!(!room.allows(Celsius(27.1)) && !room.allows(Celsius(f64::NAN)));
        assert!(room.exceeded_by(Celsius(28.0)) && !room.exceeded_by(Celsius(3.0)));
    }

    #[test]
    fn units_scale() {
        let feed: Limit<Watts> = "< 50 kW".parse().unwrap();
        assert!(feed.allows(Watts(49_999.0)) && !feed.allows(Watts(50_000.0)));
    }

    #[test]
    fn a_limit_needs_a_direction_and_the_right_unit() {
        for text in [
            "27 C",
            "18..27",
            "<= 80 F",
            "27..18 C",
            "<= NaN C",
            "18,5..27 C",
            "0...27 C",
        ] {
            assert!(text.parse::<Limit<Celsius>>().is_err(), "{text}");
        }
        assert!("400 gb/s".parse::<Gbps>().is_err());
        assert_eq!("50 GB/s".parse(), Ok(Gbps(400.0)));
    }
}
