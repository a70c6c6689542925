//! Lenient access to JSON, for devices that send numbers as text and `"null"` for nothing.

use serde_json::Value;

use super::meaningful;
use crate::model::units::finite;

pub trait Lenient {
    fn text(&self) -> Option<&str>;
    fn number(&self) -> Option<f64>;
    fn flag(&self) -> Option<bool>;
    /// Text, a number or a boolean, as text.
    fn scalar(&self) -> Option<String>;
}

impl Lenient for Value {
    fn text(&self) -> Option<&str> {
        meaningful(self.as_str()?)
    }

    fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self {
            number.as_f64()
        } else {
            finite(self.as_str()?)
        }
    }

    fn flag(&self) -> Option<bool> {
        if let Self::Bool(flag) = self {
            Some(*flag)
        } else {
            self.text()?.to_lowercase().parse().ok()
        }
    }

    fn scalar(&self) -> Option<String> {
        match self {
            Self::Number(_) | Self::Bool(_) => Some(self.to_string()),
            _ => self.text().map(Into::into),
        }
    }
}
