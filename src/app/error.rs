//! Why a job did not reach a result. Each variant has its own exit code.

use std::io;
use std::path::Path;

use crate::config::ConfigError;
use crate::model::text::printable;
use crate::store::StoreError;

pub type Result<T> = std::result::Result<T, AppError>;

/// An error that ends a command. Its text says what is wrong, and then what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum AppError {
    /// What was asked cannot be done as asked. It is found before any device is changed.
    #[error("{}", printable(.0))]
    Usage(String),
    /// An input file is wrong.
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// bringup, or the machine that it runs on, failed.
    #[error("{}", printable(.0))]
    Internal(String),
    /// A safety rule forbids it.
    #[error("{}", printable(.0))]
    Refused(String),
    #[error("interrupted")]
    Interrupted,
}

impl AppError {
    /// An [`AppError::Usage`] with this text.
    pub fn usage(text: impl ToString) -> Self {
        Self::Usage(text.to_string())
    }

    /// An [`AppError::Internal`] with this text.
    pub fn internal(text: impl ToString) -> Self {
        Self::Internal(text.to_string())
    }

    /// The error for a file that the user named, and that could not be read.
    pub fn cannot_read(path: &Path, error: io::Error) -> Self {
        let path = path.display();
        Self::Usage(format!("cannot read {path}: {error}; check the path"))
    }

    /// The error for a file outside the state folder that could not be written.
    pub fn cannot_write(path: &Path, error: io::Error) -> Self {
        Self::Internal(format!("cannot write {}: {error}", path.display()))
    }
}
