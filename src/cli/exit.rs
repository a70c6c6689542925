//! How a command ends. Scripts rely on the exit codes, so they never change.

use std::process::ExitCode;

use crate::app::error::AppError;
use crate::model::finding::Verdict;

/// What every command returns.
pub type CommandResult = Result<Exit, AppError>;

/// bringup's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    /// Something failed, or a safety rule refused the command.
    Fail = 1,
    BadInput = 2,
    /// Nothing failed, but something could not be established.
    Unknown = 3,
    /// bringup, or the machine that it runs on, failed.
    InternalError = 4,
    Interrupted = 130,
}

impl Exit {
    /// `Pass` if everything that was asked for is known, and otherwise `Unknown`.
    pub fn pass_or_unknown(is_complete: bool) -> Self {
        if is_complete {
            Self::Pass
        } else {
            Self::Unknown
        }
    }

    /// An interrupted command says so, whatever it had found.
    pub fn unless_interrupted(self, was_interrupted: bool) -> Self {
        if was_interrupted {
            Self::Interrupted
        } else {
            self
        }
    }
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

impl From<&AppError> for Exit {
    fn from(error: &AppError) -> Self {
        match error {
            AppError::Usage(_) | AppError::Config(_) => Self::BadInput,
            AppError::Store(_) | AppError::Internal(_) => Self::InternalError,
            AppError::Refused(_) => Self::Fail,
            AppError::Interrupted => Self::Interrupted,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
