//! The signed record of a run: one tar file with its report and evidence, a manifest of their
//! hashes, and a signature on the manifest. `docs/records.md` has the format.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use russh::keys::PublicKey;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::archive::{self, Members};
use super::runs::RunFolder;
use super::{file, signature};
use crate::history::Annotations;
use crate::model::SCHEMA;
use crate::model::finding::{Report, Verdict};
use crate::model::text::sha256;
use crate::run::Run;

/// The size of the largest record that is read.
pub const LARGEST_RECORD: u64 = 2 << 30;
const MANIFEST: &str = "manifest.json";
const SIGNATURE: &str = "manifest.json.sig";
const HTML_REPORT: &str = "report.html";
const JSON_REPORT: &str = "report.json";
const EVIDENCE: &str = "evidence.tar.gz";
/// Inside the evidence: the run's inputs as they were judged.
const JUDGED_RUN: &str = "judged.json";
/// Inside the evidence: the run's annotations when it was signed.
const ANNOTATIONS: &str = "remarks.json";

/// The file that is signed. It vouches for the others by their hashes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub schema: u32,
    pub run: String,
    pub command: String,
    pub tool_version: String,
    pub signed: Timestamp,
    pub verdict: Verdict,
    pub simulated: bool,
    pub partial: bool,
    pub rejudged: bool,
    /// The three flags above, and any other caveats, in words.
    marks: Vec<String>,
    /// The sha256 of each other file of the record.
    files: BTreeMap<String, String>,
}

/// Everything that goes into a record.
pub struct RecordContents<'a> {
    pub folder: &'a RunFolder,
    pub run: &'a Run,
    pub annotations: &'a Annotations,
    pub report: &'a Report,
    pub html_report: String,
    /// The report's caveats in words, such as that it is simulated.
    pub marks: Vec<String>,
}

/// A record that lacks only the signature on its manifest.
pub struct UnsignedRecord {
    /// The bytes to sign.
    pub manifest: Vec<u8>,
    members: Members,
}

impl UnsignedRecord {
    /// Packs the run's folder and reports, and writes their manifest.
    pub fn new(contents: RecordContents<'_>) -> io::Result<Self> {
        let RecordContents {
            folder,
            run,
            annotations,
            report,
            html_report,
            marks,
        } = contents;
        let inputs = Members::from([
            (JUDGED_RUN.into(), serde_json::to_vec_pretty(run)?),
            (ANNOTATIONS.into(), serde_json::to_vec_pretty(annotations)?),
        ]);
        let members = Members::from([
            (HTML_REPORT.into(), html_report.into_bytes()),
            (JSON_REPORT.into(), serde_json::to_vec_pretty(report)?),
            (
                EVIDENCE.into(),
                archive::pack_compressed(&inputs, Some(folder.path()))?,
            ),
        ]);
        let manifest = Manifest {
            schema: SCHEMA,
            run: run.id.clone(),
            command: run.purpose.to_string(),
            tool_version: report.tool_version.into(),
            signed: annotations.at,
            verdict: report.verdict,
            simulated: report.simulated,
            partial: report.partial,
            rejudged: report.rejudged,
            marks,
            files: hashes(&members),
        };
        let manifest = serde_json::to_vec_pretty(&manifest)?;
        Ok(Self { manifest, members })
    }

    /// Adds the signature, and returns the bytes of the record's file.
    pub fn seal(self, signature: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut members = Members::from([
            (MANIFEST.into(), self.manifest),
            (SIGNATURE.into(), signature),
        ]);
        members.extend(self.members);
        archive::pack_plain(&members)
    }
}

/// A record whose signature and hashes have been checked.
pub struct Record {
    pub manifest: Manifest,
    /// The key that signed it. Whether that key is trusted is for the caller to decide.
    pub signer: PublicKey,
    members: Members,
}

/// A record's evidence, unpacked so that it can be judged like any saved run.
pub struct UnpackedRecord {
    pub folder: RunFolder,
    /// The run as it was judged, which can have other baselines than the folder's own `run.json`.
    pub run: Run,
    pub annotations: Annotations,
}

impl Record {
    /// Reads a record, and checks its signature and the hash of each file.
    pub fn open(bytes: &[u8]) -> Result<Self, String> {
        let mut members = archive::read_plain(bytes).map_err(|error| error.to_string())?;
        let mut take = |name| {
            let member = members.shift_remove(name);
            member.ok_or_else(|| format!("it has no {name}, so it is no record"))
        };
        let manifest_bytes = take(MANIFEST)?;
        let signature = take(SIGNATURE)?;
        let signer = signature::verify(&signature, &manifest_bytes)?;
        let manifest = parse_manifest(&manifest_bytes)?;

        let found = hashes(&members);
        for name in found.keys().chain(manifest.files.keys()) {
            if found.get(name) != manifest.files.get(name) {
                return Err(format!("{name} is not what was signed"));
            }
        }
        Ok(Self {
            manifest,
            signer,
            members,
        })
    }

    /// The JSON report that was signed, or as much of it as `T` holds.
    pub fn signed_report<T: DeserializeOwned>(&self) -> Result<T, String> {
        let parsed = serde_json::from_slice(self.member(JSON_REPORT)?);
        parsed.map_err(|error| format!("{JSON_REPORT}: {error}"))
    }

    /// Unpacks the evidence into the empty folder `scratch`.
    pub fn unpack(&self, scratch: &Path) -> Result<UnpackedRecord, String> {
        archive::unpack(self.member(EVIDENCE)?, scratch)
            .map_err(|error| format!("{EVIDENCE}: {error}"))?;
        Ok(UnpackedRecord {
            folder: RunFolder::at(self.manifest.run.clone(), scratch.join("run")),
            run: read_unpacked(scratch, JUDGED_RUN)?,
            annotations: read_unpacked(scratch, ANNOTATIONS)?,
        })
    }

    fn member(&self, name: &str) -> Result<&[u8], String> {
        match self.members.get(name) {
            Some(bytes) => Ok(bytes),
            None => Err(format!("it has no {name}")),
        }
    }
}

fn hashes(members: &Members) -> BTreeMap<String, String> {
    members
        .iter()
        .map(|(name, bytes)| (name.clone(), sha256(bytes)))
        .collect()
}

fn parse_manifest(bytes: &[u8]) -> Result<Manifest, String> {
    let malformed = |error| format!("{MANIFEST}: {error}");
    let manifest: Value = serde_json::from_slice(bytes).map_err(malformed)?;
    let schema = &manifest["schema"];
    if *schema != SCHEMA {
        return Err(format!(
            "it has schema {schema}, and this bringup reads {SCHEMA}; upgrade bringup"
        ));
    }
    serde_json::from_value(manifest).map_err(malformed)
}

fn read_unpacked<T: DeserializeOwned>(scratch: &Path, name: &str) -> Result<T, String> {
    let value = file::read(&scratch.join(name)).map_err(|error| error.to_string())?;
    value.ok_or_else(|| format!("{EVIDENCE} has no {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::round_trip::{any_text, any_time, assert_round_trip};

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_manifest_round_trips(text in any_text(), signed in any_time(), flag: bool) {
            assert_round_trip(&Manifest {
                schema: SCHEMA,
                run: text.clone(),
                command: text.clone(),
                tool_version: text.clone(),
                signed,
                verdict: Verdict::Incomplete,
                simulated: flag,
                partial: flag,
                rejudged: flag,
                marks: vec![text.clone()],
                files: [(text.clone(), text)].into(),
            });
        }
    }
}
