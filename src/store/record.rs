//! The signed record of a run. `docs/records.md` has its format.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use russh::keys::PublicKey;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::archive::{self, Members};
use super::{RunFolder, file, signature};
use crate::history::Annotations;
use crate::model::SCHEMA;
use crate::model::finding::{Report, Verdict};
use crate::model::text::sha256;
use crate::report::summary::marks;
use crate::run::Run;

pub const LARGEST_RECORD: u64 = 2 << 30;
const MANIFEST: &str = "manifest.json";
const SIGNATURE: &str = "manifest.json.sig";
const VERDICTS: &str = "report.json";
const EVIDENCE: &str = "evidence.tar.gz";
/// In the evidence: the run's inputs as they were judged, and what else was known then.
const JUDGED: &str = "judged.json";
const REMARKS: &str = "remarks.json";

/// What is signed.
#[derive(Serialize, Deserialize)]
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
    /// Those three and more, in words.
    marks: Vec<String>,
    /// The sha256 of each other member.
    files: BTreeMap<String, String>,
}

/// One whose signature and hashes hold.
pub struct Record {
    pub manifest: Manifest,
    pub signer: PublicKey,
    members: Members,
}

pub struct Contents<'a> {
    pub folder: &'a RunFolder,
    pub run: &'a Run,
    pub remarks: &'a Annotations,
    pub report: &'a Report,
    pub page: String,
}

/// The members of a record, less its manifest, and the manifest that is to be signed.
pub fn gather(
    Contents {
        folder,
        run,
        remarks,
        report,
        page,
    }: Contents<'_>,
) -> io::Result<(Members, Vec<u8>)> {
    let beside = Members::from([
        (JUDGED.into(), serde_json::to_vec_pretty(run)?),
        (REMARKS.into(), serde_json::to_vec_pretty(remarks)?),
    ]);
    let members = Members::from([
        ("report.html".into(), page.into_bytes()),
        (VERDICTS.into(), serde_json::to_vec_pretty(report)?),
        (
            EVIDENCE.into(),
            archive::packed(&beside, Some(folder.path()))?,
        ),
    ]);
    let Report {
        verdict,
        simulated,
        partial,
        rejudged,
        ..
    } = *report;
    let files = members
        .iter()
        .map(|(name, bytes)| (name.clone(), sha256(bytes)))
        .collect();
    let (run, command, tool_version) = (
        run.id.clone(),
        run.purpose.to_string(),
        report.tool_version.into(),
    );
    let manifest = Manifest {
        schema: SCHEMA,
        run,
        command,
        tool_version,
        signed: remarks.at,
        verdict,
        simulated,
        partial,
        rejudged,
        marks: marks(report),
        files,
    };
    Ok((members, serde_json::to_vec_pretty(&manifest)?))
}

pub fn seal(members: Members, manifest: Vec<u8>, signature: Vec<u8>) -> io::Result<Vec<u8>> {
    archive::plain(
        &[(MANIFEST.into(), manifest), (SIGNATURE.into(), signature)]
            .into_iter()
            .chain(members)
            .collect(),
    )
}

impl Record {
    pub fn open(bytes: &[u8]) -> Result<Self, String> {
        let mut members = archive::read_plain(bytes).map_err(|error| error.to_string())?;
        let mut take = |name| {
            members
                .shift_remove(name)
                .ok_or_else(|| format!("it has no {name}, so it is no record"))
        };
        let (text, signature) = (take(MANIFEST)?, take(SIGNATURE)?);
        let signer = signature::verify(&signature, &text)?;
        let manifest: Value =
            serde_json::from_slice(&text).map_err(|error| format!("{MANIFEST}: {error}"))?;
        if manifest["schema"] != SCHEMA {
            return Err(format!(
                "it has schema {}, and this bringup reads {SCHEMA}; upgrade bringup",
                manifest["schema"]
            ));
        }
        let manifest: Manifest =
            serde_json::from_value(manifest).map_err(|error| format!("{MANIFEST}: {error}"))?;
        let found: BTreeMap<String, String> = members
            .iter()
            .map(|(name, bytes)| (name.clone(), sha256(bytes)))
            .collect();
        match found
            .keys()
            .chain(manifest.files.keys())
            .find(|name| found.get(*name) != manifest.files.get(*name))
        {
            Some(name) => Err(format!("{name} is not what was signed")),
            None => Ok(Self {
                manifest,
                signer,
                members,
            }),
        }
    }

    fn member(&self, name: &str) -> Result<&[u8], String> {
        self.members
            .get(name)
            .map(Vec::as_slice)
            .ok_or_else(|| format!("it has no {name}"))
    }

    pub fn verdicts(&self) -> Result<Value, String> {
        serde_json::from_slice(self.member(VERDICTS)?)
            .map_err(|error| format!("{VERDICTS}: {error}"))
    }

    /// Unpacks the evidence into an empty folder.
    pub fn unpack(&self, into: &Path) -> Result<(RunFolder, Run, Annotations), String> {
        fn needed<T: serde::de::DeserializeOwned>(folder: &Path, name: &str) -> Result<T, String> {
            file::read(&folder.join(name))
                .map_err(|error| error.to_string())?
                .ok_or_else(|| format!("{EVIDENCE} has no {name}"))
        }
        archive::unpack(self.member(EVIDENCE)?, into)
            .map_err(|error| format!("{EVIDENCE}: {error}"))?;
        Ok((
            RunFolder {
                id: self.manifest.run.clone(),
                path: into.join("run"),
            },
            needed(into, JUDGED)?,
            needed(into, REMARKS)?,
        ))
    }
}
