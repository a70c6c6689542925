//! Works out which Redfish requests to send next, by running the parsers on the evidence so far.

use super::facts::read_with_other_parts;
use super::machine::BmcMachine;
use super::sections::{Section, Sections};
use super::subject::{BmcSubject, Focus};
use super::tree::Tree;
use super::{equipment, leaks, power, sensors};
use crate::model::evidence::{BmcEvidence, Request};

/// Plans the requests of one visit to a BMC. Use a new one for each visit.
#[derive(Default)]
pub struct RequestPlanner {
    /// The sections that have every resource they need, and so are not parsed again.
    complete: Vec<Section>,
}

impl RequestPlanner {
    /// The requests that the parsers need next. The list is empty once the evidence is complete.
    pub fn next_requests(
        &mut self,
        evidence: &BmcEvidence,
        subject: BmcSubject<'_>,
    ) -> Vec<Request> {
        let tree = Tree::new(evidence);
        // The facts are discarded. The parsers run only so that the tree records what they look up.
        let is_watching = matches!(subject.focus, Focus::Environment | Focus::LeakDetectors);
        if is_watching && !subject.role.is_facility_equipment() {
            look_up_environment(&tree, subject);
        } else {
            let sections = Sections::ExceptComplete(&mut self.complete);
            _ = read_with_other_parts(&tree, subject, sections);
        }
        tree.into_wanted()
    }
}

/// Runs only the parsers of the readings that change under load, or only that of the leaks.
fn look_up_environment(tree: &Tree<'_>, subject: BmcSubject<'_>) {
    let Ok(machine) = BmcMachine::find(tree, subject) else {
        return;
    };
    _ = leaks::read(&machine);
    if subject.focus == Focus::LeakDetectors {
        return;
    }
    _ = sensors::read(&machine);
    _ = power::supplies(&machine);
    _ = power::draw(&machine);
    _ = equipment::shelf_circuits(&machine, &[]);
}
