//! A BMC's controls: what can be changed, where, and how it stands now.
//!
//! Nothing is read until it is asked for, so a poll of the power state costs a few requests, and
//! none of them goes to the GPU baseboard.

mod ports;
mod settings;
mod switches;
mod updates;

pub use self::settings::{BiosControls, Rule};
pub use self::switches::Action;
pub use self::updates::TaskState;
use super::machine::Machine;
use super::tree::Tree;
use super::{BmcFacts, Controller, Firmware, Focus, Identity, LeakDetector, Sections, Subject};
use super::{firmware, identity, leaks, walk};
use crate::model::evidence::{BmcEvidence, Request};
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading};
use crate::platform::Platform;
use crate::platform::vendor::Vendor;

pub struct BmcControls<'a> {
    machine: Machine<'a, 'a>,
    subject: Subject<'a>,
}

/// The answer to `question`, which stands only once it wants no more requests.
pub fn consult<T>(
    evidence: &BmcEvidence,
    subject: Subject<'_>,
    question: impl FnOnce(Reading<&BmcControls<'_>>) -> T,
) -> (T, Vec<Request>) {
    let tree = Tree::new(evidence);
    let machine = Machine::find(
        &tree,
        Subject {
            focus: Focus::Controls,
            ..subject
        },
    );
    let panel = machine.map(|machine| BmcControls {
        machine,
        subject: Subject {
            focus: Focus::WithoutLogs,
            ..subject
        },
    });
    let answer = question(panel.as_ref().map_err(Into::into));
    drop(panel);
    (answer, tree.into_wanted())
}

impl<'a> BmcControls<'a> {
    pub fn vendor(&self) -> &'static Vendor {
        self.machine.vendor
    }

    pub fn platform(&self) -> &'static Platform {
        self.machine.platform
    }

    pub fn role(&self) -> Role {
        self.machine.role
    }

    pub fn system_path(&self) -> Option<&str> {
        self.machine
            .system
            .map(|system| system.path.trim_end_matches('/'))
    }

    /// The serials that may be on its label. None are listed if it has none.
    pub fn labels(&self) -> Reading<Vec<String>> {
        let labels = identity::labels(&self.machine);
        if labels.is_empty() && self.machine.has_chassis() {
            self.machine.chassis.as_ref()?;
        }
        Ok(labels)
    }

    pub fn model(&self) -> Reading<Option<String>> {
        match self.machine.system.and_then(|system| system.text("Model")) {
            None if self.machine.has_chassis() => Ok(self.machine.chassis.as_ref()?.text("Model")),
            model => Ok(model),
        }
    }

    pub fn controller(&self) -> Reading<Controller> {
        identity::controller(&self.machine)
    }

    pub fn bios_version(&self) -> Option<String> {
        self.machine.system?.text("BiosVersion")
    }

    fn whole(&self) -> Reading<Machine<'a, 'a>> {
        Machine::find(self.machine.tree, self.subject)
    }

    pub fn identity(&self) -> Reading<Identity> {
        Ok(identity::read(&self.whole()?))
    }

    pub fn firmware(&self) -> Reading<Listing<Firmware>> {
        Ok(firmware::read(&self.whole()?))
    }

    /// Why the GPU baseboard's parts may be missing from a list, if they may.
    pub fn baseboard(&self) -> Reading<()> {
        self.whole()?.baseboard.transpose().map(drop)
    }

    /// The detectors that do not hang on the GPU baseboard, and whether the BMC offers any at all.
    pub fn leak_detectors(&self) -> Reading<(Listing<LeakDetector>, bool)> {
        Ok(leaks::with_host_off(&self.whole()?))
    }

    pub fn facts(&self) -> Reading<BmcFacts> {
        walk(self.machine.tree, self.subject, Sections::All)
    }
}
