//! Looks up a record's keys in the lists of signers that its reader trusts.

use std::collections::HashSet;
use std::path::PathBuf;

use russh::keys::PublicKey;

use crate::app::error::{AppError, Result};
use crate::config::source::{decode, read_limited};
use crate::model::finding::{RecordSignature, SignerRole, Status};
use crate::report::verification::VerificationStep;
use crate::store::record::Signature;
use crate::store::signature::{KeyOwner, fingerprint, owner};

const LARGEST_SIGNERS_FILE: u64 = 16 << 20;

/// The files that were given with `--signers`.
pub(super) struct TrustedSigners<'a>(Vec<(&'a PathBuf, String)>);

impl<'a> TrustedSigners<'a> {
    pub fn read(paths: &'a [PathBuf]) -> Result<Self> {
        let mut lists = Vec::new();
        for path in paths {
            let bytes = read_limited(path, LARGEST_SIGNERS_FILE);
            let bytes = bytes.map_err(|error| AppError::cannot_read(path, error))?;
            lists.push((path, decode(&bytes)));
        }
        Ok(Self(lists))
    }

    fn owner(&self, key: &PublicKey) -> Option<KeyOwner> {
        self.0.iter().find_map(|(_, list)| owner(list, key))
    }

    /// Each signature, with the owner that the lists give its key.
    pub fn identify(&self, signatures: &[Signature]) -> Vec<RecordSignature> {
        let mut identified = Vec::new();
        for (index, signature) in signatures.iter().enumerate() {
            let owner = self.owner(&signature.key);
            identified.push(RecordSignature {
                role: match index {
                    0 => SignerRole::Signer,
                    _ => SignerRole::Countersigner,
                },
                key: Some(fingerprint(&signature.key)),
                signed: signature.at,
                status: match owner {
                    Some(_) => Status::Pass,
                    None => Status::Unknown,
                },
                owner: owner.map(|owner| owner.name),
            });
        }
        identified
    }

    /// Whether the first signer is trusted. If not, a trusted countersigner vouches for the same
    /// bytes, which is enough for the record but is no pass for the signer.
    pub fn check_signer(&self, signatures: &[Signature]) -> VerificationStep {
        let Some((first, countersignatures)) = signatures.split_first() else {
            return VerificationStep::not_checked();
        };
        let key = fingerprint(&first.key);
        let mut others = countersignatures.iter();
        let (status, message) = match self.owner(&first.key) {
            Some(owner) => (Status::Pass, format!("{}, {key}", owner.name)),
            None if self.0.is_empty() => (
                Status::Unknown,
                format!("{key}; give --signers the key that you expect"),
            ),
            None if others.any(|other| self.owner(&other.key).is_some()) => (
                Status::Warn,
                format!("{key} is not among the signers, but a countersigner is"),
            ),
            None => (Status::Fail, format!("{key} is not among the signers")),
        };
        VerificationStep::new(status, message)
    }

    /// Whether two trusted parties have signed, and one from each list.
    pub fn check_both_parties(&self, signatures: &[Signature]) -> VerificationStep {
        let fail = |message: &str| VerificationStep::new(Status::Fail, message);
        if signatures.len() < 2 {
            return fail("nobody has countersigned the record");
        }
        if self.0.is_empty() {
            return VerificationStep::new(Status::Unknown, "give --signers each party's key");
        }
        for (path, list) in &self.0 {
            let mut keys = signatures.iter().map(|signature| &signature.key);
            if keys.all(|key| owner(list, key).is_none()) {
                return fail(&format!("no key of {} has signed", path.display()));
            }
        }
        // Two keys of one principal are one party. A key's comment says nothing of that kind.
        let mut parties = HashSet::new();
        for Signature { key, .. } in signatures {
            match self.owner(key) {
                Some(owner) if owner.is_principal => _ = parties.insert(owner.name),
                Some(_) => _ = parties.insert(fingerprint(key)),
                None => {}
            }
        }
        if parties.len() < 2 {
            return fail("only one of the parties among the signers has signed");
        }
        let message = format!("{} parties among the signers have signed", parties.len());
        VerificationStep::new(Status::Pass, message)
    }
}
