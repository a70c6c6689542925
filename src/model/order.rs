//! The purchase that an acceptance is for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The order and its parties, as the signing page shows them. No verdict depends on them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Order {
    /// The number of the purchase order or the contract.
    pub number: Option<String>,
    /// Who delivers the racks.
    pub supplier: Option<String>,
    /// Who accepts them.
    pub customer: Option<String>,
}

impl Order {
    /// Whether nothing is known of it.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// This order, with what it leaves out taken from `other`.
    pub fn or(&self, other: &Self) -> Self {
        Self {
            number: self.number.clone().or(other.number.clone()),
            supplier: self.supplier.clone().or(other.supplier.clone()),
            customer: self.customer.clone().or(other.customer.clone()),
        }
    }
}
