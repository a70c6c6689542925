//! Which command a run was made for.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The command that a run was made for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Preflight,
    Facts,
    Accept,
    Inspect,
    Drift,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preflight => "preflight",
            Self::Facts => "facts",
            Self::Accept => "accept",
            Self::Inspect => "inspect",
            Self::Drift => "drift",
        })
    }
}
