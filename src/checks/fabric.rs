//! GPUs' membership of the NVLink fabric and, on NVL72, of one domain across the rack.

use super::gpu::{each_gpu, required};
use super::pins::disagreement;
use super::target::Rack;
use super::{Judged, Target, one};
use crate::facts::host::nvidia_smi::Gpu;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::name::{Name, Role};
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::{count, list};
use crate::platform::Fabric;

fn kind(target: &Target<'_>) -> Option<Fabric> {
    target.gpus().map(|gpus| gpus.fabric)
}

fn is_nil(uuid: &str) -> bool {
    uuid.bytes().all(|b| b == b'0' || b == b'-')
}

pub fn registration(target: &Target<'_>) -> Judged {
    let spans_rack = kind(target) == Some(Fabric::Rack);
    let must_register = spans_rack || kind(target) == Some(Fabric::Baseboard { registers: true });
    let remedy = match spans_rack {
        true => "check NMX-C on the switch trays and the tray's seating; then reset the GPUs",
        false => "restart nvidia-fabricmanager; if it stays, reset the GPUs",
    };
    each_gpu(target, |gpu| {
        let fabric = &gpu.fabric;
        if !must_register && fabric.state.as_ref()?.is_none() {
            return Ok(Finding::skipped("these GPUs do not register with a fabric"));
        }
        let (state, status) = (
            required(&fabric.state, "the fabric's state")?,
            fabric.status.as_ref()?.as_deref(),
        );
        let observed = format!("{state}, {}", status.unwrap_or("N/A"));
        Ok(
            if (state.as_str(), status) != ("Completed", Some("Success")) {
                let finding = Finding::fail("the GPU has not joined the fabric", remedy)
                    .expected("Completed, Success");
                finding
                    .observed(observed)
                    .explained_by(check_ids::NVLINK_FABRIC_MANAGER)
            } else if !fabric.troubles.is_empty() {
                Finding::fail("the GPU reports its fabric unhealthy", remedy)
                    .expected("Healthy")
                    .observed(list(&fabric.troubles))
            } else if spans_rack && is_nil(required(&fabric.cluster, "the cluster UUID")?) {
                Finding::fail("the GPU is in no NVLink domain", remedy)
                    .expected("a cluster UUID")
                    .observed("all zeros")
            } else {
                Finding::pass("every GPU has joined the fabric").observed(observed)
            },
        )
    })
}

pub fn imex(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    if kind(target) != Some(Fabric::Rack) {
        // With no platform named, it is the GPUs that would have shown an NVL72.
        if target.gpus().is_none() {
            target.smi()?;
        }
        return one(Finding::skipped("only a rack-wide NVLink domain uses IMEX"));
    }
    if let Ok(state) = host.imex_state.as_ref().map(String::as_str)
        && state != "active"
        && host.imex.is_err()
    {
        return one(
            Finding::fail("IMEX is not running", "start nvidia-imex, and enable it")
                .expected("active")
                .observed(state),
        );
    }
    let imex = host.imex.as_ref()?;
    let remedy = "give every tray the same driver and the same /etc/nvidia-imex/nodes_config.cfg, and restart nvidia-imex";
    let unready = list(
        imex.nodes
            .iter()
            .filter(|node| node.state != "READY")
            .map(|node| format!("{} {}", node.address, node.state)),
    );
    // The domain can say UP over a matrix with broken cells.
    let mut broken: Vec<&String> = imex
        .nodes
        .iter()
        .flat_map(|node| &node.connections)
        .filter(|cell| *cell != "C")
        .collect();
    broken.sort();
    broken.dedup();
    let trays = target.rack_slots(Role::Compute).count();
    one(if !unready.is_empty() {
        Finding::fail("IMEX cannot reach every tray", remedy)
            .expected("all READY")
            .observed(unready)
    } else if !broken.is_empty() || imex.domain != "UP" {
        let finding = Finding::fail("IMEX does not connect every pair of trays", remedy)
            .expected("domain UP, every cell C");
        finding.observed(format!(
            "domain {}; cells {}",
            imex.domain,
            if broken.is_empty() {
                "C".into()
            } else {
                list(broken)
            }
        ))
    } else if imex.nodes.len() < trays {
        Finding::fail(
            "the IMEX domain leaves out some of the rack's trays",
            remedy,
        )
        .expected(trays)
        .observed(imex.nodes.len())
    } else {
        Finding::pass("IMEX connects every tray").observed(count(imex.nodes.len(), "tray"))
    })
}

fn domain_of(gpu: &Gpu) -> Reading<String> {
    let unregistered = || Unread::new("a GPU is in no domain").because(Cause::Fabric);
    let cluster = gpu
        .fabric
        .cluster
        .as_ref()?
        .as_ref()
        .filter(|uuid| !is_nil(uuid))
        .ok_or_else(unregistered)?;
    Ok(format!(
        "{cluster} clique {}",
        gpu.fabric
            .clique
            .as_ref()?
            .as_ref()
            .ok_or_else(unregistered)?
    ))
}

pub fn domain(rack: &Rack<'_>) -> Option<(Finding, Vec<Name>)> {
    let compute = rack.of_role(Role::Compute);
    if !compute.iter().any(|tray| kind(tray) == Some(Fabric::Rack)) {
        return None;
    }
    let (trays, without_ssh): (Vec<&Target<'_>>, Vec<_>) =
        compute.iter().partition(|tray| tray.device.ssh.is_some());
    let (mut domains, mut unread) = (Vec::new(), None);
    for tray in &trays {
        let own = tray.smi().and_then(|smi| {
            smi.gpus
                .iter()
                .map(domain_of)
                .collect::<Reading<indexmap::IndexSet<_>>>()
        });
        match own {
            Ok(own) if own.is_empty() => unread = Some(Unread::new("a tray lists no GPU")),
            Ok(own) => domains.push((
                tray.device.name.clone(),
                own.into_iter().collect::<Vec<_>>().join(" and "),
            )),
            Err(why) => unread = Some(why),
        }
    }
    let remedy = "check the NVLink partitions in NMX-C, and that each tray is in the rack that the inventory says";
    let split = domains
        .iter()
        .find(|(_, domain)| domain.contains(" and "))
        .map(|(tray, both)| (vec![tray.clone()], both.clone()));
    if let Some((odd, observed)) = disagreement(domains.clone()).or(split) {
        return Some((
            Finding::fail("the rack is not one NVLink domain", remedy)
                .expected("one domain")
                .observed(observed),
            odd,
        ));
    }
    let finding = match (unread, domains.first()) {
        (Some(unread), _) => unread.into(),
        (None, Some((_, domain))) if rack.has_every(Role::Compute) && without_ssh.is_empty() => {
            Finding::pass("the rack is one NVLink domain").observed(domain)
        }
        (None, _) => Finding::skipped("needs every compute tray of the rack, over SSH"),
    };
    Some((finding, Vec::new()))
}
