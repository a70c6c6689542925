//! The waves of `provision`: the first node of each image alone, and then the rest in batches.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use crate::model::name::Role;
use crate::plan::change_plan::{ChangePlan, Wave, WaveKind};
use crate::plan::device_plan::DevicePlan;
use crate::plan::outcome::ChangeStatus;

impl ChangePlan {
    /// Takes the first node of each image alone, and then `size` at a time. Nodes whose installs
    /// are already under way go before all others.
    pub fn arrange_installs(&mut self, size: NonZeroUsize) {
        let (resumed, fresh): (Vec<&DevicePlan>, Vec<&DevicePlan>) =
            self.planned().partition(|node| node.resumes.is_some());
        let mut waves = Vec::new();

        if !resumed.is_empty() {
            // If one node is under way and none is installed yet, that node was the canary.
            let mut statuses = self.devices.iter().map(|node| node.outcome.status);
            let is_any_installed = statuses.any(|status| status == ChangeStatus::Unchanged);
            let kind = if resumed.len() == 1 && !is_any_installed {
                WaveKind::Canary
            } else {
                WaveKind::Rollout
            };
            waves.push(Wave::new(kind, Role::Compute, &resumed));
        }

        let mut tried_images: HashSet<_> = resumed.into_iter().map(image_of).collect();
        let mut others = Vec::new();
        for node in fresh {
            if tried_images.insert(image_of(node)) {
                waves.push(Wave::new(WaveKind::Canary, Role::Compute, &[node]));
            } else {
                others.push(node);
            }
        }
        for batch in others.chunks(size.get()) {
            waves.push(Wave::new(WaveKind::Rollout, Role::Compute, batch));
        }
        self.waves = waves;
    }
}

fn image_of(node: &DevicePlan) -> Option<&str> {
    node.install().map(|install| install.image.as_str())
}
