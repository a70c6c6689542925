//! Notes: what people say about a rack, a device, or the findings of one check there.
//!
//! A note never changes a verdict. It says who owns a problem, what it waits for, or what was done
//! about it.

use std::fmt;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::SCHEMA;
use crate::model::finding::{Action, Finding, Report};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::format_time;

/// One note, as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub schema: u32,
    /// The device or the rack.
    pub place: Name,
    /// The check whose findings it is about. None if it is about the device or rack itself.
    pub check: Option<String>,
    /// Who is responsible.
    pub owner: Option<String>,
    /// What was done.
    pub action: Option<Action>,
    /// A remark, such as what the work is waiting for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Who wrote it, and when. Release 1 did not store this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<Byline>,
    /// Who closed it, and when. None while it is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed: Option<Byline>,
}

/// Who did something to a note, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Byline {
    pub by: String,
    pub at: Timestamp,
}

impl fmt::Display for Byline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.by, format_time(self.at))
    }
}

impl Note {
    /// An open note on a device or rack that says nothing yet.
    pub fn new(place: Name) -> Self {
        Self {
            schema: SCHEMA,
            place,
            check: None,
            owner: None,
            action: None,
            text: None,
            written: None,
            closed: None,
        }
    }

    /// Whether nobody has closed it.
    pub fn is_open(&self) -> bool {
        self.closed.is_none()
    }

    /// Who wrote it, and when. Of a note from release 1, that is known only from its action.
    pub fn byline(&self) -> Option<Byline> {
        let of_action = self.action.as_ref().map(|action| Byline {
            by: action.by.clone(),
            at: action.at,
        });
        self.written.clone().or(of_action)
    }

    /// Its text and its action, on one line. None if it only names an owner.
    pub fn words(&self) -> Option<String> {
        let action = self.action.as_ref().map(|action| action.action.as_str());
        let parts: Vec<&str> = self.text.as_deref().into_iter().chain(action).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

/// The open notes that bear on a problem, the most specific first, and then the newest first.
///
/// `notes` are oldest first. `places` is a device followed by its rack, or only racks. The notes on
/// `check` come before those on the places themselves, and with no `check` there are only those.
pub fn open_notes<'a>(notes: &'a [Note], places: &[&Name], check: Option<&str>) -> Vec<&'a Note> {
    let mut checks = vec![check];
    if check.is_some() {
        checks.push(None);
    }
    let mut found = Vec::new();
    for check in checks {
        for &place in places {
            let bears = |note: &&Note| note.place == *place && note.check.as_deref() == check;
            found.extend(
                notes
                    .iter()
                    .rev()
                    .filter(bears)
                    .filter(|note| note.is_open()),
            );
        }
    }
    found
}

/// Who owns a problem: the first owner that [`open_notes`] gives.
pub fn owner_of<'a>(notes: &'a [Note], places: &[&Name], check: Option<&str>) -> Option<&'a str> {
    let open = open_notes(notes, places, check);
    open.into_iter().find_map(|note| note.owner.as_deref())
}

/// Gives a finding its owner, and all that has been done about its check at `places`. What was
/// done stays on record when its note is closed.
pub(super) fn attach_notes(notes: &[Note], places: &[&Name], finding: &mut Finding) {
    let check = Some(finding.check.as_str());
    finding.owner = owner_of(notes, places, check).map(String::from);
    for note in notes {
        // A shared finding may get a copy of one note from each of its racks.
        if let Some(action) = &note.action
            && note.check.as_deref() == check
            && places.contains(&&note.place)
            && !finding.actions.contains(action)
        {
            finding.actions.push(action.clone());
        }
    }
}

/// Sentences for a report, from what the open notes say that no finding shows. The notes that one
/// command wrote share a sentence.
pub(super) fn remarks(notes: &[Note], report: &Report) -> Vec<String> {
    let mut places_by_remark: IndexMap<String, Vec<&Name>> = IndexMap::new();
    for note in notes.iter().filter(|note| note.is_open()) {
        let Some(mut remark) = remark_of(note, report) else {
            continue;
        };
        if let Some(byline) = note.byline() {
            remark += &format!(" ({byline})");
        }
        let places = places_by_remark.entry(remark).or_default();
        places.push(&note.place);
    }
    let sentence = |(remark, places)| format!("On {}{remark}.", fold(places));
    places_by_remark.into_iter().map(sentence).collect()
}

/// What a report says of a note, in words that follow the name of its place.
fn remark_of(note: &Note, report: &Report) -> Option<String> {
    if let Some(check) = &note.check {
        let text = note.text.as_ref()?;
        let mut findings = report.findings_at(&note.place);
        let is_open = findings.any(|it| it.check.as_str() == check && it.status.is_problem());
        return is_open.then(|| format!(", about {check}: {text}"));
    }
    let mut parts = Vec::from_iter(note.words());
    if let Some(owner) = &note.owner {
        parts.push(format!("the owner is {owner}"));
    }
    Some(format!(": {}", parts.join("; ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owned(place: &str, check: Option<&str>, owner: &str) -> Note {
        Note {
            check: check.map(String::from),
            owner: Some(owner.into()),
            ..Note::new(place.parse().unwrap())
        }
    }

    #[test]
    fn the_most_specific_open_note_names_the_owner() {
        let device: Name = "n1".parse().unwrap();
        let rack: Name = "rack".parse().unwrap();
        let mut notes = vec![
            owned("n1", Some("gpu.count"), "first vendor"),
            owned("n1", Some("gpu.count"), "second vendor"),
            owned("n1", None, "technician"),
            owned("rack", None, "facilities"),
            owned("n2", Some("gpu.ecc"), "someone else"),
        ];
        let owner =
            |notes: &[Note], check| owner_of(notes, &[&device, &rack], check).map(String::from);
        assert_eq!(owner(&notes, Some("gpu.count")).unwrap(), "second vendor");
        assert_eq!(owner(&notes, Some("gpu.ecc")).unwrap(), "technician");

        notes[2].closed = Some(Byline {
            by: "lead".into(),
            at: Timestamp::UNIX_EPOCH,
        });
        assert_eq!(owner(&notes, None).unwrap(), "facilities");
    }
}
