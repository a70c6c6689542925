//! Adds, closes and lists notes. What a note means for a finding is in `history::notes`.

use std::collections::HashSet;

use jiff::Timestamp;

use super::error::{AppError, Result};
use super::finding_search::{FindingQuery, Lookup, check_ids};
use super::places::{ALL, Place, SiteMap};
use super::site::Site;
use crate::history::Note;
use crate::history::notes::Byline;
use crate::model::finding::Action;
use crate::model::name::Name;
use crate::model::text::did_you_mean;
use crate::store::operator_name;

/// How many typing errors may lie between a word and the check that it is taken for.
const MOST_TYPOS: usize = 2;

/// The plain arguments of `bringup note`, told apart.
pub struct NoteWords {
    pub targets: Vec<String>,
    pub check: Option<String>,
    pub text: Option<String>,
}

/// What a new note says.
pub struct NoteContent {
    pub owner: Option<String>,
    pub action: Option<Action>,
    pub text: Option<String>,
}

/// What a note is about.
pub enum NoteSubject {
    /// These devices and racks themselves.
    Places(Vec<String>),
    Findings(FindingQuery),
}

/// The notes that a command wrote or closed.
pub struct ChangedNotes {
    /// There is at least one.
    pub notes: Vec<Note>,
    pub simulated: bool,
    /// The targets that got no note, because they have no open finding of the check.
    pub passed_over: Vec<Name>,
}

/// A note on file.
pub struct ListedNote {
    pub note: Note,
    pub simulated: bool,
    /// Who wrote it. A note from release 1 may not say.
    pub by: Option<String>,
    pub at: Option<Timestamp>,
}

impl NoteWords {
    /// Splits `TARGETS... [CHECK] [TEXT]`. A word that looks like a mistyped check or device is not
    /// taken for text, since the note would then land in the wrong place.
    pub fn split(site: &Site, words: Vec<String>) -> Result<Self> {
        let mut map = SiteMap::of_inventory(site)?;
        let mut words = words.into_iter().peekable();
        let mut targets = Vec::from_iter(words.next());
        while let Some(word) = words.next_if(|word| is_further_target(&mut map, word)) {
            targets.push(word);
        }
        let check = words.next_if(|word| looks_like_check(word));
        let rest: Vec<String> = words.collect();

        if let Some(word) = rest.first()
            && check.is_none()
            && is_one_word(word)
        {
            let is_family = rest.len() == 1 && check_ids().any(|id| id.family() == word);
            let hint = if is_family {
                "; give one check of that family".to_owned()
            } else if word.contains('[') || word.contains(|c: char| c.is_ascii_digit() || c == '-')
            {
                map.suggestion(word)
            } else {
                String::new()
            };
            if !hint.is_empty() {
                return Err(AppError::Usage(format!(
                    "`{word}` is no check, rack or device (if it is the note, give it with \
                     --text){hint}"
                )));
            }
        }
        let text = rest.join(" ").trim().to_owned();
        Ok(Self {
            targets,
            check,
            text: Some(text).filter(|text| !text.is_empty()),
        })
    }
}

fn is_one_word(word: &str) -> bool {
    !word.contains(char::is_whitespace)
}

/// After another target, `all` is more likely to begin a sentence.
fn is_further_target(map: &mut SiteMap, word: &str) -> bool {
    is_one_word(word)
        && word != ALL
        && !check_ids().any(|id| id.as_str() == word)
        && map.resolve(&[word.to_owned()]).is_ok()
}

/// Whether a word is a check's id, has the form of one, or is within a typing error of one.
fn looks_like_check(word: &str) -> bool {
    let is_name = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
        part.starts_with(|c: char| c.is_ascii_lowercase()) && part.chars().all(is_allowed)
    };
    let has_the_form = word
        .split_once('.')
        .is_some_and(|(family, name)| is_name(family) && is_name(name));
    let lowercase = word.to_lowercase();
    let is_near = |id: &str| strsim::levenshtein(&lowercase, id) <= MOST_TYPOS;
    has_the_form || (is_one_word(word) && check_ids().any(|id| is_near(id.as_str())))
}

/// Writes one note for each place, or for each open finding. On any error, it writes none.
pub fn add(site: &Site, subject: &NoteSubject, content: &NoteContent) -> Result<ChangedNotes> {
    let mut passed_over = Vec::new();
    let mut names = Vec::new();
    let mut map = subject.map(site)?;
    let places = map.resolve(subject.targets())?;
    match subject {
        NoteSubject::Places(_) => names.extend(places.iter().map(Place::name).cloned()),
        NoteSubject::Findings(query) => {
            let lookups = query.search(site, &places, |_, _| ())?;
            for (place, lookup) in &lookups.by_place {
                match lookup {
                    Lookup::Open(()) => names.push(place.clone()),
                    _ => passed_over.push(place.clone()),
                }
            }
            if names.is_empty() {
                return Err(AppError::Usage(lookups.why_none_is_open(query)));
            }
        }
    }

    let written = byline();
    let note_on = |place| content.note(place, subject.check(), &written);
    let notes: Vec<Note> = names.into_iter().map(note_on).collect();
    site.store(map.simulated).add_notes(&notes)?;
    Ok(ChangedNotes {
        notes,
        simulated: map.simulated,
        passed_over,
    })
}

