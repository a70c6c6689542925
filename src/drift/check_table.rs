//! The list of drift's checks, and how `--only` and `--skip` choose among them.

use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::text::did_you_mean;

/// Each drift check with its description for `bringup checks`. Findings are listed in this order.
pub static CHECKS: &[(CheckId, &str)] = &[
    (
        check_ids::DRIFT_FIRMWARE,
        "No firmware version changed, unless to its pin or by a journalled update",
    ),
    (
        check_ids::DRIFT_BIOS,
        "No BIOS setting changed, nor secure boot or the TPM, unless to its pin or by a \
         journalled change",
    ),
    (
        check_ids::DRIFT_BMC,
        "The BMC's servers, accounts and protocols are the same, or have reached their pins, where \
         the baseline pins them",
    ),
    (
        check_ids::DRIFT_BOOT_ORDER,
        "The boot order is the same, and no lasting override has appeared",
    ),
    (
        check_ids::DRIFT_SOFTWARE,
        "The OS, the kernel and its command line, the GPU stack, GPU settings and every package \
         are the same, or have reached their pins",
    ),
    (
        check_ids::DRIFT_PARTS,
        "The machine and each of its parts have the same serial, and none is gone",
    ),
    (
        check_ids::DRIFT_SHAPE,
        "The host sees as many threads, GPUs and live drives and as much memory, and ACS is as \
         it was. A PDU has the same circuits and breakers, and a CDU the same pumps",
    ),
    (
        check_ids::DRIFT_LINKS,
        "Each port and NVLink is as it was, or has come up",
    ),
    (
        check_ids::DRIFT_PCIE,
        "Each GPU's, NIC's and drive's PCIe link is as wide as it was",
    ),
    (check_ids::DRIFT_COUNTERS, "No error counter grew"),
    (
        check_ids::DRIFT_PERFORMANCE,
        "No figure that both runs measured is more than 5 % worse",
    ),
    (
        check_ids::DRIFT_ODD,
        "Its firmware, BIOS settings and software match those of most similar devices. It only \
         warns",
    ),
];

/// The id of each drift check, in the order of [`CHECKS`].
pub(super) fn ids() -> impl Iterator<Item = CheckId> {
    CHECKS.iter().map(|(id, _)| *id)
}

/// The ids of the checks that `--only` and `--skip` together leave out.
///
/// Fails if either list holds a word that is not the id of a drift check.
pub fn checks_left_out(only: &[String], skip: &[String]) -> Result<Vec<String>, String> {
    for word in only.iter().chain(skip) {
        if !ids().any(|id| id.as_str() == word) {
            let suggestion = did_you_mean(word, ids().map(CheckId::as_str));
            return Err(format!(
                "drift has no check `{word}` (`bringup checks` lists them){suggestion}"
            ));
        }
    }

    let mut excluded = Vec::new();
    for id in ids().map(|id| id.to_string()) {
        let is_selected = only.is_empty() || only.contains(&id);
        if !is_selected || skip.contains(&id) {
            excluded.push(id);
        }
    }
    Ok(excluded)
}
