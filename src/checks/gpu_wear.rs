//! The checks of lasting damage to a GPU: worn memory, and a corrupt infoROM.
//!
//! Such a GPU still works, so both checks only warn. But no reset cures it, and a buyer should know
//! before accepting it.

use super::gpu::{is_reported, judge_each_gpu, judge_unreported_feature, unreported};
use super::gpu_health::must_count_errors;
use super::judged::{Judged, findings_or};
use super::target::Target;
use crate::facts::host::nvidia_smi::{SmiField, SmiGpu, Wear};
use crate::model::finding::Finding;
use crate::model::location::Part;
use crate::model::reading::Reading;
use crate::model::text::count;

/// One count that grows as a GPU's memory wears.
struct WearSign {
    field: fn(&Wear) -> &SmiField<u64>,
    /// The count at which the check warns.
    warns_at: u64,
    /// What is counted, and the words that follow it in a finding.
    noun: &'static str,
    detail: &'static str,
}

/// A few errors and remapped rows are normal in a GPU's life, and are what the spare rows are for.
/// A bank has eight spares, and the next bad row in a bank with none is a failed remap.
const SIGNS: &[WearSign] = &[
    WearSign {
        field: |wear| &wear.uncorrectable_errors,
        warns_at: 10,
        noun: "uncorrectable error",
        detail: "in its life",
    },
    WearSign {
        field: |wear| &wear.correctable_errors,
        warns_at: 1_000_000,
        noun: "correctable error",
        detail: "in its life",
    },
    WearSign {
        field: |wear| &wear.rows_remapped_for_uncorrectable,
        warns_at: 8,
        noun: "row",
        detail: "remapped after uncorrectable errors",
    },
    WearSign {
        field: |wear| &wear.rows_remapped_for_correctable,
        warns_at: 64,
        noun: "row",
        detail: "remapped after correctable errors",
    },
    WearSign {
        field: |wear| &wear.banks_with_no_spare,
        warns_at: 1,
        noun: "bank",
        detail: "with no spare row",
    },
    WearSign {
        field: |wear| &wear.banks_with_one_spare,
        warns_at: 1,
        noun: "bank",
        detail: "with one spare row",
    },
    // A GPU can retire about 64 pages.
    WearSign {
        field: |wear| &wear.retired_pages,
        warns_at: 30,
        noun: "page",
        detail: "retired",
    },
];

/// `gpu.wear`: no GPU's memory has had many errors in its life, or is running out of spare rows.
pub fn wear(target: &Target<'_>) -> Judged {
    judge_each_gpu(target, |gpu| judge_wear(target, gpu))
}

fn judge_wear(target: &Target<'_>, gpu: &SmiGpu) -> Reading<Finding> {
    let mut signs = Vec::new();
    for sign in SIGNS {
        if let Ok(Some(number)) = *(sign.field)(&gpu.wear)
            && number >= sign.warns_at
        {
            let number = usize::try_from(number).unwrap_or(usize::MAX);
            signs.push(format!("{} {}", count(number, sign.noun), sign.detail));
        }
    }
    if !signs.is_empty() {
        let remedy = "ask the vendor to run NVIDIA's field diagnostic, or to replace the GPU";
        let finding = Finding::warn("the GPU's memory is worn", remedy);
        return Ok(finding.observed(signs.join("; ")));
    }

    for sign in SIGNS {
        (sign.field)(&gpu.wear).as_ref()?;
    }
    if reports_wear(gpu) {
        return Ok(Finding::pass("no GPU's memory is worn"));
    }
    let what = "the wear of the memory";
    if gpu.ecc == Ok(Some(false)) {
        Ok(Finding::skipped("ECC is off; see gpu.modes"))
    } else if must_count_errors(target, gpu) {
        Err(unreported(what))
    } else {
        judge_unreported_feature(target, gpu, what, reports_wear)
    }
}

/// Whether the GPU gives any figure for its whole life. Which ones it has depends on its age.
fn reports_wear(gpu: &SmiGpu) -> bool {
    let has_count = SIGNS
        .iter()
        .any(|sign| is_reported((sign.field)(&gpu.wear)));
    has_count || is_reported(&gpu.sram_threshold_exceeded)
}

/// `gpu.inforom`: no GPU's infoROM is corrupt.
pub fn inforom(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let mut problems = Vec::new();
    for warning in host.inforom_warnings.as_ref()? {
        let mut finding = Finding::warn(
            "a GPU's infoROM is corrupt, so its record of errors and repairs cannot be trusted",
            "power-cycle the host; if the warning stays, ask the vendor to reflash or replace the \
             GPU",
        );
        if let Some(address) = warning.address {
            let mut gpus = host.smi.iter().flat_map(|smi| &smi.gpus);
            let gpu = gpus.find(|gpu| gpu.address == Some(address));
            finding = finding
                .subject(gpu.map_or(address.to_string(), SmiGpu::label))
                .at(Part::GpuAt(address.to_string()));
        }
        problems.push(finding.observed(&warning.text));
    }
    findings_or(problems, Finding::pass("no GPU's infoROM is corrupt"))
}

#[cfg(test)]
mod tests {
    use crate::checks::fake_host::FakeHost;
    use crate::facts::host::{inforom, nvidia_smi};

    #[test]
    fn an_inforom_warning_that_only_the_plain_command_prints_is_found() {
        let mut host = FakeHost::new();
        let report = include_str!("../../tests/fixtures/tool-output/sound.xml");
        let script = include_str!("../../tests/fixtures/tool-output/nvidia-smi-inforom.sh");
        host.write("bin/sound.xml", report);
        host.install_script("nvidia-smi", script);
        host.run(&nvidia_smi::PROBE);
        host.run(&inforom::PROBE);
        assert_eq!(host.worst_status("gpu.inforom", ""), "warn");
    }
}
