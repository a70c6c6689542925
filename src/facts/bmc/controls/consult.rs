//! The entry point to a BMC's controls, and the questions about which machine it is.

use std::cell::OnceCell;

use crate::facts::bmc::equipment::kind::rule_out_pdu_and_cdu;
use crate::facts::bmc::facts::{BmcFacts, read_sections};
use crate::facts::bmc::firmware::{self, FirmwareEntry};
use crate::facts::bmc::identity::{self, BmcManager, Identity};
use crate::facts::bmc::known_dialect::{DialectChoice, choose_dialect};
use crate::facts::bmc::leaks::{self, LeakDetector, StandbyLeakDetectors};
use crate::facts::bmc::machine::BmcMachine;
use crate::facts::bmc::resource::{Resource, without_trailing_slash};
use crate::facts::bmc::sections::Sections;
use crate::facts::bmc::subject::{BmcSubject, Focus};
use crate::facts::bmc::tree::Tree;
use crate::model::evidence::{BmcEvidence, Request};
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading, Unread};
use crate::platform::Dialect;
use crate::platform::{Platform, on_baseboard};

/// A lazy, read-only view of a BMC, for planning a change and following its progress.
pub struct BmcControls<'a> {
    /// Only the host's own system, chassis and manager, which is enough for most questions.
    pub(super) machine: BmcMachine<'a, 'a>,
    /// The subject for the questions that need the whole machine.
    full_subject: BmcSubject<'a>,
    /// Made when it is first needed, because a dialect's marks may cost requests.
    dialect_choice: OnceCell<DialectChoice>,
}

/// Answers `question` from the evidence, and lists the requests whose replies were missing.
///
/// The answer is final only if that list is empty. Otherwise, send the requests and ask again.
pub fn consult<T>(
    evidence: &BmcEvidence,
    subject: BmcSubject<'_>,
    question: impl FnOnce(Reading<&BmcControls<'_>>) -> T,
) -> (T, Vec<Request>) {
    let tree = Tree::new(evidence);
    let answer = match BmcControls::find(&tree, subject) {
        Ok(controls) => question(Ok(&controls)),
        Err(unread) => question(Err(unread)),
    };
    (answer, tree.into_wanted())
}

impl<'a> BmcControls<'a> {
    fn find(tree: &'a Tree<'a>, subject: BmcSubject<'a>) -> Reading<Self> {
        let narrow_subject = BmcSubject {
            focus: Focus::Controls,
            ..subject
        };
        let machine = BmcMachine::find(tree, narrow_subject)?;
        // Every write is planned through here, so this holds whatever role the inventory gives.
        let chassis = machine.chassis.clone().ok();
        let is_known = machine.detected_platform.is_some() || subject.system.is_some();
        rule_out_pdu_and_cdu(tree, machine.root, machine.system, chassis, is_known)?;
        Ok(Self {
            machine,
            full_subject: BmcSubject {
                focus: Focus::WithoutLogs,
                ..subject
            },
            dialect_choice: OnceCell::new(),
        })
    }

    /// The machine with its GPU baseboard and every chassis and manager, which costs more requests.
    pub(super) fn full_machine(&self) -> Reading<BmcMachine<'a, 'a>> {
        BmcMachine::find(self.machine.tree, self.full_subject)
    }

    /// The host's system, for the questions that make no sense without a host.
    pub(super) fn computer(&self) -> Reading<Resource<'a>> {
        self.machine.computer().ok_or_else(|| {
            Unread::new("the BMC manages no host").remedy("leave this device out with --exclude")
        })
    }

    /// The quirks of the BMC's firmware.
    pub fn dialect(&self) -> &Dialect {
        &self.dialect_choice().dialect
    }

    /// The BMC's dialect, with the reason for choosing it.
    pub fn dialect_choice(&self) -> &DialectChoice {
        let machine = &self.machine;
        let detected = machine.detected_platform.as_deref();
        self.dialect_choice
            .get_or_init(|| choose_dialect(machine.tree, machine.root, detected, self.full_subject))
    }

    /// The platform recognised from the model, or else the baseline's, or else the generic one.
    pub fn platform(&self) -> &Platform {
        &self.machine.platform
    }

    /// The inventory's role for the device, unless the model shows a switch tray or a power shelf.
    pub fn role(&self) -> Role {
        self.machine.role
    }

    /// The path of the host's system, without a trailing slash.
    pub fn system_path(&self) -> Option<&str> {
        Some(without_trailing_slash(self.machine.system?.path))
    }

    /// The serial numbers that may be on the machine's label. The list is empty if it has none.
    pub fn labels(&self) -> Reading<Vec<String>> {
        let labels = identity::labels(&self.machine);
        if labels.is_empty()
            && self.machine.has_chassis()
            && let Err(unread) = &self.machine.chassis
        {
            // The serial may be on the chassis that could not be read.
            return Err(unread.clone());
        }
        Ok(labels)
    }

    /// The system's model, or else the main chassis'.
    pub fn model(&self) -> Reading<Option<String>> {
        let system_model = self.machine.system.and_then(|system| system.text("Model"));
        if system_model.is_none() && self.machine.has_chassis() {
            return Ok(self.machine.chassis.as_ref()?.text("Model"));
        }
        Ok(system_model)
    }

    /// The BMC's own firmware version and clock.
    pub fn manager(&self) -> Reading<BmcManager> {
        identity::manager(&self.machine)
    }

    /// The system's `BiosVersion`.
    pub fn bios_version(&self) -> Option<String> {
        self.machine.system?.text("BiosVersion")
    }

    /// The machine's maker, model, revision and serial numbers.
    pub fn identity(&self) -> Reading<Identity> {
        Ok(identity::read(&self.full_machine()?))
    }

    /// The firmware inventory.
    pub fn firmware(&self) -> Reading<Listing<FirmwareEntry>> {
        Ok(firmware::read(&self.full_machine()?))
    }

    /// Fails if there is a GPU baseboard that does not answer, so that lists may lack its parts.
    pub fn baseboard(&self) -> Reading<()> {
        self.full_machine()?.baseboard_answers().unwrap_or(Ok(()))
    }

    /// The leak detectors that can be read before the host is powered on.
    pub fn standby_leak_detectors(&self) -> Reading<StandbyLeakDetectors> {
        Ok(leaks::read_on_standby(&self.full_machine()?))
    }

    /// The leak detectors on the GPU baseboard that can be read at the moment.
    pub fn baseboard_leak_detectors(&self) -> Reading<Vec<LeakDetector>> {
        let mut detectors = leaks::read(&self.full_machine()?).items;
        detectors.retain(|detector| on_baseboard(&detector.path));
        Ok(detectors)
    }

    /// All the facts except the logs.
    pub fn facts(&self) -> Reading<BmcFacts> {
        read_sections(self.machine.tree, self.full_subject, Sections::All)
    }
}
