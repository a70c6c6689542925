//! The ids of lint's checks.

use std::fmt;

use crate::config::import::Field;

/// A rule that lint applies. It prints as the id in a problem's `check`, which scripts rely on.
#[derive(Clone, Copy, PartialEq)]
pub enum LintCheck {
    /// A device's value cannot be what its field should hold.
    Malformed(Field),
    /// A value that must be unique is used twice.
    Duplicate(UniqueValue),
    /// A cabling plan lists the same cable twice.
    DuplicateLink,
    /// A cabling plan gives one port two different cables.
    DuplicatePort,
    /// A cabling plan puts one device in two racks.
    DuplicateRack,
    /// Two devices take the same rack unit.
    OverlappingUnits,
    /// Two subnets overlap, or BMCs are on the hosts' network.
    OverlappingNetworks,
    /// A rack does not have the number of devices that its platform is built with.
    RackShape,
    /// A rack would draw more power than the site allows.
    RackPower,
    /// A rack would give off more heat than the site allows.
    RackHeat,
    /// The cabling plan leaves out some of the inventory's hosts.
    MissingFromPlan,
}

/// A kind of value that may be used only once in an inventory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum UniqueValue {
    Name,
    Serial,
    /// The MAC address of a host or of a BMC.
    Mac,
    /// The network address of a host or of a BMC.
    Address,
}

impl fmt::Display for LintCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = match self {
            Self::Malformed(field) => return write!(f, "malformed.{field}"),
            Self::Duplicate(UniqueValue::Name) => "duplicate.name",
            Self::Duplicate(UniqueValue::Serial) => "duplicate.serial",
            Self::Duplicate(UniqueValue::Mac) => "duplicate.mac",
            Self::Duplicate(UniqueValue::Address) => "duplicate.address",
            Self::DuplicateLink => "duplicate.link",
            Self::DuplicatePort => "duplicate.port",
            Self::DuplicateRack => "duplicate.rack",
            Self::OverlappingUnits => "overlap.unit",
            Self::OverlappingNetworks => "overlap.network",
            Self::RackShape => "shape",
            Self::RackPower => "power",
            Self::RackHeat => "heat",
            Self::MissingFromPlan => "cabling",
        };
        f.write_str(id)
    }
}

/// Lets a check be given to `Place::fail` and `Place::warn`.
impl From<LintCheck> for String {
    fn from(check: LintCheck) -> Self {
        check.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_value_is_named_after_its_field() {
        let id = String::from(LintCheck::Malformed(Field::Unit));
        assert_eq!(id, "malformed.unit");
    }
}
