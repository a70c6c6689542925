//! One node of a Gigabyte four-node chassis.

use super::{Fitted, GENERIC, Platform};

const SHARED: Fitted =
    Fitted::Never("the nodes share these, and only the chassis controller reports them");

pub const H262: Platform = Platform {
    name: "gigabyte-h262",
    models: &["H262-*"],
    supplies: SHARED,
    fans: SHARED,
    ambient: &[],
    ..GENERIC
};
