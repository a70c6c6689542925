//! Defines each kind of quantity with its units, and parses text such as `11 kW`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

/// How many decimal gigabytes a binary gibibyte is.
pub const GB_IN_A_GIB: f64 = 1.073_741_824;

/// A number of one physical kind, held in that kind's base unit.
///
/// Serialising and deserialising are not inverses. A quantity is written as a bare number, for
/// reports, but is read only from text with a unit, for input files. A type that is stored and
/// read back must therefore hold an `f64` or a `Limit`, or deserialise the bare number itself.
pub trait Quantity: Copy + PartialOrd + fmt::Display {
    /// The spelling of each unit, with its size in the base unit. The base unit comes first.
    const UNITS: &[(&str, f64)];

    /// The quantity with this value in the base unit.
    fn new(value: f64) -> Self;

    /// The value in the base unit.
    fn value(self) -> f64;
}

/// Defines a type that implements [`Quantity`], from its name and its table of units.
macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $units:expr) => {
        $(#[$doc])*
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

        /// Writes the value in the base unit, to two decimal places at most.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let rounded = (self.0 * 100.0).round() / 100.0;
                write!(f, "{rounded} {}", base_unit::<Self>())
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
                let text = String::deserialize(input)?;
                text.parse().map_err(de::Error::custom)
            }
        }
    };
}

quantity!(
    /// A temperature, or a difference of temperatures, in degrees Celsius.
    Celsius,
    &[("C", 1.0), ("°C", 1.0)]
);
quantity!(
    /// A percentage, where 100 is the whole.
    Percent,
    &[("%", 1.0)]
);
quantity!(
    /// A power or a heat output, in watts.
    Watts,
    &[("W", 1.0), ("kW", 1e3)]
);
quantity!(
    /// A voltage, in volts.
    Volts,
    &[("V", 1.0)]
);
quantity!(
    /// A current, in amperes.
    Amps,
    &[("A", 1.0)]
);
quantity!(
    /// A flow of coolant, in litres a minute. `gpm` is US gallons a minute.
    LitresPerMinute,
    &[("L/min", 1.0), ("l/min", 1.0), ("LPM", 1.0), ("lpm", 1.0), ("gpm", 3.785_411_784), ("GPM", 3.785_411_784)]
);
quantity!(
    /// A pressure, or a difference of pressures, in kilopascals.
    Kilopascals,
    &[("kPa", 1.0), ("bar", 100.0), ("psi", 6.894_757)]
);
quantity!(
    /// A network rate, in gigabits a second.
    Gbps,
    &[("Gb/s", 1.0), ("Gbps", 1.0), ("Mb/s", 1e-3), ("GB/s", 8.0)]
);
quantity!(
    /// A size in binary gibibytes, as memory is measured.
    GiB,
    &[("GiB", 1.0), ("TiB", 1024.0), ("MiB", 1.0 / 1024.0), ("KiB", 1.0 / (1024.0 * 1024.0))]
);
quantity!(
    /// A size in decimal gigabytes, as drives are sold.
    Gigabytes,
    &[
        ("GB", 1.0),
        ("TB", 1e3),
        ("GiB", GB_IN_A_GIB),
        ("TiB", 1_099.511_627_776)
    ]
);
quantity!(
    /// A bandwidth, in decimal gigabytes a second.
    GBps,
    &[
        ("GB/s", 1.0),
        ("GiB/s", GB_IN_A_GIB),
        ("MB/s", 1e-3),
        ("MiB/s", 1.048_576e-3),
        ("Gb/s", 0.125)
    ]
);
quantity!(
    /// A latency, in microseconds.
    Micros,
    &[("us", 1.0), ("µs", 1.0), ("ms", 1e3), ("ns", 1e-3)]
);
quantity!(
    /// A rate of computation, in billions of floating-point operations a second.
    Gflops,
    &[("Gflop/s", 1.0), ("Tflop/s", 1e3)]
);
quantity!(
    /// A ratio of two powers, in decibels.
    Decibels,
    &[("dB", 1.0)]
);
quantity!(
    /// A number with no unit.
    Number,
    &[("", 1.0)]
);
quantity!(
    /// A duration, in seconds.
    Seconds,
    &[("s", 1.0), ("ms", 1e-3), ("m", 60.0), ("h", 3600.0)]
);

