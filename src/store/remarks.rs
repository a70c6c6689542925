//! What the state folder knows of runs beside their evidence: tags, waivers, notes, and what was last seen of each device.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::{RunFolder, SURVEYED, Store};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::drift::{Sightings, sighted};
use crate::history::{Annotations, Note, PartChange};
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::run::{InventorySlot, Run, Waiver};

#[derive(Serialize, Deserialize)]
struct Tag {
    schema: u32,
    name: Name,
    run: String,
}

impl Store {
    pub fn tag(&self, name: &Name, run: &str) -> Result<()> {
        file::write(
            &self.root.join(format!("tags/{name}.json")),
            &Tag {
                schema: SCHEMA,
                name: name.clone(),
                run: run.into(),
            },
        )
    }

    /// From each tag to its run.
    pub fn tags(&self) -> Result<BTreeMap<Name, String>> {
        Ok(self
            .all::<Tag>("tags")?
            .into_iter()
            .map(|(_, tag)| (tag.name, tag.run))
            .collect())
    }

    /// Oldest first, each with its file.
    pub fn waivers(&self) -> Result<Vec<(PathBuf, Waiver)>> {
        self.all("waivers")
    }

    pub fn waivers_in_force(&self, run: &Run) -> Result<Vec<Waiver>> {
        let own = self
            .waivers()?
            .into_iter()
            .map(|(_, waiver)| waiver)
            .filter(|waiver| run.rack_of(&waiver.place).is_some());
        own.filter_map(|waiver| {
            self.lapse(&waiver, run.started)
                .map(|why| why.is_none().then_some(waiver))
                .transpose()
        })
        .collect()
    }

    pub fn add_waiver(&self, waiver: &Waiver) -> Result<()> {
        self.add("waivers", waiver)
    }

    /// It stays on file.
    pub fn revoke(&self, (path, waiver): &(PathBuf, Waiver), at: Timestamp) -> Result<()> {
        file::write(
            path,
            &Waiver {
                revoked: Some(at),
                ..waiver.clone()
            },
        )
    }

    pub fn add_note(&self, note: &Note) -> Result<()> {
        self.add("notes", note)
    }

    /// A file each, so that two people can add at once.
    fn add(&self, folder: &str, value: &impl Serialize) -> Result<()> {
        let name = format!(
            "{}-{}.json",
            Timestamp::now().strftime("%Y%m%d-%H%M%S-%9f"),
            std::process::id()
        );
        file::write(&self.root.join(folder).join(name), value)
    }

    fn all<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<(PathBuf, T)>> {
        let paths = file::entries(&self.root.join(folder))?.into_iter();
        paths
            .filter_map(|path| {
                file::read(&path)
                    .map(|value| Some((path, value?)))
                    .transpose()
            })
            .collect()
    }

    fn sightings_path(&self, device: &Name) -> PathBuf {
        self.root.join(format!("seen/{device}.json"))
    }

    /// Every reading passes through here, so that a replaced part is noticed whichever command saw it.
    pub fn notice(
        &self,
        run: &Run,
        device: &Device,
        observed: &Observed,
        seen: Timestamp,
    ) -> Result<()> {
        let path = self.sightings_path(&device.name);
        let mut sightings: Sightings = file::read(&path)?.unwrap_or_default();
        if sightings.take(&device.name, &sighted(run, device, observed), seen) {
            file::write(&path, &sightings)?;
        }
        Ok(())
    }

    fn notice_all(&self, run: &Run, reading: &RunFolder, seen: Timestamp) -> Result<()> {
        run.devices
            .par_iter()
            .try_for_each(|device| self.notice(run, device, &reading.observe(run, device)?, seen))
    }

    /// What an acceptance run saw before its first test counts from its start, and anything later from its end.
    pub fn notice_stages(&self, run: &Run, folder: &RunFolder) -> Result<()> {
        let (narrow, end) = (
            run.narrowed(SURVEYED),
            run.finished.unwrap_or_else(Timestamp::now),
        );
        self.notice_all(&narrow, &folder.ready(), run.started)?;
        let first = run
            .acceptance
            .iter()
            .flat_map(|it| it.playbook.stages.first())
            .map(|stage| folder.stage(stage).path)
            .next();
        for reading in folder.readings(run) {
            self.notice_all(
                run,
                &reading,
                if first.as_ref() == Some(&reading.path) {
                    run.started
                } else {
                    end
                },
            )?;
        }
        self.notice_all(&narrow, &folder.resumed(), end)
    }

    /// Why a waiver no longer holds, if it does not.
    pub fn lapse(&self, waiver: &Waiver, at: Timestamp) -> Result<Option<&'static str>> {
        // Any run knows a rack's devices, and the waiver's own may have been deleted.
        let knows_it = |run: &Run| {
            run.slots
                .iter()
                .any(|slot| [&slot.name, &slot.rack].contains(&&waiver.place))
        };
        let run = self
            .runs()?
            .iter()
            .rev()
            .find_map(|folder| folder.run().ok().filter(knows_it));
        let slots = run.map_or_else(Vec::new, |run| run.slots);
        Ok(waiver.lapse(&self.turnovers(waiver.devices(&slots))?, &slots, at))
    }

    fn turnovers<'a>(&self, devices: impl Iterator<Item = &'a Name>) -> Result<Vec<PartChange>> {
        let each = devices.map(|device| file::read::<Sightings>(&self.sightings_path(device)));
        Ok(each
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .flat_map(|seen| seen.turnovers)
            .collect())
    }

    /// Those of the run's racks, as they stand at `at`.
    pub fn remarks(&self, run: &Run, folder: &RunFolder, at: Timestamp) -> Result<Annotations> {
        let racks: HashSet<&Name> = run.devices.iter().map(|device| &device.rack).collect();
        let places: HashSet<&Name> = run
            .devices
            .iter()
            .map(|device| &device.name)
            .chain(racks.iter().copied())
            .collect();
        let waivers: Vec<Waiver> = self
            .waivers()?
            .into_iter()
            .map(|(_, waiver)| waiver)
            .filter(|it| places.contains(&it.place))
            .collect();
        let notes = self
            .all::<Note>("notes")?
            .into_iter()
            .map(|(_, note)| note)
            .filter(|it| places.contains(&it.place))
            .collect();
        let matters = |slot: &&InventorySlot| {
            racks.contains(&slot.rack) && (run.acceptance.is_some() || !waivers.is_empty())
        };
        let turnovers = self.turnovers(run.slots.iter().filter(matters).map(|slot| &slot.name))?;
        let mut oldest = BTreeMap::new();
        let stages = run
            .acceptance
            .iter()
            .filter(|it| it.repeats.is_some())
            .flat_map(|acceptance| &acceptance.playbook.stages);
        for stage in stages {
            for attempt in folder
                .stage(stage)
                .attempts()?
                .into_iter()
                .filter(|attempt| attempt.from_run.is_some())
            {
                for slot in run
                    .slots
                    .iter()
                    .filter(|slot| slot.took_part(&attempt.trial.nodes, run))
                {
                    let time = oldest.entry(slot.name.clone()).or_insert(attempt.started);
                    *time = attempt.started.min(*time);
                }
            }
        }
        Ok(Annotations {
            schema: SCHEMA,
            at,
            waivers,
            notes,
            turnovers,
            oldest,
        })
    }
}
