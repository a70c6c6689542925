//! How one device fared in each stage of a run, which may settle the problems of earlier runs.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Member, SplitRun};
use crate::config::playbook::Test;
use crate::history::annotations::Annotations;
use crate::history::readiness::stage_result::{Outcomes, StageResult};
use crate::history::readiness::terms::StageTerms;
use crate::model::name::Role;

impl SplitRun<'_> {
    /// A device's result in each stage that reached it. `pool` shares equal outcomes.
    pub fn results(
        &self,
        member: &Member<'_>,
        annotations: &Annotations,
        pool: &mut HashSet<Arc<Outcomes>>,
    ) -> Vec<StageResult> {
        let mut results = Vec::new();
        for stage in &self.outline.stages {
            let outcomes = Arc::new(self.outcomes(member, stage));
            if stage.is_preflight() && !outcomes.has_preflight_checks() {
                continue;
            }
            let outcomes = pool.get(&outcomes).cloned().unwrap_or(outcomes);
            pool.insert(outcomes.clone());
            results.push(StageResult {
                run: self.outline.clone(),
                stage: stage.clone(),
                inputs: member.inputs.clone(),
                outcomes,
                participants: self.participants[&stage.name].clone(),
                is_partial: self.report.partial,
                is_kept: self.is_kept(member, stage, annotations),
            });
        }
        results
    }

    fn outcomes(&self, member: &Member<'_>, stage: &StageTerms) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for finding in &self.own_report(member).findings {
            if finding.stage == stage.name {
                outcomes.add(finding, true);
            }
        }
        for entry in self.shared_findings(member) {
            let finding = &entry.shared.finding;
            if finding.stage != stage.name {
                continue;
            }
            let is_blamed = entry.shared.devices.contains(&member.device.name);
            let is_root = finding.as_judged().cause.is_none();
            if is_blamed || entry.is_against_rack || stage.is_preflight() {
                outcomes.add(finding, is_blamed || (entry.is_against_rack && is_root));
            }
        }
        // A device that is only watched during a test may have no finding unless something goes
        // wrong.
        let own = self.own_report(member);
        let mut racks = self.run.devices[member.position].dependent_racks().iter();
        if own.role != Role::Compute
            && outcomes.overall().is_none()
            && let Some(pass) = racks.find_map(|rack| self.loads.get(&(rack, &stage.name)))
        {
            outcomes.add(pass, false);
        }
        outcomes
    }

    /// Whether the device's result in a stage rests on what a rerun kept from an earlier run.
    fn is_kept(&self, member: &Member<'_>, stage: &StageTerms, annotations: &Annotations) -> bool {
        let Some(kept_stages) = annotations.kept_stages.get(&member.device.name) else {
            return false;
        };
        match &stage.name {
            Some(_) if stage.test == Test::Preflight => stage.follows_up_a_load(),
            Some(name) => kept_stages.contains(name),
            None => false,
        }
    }
}
