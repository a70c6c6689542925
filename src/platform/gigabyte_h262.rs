//! The platform for one node of a Gigabyte four-node chassis.

use super::definition::{Fitted, GENERIC, Platform};

const SHARED: Fitted =
    Fitted::Never("the nodes share these, and only the chassis controller reports them");

/// One node of an H262. Its BMC sees neither the supplies nor the fans of the chassis.
pub const H262: Platform = Platform {
    name: "gigabyte-h262",
    models: &["H262-*"],
    supplies: SHARED,
    fans: SHARED,
    ambient: &[],
    ..GENERIC
};
