//! Finds the nodes whose earlier results say nothing of the platform or the operating system that
//! they have today.

use jiff::Timestamp;

use crate::acceptance::Node;
use crate::app::judge::JudgedRun;
use crate::model::name::{Name, Role};
use crate::plan::journal::ChangeHistory;
use crate::platform::{Fitted, GpuSpec};
use crate::run::Run;
use crate::store::{Store, StoreError};

/// What a node's platform decides about its tests. A count of fans is not among it, since a rerun
/// keeps no preflight.
#[derive(Default, PartialEq)]
struct TestTerms {
    /// For each stage, the name under which it has overrides for the platform.
    entries: Vec<Option<String>>,
    gpu_count: Option<usize>,
    has_rack_nvlink: bool,
    rail_ports: Vec<String>,
    /// Whether a load must be watched by leak detectors.
    has_leak_detectors: bool,
}

impl TestTerms {
    fn of(run: &Run, node: &Node) -> Self {
        let mut terms = Self::default();
        let acceptance = run.acceptance.iter();
        for stage in acceptance.flat_map(|acceptance| &acceptance.playbook.stages) {
            let entry = node.platform_name().and_then(|name| stage.entry_for(name));
            terms.entries.push(entry.map(String::from));
        }
        if let Some(platform) = &node.platform {
            let gpus = platform.gpus.as_ref();
            terms.gpu_count = gpus.and_then(GpuSpec::count);
            terms.has_rack_nvlink = platform.has_rack_nvlink();
            let rails = platform.rails.iter();
            terms.rail_ports = rails.flat_map(|rails| rails.ports.clone()).collect();
            terms.has_leak_detectors = matches!(platform.leak_detectors, Fitted::Count(_));
        }
        terms
    }
}

/// The devices of `run` whose operating system has been installed since the time that `tested`
/// gives for each.
pub(in crate::app) fn reinstalled_nodes(
    store: &Store,
    run: &Run,
    tested: impl Fn(&Name) -> Timestamp,
) -> Result<Vec<Name>, StoreError> {
    let mut names = Vec::new();
    for device in &run.devices {
        let changes = ChangeHistory::new(&store.journal(&device.name).entries()?);
        let tested = tested(&device.name);
        if changes.installs().any(|install| install.touched > tested) {
            names.push(device.name.clone());
        }
    }
    Ok(names)
}

/// The nodes on which `rerun` asks for other tests than `earlier` ran, because of their platform.
/// Both runs have the same devices, in the same order.
pub(super) fn redefined_nodes(earlier: &JudgedRun, rerun: &Run) -> Result<Vec<Name>, StoreError> {
    let terms_in = |run: &Run| {
        let surveyed = earlier.folder.surveyed(run)?;
        let devices = run.devices.iter().zip(&surveyed);
        let nodes = devices.map(|(device, observed)| Node::new(run, device, Some(observed)));
        Ok::<Vec<_>, StoreError>(nodes.map(|node| TestTerms::of(run, &node)).collect())
    };
    let both = terms_in(&earlier.run)?.into_iter().zip(terms_in(rerun)?);
    let mut names = Vec::new();
    for (device, (then, now)) in rerun.devices.iter().zip(both) {
        if device.role == Role::Compute && then != now {
            names.push(device.name.clone());
        }
    }
    Ok(names)
}
