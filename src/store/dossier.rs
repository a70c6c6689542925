//! Gathers from a run's files what a full report shows beside its findings.

use super::file::Result;
use super::{RunFolder, Store};
use crate::acceptance::figures::Figures;
use crate::checks::{Observed, Purpose, Run};
use crate::model::evidence::{BmcEvidence, HostEvidence, Via};
use crate::model::finding::{Finding, Report, Verdict};
use crate::model::name::Name;
use crate::report::dossier::{Dossier, Excerpt, History};

/// Past this, a page holds no more evidence.
const MOST_EVIDENCE: usize = 8 << 20;
const MOST_EXCERPTS: usize = 4;

impl RunFolder {
    pub fn dossier<'a>(&self, run: &'a Run, report: &'a Report, history: History) -> Result<Dossier<'a>> {
        let (mut figures, mut excerpts, mut size) = (Figures::default(), indexmap::IndexMap::new(), 0);
        let observed = self.last_observed(run)?;
        for stage in run.acceptance.iter().flat_map(|acceptance| &acceptance.playbook.stages) {
            let platform = |name: &Name| {
                let (index, device) = run.devices.iter().enumerate().find(|(_, device)| device.name == *name)?;
                Some(run.subject(device).platform.or_else(|| observed.get(index)?.platform())?.name)
            };
            figures.add(stage, &self.stage(stage).attempts()?, platform);
        }
        for (place, finding) in report.open_findings() {
            for excerpt in if size < MOST_EVIDENCE { self.excerpts(run, place, finding)? } else { Vec::new() } {
                let excerpt = excerpt.shortened(finding);
                size += excerpt.text.len();
                let own: &mut Vec<Excerpt> =
                    excerpts.entry((place, finding.stage.as_deref(), finding.check)).or_default();
                own.extend((own.len() < MOST_EXCERPTS && !own.contains(&excerpt)).then_some(excerpt));
            }
        }
        Ok(Dossier { run, report, observed, figures, excerpts, is_cut: size >= MOST_EVIDENCE, history })
    }

    /// It pairs with the run's devices, or is empty for a playbook with no preflight.
    pub fn last_observed(&self, run: &Run) -> Result<Vec<Observed>> {
        self.readings(run).last().map_or(Ok(Vec::new()), |reading| reading.observe_all(run))
    }

    /// The raw evidence of a finding, as `place` gave it. Given a peer, it is the peer's own of the same kind.
    pub fn excerpts(&self, run: &Run, place: &Name, finding: &Finding) -> Result<Vec<Excerpt>> {
        let mut stages = run.acceptance.iter().flat_map(|acceptance| &acceptance.playbook.stages);
        let stage = stages.find(|stage| Some(stage.name.as_str()) == finding.stage.as_deref());
        let folder = stage.map_or_else(
            || if finding.stage.is_some() { self.ready() } else { self.clone() },
            |stage| self.stage(stage),
        );
        if let numbers @ [first, ..] = &finding.attempts()[..] {
            let attempts = folder.attempts_numbered(|number| numbers.contains(&number))?;
            let boots = folder.boots(place)?.boots.into_iter().nth(first.saturating_sub(1));
            return Ok(attempts
                .iter()
                .flat_map(Excerpt::of_attempt)
                .chain(boots.iter().flat_map(Excerpt::of_boot))
                .collect());
        }
        let (bmc, host): (Option<BmcEvidence>, Option<HostEvidence>) =
            (folder.evidence(place, Via::Bmc)?, folder.evidence(place, Via::Ssh)?);
        let address = run
            .devices
            .iter()
            .find(|device| device.name == *place)
            .and_then(|device| Some(device.bmc.as_ref()?.address.to_string()));
        Ok(Excerpt::of_reading(finding, bmc.as_ref().zip(address), host.as_ref()))
    }
}

impl Store {
    /// The journal of the run's devices, and what the latest drift run since found on them.
    pub fn history(&self, run: &Run) -> Result<History> {
        let mut history = History { journal: self.journals(&run.devices)?, drift: None };
        let later =
            self.runs()?.into_iter().rev().take_while(|folder| folder.id > run.id && run.purpose != Purpose::Drift);
        for folder in later.filter(RunFolder::is_drift) {
            let drift = folder.run()?;
            if drift.devices.iter().any(|theirs| run.rack_of(&theirs.name).is_some()) {
                let mut report = self.remarks(&drift, &folder, drift.started)?.apply(&drift, folder.judge(&drift)?);
                report.devices.retain(|device| run.rack_of(&device.name).is_some());
                report.verdict = Verdict::of(report.devices.iter().map(|device| device.verdict.into()));
                history.drift = Some(report);
                break;
            }
        }
        Ok(history)
    }
}
