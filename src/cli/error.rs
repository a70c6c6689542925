//! How a command ends. The exit codes are a contract.

use std::process::ExitCode;

use super::progress::say;
use crate::config::ConfigError;
use crate::model::finding::{Status, Verdict};
use crate::model::text::printable;
use crate::report::layout::coloured;
use crate::store::StoreError;

pub type CommandResult = Result<Exit, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    BadInput = 2,
    Unknown = 3,
    OwnTrouble = 4,
    Interrupted = 130,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Incomplete => Self::Unknown,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Found before any device is touched.
    #[error("{}", printable(.0))]
    Usage(String),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{}", printable(.0))]
    Own(String),
    /// By a safety rule.
    #[error("{}", printable(.0))]
    Refused(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn report(self) -> Exit {
        say(&format!("{}: {self}", coloured(Status::Fail, "error")));
        match self {
            Self::Usage(_) | Self::Config(_) => Exit::BadInput,
            Self::Store(_) | Self::Own(_) => Exit::OwnTrouble,
            Self::Refused(_) => Exit::Fail,
            Self::Interrupted => Exit::Interrupted,
        }
    }
}