/// Closes open notes. With no check, those are all the notes on the places that were named. With
/// one, a rack includes its devices. Any `content` is kept as a last note at each place.
pub fn close(site: &Site, subject: &NoteSubject, content: &NoteContent) -> Result<ChangedNotes> {
    let mut map = subject.map(site)?;
    let places = map.resolve(subject.targets())?;
    let check = subject.check();
    let mut names: HashSet<&Name> = places.iter().map(Place::name).collect();
    if check.is_some() {
        names.extend(places.iter().flat_map(Place::members));
    }

    let store = site.store(map.simulated);
    let mut files = store.note_files()?;
    files.retain(|file| {
        let note = &file.value;
        let is_of_check = check.is_none() || note.check.as_deref() == check;
        note.is_open() && is_of_check && names.contains(&note.place)
    });
    if files.is_empty() {
        return Err(AppError::usage(
            "there is no such open note; `bringup notes` lists them",
        ));
    }
    let closed = byline();
    let notes = store.amend(&files, |note| note.closed = Some(closed.clone()))?;

    if !content.is_empty() {
        let mut seen = HashSet::new();
        let mut last_notes = Vec::new();
        for note in notes.iter().filter(|note| seen.insert(&note.place)) {
            last_notes.push(Note {
                closed: Some(closed.clone()),
                ..content.note(note.place.clone(), check, &closed)
            });
        }
        store.add_notes(&last_notes)?;
    }
    Ok(ChangedNotes {
        notes,
        simulated: map.simulated,
        passed_over: Vec::new(),
    })
}

/// The notes on the targets, or with none on anything: the simulated ones first, and the oldest
/// first. A rack includes its devices, and a device its rack.
pub fn list(site: &Site, targets: &[String]) -> Result<Vec<ListedNote>> {
    let mut names = HashSet::new();
    if !targets.is_empty() {
        for place in SiteMap::of_inventory(site)?.resolve(targets)? {
            match place {
                Place::Device { name, rack } => names.extend([name, rack]),
                Place::Rack { name, devices } => names.extend(devices.into_iter().chain([name])),
            }
        }
    }

    let mut listed = Vec::new();
    for &simulated in site.sides().iter().rev() {
        for file in site.store(simulated).note_files()? {
            if !targets.is_empty() && !names.contains(&file.value.place) {
                continue;
            }
            let written = file.value.written.as_ref();
            listed.push(ListedNote {
                simulated,
                by: file.value.byline().map(|byline| byline.by),
                at: written.map(|byline| byline.at).or(file.time()),
                note: file.value,
            });
        }
    }
    Ok(listed)
}

/// Refuses a check that bringup does not have, before any run is searched for it.
pub fn require_known_check(check: &str) -> Result<()> {
    if check_ids().any(|id| id.as_str() == check) {
        return Ok(());
    }
    Err(AppError::Usage(format!(
        "there is no check `{check}` (if it is the note, give it with --text){}",
        did_you_mean(check, check_ids().map(|id| id.as_str()))
    )))
}

fn byline() -> Byline {
    Byline {
        by: operator_name(),
        at: Timestamp::now(),
    }
}

impl NoteContent {
    /// Whether it says nothing at all.
    pub fn is_empty(&self) -> bool {
        self.owner.is_none() && self.action.is_none() && self.text.is_none()
    }

    fn note(&self, place: Name, check: Option<&str>, written: &Byline) -> Note {
        Note {
            check: check.map(String::from),
            owner: self.owner.clone(),
            action: self.action.clone(),
            text: self.text.clone(),
            written: Some(written.clone()),
            ..Note::new(place)
        }
    }
}

impl NoteSubject {
    fn targets(&self) -> &[String] {
        match self {
            Self::Places(targets) => targets,
            Self::Findings(query) => &query.targets,
        }
    }

    fn check(&self) -> Option<&str> {
        match self {
            Self::Places(_) => None,
            Self::Findings(query) => Some(&query.check),
        }
    }

    fn map(&self, site: &Site) -> Result<SiteMap> {
        match self {
            Self::Places(_) => SiteMap::of_inventory(site),
            Self::Findings(query) => SiteMap::of_runs(site, query.run.as_deref()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::looks_like_check;

    #[test]
    fn a_mistyped_check_is_not_taken_for_text() {
        for word in [
            "gpu.count",
            "gpu.cuont",
            "firmware-bios",
            "GPU.count",
            "foo.bar",
        ] {
            assert!(looks_like_check(word), "{word}");
        }
        for word in [
            "waiting",
            "gpu count",
            "see gpu.count",
            "Done.",
            "RMA-1234",
            "v1.2",
        ] {
            assert!(!looks_like_check(word), "{word}");
        }
    }
}
