//! Sentences on a report's playbooks, runs and signatures.

use crate::model::finding::{
    PlaybookOrigin, PlaybookUsed, RecordSignature, RunInRecord, SignerRole,
};
use crate::model::range::fold;
use crate::model::text::format_time;

/// Which playbook it is, who wrote it, and whether it is the one that the site requires.
pub fn playbook_in_words(playbook: &PlaybookUsed) -> String {
    let PlaybookUsed { name, label, .. } = playbook;
    let mut text = match playbook.origin {
        PlaybookOrigin::BuiltIn => format!("{name}, the built-in one, unchanged"),
        PlaybookOrigin::OtherVersion => {
            format!("{name}, as another version of bringup had it, which differs from this one's")
        }
        PlaybookOrigin::Site => format!("{label}, the site's own"),
    };
    match &playbook.required {
        Some(required) if required.is_met => {
            text += &format!("; it meets what hand-over requires ({})", required.name);
        }
        Some(required) => {
            text += &format!("; it is NOT what hand-over requires ({})", required.name);
        }
        None => {}
    }
    text
}

/// One run of a record of several, with the racks for which it counts.
pub fn run_in_words(run: &RunInRecord) -> String {
    let mut text = run.run.clone();
    if let Some(playbook) = &run.playbook {
        text += &format!(" ({playbook})");
    }
    text += &format!(": {}", run.verdict);
    if !run.racks.is_empty() {
        text += &format!("; it counts for {}", fold(&run.racks));
    }
    if !run.repeated_racks.is_empty() {
        text += &format!("; a later run repeated {}", fold(&run.repeated_racks));
    }
    text
}

/// Who signed, with which key, and when.
pub fn signature_in_words(signature: &RecordSignature) -> String {
    let mut text = match signature.role {
        SignerRole::Signer => "Signed".to_owned(),
        SignerRole::Countersigner => "Countersigned".to_owned(),
    };
    text += &format!(" at {}", format_time(signature.signed));
    let owner = signature.owner.as_deref();
    text += &format!(" by {}", owner.unwrap_or("someone unidentified"));
    if let Some(key) = &signature.key {
        text += &format!(", with the key {key}");
    }
    text + "."
}
