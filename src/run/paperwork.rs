//! What a run's reports say of its order and its playbook.

use std::path::Path;

use super::definition::Run;
use crate::config::playbook::{PLAYBOOKS, Playbook, Test};
use crate::model::finding::{Paperwork, PlaybookOrigin, PlaybookUsed, RequiredForHandover};

impl Run {
    /// The order that the run was for, and the playbook that it is judged by.
    pub fn paperwork(&self) -> Paperwork {
        let mut paperwork = Paperwork {
            order: self.order.clone(),
            ..Paperwork::default()
        };
        if let Some(acceptance) = &self.acceptance {
            let playbook = &acceptance.playbook;
            let (name, origin) = identify(playbook);
            let tests = || playbook.stages.iter().map(|stage| &stage.test);
            let label = &playbook.source.label;
            // The run's own hash is of the file as it was saved, which is what its inputs list.
            let sha256 = self.hashes.get(label).unwrap_or(&playbook.source.sha256);
            // Only `history` can compare two playbooks, and it does so when it applies the waivers.
            let required = self.required_playbook.as_ref();
            paperwork.playbooks.push(PlaybookUsed {
                name,
                label: label.clone(),
                sha256: sha256.clone(),
                origin,
                required: required.map(|required| RequiredForHandover {
                    name: required.name.clone(),
                    is_met: false,
                }),
                has_preflight: tests().any(|test| *test == Test::Preflight),
                has_load: tests().any(Test::is_load),
            });
        }
        paperwork
    }
}

/// A playbook's name and origin. Only its text can show that it is a built-in one.
fn identify(playbook: &Playbook) -> (String, PlaybookOrigin) {
    let source = &playbook.source;
    for file in PLAYBOOKS.files() {
        if file.contents_utf8() == Some(&source.text) {
            return (stem(file.path()), PlaybookOrigin::BuiltIn);
        }
    }
    for file in PLAYBOOKS.files() {
        let name = stem(file.path());
        if source.label == format!("built-in {name}") {
            return (name, PlaybookOrigin::OtherVersion);
        }
    }
    (stem(Path::new(&source.label)), PlaybookOrigin::Site)
}

fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}
