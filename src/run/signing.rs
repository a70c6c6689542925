//! The note that `sign` leaves in the state folder for each record.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::finding::Verdict;
use crate::model::name::Name;

/// What was signed, when and by whom. The record itself is elsewhere, and may have been sent away.
///
/// It is saved in the state folder, so its keys are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signing {
    pub schema: u32,
    /// The ids of the record's runs, oldest first.
    pub runs: Vec<String>,
    /// The devices that the record shows as passed, each with the id of the run that passed it.
    pub passed: BTreeMap<Name, String>,
    /// For each rack, the digests of the checklist's items that the record shows as attested.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attested: BTreeMap<Name, Vec<String>>,
    /// The verdict of the whole record.
    pub verdict: Verdict,
    /// When it was signed.
    pub at: Timestamp,
    /// The fingerprints of the keys that signed it.
    pub signers: Vec<String>,
    /// The person who ran `sign`.
    pub operator: String,
    /// Where the record was written.
    pub path: PathBuf,
    /// The hash of the record's file.
    pub sha256: String,
}

impl Signing {
    /// Whether the record shows the item with this digest as attested on `rack`.
    pub fn attests(&self, rack: &Name, digest: &str) -> bool {
        let mut digests = self.attested.get(rack).into_iter().flatten();
        digests.any(|attested| attested == digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SCHEMA;
    use crate::round_trip::{any_text, any_time, assert_round_trip};

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_signing_round_trips(text in any_text(), at in any_time()) {
            assert_round_trip(&Signing {
                schema: SCHEMA,
                runs: vec![text.clone()],
                passed: [("a-n01".parse().unwrap(), text.clone())].into(),
                attested: [("rack-a".parse().unwrap(), vec![text.clone()])].into(),
                verdict: Verdict::Pass,
                at,
                signers: vec![text.clone()],
                operator: text.clone(),
                path: text.clone().into(),
                sha256: text,
            });
        }
    }
}