/// The share of a link's bits that are wrong. It is written with an exponent, as in `5e-10`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct BitErrorRate(pub f64);

impl BitErrorRate {
    /// The unit of its metrics. A limit may leave it out.
    pub const UNIT: &str = "per bit";

    /// The rate to two digits, without its unit.
    pub fn as_number(self) -> String {
        if self.0 == 0.0 {
            return "0".into();
        }
        format!("{:.1e}", self.0)
    }
}

impl Quantity for BitErrorRate {
    const UNITS: &[(&str, f64)] = &[(Self::UNIT, 1.0), ("", 1.0)];

    fn new(value: f64) -> Self {
        Self(value)
    }

    fn value(self) -> f64 {
        self.0
    }
}

impl fmt::Display for BitErrorRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.as_number())
    }
}

impl Seconds {
    /// The duration in round units, such as "45 s", "12 min" or "4 h 5 min".
    pub fn in_words(self) -> String {
        let total_seconds = self.0.round() as u64;
        let total_minutes = total_seconds / 60;
        let hours = total_minutes / 60;
        let minutes = total_minutes % 60;
        if total_minutes < 2 {
            format!("{total_seconds} s")
        } else if hours == 0 {
            format!("{minutes} min")
        } else if minutes == 0 {
            format!("{hours} h")
        } else {
            format!("{hours} h {minutes} min")
        }
    }
}

/// Parses a number. NaN and infinity give `None`, because no limit can judge them sensibly.
pub fn finite(text: &str) -> Option<f64> {
    let number: f64 = text.trim().parse().ok()?;
    number.is_finite().then_some(number)
}

/// Parses a number and its unit, such as `11 kW`.
pub(super) fn parse<Q: Quantity>(text: &str) -> Result<Q, String> {
    match value_in_base_unit::<Q>(text) {
        // JSON has no infinity, so a number that overflows when it is scaled could not be saved.
        Some(value) if value.is_finite() => Ok(Q::new(value)),
        _ => {
            let units = unit_list::<Q>();
            Err(format!("`{text}` needs a number and a unit ({units})"))
        }
    }
}

fn value_in_base_unit<Q: Quantity>(text: &str) -> Option<f64> {
    let written = split_unit::<Q>(text)?;
    Some(finite(written.number)? * written.unit_size)
}

/// A quantity as it is written, with its unit recognised but its number not yet parsed.
pub(super) struct WrittenQuantity<'a> {
    pub number: &'a str,
    /// The size of the unit, in the base unit.
    pub unit_size: f64,
}

/// Splits text after its last digit. `None` if what follows that is not one of `Q`'s units.
pub(super) fn split_unit<Q: Quantity>(text: &str) -> Option<WrittenQuantity<'_>> {
    let last_digit = text.rfind(|c: char| c.is_ascii_digit())?;
    let (number, unit) = text.split_at(last_digit + 1);
    let &(_, unit_size) = Q::UNITS.iter().find(|(name, _)| *name == unit.trim())?;
    Some(WrittenQuantity { number, unit_size })
}

/// The spelling of `Q`'s base unit.
pub(super) fn base_unit<Q: Quantity>() -> &'static str {
    Q::UNITS[0].0
}

/// The spellings of all of `Q`'s units, for an error message.
pub(super) fn unit_list<Q: Quantity>() -> String {
    let names: Vec<&str> = Q::UNITS.iter().map(|(name, _)| *name).collect();
    names.join(", ")
}
