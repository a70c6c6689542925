//! Limits on quantities, as a user writes them: `18..27 C` or `<= 50 kW`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::quantity::{Quantity, base_unit, finite, parse, split_unit, unit_list};

/// How a value must compare with a bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `<`
    Below,
    /// `<=`
    AtMost,
    /// `>=`
    AtLeast,
    /// `>`
    Above,
}

/// The sign of each comparison. `<=` must be tried before `<`, and `>=` before `>`.
const SIGNS: &[(&str, Comparison)] = &[
    ("<=", Comparison::AtMost),
    ("≤", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("≥", Comparison::AtLeast),
    ("<", Comparison::Below),
    (">", Comparison::Above),
];

impl Comparison {
    /// Splits text such as `>= 580` into its comparison and its bound. `None` if it has no sign.
    pub fn split(text: &str) -> Option<(Self, &str)> {
        for (sign, comparison) in SIGNS {
            if let Some(bound) = text.trim().strip_prefix(sign) {
                return Some((*comparison, bound.trim()));
            }
        }
        None
    }

    /// Whether a value satisfies the comparison, given how the value is ordered against the bound.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Below => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::AtLeast => order.is_ge(),
            Self::Above => order.is_gt(),
        }
    }
}

/// The values that a quantity may have: a range that includes its ends, or a single bound.
///
/// It is shown and stored as the text that the user wrote, so it always reads back exactly.
#[derive(Clone, Debug)]
pub struct Limit<Q> {
    written: String,
    bounds: Vec<(Comparison, Q)>,
}

impl<Q: Quantity> Limit<Q> {
    /// A limit of bringup's own, with one bound.
    pub fn new(comparison: Comparison, bound: Q) -> Self {
        let known = SIGNS.iter().find(|(_, of_sign)| *of_sign == comparison);
        let sign = known.map_or("", |(sign, _)| sign);
        Self {
            written: format!("{sign} {bound}"),
            bounds: vec![(comparison, bound)],
        }
    }

    /// Whether the value is within the limit. NaN never is.
    pub fn allows(&self, value: Q) -> bool {
        self.bounds.iter().all(|(comparison, bound)| {
            let order = value.partial_cmp(bound);
            order.is_some_and(|order| comparison.holds(order))
        })
    }

    /// The limit's one bound or, for a range, its lower bound and then its upper one.
    pub fn bounds(&self) -> &[(Comparison, Q)] {
        &self.bounds
    }

    /// Whether some value is too high for it.
    pub fn has_upper_bound(&self) -> bool {
        !self.allows(Q::new(f64::MAX))
    }

    /// Whether some value is too low for it.
    pub fn has_lower_bound(&self) -> bool {
        !self.allows(Q::new(f64::MIN))
    }

    /// Whether the value is outside the limit because it is too high.
    pub fn exceeded_by(&self, value: Q) -> bool {
        !self.allows(value) && self.bounds.iter().all(|(_, bound)| value >= *bound)
    }
}

impl<Q: Quantity> FromStr for Limit<Q> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bounds = match Comparison::split(text) {
            Some((comparison, bound)) => vec![(comparison, parse(bound)?)],
            None => parse_range(text).ok_or_else(|| not_a_limit::<Q>(text))?,
        };
        Ok(Self {
            written: text.trim().into(),
            bounds,
        })
    }
}

/// Parses `LOW..HIGH UNIT`. The low end may have a unit of its own, and otherwise shares that one.
fn parse_range<Q: Quantity>(text: &str) -> Option<Vec<(Comparison, Q)>> {
    let (low_text, high_text) = text.split_once("..")?;
    // With three dots, `0...27` would be read as from 0 to 0.27.
    if high_text.starts_with('.') {
        return None;
    }
    let written_high = split_unit::<Q>(high_text)?;
    let in_shared_unit = |number: &str| Some(Q::new(finite(number)? * written_high.unit_size));
    let high = in_shared_unit(written_high.number)?;
    let low = parse(low_text).ok().or_else(|| in_shared_unit(low_text))?;
    if low > high {
        return None;
    }
    Some(vec![(Comparison::AtLeast, low), (Comparison::AtMost, high)])
}

fn not_a_limit<Q: Quantity>(text: &str) -> String {
    let unit = base_unit::<Q>();
    let units = unit_list::<Q>();
    format!(
        "`{text}` is not a limit; write `LOW..HIGH {unit}`, \"<= HIGH {unit}\" or \">= LOW {unit}\" \
         (units: {units})"
    )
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
        let text = String::deserialize(input)?;
        text.parse().map_err(de::Error::custom)
    }
}
