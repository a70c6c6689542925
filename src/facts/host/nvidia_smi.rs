//! Reads the driver and the GPUs from `nvidia-smi -q -x`.
//!
//! The tags change from one driver to the next, so a value is taken from whichever tag exists.

use std::ops::RangeInclusive;

use roxmltree::{Document, Node, ParsingOptions};

use super::lspci::PciAddress;
use super::outputs::ProbeOutputs;
use super::probe::{Lane, NVIDIA_SMI_ID, Probe};
pub use super::smi_details::{Attachment, NvlinkPeer, Tunable, Tuning, Wear};
use super::smi_details::{attachment, tuning, uncorrectable_total, wear};
use super::smi_reports::after_last_report;
pub use super::smi_reports::reports;
pub use super::smi_xml::SmiField;
use super::smi_xml::{Element, says_gpu_is_lost};
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::excerpt;
use crate::model::units::{Celsius, Watts};

/// What to install for any probe that runs nvidia-smi.
pub(super) const TOOL: &str = "the NVIDIA driver's nvidia-smi";

/// Prints everything that the driver knows about each GPU, as XML.
pub static PROBE: Probe = Probe::new(NVIDIA_SMI_ID, "nvidia-smi -q -x")
    .needs_tool(TOOL)
    .lane(Lane::Gpu);

/// Limits the memory that a huge document can take.
const MOST_XML_NODES: u32 = 1_000_000;

/// Exit statuses that are not nvidia-smi's own: the shell's (124 to 127), and those of signals.
const FOREIGN_STATUSES: RangeInclusive<i32> = 124..=254;

/// The values of a fabric health field that mean that all is well.
const HEALTHY_FABRIC_VALUES: &[&str] = &["Healthy", "Full", "False", "None", "Connected"];

/// Everything that nvidia-smi reports.
#[derive(Debug)]
pub struct SmiReport {
    /// The driver's version.
    pub driver: String,
    /// The newest CUDA that the driver can run. It need not be installed.
    pub cuda: Option<String>,
    /// How many GPUs the driver counts. It may describe fewer.
    pub attached: usize,
    pub gpus: Vec<SmiGpu>,
}

/// One GPU, as nvidia-smi describes it.
#[derive(Debug)]
pub struct SmiGpu {
    /// Its position in nvidia-smi's output, from 0.
    pub index: usize,
    pub address: Option<PciAddress>,
    /// The number in its device file, `/dev/nvidiaN`. It need not be the same as `index`.
    pub minor_number: Option<u64>,
    /// The number of its place on the baseboard, which is not in the order of `index`.
    pub module_id: Option<u64>,
    /// In a rack-scale system, the slot of the rack that its tray is in.
    pub tray_slot: Option<u32>,
    /// The text, such as `GPU is lost`, that nvidia-smi prints in place of this GPU's values.
    pub lost: Option<String>,
    /// Its product name.
    pub model: SmiField<String>,
    pub serial: SmiField<String>,
    pub uuid: SmiField<String>,
    /// The version of its VBIOS.
    pub vbios: SmiField<String>,
    pub temperature: SmiField<Celsius>,
    /// Its power draw, in watts.
    pub power_draw: SmiField<f64>,
    /// Whether persistence mode is on.
    pub persistence: SmiField<bool>,
    /// Whether ECC is on.
    pub ecc: SmiField<bool>,
    /// Whether MIG mode is on.
    pub mig: SmiField<bool>,
    /// The count of uncorrectable memory errors since the driver loaded.
    pub uncorrectable: SmiField<u64>,
    /// The count of uncorrectable memory errors in the GPU's whole life.
    pub ever_uncorrectable: Option<u64>,
    /// Whether its SRAM errors have passed NVIDIA's threshold for returning the GPU.
    pub sram_threshold_exceeded: SmiField<bool>,
    /// Whether a remapped row or a retired page waits for a reset.
    pub remap_pending: SmiField<bool>,
    /// Whether it has bad memory that it could not replace.
    pub remap_failed: SmiField<bool>,
    /// Whether the repair of a memory channel or a TPC waits for a reset.
    pub repair_pending: SmiField<bool>,
    /// What the driver asks for, such as `Reset`. It is the text `None` if the GPU needs nothing.
    pub recovery_action: SmiField<String>,
    /// The active reasons for lowered clocks, such as `gpu_idle`.
    pub clock_reasons: SmiField<Vec<String>>,
    /// From `P0`, the fastest, downwards.
    pub performance_state: SmiField<String>,
    pub power_limit: SmiField<Watts>,
    /// The current number of PCIe lanes.
    pub link_width: SmiField<u64>,
    /// The most PCIe lanes that it can use.
    pub best_width: SmiField<u64>,
    /// The current PCIe generation.
    pub link_generation: SmiField<u64>,
    /// How many PCIe packets have been sent again since the GPU was reset.
    pub replays: SmiField<u64>,
    /// The highest PCIe generation that the GPU and its slot both support.
    pub best_generation: SmiField<u64>,
    pub fabric: FabricRegistration,
    /// The names of the processes that compute on it. A display server does not count.
    pub processes: Vec<String>,
    /// Whether nvidia-smi gave a list of processes. If not, an empty `processes` means nothing.
    pub lists_processes: bool,
    pub attachment: Attachment,
    pub tuning: Tuning,
    pub wear: Wear,
}

