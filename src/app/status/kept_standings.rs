//! Keeps each rack's standing for as long as nothing that it came from has changed.
//!
//! A standing is stored with a key, which is a digest of all its inputs. The key is made afresh
//! from the files' sizes and times on every call, and a standing with any other key is not used.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::run_index::{IndexedRun, indexed_runs};
use super::standings::standings;
use crate::app::error::{AppError, Result};
use crate::app::run_summaries::RunSummaries;
use crate::app::site::Site;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::history::readiness::RequiredPlaybook;
use crate::history::status::RackStanding;
use crate::model::checklist::Attestation;
use crate::model::name::Name;
use crate::model::text::sha256;
use crate::run::{RackMembers, Waiver};
use crate::store::{Store, SummaryOf, program_stamp};

/// How many digits of a digest tell one inventory's file of standings from another's.
const NAME_DIGITS: usize = 16;

#[derive(Serialize, Deserialize)]
struct KeptStanding {
    key: String,
    /// The runs whose evidence it came from, each with the stamp of all its files. The key has only
    /// the inputs and the reports of the runs, because most runs' evidence never counts.
    evidence: BTreeMap<String, String>,
    standing: RackStanding,
}

/// The standing of each of `racks`, in that order. Only those that may have changed are worked out.
pub(super) fn current_standings(
    site: &Site,
    inventory: &Inventory,
    racks: &[&Name],
    required: Option<&RequiredPlaybook>,
) -> Result<Vec<RackStanding>> {
    let store = site.store(inventory.simulator.is_some());
    let runs = program_stamp().and_then(|program| {
        let runs = indexed_runs(&store, inventory, &program).ok()?;
        (!runs.is_empty()).then_some((program, runs))
    });
    // Without stamps nothing can be kept. Whatever is wrong with the runs is then reported here.
    let Some((program, runs)) = runs else {
        return standings(site, inventory, racks, required, store.runs()?, None);
    };
    let summaries = RunSummaries::new(store.clone(), program.clone());
    let mut keys = rack_keys(&store, inventory, required, &runs, &program)?;
    let file_name = file_name(inventory, required);
    let file = SummaryOf::Site(&file_name);
    let mut kept: HashMap<Name, KeptStanding> = store.summary(file).unwrap_or_default();
    kept.retain(|rack, kept| keys.get(rack) == Some(&kept.key));

    let runs_by_id: HashMap<&String, _> = runs.iter().map(|it| (&it.folder.id, it)).collect();
    let is_unchanged = |(id, stamp): (&String, &String)| {
        let run = runs_by_id.get(id);
        run.is_some_and(|run| summaries.stamp(&run.folder).is_ok_and(|now| now == *stamp))
    };
    let mut outdated = racks.to_vec();
    outdated.retain(|rack| {
        let standing = kept.get(*rack);
        standing.is_none_or(|kept| !kept.evidence.iter().all(is_unchanged))
    });

    let mut fresh = HashMap::new();
    if !outdated.is_empty() {
        let wanted: HashSet<&Name> = outdated.iter().copied().collect();
        let mut relevant = Vec::from_iter(&runs);
        relevant.retain(|run| run.racks.iter().any(|rack| wanted.contains(rack)));
        let folders = relevant.iter().map(|run| run.folder.clone()).collect();
        let summaries = &summaries;
        for standing in standings(
            site,
            inventory,
            &outdated,
            required,
            folders,
            Some(summaries),
        )? {
            let rack = standing.name.clone();
            kept.remove(&rack);
            if !standing.unreadable.is_empty() {
                fresh.insert(rack, standing);
                continue;
            }
            let mut evidence = BTreeMap::new();
            for run in &relevant {
                if run.racks.contains(&rack) && summaries.was_used(&run.folder.id) {
                    evidence.insert(run.folder.id.clone(), summaries.stamp(&run.folder)?);
                }
            }
            let key = keys.remove(&rack).unwrap_or_default();
            let to_keep = KeptStanding {
                key,
                evidence,
                standing,
            };
            kept.insert(rack, to_keep);
        }
        store.save_summary(file, &kept);
    }

    fresh.extend(kept.into_iter().map(|(rack, kept)| (rack, kept.standing)));
    Ok(racks
        .iter()
        .filter_map(|rack| fresh.remove(*rack))
        .collect())
}

