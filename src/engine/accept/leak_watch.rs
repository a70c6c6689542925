//! Watches the racks that are under load, from one stage to the next.

use std::collections::HashMap;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::rounds::RackHalts;
use super::watcher::{BmcMemory, BmcWatcher, WatchedStage};
use crate::acceptance::AcceptanceState;
use crate::acceptance::watch::WatchScope;
use crate::acceptance::watch_list::WatchList;
use crate::config::device::Device;
use crate::model::evidence::Via;
use crate::model::name::{Name, Role};
use crate::store::StoreError;

/// What the stages of a run have learnt of its BMCs so far.
pub struct LeakWatch<'a> {
    list: &'a WatchList,
    memory: HashMap<Name, BmcMemory>,
}

/// The watch on every BMC in the racks that one stage loads.
pub struct StageWatch<'a> {
    watchers: Vec<BmcWatcher<'a>>,
}

impl<'a> LeakWatch<'a> {
    pub fn new(list: &'a WatchList) -> Self {
        Self {
            list,
            memory: HashMap::new(),
        }
    }

    /// The devices that are watched without being targets.
    pub fn untargeted(&self) -> &'a [Device] {
        &self.list.untargeted
    }

    /// Looks at every BMC in the racks of `halts`, and at their CDUs, and halts each rack that must
    /// get no load.
    pub async fn begin<'s>(
        &mut self,
        stage: WatchedStage<'s>,
        halts: &'s RackHalts<'_>,
        state: &AcceptanceState<'_>,
    ) -> Result<StageWatch<'s>, StoreError>
    where
        'a: 's,
    {
        let mut watchers = Vec::new();
        for device in stage.run.devices.iter().chain(&self.list.untargeted) {
            let racks = device.dependent_racks().iter();
            let halts: Vec<_> = racks
                .filter_map(|rack| Some((rack, halts.get(rack)?)))
                .collect();
            let has_nothing_to_show =
                device.role == Role::Pdu && stage.scope == WatchScope::LeakDetectors;
            if halts.is_empty() || has_nothing_to_show {
                continue;
            }
            let memory = self.take_memory(stage, device, state);
            let has_password = !self.list.without_password.contains(&device.name);
            let can_be_read = device.has(Via::Bmc) && has_password;
            watchers.push(BmcWatcher::new(stage, device, can_be_read, halts, memory)?);
        }
        for checked in join_all(watchers.iter_mut().map(BmcWatcher::check_before_load)).await {
            checked?;
        }
        let known: Vec<_> = watchers.iter().filter_map(BmcWatcher::knowledge).collect();
        for watcher in &mut watchers {
            watcher.stop_if_blind(&known)?;
        }
        Ok(StageWatch { watchers })
    }

    /// What the last stage learnt of a device's BMC, or else what is known without a reading.
    fn take_memory(
        &mut self,
        stage: WatchedStage<'_>,
        device: &Device,
        state: &AcceptanceState<'_>,
    ) -> BmcMemory {
        if let Some(memory) = self.memory.remove(&device.name) {
            return memory;
        }
        let has_detectors = if device.role == Role::Pdu {
            Some(false)
        } else if self.list.leaked_before.contains(&device.name) {
            Some(true)
        } else if stage.run.has_target(&device.name) {
            state.has_leak_detectors(device)
        } else {
            // The site may have no way to this BMC, so it counts only once it has answered.
            None
        };
        BmcMemory::new(has_detectors)
    }

    /// Keeps what a stage's watch has learnt, for the next stage.
    pub fn end(&mut self, watch: StageWatch<'_>) {
        self.memory
            .extend(watch.watchers.into_iter().map(BmcWatcher::into_memory));
    }
}

impl StageWatch<'_> {
    /// Runs `load`, and reads the BMCs while it runs and once more when it has ended.
    pub async fn during(
        &mut self,
        load: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), StoreError> {
        let load_ended = CancellationToken::new();
        let load = async {
            let _ends_the_watch = load_ended.clone().drop_guard();
            load.await
        };
        let watchers = self.watchers.iter_mut();
        let watches = join_all(watchers.map(|watcher| watcher.watch_until(&load_ended)));
        let (loaded, watched) = tokio::join!(load, watches);
        loaded?;
        watched.into_iter().collect()
    }
}
