//! Xids and SXids since boot.

use super::{Judged, Target, or_pass};
use crate::config::baseline::{XidAction, XidRules};
use crate::facts::host::kernel_log::Xid;
use crate::model::finding::{Finding, Status};
use crate::model::text::{count, list};
use crate::platform::xid::{Class, classify, classify_switch};

pub fn class_of(xid: &Xid, rules: &XidRules) -> Class {
    let ours = if xid.switch {
        classify_switch(xid.code, xid.fatal)
    } else {
        classify(xid.code, xid.fatal)
    };
    Class {
        action: rules
            .get(&xid.code)
            .filter(|_| !xid.switch)
            .copied()
            .unwrap_or(ours.action),
        ..ours
    }
}

pub fn xids(target: &Target<'_>) -> Judged {
    let log = target.host()?.kernel_log.as_ref()?;
    let class = |xid: &Xid| class_of(xid, &target.baseline.gpu.xids);
    let mut by_device: indexmap::IndexMap<&str, Vec<&Xid>> = indexmap::IndexMap::new();
    log.xids
        .iter()
        .for_each(|xid| by_device.entry(&xid.device).or_default().push(xid));

    // One incident logs several codes, so each device gets one finding, for its first of the worst.
    let incidents = by_device.into_iter().filter_map(|(device, xids)| {
        let first_with = |action| xids.iter().find(|xid| class(xid).action == action);
        let (status, worst) = (first_with(XidAction::Fail).map(|xid| (Status::Fail, xid)))
            .or(first_with(XidAction::Warn).map(|xid| (Status::Warn, xid)))?;
        let tally = list(xids.iter().map(|xid| {
            format!(
                "{}Xid {} x{}",
                if xid.switch { "S" } else { "" },
                xid.code,
                xid.times
            )
        }));
        let Class {
            meaning, remedy, ..
        } = class(worst);
        Some(
            Finding::problem(status, meaning, remedy)
                .subject(device)
                .observed(format!("{tally}; {}", worst.first)),
        )
    });
    let peermem = (log.peermem_errors > 0).then(|| {
        Finding::warn(
            "nvidia-peermem has logged errors",
            "rebuild it against the installed OFED, or update the driver",
        )
        .observed(count(log.peermem_errors, "line"))
    });
    or_pass(
        incidents.chain(peermem),
        Finding::pass("no serious Xid since boot"),
    )
}
