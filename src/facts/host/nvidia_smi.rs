//! `nvidia-smi -q -x`. Tags are chosen by which exist, since they change with the driver.

use roxmltree::{Document, Node, ParsingOptions};

use super::lspci::PciAddress;
use super::probe::{Lane, Outputs, Probe, complaint};
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::units::{Celsius, Watts, finite};

pub static PROBE: Probe = Probe::new("nvidia-smi", "nvidia-smi -q -x")
    .from("the NVIDIA driver's nvidia-smi")
    .lane(Lane::Gpu);

/// `Ok(None)` is N/A, or a tag that this driver lacks. It is never zero.
pub type Field<T> = Reading<Option<T>>;

#[derive(Debug)]
pub struct Smi {
    pub driver: String,
    /// The newest CUDA that the driver can run.
    pub cuda: Option<String>,
    pub attached: usize,
    pub gpus: Vec<Gpu>,
}

#[derive(Debug)]
pub struct Gpu {
    pub index: usize,
    pub address: Option<PciAddress>,
    /// What nvidia-smi prints in place of its values.
    pub lost: Option<String>,
    pub model: Field<String>,
    pub serial: Field<String>,
    pub uuid: Field<String>,
    pub vbios: Field<String>,
    pub temperature: Field<Celsius>,
    pub persistence: Field<bool>,
    pub ecc: Field<bool>,
    pub mig: Field<bool>,
    /// Since the driver loaded.
    pub uncorrectable: Field<u64>,
    pub ever_uncorrectable: Option<u64>,
    pub sram_threshold_exceeded: Field<bool>,
    pub remap_pending: Field<bool>,
    pub remap_failed: Field<bool>,
    pub repair_pending: Field<bool>,
    /// `None` when the GPU needs nothing.
    pub recovery_action: Field<String>,
    /// The active reasons for lower clocks, such as `gpu_idle`.
    pub clock_reasons: Field<Vec<String>>,
    pub performance_state: Field<String>,
    pub power_limit: Field<Watts>,
    pub link_width: Field<u64>,
    pub link_generation: Field<u64>,
    /// The best that the GPU and its slot can do together.
    pub best_generation: Field<u64>,
    pub fabric: Fabric,
    /// Those that compute. A display server does not count.
    pub processes: Vec<String>,
}

#[derive(Debug)]
pub struct Fabric {
    pub state: Field<String>,
    pub status: Field<String>,
    pub cluster: Field<String>,
    pub clique: Field<String>,
    /// Each health field that reports trouble, with its value.
    pub troubles: Vec<String>,
}

impl Gpu {
    pub fn label(&self) -> String {
        format!("GPU {}", self.index)
    }
}

pub fn read(outputs: &Outputs<'_>) -> Reading<Smi> {
    // With one GPU in trouble it exits non-zero, and may still describe the others.
    let described = outputs
        .finished(&PROBE)
        .ok()
        .and_then(|(_, output)| parse(&output.stdout));
    let reading = described.map_or_else(|| outputs.parsed(&PROBE, |_| None), Ok);
    reading.map_err(|unread| Unread {
        cause: unread.cause.or(Some(Cause::Driver)),
        ..unread
    })
}

pub fn error(outputs: &Outputs<'_>) -> Option<(i32, String)> {
    // From 124 to 127 the status is the shell's, and above that a signal's.
    let (status, output) = outputs
        .finished(&PROBE)
        .ok()
        .filter(|(status, _)| !matches!(status, 0 | 124..=254))?;
    let outside = output
        .stdout
        .rsplit_once("</nvidia_smi_log>")
        .map(|(_, after)| format!("{after} {}", output.stderr));
    Some((
        status,
        outside.map_or_else(
            || complaint(output),
            |text| crate::model::text::excerpt(&text),
        ),
    ))
}

