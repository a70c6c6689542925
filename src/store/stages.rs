//! An acceptance run's folders: one for the first look at its nodes, and one for each stage.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::RunFolder;
use super::file::{self, Result, StoreError};
use crate::acceptance::{AcceptanceState, StageRecord};
use crate::checks::Observed;
use crate::config::playbook::{Stage, Test};
use crate::history::Annotations;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::{HostEvidence, Via};
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::Name;
use crate::model::trial::{Attempt, BmcWatch, Boots};
use crate::run::{Acceptance, Purpose, Run};

/// The checks whose probes make the first look, and a soak's looks before and after its load.
pub const SURVEYED: &[CheckId] = &[check_ids::GPU_RESPONDS, check_ids::HOST_MOUNTS];
pub const COUNTED: &[CheckId] = &[check_ids::GPU_ECC, check_ids::GPU_XID];

impl RunFolder {
    pub fn part(&self, name: &str) -> Self {
        Self {
            id: self.id.clone(),
            path: self.path.join(name),
        }
    }

    pub fn ready(&self) -> Self {
        self.part("stages/ready")
    }

    /// The look at the nodes when the run was last resumed.
    pub fn resumed(&self) -> Self {
        self.part("resumed")
    }

    pub fn stage(&self, stage: &Stage) -> Self {
        self.part("stages").part(stage.name.as_str())
    }

    pub fn surveyed(&self, run: &Run) -> Result<Vec<Observed>> {
        self.ready().observe_all(&run.narrowed(SURVEYED))
    }

    pub fn save_attempt(&self, attempt: &Attempt) -> Result<()> {
        file::write(
            &self.path.join(format!("attempt-{}.json", attempt.number)),
            attempt,
        )
    }

    /// In the order that they began.
    pub fn attempts(&self) -> Result<Vec<Attempt>> {
        self.attempts_numbered(|_| true)
    }

