//! Checks: pure functions from facts and a baseline to findings. `table.rs` lists them all.

mod bios;
mod cabling;
mod causes;
mod cooling;
mod event_log;
mod fabric;
mod facility;
mod firmware;
mod fleet;
mod gpu;
mod gpu_health;
mod hardware;
mod host;
mod identity;
mod judge;
pub mod lint;
mod network;
mod nvlink;
mod nvme;
mod pcie;
mod pins;
mod power;
mod reach;
mod software;
mod switch;
mod table;
mod target;
mod verdict;
mod xid;

#[cfg(test)]
pub mod corpus_tests;

pub use self::bios::names_setting;
pub use self::cabling::{Wiring, judge_fabric, leaves};
pub use self::causes::fold_under_causes;
pub use self::cooling::judge_leaks;
use self::fleet::{Fleet, Member};
pub use self::judge::{Judge, judge, judge_alone, room_temperature};
pub use self::pins::summed_up;
pub use self::reach::unreached;
pub use self::table::CHECKS;
use self::target::Rack;
use self::target::Target;
pub use self::target::{Observed, Visit};
pub use self::verdict::assemble;
pub use self::xid::class_of;
use crate::facts::host::Probe;
use crate::model::check::CheckId;
use crate::model::evidence::Via;
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};
use crate::model::reading::Reading;

/// An `Err` becomes one `unknown` finding.
type Judged = Reading<Vec<Finding>>;

/// The finding comes with the devices at fault. None where the check does not concern the rack.
type RackJudged = Option<(Finding, Vec<Name>)>;

pub struct Check {
    /// `family.name`.
    pub id: CheckId,
    pub about: &'static str,
    pub via: Via,
    /// An SSH check that also compares with what the BMC says, where there is one.
    pub consults_bmc: bool,
    pub roles: &'static [Role],
    pub probes: &'static [&'static Probe],
    scope: Scope,
}

enum Scope {
    Device(fn(&Target<'_>) -> Judged),
    /// One device against others, anywhere in the run.
    Fleet(fn(&Member<'_>, &Fleet<'_>) -> Judged),
    Rack(fn(&Rack<'_>) -> RackJudged),
}

impl Check {
    /// Whether `word` is its id or its family.
    pub fn answers_to(&self, word: &str) -> bool {
        self.id.answers_to(word)
    }

    pub fn is_per_rack(&self) -> bool {
        matches!(self.scope, Scope::Rack(_))
    }
}

fn one(finding: Finding) -> Judged {
    Ok(vec![finding])
}

/// The problems if there are any, and otherwise the pass.
fn or_pass(problems: impl IntoIterator<Item = Finding>, pass: Finding) -> Judged {
    let problems: Vec<Finding> = problems.into_iter().collect();
    Ok(if problems.is_empty() {
        vec![pass]
    } else {
        problems
    })
}