/// Tells this inventory from the others that share the state folder.
///
/// The keys hold paths as the user gave them. Each way of naming the site therefore has a file of its
/// own, or colleagues who work in different folders would keep outdating each other's standings.
fn file_name(inventory: &Inventory, required: Option<&RequiredPlaybook>) -> String {
    let path = inventory
        .path
        .as_ref()
        .and_then(|it| it.canonicalize().ok());
    let path = path.unwrap_or_default();
    let playbook = required.map_or("", |required| &required.argument);
    let naming = format!("{} {} {playbook}", path.display(), inventory.label);
    sha256(naming.as_bytes())[..NAME_DIGITS].to_owned()
}

/// The key of every rack of the inventory.
fn rack_keys<'a>(
    store: &Store,
    inventory: &'a Inventory,
    required: Option<&RequiredPlaybook>,
    runs: &[IndexedRun<'a>],
    program: &str,
) -> Result<HashMap<&'a Name, String>> {
    let now = Timestamp::now();
    let of_site = site_digest(inventory, required, program)?;
    let own_digests = own_digests(store, inventory, now)?;
    let mut inputs: HashMap<&Name, String> = HashMap::new();
    for (&rack, own) in &own_digests {
        inputs.insert(rack, format!("{of_site} {own}"));
    }
    for run in runs {
        let expired = run.expiries.iter().filter(|expiry| **expiry < now).count();
        let mut of_run = format!("{} {} {expired}", run.folder.id, run.stamp);
        // A test of several racks is voided, waived and repeated by what happens in any of them.
        if run.is_acceptance {
            of_run.extend(run.racks.iter().map(|rack| own_digests[rack].as_str()));
        }
        let of_run = sha256(of_run.as_bytes());
        for rack in &run.racks {
            inputs.entry(rack).or_default().push_str(&of_run);
        }
    }
    let inputs = inputs.into_iter();
    Ok(inputs
        .map(|(rack, inputs)| (rack, sha256(inputs.as_bytes())))
        .collect())
}

/// A digest of what bears on every rack.
fn site_digest(
    inventory: &Inventory,
    required: Option<&RequiredPlaybook>,
    program: &str,
) -> Result<String> {
    let baselines = inventory.baselines.iter();
    let baselines = baselines.map(|(label, file)| (label, &file.source.sha256));
    let required = required.map(|it| json!([it.name, it.argument, it.playbook.source.sha256]));
    let names = inventory.devices.iter().map(|device| &device.name);
    digest(&(
        program,
        Vec::from_iter(baselines),
        &inventory.registry,
        required,
        Vec::from_iter(names),
    ))
}

/// For each rack, a digest of its entries in the inventory, its journals, its parts, its waivers
/// and its attestations.
fn own_digests<'a>(
    store: &Store,
    inventory: &'a Inventory,
    now: Timestamp,
) -> Result<HashMap<&'a Name, String>> {
    let all_waivers = store.waivers()?;
    let mut waivers: HashMap<&Name, Vec<(&Waiver, bool)>> = HashMap::new();
    for waiver in &all_waivers {
        let has_expired = waiver.granted.expires < now;
        let of_place = waivers.entry(&waiver.place).or_default();
        of_place.push((waiver, has_expired));
    }
    let all_attestations = store.attestations(&RackMembers::of_devices(&inventory.devices))?;
    let mut attestations: HashMap<&Name, Vec<&Attestation>> = HashMap::new();
    for attestation in &all_attestations {
        let of_rack = attestations.entry(&attestation.rack).or_default();
        of_rack.push(attestation);
    }
    let mut racks: IndexMap<&Name, Vec<&Device>> = IndexMap::new();
    for device in &inventory.devices {
        for rack in device.racks() {
            racks.entry(rack).or_default().push(device);
        }
    }

    let digest_of = |(rack, devices): (&'a Name, Vec<&Device>)| {
        let mut of_devices = Vec::new();
        for device in devices {
            let stamp = store.device_stamp(&device.name)?;
            of_devices.push((device, stamp, waivers.get(&device.name)));
        }
        let inputs = (of_devices, waivers.get(rack), attestations.get(rack));
        Ok((rack, digest(&inputs)?))
    };
    let racks = Vec::from_iter(racks);
    racks.into_par_iter().map(digest_of).collect()
}

fn digest(inputs: &impl Serialize) -> Result<String> {
    let bytes = serde_json::to_vec(inputs).map_err(AppError::internal)?;
    Ok(sha256(&bytes))
}
