//! What goes into the judging of a stage, and what comes out.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::checks::Observed;
use crate::config::device::Device;
use crate::model::finding::{Finding, SharedFinding};
use crate::model::findings::FindingPool;
use crate::model::name::Name;
use crate::model::trial::{Attempt, BmcWatch, Boot};

/// Everything that one stage saved.
///
/// A large run's evidence does not fit in memory, so the record holds only the list of attempts.
/// It reads the rest when asked, for one device or one attempt, and keeps none of it. The default
/// is the record of a stage that has not begun.
#[derive(Clone, Copy, Default)]
pub struct StageRecord<'a> {
    /// In the order that they began. Those of a test that prints much are only outlines, and
    /// [`Self::whole`] gives their output.
    pub attempts: &'a [Attempt],
    /// None if the stage has saved nothing.
    files: Option<&'a dyn StageFiles>,
}

/// The files of one stage, which the store reads for a [`StageRecord`].
///
/// A file that cannot be read shows as missing here. The store remembers the error, and returns it
/// in place of whatever was made of the record, so no verdict rests on such a file.
pub trait StageFiles: Sync {
    /// The attempt with this number, with all of its output.
    fn attempt(&self, number: usize) -> Option<Attempt>;
    /// What a preflight stage read of a device.
    fn preflight(&self, device: &Device) -> Option<Observed>;
    /// What was read of a node at one moment of the stage.
    fn host(&self, moment: Moment, device: &Device) -> Option<Observed>;
    /// What a device's BMC showed before and during the stage's load.
    fn watch(&self, device: &Name) -> Option<BmcWatch>;
    /// The devices that were watched although they are not targets.
    fn untargeted(&self) -> Vec<Device>;
    /// A node's boots in a reboot stage.
    fn boots(&self, device: &Name) -> Vec<Boot>;
    /// The files of another stage of the same run.
    fn of_stage(&self, stage: &Name) -> Box<dyn StageFiles + '_>;
}

/// When in a stage a node was read.
#[derive(Clone, Copy)]
pub enum Moment {
    /// Before the stage, if it was not seen to be free then.
    NotFree,
    BeforeLoad,
    /// Before a load that was cut off, if the node was restarted afterwards.
    BeforeRestart,
    AfterLoad,
}

impl<'a> StageRecord<'a> {
    /// `files` is None for a stage that has saved nothing.
    pub fn new(attempts: &'a [Attempt], files: Option<&'a dyn StageFiles>) -> Self {
        Self { attempts, files }
    }

    /// The stage's files, unless it has saved none.
    pub fn files(&self) -> Option<&'a dyn StageFiles> {
        self.files
    }

    /// The attempts in which a node took part.
    pub fn attempts_on<'n>(
        &self,
        node: &'n Name,
    ) -> impl Iterator<Item = &'a Attempt> + use<'a, 'n> {
        let attempts = self.attempts.iter();
        attempts.filter(move |attempt| attempt.trial.nodes.contains(node))
    }

    /// An attempt with its output, which is read now if `attempt` is only an outline.
    pub fn whole<'t>(&self, attempt: &'t Attempt) -> Cow<'t, Attempt> {
        if attempt.is_outline
            && let Some(whole) = self.files.and_then(|files| files.attempt(attempt.number))
        {
            return Cow::Owned(whole);
        }
        Cow::Borrowed(attempt)
    }

    /// What was read of a node at one moment of the stage.
    pub fn host(&self, moment: Moment, device: &Device) -> Option<Observed> {
        self.files?.host(moment, device)
    }

    /// What a device's BMC showed before and during the stage's load.
    pub fn watch(&self, device: &Name) -> Option<BmcWatch> {
        self.files?.watch(device)
    }

    /// The devices that were watched although they are not targets.
    pub fn untargeted(&self) -> Vec<Device> {
        self.files.map_or(Vec::new(), StageFiles::untargeted)
    }

    /// A node's boots in a reboot stage.
    pub fn boots(&self, device: &Name) -> Vec<Boot> {
        self.files.map_or(Vec::new(), |files| files.boots(device))
    }
}

/// The findings of one stage.
#[derive(Default)]
pub struct StageFindings {
    /// The findings that belong to one device, each with the device's name. Several devices may
    /// share one copy.
    pub own: Vec<(Name, Arc<Finding>)>,
    /// The findings that belong to a group of nodes, or to a path between racks.
    pub shared: Vec<SharedFinding>,
    /// The numbers of the attempts that passed, which a rerun need not make again.
    pub passed_attempts: Vec<usize>,
}

impl StageFindings {
    /// Adds findings that belong to one device.
    pub fn add(&mut self, device: &Name, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.own.push((device.clone(), Arc::new(finding)));
        }
    }

    /// Adds a finding that belongs to some racks, and blames no device.
    pub fn add_shared<'a>(&mut self, racks: impl IntoIterator<Item = &'a Name>, finding: Finding) {
        self.add_blaming(racks, Vec::new(), finding);
    }

    /// Adds a finding that belongs to some racks, and blames `devices` for it.
    pub fn add_blaming<'a>(
        &mut self,
        racks: impl IntoIterator<Item = &'a Name>,
        devices: Vec<Name>,
        finding: Finding,
    ) {
        let distinct: IndexSet<&Name> = racks.into_iter().collect();
        let racks = distinct.into_iter().cloned().collect();
        self.shared.push(SharedFinding {
            finding,
            devices,
            racks,
        });
    }

    /// Adds the findings of another cohort of the same stage.
    pub fn append(&mut self, other: Self) {
        self.own.extend(other.own);
        self.shared.extend(other.shared);
        self.passed_attempts.extend(other.passed_attempts);
    }

    /// Labels every finding with the name of its stage. Those that shared one copy still do.
    pub fn label(&mut self, stage: &str) {
        let mut labelled = FindingPool::default();
        for (_, finding) in &mut self.own {
            if let Some(unshared) = Arc::get_mut(finding) {
                unshared.stage = Some(stage.into());
            } else {
                *finding = labelled.copy_of(&Finding {
                    stage: Some(stage.into()),
                    ..Finding::clone(finding)
                });
            }
        }
        for shared in &mut self.shared {
            shared.finding.stage = Some(stage.into());
        }
    }

    /// Every finding, the devices' own first.
    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        let own = self.own.iter().map(|(_, finding)| finding.as_ref());
        own.chain(self.shared.iter().map(|shared| &shared.finding))
    }

    /// Every finding, to change it. One that several devices share is copied first.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        let own = self.own.iter_mut();
        let own = own.map(|(_, finding)| Arc::make_mut(finding));
        own.chain(self.shared.iter_mut().map(|shared| &mut shared.finding))
    }
}
