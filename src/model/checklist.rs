//! What cannot be measured, and what people have said about it.
//!
//! A playbook lists [`ChecklistItem`]s. `bringup attest` stores an [`Attestation`] for one item on
//! one rack, and the latest of those gives the item's [`ChecklistEntry`].

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::name::Name;
use super::text::{format_time, sha256};

/// Something that a person must check on each rack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ChecklistItem {
    pub id: Name,
    /// What the person confirms. Its words are set apart by single spaces.
    pub text: String,
}

/// What a person says of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Confirmed,
    NotMet,
    /// The answer before this one is taken back.
    Withdrawn,
}

/// An answer, with who gave it and when.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Statement {
    pub answer: Answer,
    /// The person who stands behind it.
    pub by: String,
    pub at: Timestamp,
    /// Who ran the command, as `user@host`.
    pub operator: String,
    pub note: Option<String>,
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.answer {
            Answer::Confirmed => "confirmed",
            Answer::NotMet => "found not met",
            Answer::Withdrawn => "withdrawn",
        };
        let time = format_time(self.at);
        write!(f, "{verb} by {}, {time}", self.by)?;
        match &self.note {
            Some(note) => write!(f, " ({note})"),
            None => Ok(()),
        }
    }
}

/// A statement about one wording of one item on one rack.
///
/// It is saved in the state folder and in signed records, so its keys are a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attestation {
    pub schema: u32,
    pub rack: Name,
    /// The item's id.
    pub item: Name,
    /// The item's text at the time.
    pub text: String,
    #[serde(flatten)]
    pub statement: Statement,
}

/// Where an item stands on a rack, ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemState {
    Attested,
    Open,
    NotMet,
}

impl fmt::Display for ItemState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Attested => "attested",
            Self::Open => "open",
            Self::NotMet => "not met",
        })
    }
}

/// One item on one rack. Its JSON is a contract.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChecklistEntry {
    pub rack: Name,
    /// The item's id.
    pub item: Name,
    pub text: String,
    pub state: ItemState,
    /// The statement that decides its state. None if it is open.
    #[serde(flatten)]
    pub statement: Option<Statement>,
    /// The other statements about this wording, oldest first.
    pub earlier: Vec<Statement>,
    /// Whether it is open although it has been confirmed in other words.
    pub reworded: bool,
}

impl ChecklistEntry {
    /// The item that it is about.
    pub fn to_item(&self) -> ChecklistItem {
        ChecklistItem {
            id: self.item.clone(),
            text: self.text.clone(),
        }
    }

    /// A digest of the item's id and wording.
    pub fn digest(&self) -> String {
        sha256(format!("{} {}", self.item, self.text).as_bytes())
    }

    /// Who has said what about it, in a sentence without its full stop.
    pub fn account(&self) -> String {
        let Some(statement) = &self.statement else {
            return match self.earlier.last() {
                Some(withdrawal) => withdrawal.to_string(),
                None if self.reworded => "its text has changed since it was confirmed".into(),
                None => "nobody has confirmed it".into(),
            };
        };
        // A later confirmation must not hide that the item had failed.
        let failure = self.earlier.iter().rfind(|it| it.answer == Answer::NotMet);
        match failure {
            Some(failure) if self.state == ItemState::Attested => {
                format!("{statement}; earlier {failure}")
            }
            _ => statement.to_string(),
        }
    }
}

/// Whether some text could be a person's name. Spaces, punctuation and invisible characters are not.
pub fn is_a_name(text: &str) -> bool {
    // Unicode counts these Hangul fillers as letters, but they print as nothing.
    const INVISIBLE_LETTERS: [char; 4] = ['\u{115f}', '\u{1160}', '\u{3164}', '\u{ffa0}'];
    text.chars()
        .any(|c| c.is_alphanumeric() && !INVISIBLE_LETTERS.contains(&c))
}