fn parse(text: &str) -> Option<Smi> {
    const END: &str = "</nvidia_smi_log>";
    // Starting at the root skips warnings, and the DOCTYPE, whose file does not exist.
    let xml = text.get(text.find("<nvidia_smi_log")?..text.rfind(END)? + END.len())?;
    let options = ParsingOptions {
        nodes_limit: 1_000_000,
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(xml, options).ok()?;
    let log = Element(Some(document.root_element()));
    let version = |tag| {
        Some(
            log.at(tag)
                .text()
                .ok()??
                .split_whitespace()
                .next()?
                .to_owned(),
        )
    };
    let gpus = document
        .root_element()
        .children()
        .filter(|node| node.has_tag_name("gpu"));
    Some(Smi {
        driver: version("driver_version").or_else(|| version("kmd_version"))?,
        cuda: version("cuda_version").or_else(|| version("cuda_umd_version")),
        attached: log.at("attached_gpus").whole().ok()??.try_into().ok()?,
        gpus: gpus
            .enumerate()
            .map(|(index, node)| gpu(index, node))
            .collect(),
    })
}

fn gpu(index: usize, node: Node<'_, '_>) -> Gpu {
    let gpu = Element(Some(node));
    let (ecc, link) = (gpu.at("ecc_errors"), gpu.at("pci/pci_gpu_link_info"));
    Gpu {
        index,
        address: node.attribute("id").and_then(|id| id.parse().ok()),
        lost: node
            .descendants()
            .filter_map(|node| node.text())
            .find(|text| is_lost(text))
            .map(|text| text.trim().into()),
        model: gpu.at("product_name").text(),
        serial: gpu.at("serial").text(),
        uuid: gpu.at("uuid").text(),
        vbios: gpu.at("vbios_version").text(),
        temperature: gpu
            .at("temperature/gpu_temp")
            .number()
            .map(|degrees| degrees.map(Celsius)),
        persistence: gpu.at("persistence_mode").flag(),
        ecc: gpu.at("ecc_mode/current_ecc").flag(),
        mig: gpu.at("mig_mode/current_mig").flag(),
        uncorrectable: uncorrectable(ecc.at("volatile")),
        ever_uncorrectable: uncorrectable(ecc.at("aggregate")).ok().flatten(),
        sram_threshold_exceeded: ecc.at("aggregate/sram_threshold_exceeded").flag(),
        remap_pending: any([
            gpu.at("remapped_rows/remapped_row_pending"),
            gpu.at("retired_pages/pending_retirement"),
        ]),
        remap_failed: any([
            gpu.at("remapped_rows/remapped_row_failure"),
            ecc.at("unrepairable_memory"),
        ]),
        repair_pending: any([
            ecc.at("channel_repair_pending"),
            ecc.at("tpc_repair_pending"),
        ]),
        recovery_action: recovery_action(gpu),
        clock_reasons: clock_reasons(
            gpu.at("clocks_event_reasons")
                .or(gpu.at("clocks_throttle_reasons")),
        ),
        performance_state: gpu.at("performance_state").text(),
        power_limit: (gpu
            .at("gpu_power_readings/current_power_limit")
            .or(gpu.at("power_readings/power_limit")))
        .number()
        .map(|watts| watts.map(Watts)),
        link_width: link.at("link_widths/current_link_width").whole(),
        link_generation: link.at("pcie_gen/current_link_gen").whole(),
        best_generation: link.at("pcie_gen/max_link_gen").whole(),
        fabric: fabric(gpu.at("fabric")),
        processes: processes(gpu.at("processes")),
    }
}

fn processes(list: Element<'_, '_>) -> Vec<String> {
    let word = |process: Element<'_, '_>, tag| process.at(tag).text().ok().flatten();
    let computing = list
        .children()
        .map(|(_, process)| process)
        .filter(|process| word(*process, "type").as_deref() != Some("G"));
    computing
        .map(|process| {
            word(process, "process_name")
                .or(word(process, "pid"))
                .unwrap_or_else(|| "unnamed".into())
        })
        .collect()
}

/// Whether this output shows anything computing.
pub fn shows_work(text: &str) -> bool {
    parse(text).is_some_and(|smi| smi.gpus.iter().any(|gpu| !gpu.processes.is_empty()))
}

fn is_lost(text: &str) -> bool {
    text.contains("GPU is lost") || text.contains("GPU requires reset")
}

/// True if any is; None only if none is reported.
fn any<const N: usize>(flags: [Element<'_, '_>; N]) -> Field<bool> {
    flags
        .into_iter()
        .try_fold(None, |found, flag| Ok(found.max(flag.flag()?)))
}

fn uncorrectable(counters: Element<'_, '_>) -> Field<u64> {
    let wanted = counters
        .children()
        .filter(|(tag, _)| tag.contains("uncorrectable"))
        .map(|(_, counter)| counter);
    // The last is the name that drivers before 450 use.
    wanted
        .chain([counters.at("double_bit/total")])
        .try_fold(None, |sum: Option<u64>, counter| {
            Ok(counter
                .whole()?
                .map(|count| sum.map_or(count, |sum| sum.saturating_add(count)))
                .or(sum))
        })
}

fn recovery_action(gpu: Element<'_, '_>) -> Field<String> {
    if let Some(action) = gpu.at("gpu_recovery_action").text()? {
        return Ok(Some(action));
    }
    let status = gpu.at("gpu_reset_status");
    let needed = any([
        status.at("reset_required"),
        status.at("drain_and_reset_recommended"),
    ])?;
    Ok(needed.map(|needed| if needed { "Reset" } else { "None" }.into()))
}

fn clock_reasons(reasons: Element<'_, '_>) -> Field<Vec<String>> {
    let mut active = Vec::new();
    let mut reported = false;
    for (tag, reason) in reasons.children() {
        let name = tag.split_once("_reason_").map_or(tag, |(_, name)| name);
        let state = reason.flag()?;
        reported |= name == "hw_slowdown" && state.is_some();
        active.extend((state == Some(true)).then(|| name.to_owned()));
    }
    reasons.text()?;
    Ok((reported || !active.is_empty()).then_some(active))
}

fn fabric(fabric: Element<'_, '_>) -> Fabric {
    const GOOD: &[&str] = &["Healthy", "Full", "False", "None", "Connected"];
    let health = fabric
        .at("health")
        .children()
        .filter(|(tag, _)| *tag != "partition_assigned");
    let troubles = health.filter_map(|(tag, field)| match field.text() {
        Ok(value) => value
            .filter(|value| !GOOD.contains(&value.as_str()))
            .map(|value| format!("{tag} {value}")),
        Err(unread) => Some(unread.why),
    });
    Fabric {
        state: fabric.at("state").text(),
        status: fabric.at("status").text(),
        cluster: fabric.at("clusterUuid").text(),
        clique: fabric.at("cliqueId").text(),
        troubles: troubles.collect(),
    }
}

/// An element that may not be there.
#[derive(Clone, Copy)]
struct Element<'a, 'x>(Option<Node<'a, 'x>>);

impl<'a, 'x> Element<'a, 'x> {
    /// Only direct children count: MIG devices and modules repeat the same tags further down.
    fn at(self, path: &str) -> Self {
        Self(path.split('/').fold(self.0, |node, tag| {
            node?.children().find(|child| child.has_tag_name(tag))
        }))
    }

    fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    fn children(self) -> impl Iterator<Item = (&'a str, Self)> {
        let elements = self
            .0
            .into_iter()
            .flat_map(|node| node.children())
            .filter(Node::is_element);
        elements.map(|node| (node.tag_name().name(), Self(Some(node))))
    }

    fn unreadable(self, text: &str) -> Unread {
        let tag = self.0.map_or("", |node| node.tag_name().name());
        let unread = Unread::new(format!("nvidia-smi gives {tag} as `{text}`"));
        if is_lost(text) {
            unread.because(Cause::Driver)
        } else {
            unread
        }
    }

    fn text(self) -> Field<String> {
        let Some(text) = self.0.and_then(|node| node.text()).map(str::trim) else {
            return Ok(None);
        };
        match text.trim_matches(['[', ']']) {
            "" | "N/A" | "Not Supported" => Ok(None),
            word if word.starts_with("Requested functionality has been deprecated") => Ok(None),
            word if is_lost(word)
                || matches!(word, "Unknown Error" | "Insufficient Permissions" | "ERR!") =>
            {
                Err(self.unreadable(word))
            }
            _ => Ok(Some(text.into())),
        }
    }

    fn parsed<T>(self, parse: impl FnOnce(&str) -> Option<T>) -> Field<T> {
        self.text()?
            .map(|text| parse(&text).ok_or_else(|| self.unreadable(&text)))
            .transpose()
    }

    fn flag(self) -> Field<bool> {
        self.parsed(|text| match text {
            "Enabled" | "Yes" | "Active" => Some(true),
            "Disabled" | "No" | "Not Active" => Some(false),
            _ => None,
        })
    }

    fn number(self) -> Field<f64> {
        self.parsed(|text| finite(text.split_whitespace().next()?))
    }

    fn whole(self) -> Field<u64> {
        self.parsed(|text| text.trim_end_matches('x').parse().ok())
    }
}
