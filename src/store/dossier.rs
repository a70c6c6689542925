//! Gathers from a run's files what a full report shows beside its findings.

use std::collections::{HashMap, HashSet};

use super::file::Result;
use super::{RunFolder, Store, in_order};
use crate::acceptance::figures::Figures;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::model::evidence::{BmcEvidence, HostEvidence, Via};
use crate::model::finding::{Finding, Report, Verdict};
use crate::model::name::Name;
use crate::report::data::{Excerpt, FirmwareTally, History, MOST_WITNESSES, ReportData};
use crate::run::{Purpose, Run};

/// Past this, a page holds no more evidence.
const MOST_EVIDENCE: usize = 8 << 20;
const MOST_EXCERPTS: usize = 4;

impl RunFolder {
    pub fn dossier<'a>(
        &self,
        run: &'a Run,
        report: &'a Report,
        history: History,
    ) -> Result<ReportData<'a>> {
        let (mut figures, mut excerpts, mut size) =
            (Figures::default(), indexmap::IndexMap::new(), 0);
        let (mut firmware, mut platforms, mut witnesses) =
            (FirmwareTally::default(), HashMap::new(), HashMap::new());
        self.each_last_observed(run, |device, observed| {
            platforms.insert(&device.name, observed.platform());
            firmware.add(run, device, observed);
        })?;
        let devices: HashMap<&Name, &Device> = run
            .devices
            .iter()
            .map(|device| (&device.name, device))
            .collect();
        for stage in run
            .acceptance
            .iter()
            .flat_map(|acceptance| &acceptance.playbook.stages)
        {
            let platform = |name: &Name| {
                Some(
                    run.subject(devices.get(name)?)
                        .platform
                        .or(*platforms.get(name).unwrap_or(&None))?
                        .name,
                )
            };
            figures.add(stage, &self.stage(stage).attempts()?, platform);
        }
        for (place, finding) in report.open_findings() {
            let alike = (
                &finding.stage,
                finding.check,
                finding.status,
                &finding.message,
                &finding.expected,
                &finding.was,
            );
            let witnesses: &mut HashSet<&Name> = witnesses.entry(alike).or_default();
            witnesses.extend((witnesses.len() < MOST_WITNESSES).then_some(place));
            let is_shown = size < MOST_EVIDENCE && witnesses.contains(place);
            for excerpt in if is_shown {
                self.excerpts(run, place, finding)?
            } else {
                Vec::new()
            } {
                let excerpt = excerpt.shortened(finding);
                size += excerpt.text.len();
                let own: &mut Vec<Excerpt> = excerpts
                    .entry((place, finding.stage.as_deref(), finding.check))
                    .or_default();
                own.extend(
                    (own.len() < MOST_EXCERPTS && !own.contains(&excerpt)).then_some(excerpt),
                );
            }
        }
        Ok(ReportData {
            run,
            report,
            firmware,
            figures,
            excerpts,
            is_cut: size >= MOST_EVIDENCE,
            history,
        })
    }

    /// Each device as its last preflight saw it. A playbook may have none.
    pub(super) fn each_last_observed<'a>(
        &self,
        run: &'a Run,
        mut take: impl FnMut(&'a Device, &Observed),
    ) -> Result<()> {
        let Some(reading) = self.readings(run).pop() else {
            return Ok(());
        };
        in_order(
            run,
            |device| reading.observe(run, device),
            |device, observed| take(device, &observed),
        )
    }

    /// The raw evidence of a finding, as `place` gave it. Given a peer, it is the peer's own of the same kind.
    pub fn excerpts(&self, run: &Run, place: &Name, finding: &Finding) -> Result<Vec<Excerpt>> {
        let mut stages = run
            .acceptance
            .iter()
            .flat_map(|acceptance| &acceptance.playbook.stages);
        let stage = stages.find(|stage| Some(stage.name.as_str()) == finding.stage.as_deref());
        let folder = stage.map_or_else(
            || {
                if finding.stage.is_some() {
                    self.ready()
                } else {
                    self.clone()
                }
            },
            |stage| self.stage(stage),
        );
        if let numbers @ [first, ..] = &finding.attempts()[..] {
            let attempts = folder.attempts_numbered(|number| numbers.contains(&number))?;
            let boots = folder
                .boots(place)?
                .boots
                .into_iter()
                .nth(first.saturating_sub(1));
            return Ok(attempts
                .iter()
                .flat_map(Excerpt::of_attempt)
                .chain(boots.iter().flat_map(Excerpt::of_boot))
                .collect());
        }
        let (bmc, host): (Option<BmcEvidence>, Option<HostEvidence>) = (
            folder.evidence(place, Via::Bmc)?,
            folder.evidence(place, Via::Ssh)?,
        );
        let address = run
            .devices
            .iter()
            .find(|device| device.name == *place)
            .and_then(|device| Some(device.bmc.as_ref()?.address.to_string()));
        Ok(Excerpt::of_reading(
            finding,
            bmc.as_ref().zip(address),
            host.as_ref(),
        ))
    }
}

impl Store {
    /// The journal of the run's devices, and what the latest drift run since found on them.
    pub fn history(&self, run: &Run) -> Result<History> {
        let mut history = History {
            journal: self.journals(&run.devices)?,
            drift: None,
        };
        let own: HashSet<&Name> = run.devices.iter().map(|device| &device.name).collect();
        let later = self
            .runs()?
            .into_iter()
            .rev()
            .take_while(|folder| folder.id > run.id && run.purpose != Purpose::Drift);
        for folder in later.filter(RunFolder::is_drift) {
            let drift = folder.run()?;
            if drift
                .devices
                .iter()
                .any(|theirs| own.contains(&theirs.name))
            {
                let mut report = self
                    .remarks(&drift, &folder, drift.started)?
                    .apply(&drift, folder.judge(&drift)?);
                report.devices.retain(|device| own.contains(&device.name));
                report.verdict =
                    Verdict::of(report.devices.iter().map(|device| device.verdict.into()));
                history.drift = Some(report);
                break;
            }
        }
        Ok(history)
    }
}
