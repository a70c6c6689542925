use jiff::Timestamp;

use super::*;
use crate::model::SCHEMA;
use crate::model::checklist::Answer::{Confirmed, NotMet, Withdrawn};
use crate::model::checklist::{
    Answer, Attestation, ChecklistEntry, ChecklistItem, ItemState, Statement,
};

fn said(rack: &str, text: &str, answer: Answer, by: &str) -> Attestation {
    Attestation {
        schema: SCHEMA,
        rack: rack.parse().unwrap(),
        item: "ups".parse().unwrap(),
        text: text.into(),
        statement: Statement {
            answer,
            by: by.into(),
            at: Timestamp::UNIX_EPOCH,
            operator: "lead@jump".into(),
            note: None,
        },
    }
}

/// The entry of the wording "10 min" on the rack `a`.
fn entry(attestations: &[Attestation]) -> ChecklistEntry {
    let item = ChecklistItem {
        id: "ups".parse().unwrap(),
        text: "10 min".into(),
    };
    Answers::new(attestations).entry(&"a".parse().unwrap(), &item)
}

#[test]
fn the_latest_answer_decides() {
    let cases: [(&[Answer], ItemState); 6] = [
        (&[], ItemState::Open),
        (&[Confirmed], ItemState::Attested),
        (&[Confirmed, Withdrawn], ItemState::Open),
        (&[Confirmed, NotMet], ItemState::NotMet),
        (&[Confirmed, NotMet, Withdrawn], ItemState::Open),
        (&[NotMet, Confirmed], ItemState::Attested),
    ];
    for (answers, state) in cases {
        let all = answers.iter().map(|it| said("a", "10 min", *it, "Lead"));
        assert_eq!(entry(&Vec::from_iter(all)).state, state, "{answers:?}");
    }
}

#[test]
fn a_confirmation_needs_the_rack_the_wording_and_a_name() {
    for other in [
        said("b", "10 min", Confirmed, "Lead"),
        said("a", "5 min", Confirmed, "Lead"),
        said("a", "10 min", Confirmed, " \u{200b}\u{3164}-"),
    ] {
        assert_eq!(entry(&[other]).state, ItemState::Open);
    }
}

#[test]
fn of_two_runs_that_disagree_the_worse_counts() {
    let attested = entry(&[said("a", "10 min", Confirmed, "Lead")]);
    let open = entry(&[]);
    for both in [[&attested, &open], [&open, &attested]] {
        assert_eq!(merge_entries(both.into_iter()), std::slice::from_ref(&open));
    }
}
