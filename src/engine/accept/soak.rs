//! Runs a soak stage: reads the error counters, loads the nodes while their racks' BMCs are
//! watched, and reads the counters again.

use std::sync::Arc;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::halt::Halt;
use super::rounds::{RackHalts, Rounds};
use super::watcher::BmcWatcher;
use crate::engine::collect::{COUNTER_PROBES, Collection};
use crate::engine::shared::Engine;
use crate::model::evidence::Via;
use crate::model::name::Name;
use crate::run::Run;
use crate::store::{RunFolder, SOAK_COUNTER_CHECKS, StoreError};

/// Runs what remains of a soak.
pub async fn run(engine: &Arc<Engine>, rounds: Rounds<'_>) -> Result<(), StoreError> {
    let before = rounds.runner.folder.subfolder("before");
    let after = rounds.runner.folder.subfolder("after");
    let mut counted = rounds.run.narrowed(SOAK_COUNTER_CHECKS);
    counted.devices.retain(|device| {
        rounds
            .tests
            .iter()
            .any(|test| test.cohort.node(&device.name).is_some())
    });

    // The counters of a node that gets more load must be read again when that load has ended.
    let to_load: Vec<Name> = rounds
        .next_trials()
        .into_iter()
        .flat_map(|trial| trial.nodes)
        .collect();
    for node in &to_load {
        after.remove_evidence(node, Via::Ssh)?;
    }
    read_counters(engine, counted.clone(), before).await?;
    load_while_watching(engine, rounds, &to_load).await?;
    read_counters(engine, counted, after).await
}

/// Reads the counters of the nodes whose evidence `folder` lacks.
async fn read_counters(
    engine: &Arc<Engine>,
    run: Run,
    folder: RunFolder,
) -> Result<(), StoreError> {
    let collection = Collection {
        probes: COUNTER_PROBES,
        ..Collection::new(run, folder)
    };
    engine.collect(collection).await?;
    Ok(())
}

/// Runs the load, and watches every targeted device in the racks of the nodes `to_load`.
async fn load_while_watching(
    engine: &Engine,
    rounds: Rounds<'_>,
    to_load: &[Name],
) -> Result<(), StoreError> {
    let run = rounds.run;
    let folder = rounds.runner.folder;
    let mut halts = RackHalts::new();
    for rack in to_load.iter().filter_map(|node| run.rack_of(node)) {
        halts.entry(rack).or_insert_with(|| Halt::new(&engine.stop));
    }
    let mut watchers = Vec::new();
    for device in &run.devices {
        if let Some(halt) = halts.get(&device.rack) {
            watchers.push(BmcWatcher::new(engine, run, device, halt, folder)?);
        }
    }
    // A rack that is leaking already is halted here, before any load starts.
    for checked in join_all(watchers.iter_mut().map(BmcWatcher::check_before_load)).await {
        checked?;
    }

    let load_ended = CancellationToken::new();
    let load = async {
        let _ends_the_watch = load_ended.clone().drop_guard();
        rounds.run_all(&halts, None).await
    };
    let watches = join_all(
        watchers
            .iter_mut()
            .map(|watcher| watcher.watch_until(&load_ended)),
    );
    let (loaded, watched) = tokio::join!(load, watches);
    loaded?;
    watched.into_iter().collect()
}
