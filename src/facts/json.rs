//! Lenient access to JSON, for devices that send numbers as text and `"null"` for nothing.

use serde_json::Value;

use super::meaningful;
use crate::model::units::finite;

pub trait Lenient {
    fn text(&self) -> Option<&str>;
    fn number(&self) -> Option<f64>;
    fn flag(&self) -> Option<bool>;
    /// The members of a list; anything else has none.
    fn items(&self) -> &[Value];
    /// Text, a number or a boolean, as text.
    fn scalar(&self) -> Option<String>;
}

impl Lenient for Value {
    fn text(&self) -> Option<&str> {
        meaningful(self.as_str()?)
    }

    fn number(&self) -> Option<f64> {
        self.as_f64().or_else(|| finite(self.as_str()?))
    }

    fn flag(&self) -> Option<bool> {
        self.as_bool().or_else(|| self.text()?.to_lowercase().parse().ok())
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn scalar(&self) -> Option<String> {
        match self {
            Self::Number(_) | Self::Bool(_) => Some(self.to_string()),
            _ => self.text().map(Into::into),
        }
    }
}
