//! The SSH key that the user signs with.

use std::path::{Path, PathBuf};

use russh::keys::PublicKey;

use crate::app::error::{AppError, Result};
use crate::config::source::expand_home;
use crate::store::signature;

/// The variable that names the key to sign with.
pub const KEY_VARIABLE: &str = "BRINGUP_SIGNING_KEY";
const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

/// The key that signs if `--key` names none: that of [`KEY_VARIABLE`], or else the user's usual SSH
/// key. None if there is neither.
pub fn signing_key() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os(KEY_VARIABLE).filter(|path| !path.is_empty()) {
        return Some(path.into());
    }
    let mut usual = USUAL_KEYS.iter().map(|path| expand_home(Path::new(path)));
    usual.find(|path| path.is_file())
}

/// A key's file, which has been read once so that no long work is done in vain.
pub struct SigningKey {
    path: PathBuf,
    /// None if only ssh-keygen can read the file.
    pub(super) public: Option<PublicKey>,
}

impl SigningKey {
    /// The key in `given`, or else the one that [`signing_key`] finds.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        let path = given.map(Path::to_owned).or_else(signing_key);
        let path = path.ok_or_else(|| {
            AppError::usage("there is no key to sign with; give --key, or make one with ssh-keygen")
        })?;
        let path = expand_home(&path);
        let public = signature::public_key(&path).map_err(|why| cannot_sign(&path, &why))?;
        Ok(Self { path, public })
    }

    /// The signature on `message`. It may ask for a passphrase, or for a touch of a token.
    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        signature::sign(&self.path, message).map_err(|why| cannot_sign(&self.path, &why))
    }
}

fn cannot_sign(path: &Path, reason: &str) -> AppError {
    let path = path.display();
    AppError::Usage(format!(
        "cannot sign with {path}: {reason}; give --key an SSH key"
    ))
}
