//! Why a record could not be read.

use std::io::{self, ErrorKind};

/// Keeps a fault of the record apart from one of the machine that reads it, so that a full disk is
/// never reported as a forgery.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// It has been altered, is no record, or exceeds a limit.
    #[error("{0}")]
    Refused(String),
    /// The temporary files could not be written.
    #[error("{0}")]
    Scratch(io::Error),
}

impl RecordError {
    /// Names the member that a refusal is about.
    pub(super) fn in_member(self, name: &str) -> Self {
        match self {
            Self::Refused(reason) => Self::Refused(format!("{name}: {reason}")),
            scratch => scratch,
        }
    }
}

impl From<io::Error> for RecordError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull
            | ErrorKind::QuotaExceeded
            | ErrorKind::FileTooLarge
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem => Self::Scratch(error),
            _ => Self::Refused(error.to_string()),
        }
    }
}

impl From<String> for RecordError {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}
