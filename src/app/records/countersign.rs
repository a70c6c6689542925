//! Adds the other party's signature to a copy of a record.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::key::SigningKey;
use super::output::{WrittenRecord, create_record, path_for_record};
use super::verify::{VerifyRequest, open_and_verify};
use crate::app::error::{AppError, Result};
use crate::model::finding::Verdict;
use crate::report::verification::Verification;
use crate::store::record::{Record, RecordError};

/// A record that has been verified, so that the user can see what they are about to sign.
pub struct PendingCountersignature<'a> {
    pub verification: Verification,
    /// None if it could not be opened.
    record: Option<Record>,
    key: &'a SigningKey,
    destination: PathBuf,
}

impl<'a> PendingCountersignature<'a> {
    /// Verifies the record in `path`. With `signers`, one of them must have signed it. Its
    /// countersigned copy is to go to `destination`, or else to a new file beside it.
    pub fn new(
        path: &Path,
        signers: &[PathBuf],
        key: &'a SigningKey,
        destination: Option<&Path>,
    ) -> Result<Self> {
        let mut stem = path.file_stem().unwrap_or_default().to_owned();
        stem.push("-countersigned");
        let destination = path_for_record(destination, &path.with_file_name(stem))?;
        let (verification, record) = open_and_verify(&VerifyRequest {
            record: path,
            signers,
            page: None,
            requires_pass: false,
            requires_countersignature: false,
        })?;
        Ok(Self {
            verification,
            record,
            key,
            destination,
        })
    }

    /// Refuses a record that failed its verification, or that the key has signed already.
    pub fn check(&self) -> Result<()> {
        if self.verification.result == Verdict::Fail {
            return Err(does_not_verify());
        }
        let record = self.record.as_ref().ok_or_else(does_not_verify)?;
        let key = self.key.public.as_ref();
        if key.is_some_and(|key| record.is_signed_by(key)) {
            return Err(AppError::Refused(
                "this key has signed the record already; the other party must countersign it, \
                 with a key of their own"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Signs, and writes the copy. The bytes that were signed before stay as they are.
    pub fn sign(self) -> Result<WrittenRecord> {
        self.check()?;
        let mut record = self.record.ok_or_else(does_not_verify)?;
        let statement = record.statement_to_countersign(Timestamp::now());
        let statement = statement.map_err(AppError::internal)?;
        let signature = self.key.sign(&statement)?;
        match record.add_countersignature(&statement, &signature) {
            Ok(()) => create_record(self.destination, move |file| record.write(file)),
            Err(RecordError::Scratch(error)) => Err(AppError::internal(error)),
            Err(RecordError::Refused(reason)) => Err(AppError::Refused(format!(
                "the record cannot be countersigned: {reason}"
            ))),
        }
    }
}

fn does_not_verify() -> AppError {
    let reason = "the record does not verify, so it was not countersigned; ask its signer for a \
                  good one";
    AppError::Refused(reason.into())
}