/// A GPU's registration with the NVLink fabric.
#[derive(Debug)]
pub struct FabricRegistration {
    /// How far the registration has got, such as `Completed`.
    pub state: SmiField<String>,
    /// The result of the registration, such as `Success`.
    pub status: SmiField<String>,
    /// The UUID of the NVLink domain.
    pub cluster: SmiField<String>,
    /// The id of the group of GPUs in that domain that can reach one another.
    pub clique: SmiField<String>,
    /// Each health field that reports a problem, with its value.
    pub problems: Vec<String>,
}

impl SmiGpu {
    /// What findings call it, such as `GPU 3`.
    pub fn label(&self) -> String {
        format!("GPU {}", self.index)
    }
}

/// Reads nvidia-smi's report. A failure with no other known cause is blamed on the driver.
pub fn read(outputs: &ProbeOutputs<'_>) -> Reading<SmiReport> {
    // When one GPU is faulty, nvidia-smi exits with an error but may still describe the others.
    let report = outputs.parsed_despite_failure(&PROBE, parse_only_report);
    let report = report.flatten();
    report.map_err(|unread| unread.or_because(Cause::Driver))
}

/// nvidia-smi's exit status and message, if it ran and reported an error of its own.
pub fn error(outputs: &ProbeOutputs<'_>) -> Option<(i32, String)> {
    let exit = outputs.exit(&PROBE).ok()?;
    if exit.status == 0 || FOREIGN_STATUSES.contains(&exit.status) {
        return None;
    }
    let message = match after_last_report(exit.stdout) {
        Some(after_xml) => excerpt(&format!("{after_xml} {}", exit.stderr)),
        None => exit.error_message(),
    };
    Some((exit.status, message))
}

/// Parses output that should hold one report. Of several, none can stand for the host.
fn parse_only_report(text: &str) -> Option<Reading<SmiReport>> {
    match reports(text).as_slice() {
        [] => None,
        [only] => parse(only).map(Ok),
        several => {
            let why = format!("nvidia-smi's output holds {} reports", several.len());
            let remedy = "check that `nvidia-smi` on the host is NVIDIA's program, not a wrapper";
            Some(Err(Unread::new(why).remedy(remedy)))
        }
    }
}