    pub(super) fn attempts_numbered(
        &self,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Attempt>> {
        let number = |path: &PathBuf| {
            path.file_stem()?
                .to_str()?
                .strip_prefix("attempt-")?
                .parse()
                .ok()
        };
        let paths = file::entries(&self.path)?
            .into_iter()
            .filter(|path| number(path).is_some_and(&is_wanted));
        let mut attempts: Vec<Attempt> = paths
            .filter_map(|path| file::read(&path).transpose())
            .collect::<Result<_>>()?;
        attempts.sort_by_key(|attempt| attempt.number);
        Ok(attempts)
    }

    pub fn save_watch(&self, device: &Name, watch: &BmcWatch) -> Result<()> {
        file::write(&self.watch_path(device), watch)
    }

    pub fn watch(&self, device: &Name) -> Result<Option<BmcWatch>> {
        file::read(&self.watch_path(device))
    }

    pub fn save_boots(&self, device: &Name, boots: &Boots) -> Result<()> {
        file::write(&self.path.join(format!("boots/{device}.json")), boots)
    }

    pub fn boots(&self, device: &Name) -> Result<Boots> {
        let saved = file::read(&self.path.join(format!("boots/{device}.json")))?;
        Ok(saved.unwrap_or(Boots {
            schema: crate::model::SCHEMA,
            boots: Vec::new(),
        }))
    }

    fn watch_path(&self, device: &Name) -> PathBuf {
        self.path.join(format!("watch/{device}.json"))
    }

    /// So that it is collected afresh.
    pub fn forget(&self, device: &Name, via: Via) -> Result<()> {
        let path = self.evidence_path(device, via);
        missing_is_fine(std::fs::remove_file(&path), &path)
    }

    /// For a run that was declined before it began.
    pub fn discard(self) -> Result<()> {
        missing_is_fine(std::fs::remove_dir_all(&self.path), &self.path)
    }

    pub fn record(&self, run: &Run, stage: &Stage) -> Result<StageRecord> {
        let folder = self.stage(stage);
        let mut record = StageRecord {
            attempts: folder.attempts()?,
            ..StageRecord::default()
        };
        if stage.test == Test::Preflight && folder.path.exists() {
            record.observed = folder.observe_all(run)?;
        } else if stage.test == Test::Reboot {
            for device in &run.devices {
                record
                    .boots
                    .insert(device.name.clone(), folder.boots(&device.name)?.boots);
            }
        } else if stage.test == Test::ThermalSoak {
            (record.before, record.after) = (
                folder.part("before").hosts(run)?,
                folder.part("after").hosts(run)?,
            );
            for device in &run.devices {
                record.watches.extend(
                    folder
                        .watch(&device.name)?
                        .map(|watch| (device.name.clone(), watch)),
                );
            }
        }
        Ok(record)
    }

    fn hosts(&self, run: &Run) -> Result<HashMap<Name, Observed>> {
        let mut hosts = HashMap::new();
        for device in &run.devices {
            let evidence: Option<HostEvidence> = self.evidence(&device.name, Via::Ssh)?;
            hosts.extend(evidence.map(|evidence| {
                (
                    device.name.clone(),
                    Observed::new(run.subject(device), None, Some(&evidence)),
                )
            }));
        }
        Ok(hosts)
    }

    /// Any run's verdict, from its files alone.
    pub fn judge(&self, run: &Run) -> Result<Report> {
        match &run.acceptance {
            Some(acceptance) => Ok(self.judge_stages(run, acceptance)?.0),
            None if run.purpose == Purpose::Drift => self.judge_drift(run),
            None => super::judge_reading(run, |device| self.observe(run, device)),
        }
    }

    /// With each stage's attempts that passed.
    fn judge_stages(
        &self,
        run: &Run,
        acceptance: &Acceptance,
    ) -> Result<(Report, Vec<Vec<usize>>)> {
        let mut ledger = AcceptanceState::new(run, acceptance, Some(&self.surveyed(run)?));
        let good = acceptance
            .playbook
            .stages
            .iter()
            .map(|stage| Ok(ledger.add(stage, self.record(run, stage)?)));
        let good = good.collect::<Result<_>>()?;
        Ok((ledger.report(), good))
    }

    /// Copies what passed or is waived in an earlier run, so that only the rest is run again. Preflights always are,
    /// and so is whatever a replaced part took part in.
    pub fn inherit(
        &self,
        earlier: &Self,
        run: &Run,
        acceptance: &Acceptance,
        remarks: &Annotations,
    ) -> Result<()> {
        let replaced = remarks.replaced(run);
        let replaced: Vec<_> = run
            .slots
            .iter()
            .filter(|slot| replaced.contains(&slot.name))
            .collect();
        let is_void = |nodes: &[Name]| replaced.iter().any(|slot| slot.took_part(nodes, run));
        let (report, good) = earlier.judge_stages(run, acceptance)?;
        let report = remarks.apply(run, report);
        for (stage, mut good) in acceptance.playbook.stages.iter().zip(good) {
            // Measured again, it would give another value than the waived one.
            let waived = report
                .placed()
                .map(|(_, finding)| finding)
                .filter(|it| it.status == Status::Waived && it.observed.is_some());
            good.extend(
                waived
                    .filter(|it| it.stage.as_deref() == Some(stage.name.as_str()))
                    .flat_map(Finding::attempts),
            );
            let (from, to) = (earlier.stage(stage), self.stage(stage));
            let is_clean = |name: &Name| {
                let findings = report
                    .devices
                    .iter()
                    .filter(|device| device.name == *name)
                    .flat_map(|device| &device.findings);
                findings
                    .filter(|finding| finding.stage.as_deref() == Some(stage.name.as_str()))
                    .all(|f| f.status <= Status::Warn)
                    && !is_void(std::slice::from_ref(name))
            };
            for name in run
                .devices
                .iter()
                .map(|device| &device.name)
                .filter(|name| stage.test == Test::Reboot && is_clean(name))
            {
                to.save_boots(name, &from.boots(name)?)?;
            }
            let is_soak = stage.test == Test::ThermalSoak;
            let passed = from
                .attempts()?
                .into_iter()
                .filter(|attempt| good.contains(&attempt.number) && !is_void(&attempt.trial.nodes));
            for attempt in
                passed.filter(|attempt| !is_soak || attempt.trial.nodes.iter().all(is_clean))
            {
                to.save_attempt(&Attempt {
                    from_run: attempt.from_run.clone().or(Some(run.id.clone())),
                    ..attempt
                })?;
            }
            for name in run
                .devices
                .iter()
                .map(|device| &device.name)
                .filter(|name| is_soak && is_clean(name))
            {
                from.watch(name)?
                    .iter()
                    .try_for_each(|watch| to.save_watch(name, watch))?;
                for look in ["before", "after"] {
                    let evidence: Option<HostEvidence> =
                        from.part(look).evidence(name, Via::Ssh)?;
                    evidence.iter().try_for_each(|evidence| {
                        to.part(look).save_evidence(name, Via::Ssh, evidence)
                    })?;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn missing_is_fine(result: std::io::Result<()>, path: &Path) -> Result<()> {
    match result {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(StoreError::Write(path.into(), error))
        }
        _ => Ok(()),
    }
}
