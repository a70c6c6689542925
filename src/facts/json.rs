//! Lenient access to JSON, for devices that send numbers as text and `"null"` for nothing.

use serde_json::Value;

use super::placeholders::meaningful;
use crate::model::units::finite;

/// Reads a JSON value in any spelling that devices use. A value that does not fit gives `None`.
pub trait Lenient {
    /// A string, trimmed, unless it is a placeholder such as `N/A`.
    fn text(&self) -> Option<&str>;

    /// A number, or a string that holds a finite number.
    fn number(&self) -> Option<f64>;

    /// A boolean, or the string `true` or `false` in any letter case.
    fn flag(&self) -> Option<bool>;

    /// A string, a number or a boolean, as text.
    fn scalar(&self) -> Option<String>;
}

impl Lenient for Value {
    fn text(&self) -> Option<&str> {
        meaningful(self.as_str()?)
    }

    fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => number.as_f64(),
            _ => finite(self.as_str()?),
        }
    }

    fn flag(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => self.text()?.to_lowercase().parse().ok(),
        }
    }

    fn scalar(&self) -> Option<String> {
        match self {
            Self::Number(_) | Self::Bool(_) => Some(self.to_string()),
            _ => self.text().map(str::to_owned),
        }
    }
}