fn parse(xml: &str) -> Option<SmiReport> {
    let options = ParsingOptions {
        nodes_limit: MOST_XML_NODES,
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(xml, options).ok()?;
    let root = document.root_element();

    let log = Element::new(root);
    let attached = log.at("attached_gpus").integer().unwrap_or(None)?;
    let gpu_nodes = root.children().filter(|node| node.has_tag_name("gpu"));
    Some(SmiReport {
        driver: version(log.at("driver_version")).or(version(log.at("kmd_version")))?,
        cuda: version(log.at("cuda_version")).or(version(log.at("cuda_umd_version"))),
        attached: attached.try_into().ok()?,
        gpus: gpu_nodes
            .enumerate()
            .map(|(index, node)| gpu(index, node))
            .collect(),
    })
}

/// The first word of an element, since a note may follow a version.
fn version(element: Element<'_, '_>) -> Option<String> {
    let text = element.text_if_known()?;
    text.split_whitespace().next().map(str::to_owned)
}

fn gpu(index: usize, node: Node<'_, '_>) -> SmiGpu {
    let gpu = Element::new(node);
    let ecc = gpu.at("ecc_errors");
    let link = gpu.at("pci/pci_gpu_link_info");
    let clock_reasons = gpu
        .at("clocks_event_reasons")
        .or(gpu.at("clocks_throttle_reasons"));
    let power_limit = gpu
        .at("gpu_power_readings/current_power_limit")
        .or(gpu.at("power_readings/power_limit"));
    let power_draw = gpu
        .at("gpu_power_readings/instant_power_draw")
        .or(gpu.at("gpu_power_readings/power_draw"))
        .or(gpu.at("power_readings/power_draw"));
    let module_id = gpu.at("platformInfo/module_id").or(gpu.at("gpu_module_id"));
    let tray_slot = gpu.at("platformInfo/slot_number").integer().unwrap_or(None);
    SmiGpu {
        index,
        address: node.attribute("id").and_then(|id| id.parse().ok()),
        minor_number: gpu.at("minor_number").integer().unwrap_or(None),
        module_id: module_id.integer().unwrap_or(None),
        tray_slot: tray_slot.and_then(|slot| slot.try_into().ok()),
        lost: lost_message(node),
        model: gpu.at("product_name").text(),
        serial: gpu.at("serial").text(),
        uuid: gpu.at("uuid").text(),
        vbios: gpu.at("vbios_version").text(),
        temperature: gpu.at("temperature/gpu_temp").quantity(Celsius),
        power_draw: power_draw.number(),
        persistence: gpu.at("persistence_mode").flag(),
        ecc: gpu.at("ecc_mode/current_ecc").flag(),
        mig: gpu.at("mig_mode/current_mig").flag(),
        uncorrectable: uncorrectable_total(ecc.at("volatile")),
        ever_uncorrectable: uncorrectable_total(ecc.at("aggregate")).unwrap_or(None),
        sram_threshold_exceeded: ecc.at("aggregate/sram_threshold_exceeded").flag(),
        remap_pending: either_flag(
            gpu.at("remapped_rows/remapped_row_pending"),
            gpu.at("retired_pages/pending_retirement"),
        ),
        remap_failed: either_flag(
            gpu.at("remapped_rows/remapped_row_failure"),
            ecc.at("unrepairable_memory"),
        ),
        repair_pending: either_flag(
            ecc.at("channel_repair_pending"),
            ecc.at("tpc_repair_pending"),
        ),
        recovery_action: recovery_action(gpu),
        clock_reasons: active_clock_reasons(clock_reasons),
        performance_state: gpu.at("performance_state").text(),
        power_limit: power_limit.quantity(Watts),
        link_width: link.at("link_widths/current_link_width").integer(),
        best_width: link.at("link_widths/max_link_width").integer(),
        link_generation: link.at("pcie_gen/current_link_gen").integer(),
        replays: gpu.at("pci/replay_counter").integer(),
        best_generation: link.at("pcie_gen/max_link_gen").integer(),
        fabric: fabric(gpu.at("fabric")),
        processes: compute_processes(gpu.at("processes")),
        lists_processes: gpu.at("processes").is_list(),
        attachment: attachment(gpu),
        tuning: tuning(gpu),
        wear: wear(gpu),
    }
}

fn lost_message(gpu: Node<'_, '_>) -> Option<String> {
    let mut texts = gpu
        .descendants()
        .filter(|node| node.is_element() && !node.has_tag_name("process_name"))
        .filter_map(|node| node.text());
    let message = texts.find(|text| says_gpu_is_lost(text))?;
    Some(message.trim().into())
}

fn compute_processes(list: Element<'_, '_>) -> Vec<String> {
    let mut names = Vec::new();
    for process in list.children() {
        let is_graphics_only = process.at("type").text_if_known().as_deref() == Some("G");
        if is_graphics_only {
            continue;
        }
        let name = process.at("process_name").text_if_known();
        let pid = process.at("pid").text_if_known();
        names.push(name.or(pid).unwrap_or_else(|| "unnamed".into()));
    }
    names
}

/// Whether either flag is set. `None` only if neither is reported.
fn either_flag(first: Element<'_, '_>, second: Element<'_, '_>) -> SmiField<bool> {
    let flags = [first.flag(), second.flag()];
    if flags.contains(&Ok(Some(true))) {
        return Ok(Some(true));
    }
    let [first, second] = flags;
    Ok(first?.or(second?))
}

/// The recovery action. An older driver reports only whether a reset is needed.
fn recovery_action(gpu: Element<'_, '_>) -> SmiField<String> {
    if let Some(action) = gpu.at("gpu_recovery_action").text()? {
        return Ok(Some(action));
    }
    let status = gpu.at("gpu_reset_status");
    let needs_reset = either_flag(
        status.at("reset_required"),
        status.at("drain_and_reset_recommended"),
    )?;
    Ok(match needs_reset {
        Some(true) => Some("Reset".into()),
        Some(false) => Some("None".into()),
        None => None,
    })
}

/// The names of the active reasons for lowered clocks.
///
/// An empty list means "not slowed", so it is given only if the GPU reports on hardware slowdown.
fn active_clock_reasons(reasons: Element<'_, '_>) -> SmiField<Vec<String>> {
    let mut active = Vec::new();
    let mut reports_hw_slowdown = false;
    for reason in reasons.children() {
        // A tag is, for example, `clocks_event_reason_hw_slowdown`.
        let tag = reason.tag();
        let name = tag.split_once("_reason_").map_or(tag, |(_, name)| name);
        let Some(is_active) = reason.flag()? else {
            continue;
        };
        if name == "hw_slowdown" {
            reports_hw_slowdown = true;
        }
        if is_active {
            active.push(name.to_owned());
        }
    }
    // The element may hold an error message in place of its children.
    reasons.text()?;

    if active.is_empty() && !reports_hw_slowdown {
        return Ok(None);
    }
    Ok(Some(active))
}

fn fabric(fabric: Element<'_, '_>) -> FabricRegistration {
    FabricRegistration {
        state: fabric.at("state").text(),
        status: registration_status(fabric),
        cluster: fabric.at("clusterUuid").text(),
        clique: fabric.at("cliqueId").text(),
        problems: fabric_problems(fabric.at("health")),
    }
}

/// The result of a registration. It is an NVML status, so once the state has been read, `Unknown
/// Error` is how the registration ended, and not a failure to read it.
fn registration_status(fabric: Element<'_, '_>) -> SmiField<String> {
    let status = fabric.at("status");
    let has_state = fabric.at("state").text_if_known().is_some();
    match status.error() {
        Some(error @ "Unknown Error") if has_state => Ok(Some(error.into())),
        _ => status.text(),
    }
}

/// Describes each health field that is unreadable, or has a value that is not known to be healthy.
fn fabric_problems(health: Element<'_, '_>) -> Vec<String> {
    let mut problems = Vec::new();
    for field in health.children() {
        // This field describes the configuration, so `True` is not a problem here.
        if field.tag() == "partition_assigned" {
            continue;
        }
        match field.text() {
            Ok(Some(value)) if !HEALTHY_FABRIC_VALUES.contains(&value.as_str()) => {
                problems.push(format!("{} {value}", field.tag()));
            }
            Ok(_) => {}
            Err(unread) => problems.push(unread.why),
        }
    }
    problems
}
