//! Opens a record: checks its signatures and hashes, unpacks its evidence, and countersigns it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;
use russh::keys::PublicKey;
use serde::de::DeserializeOwned;

use super::container::{self, ContainerReader, NextMember};
use super::countersignature::{MOST_COUNTERSIGNATURES, Statement, member_names};
use super::error::RecordError;
use super::evidence::{self, RUN_FOLDER};
use super::manifest::{
    self, ANNOTATIONS, EVIDENCE, JSON_REPORT, JUDGED_RUN, MANIFEST, Manifest, SIGNATURE,
    member_of_run,
};
use super::spool::Spool;
use crate::history::Annotations;
use crate::model::SCHEMA;
use crate::run::Run;
use crate::store::runs::RunFolder;
use crate::store::{file, signature};

type Result<T> = std::result::Result<T, RecordError>;

/// A record whose signatures and hashes have been checked.
pub struct Record {
    pub manifest: Manifest,
    /// The signature, and then each countersignature. No two are by the same key. Whether a key is
    /// trusted is for the caller to decide.
    pub signatures: Vec<Signature>,
    /// A copy of what was checked, which nobody can change afterwards.
    spool: Spool,
}

/// One good signature.
pub struct Signature {
    pub key: PublicKey,
    /// The time on the signer's clock.
    pub at: Timestamp,
}

/// One run's evidence, unpacked so that it can be judged like any saved run.
pub struct UnpackedRun {
    pub folder: RunFolder,
    /// The run as it was judged, which can have other baselines than the folder's own `run.json`.
    pub run: Run,
    pub annotations: Annotations,
}

impl Record {
    /// Reads a record once through, and checks every signature and the hash of each file. Its copy
    /// is kept on the file system of `scratch`.
    pub fn open(input: impl Read, scratch: &Path) -> Result<Self> {
        let mut reader = ContainerReader::new(BufReader::new(input));
        let manifest_bytes = reader.next_small(MANIFEST)?;
        let signature_bytes = reader.next_small(SIGNATURE)?;
        let key = signature::verify(&signature_bytes, &manifest_bytes)?;
        let manifest: Manifest = manifest::parse(MANIFEST, &manifest_bytes)?;

        let mut spool = Spool::new_in(scratch).map_err(RecordError::Scratch)?;
        spool.add_bytes(MANIFEST, &manifest_bytes)?;
        spool.add_bytes(SIGNATURE, &signature_bytes)?;
        for _ in 0..manifest.files.len() {
            let Some(member) = reader.next_member()? else {
                return Err("it lacks a file that was signed".to_owned().into());
            };
            let name = &member.name;
            spool.add(name, |copy| reader.copy(&member, copy))?;
            if spool.hash(name) != manifest.files.get(name) {
                return Err(format!("{name} is not what was signed").into());
            }
        }

        let at = manifest.signed;
        let mut record = Self {
            manifest,
            signatures: vec![Signature { key, at }],
            spool,
        };
        while let Some(member) = reader.next_member()? {
            record.read_countersignature(&mut reader, member)?;
        }
        Ok(record)
    }

    fn read_countersignature(
        &mut self,
        reader: &mut ContainerReader<impl Read>,
        member: NextMember,
    ) -> Result<()> {
        let [statement_name, signature_name] = member_names(self.signatures.len());
        let statement = reader.read_small(Some(member), &statement_name)?;
        let signature = reader.next_small(&signature_name)?;
        self.add_countersignature(&statement, &signature)
    }

    /// The bytes that a countersigner signs at the time `now`.
    pub fn statement_to_countersign(&self, now: Timestamp) -> io::Result<Vec<u8>> {
        let statement = Statement {
            schema: SCHEMA,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            signed: now,
            countersigns: self.spool.hashes(),
        };
        Ok(serde_json::to_vec_pretty(&statement)?)
    }

    /// Checks a countersignature against the record as it stands, and adds it at the end.
    pub fn add_countersignature(&mut self, statement: &[u8], signature: &[u8]) -> Result<()> {
        let [name, signature_name] = member_names(self.signatures.len());
        if self.signatures.len() > MOST_COUNTERSIGNATURES {
            return Err(format!("{name} is one countersignature too many").into());
        }
        let key = signature::verify(signature, statement)
            .map_err(|_| format!("the signature on {name} is bad"))?;
        let Statement {
            signed,
            countersigns,
            ..
        } = manifest::parse(&name, statement)?;
        if countersigns != self.spool.hashes() {
            return Err(format!("{name} was made for another record").into());
        }
        if self.is_signed_by(&key) {
            return Err(format!("{name} is by a key that has signed it already").into());
        }
        self.spool.add_bytes(&name, statement)?;
        self.spool.add_bytes(&signature_name, signature)?;
        self.signatures.push(Signature { key, at: signed });
        Ok(())
    }

    /// Whether the key has signed or countersigned it.
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        let mut signatures = self.signatures.iter();
        signatures.any(|signature| signature.key.key_data() == key.key_data())
    }

    /// Writes the record, with any new countersignature, and returns the sha256 of the file.
    pub fn write(&self, file: &File) -> io::Result<String> {
        container::write(&self.spool, self.spool.names(), file)
    }

    /// The JSON report that was signed for one run.
    pub fn signed_report(&self, run: &str) -> Result<impl Read + use<'_>> {
        let (_, contents) = self.spool.open(&self.member(run, JSON_REPORT))?;
        Ok(contents)
    }

    /// The JSON report that was signed for all the runs together.
    pub fn whole_report(&self) -> Result<impl Read + use<'_>> {
        let (_, contents) = self.spool.open(JSON_REPORT)?;
        Ok(contents)
    }

    /// Unpacks one run's evidence into the empty folder `scratch`.
    pub fn unpack(&self, run: &str, scratch: &Path) -> Result<UnpackedRun> {
        let name = self.member(run, EVIDENCE);
        let (size, packed) = self.spool.open(&name)?;
        evidence::unpack(packed, size, scratch)
            .map_err(|error| RecordError::from(error).in_member(&name))?;
        Ok(UnpackedRun {
            folder: RunFolder::at(run.into(), scratch.join(RUN_FOLDER)),
            run: read_unpacked(scratch, JUDGED_RUN)?,
            annotations: read_unpacked(scratch, ANNOTATIONS)?,
        })
    }

    fn member(&self, run: &str, name: &str) -> String {
        member_of_run(run, name, !self.manifest.runs.is_empty())
    }
}

impl UnpackedRun {
    /// The report that the run saved when it ended, if it did.
    pub fn original_report(folder: &RunFolder) -> Option<impl Read + use<>> {
        let file = File::open(folder.path().join(JSON_REPORT)).ok()?;
        Some(BufReader::new(file))
    }
}

fn read_unpacked<T: DeserializeOwned>(scratch: &Path, name: &str) -> Result<T> {
    let value = file::read(&scratch.join(name)).map_err(|error| error.to_string())?;
    value.ok_or_else(|| format!("{EVIDENCE} has no {name}").into())
}
