//! The ids of the problems that `lint` and `import` find in input files.

use std::fmt;

use serde::{Serialize, Serializer};

/// A rule about input files. It prints as the id in a problem's `check`, which scripts rely on.
#[derive(Clone, Debug, PartialEq)]
pub enum LintCheck {
    /// A row or a sheet was not imported.
    Skipped,
    /// A device's name was made up or changed.
    AssumedName,
    /// A device's rack was guessed.
    AssumedRack,
    /// A device's role was guessed.
    AssumedRole,
    /// A value is a template or a secret of Ansible's, which bringup cannot evaluate.
    Template,
    /// The DHCP leases give a device no address, or a doubtful one.
    Lease,
    /// Importing again had an effect on the inventory that the user should check.
    Reimport,
    /// A column could hold either of two fields, or two columns the same one.
    AmbiguousColumn,
    /// A cell holds a placeholder in place of a value.
    Blank,
    /// A serial is shorter than those beside it.
    ShortSerial,
    /// The value of the field with this name cannot be what that field should hold.
    Malformed(String),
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
    /// A PDU or a CDU may have no way to be read.
    Readings,
    /// A rack's feeds are not named, or it has only one.
    Feed,
    /// A CDU lacks a limit, or cools nothing.
    Cooling,
    /// No device that has a limit is held to it.
    UnusedLimit,
    /// A limit is open at the end where the danger is.
    BackwardLimit,
    /// The cabling plan leaves out some of the inventory's hosts.
    MissingFromPlan,
    /// The toolkit's file is not on this machine, or has another hash.
    Toolkit,
    /// The playbook that hand-over requires cannot be found.
    Handover,
    /// A baseline does not allow the account with which bringup logs in to a BMC.
    Accounts,
}

/// A kind of value that may be used only once in an inventory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
            Self::Skipped => "skipped",
            Self::AssumedName => "assumed.name",
            Self::AssumedRack => "assumed.rack",
            Self::AssumedRole => "assumed.role",
            Self::Template => "template",
            Self::Lease => "lease",
            Self::Reimport => "reimport",
            Self::AmbiguousColumn => "ambiguous.column",
            Self::Blank => "blank",
            Self::ShortSerial => "short.serial",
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
            Self::Readings => "readings",
            Self::Feed => "feed",
            Self::Cooling => "cooling",
            Self::UnusedLimit => "unused.limit",
            Self::BackwardLimit => "backward.limit",
            Self::Toolkit => "toolkit",
            Self::MissingFromPlan => "cabling",
            Self::Handover => "handover",
            Self::Accounts => "accounts",
        };
        f.write_str(id)
    }
}

impl Serialize for LintCheck {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
