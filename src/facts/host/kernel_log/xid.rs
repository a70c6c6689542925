//! Finds the Xids in a kernel log.
//!
//! An Xid is a numbered error from NVIDIA's GPU driver. An SXid is the same from an NVSwitch.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use crate::model::location::Part;
use crate::model::text::excerpt;

/// Matches `Xid (PCI:0009:01:00): 149`. It captures the `S` of an SXid, the device and the code.
/// Under MIG, the brackets also name an instance, as in `(PCI:0000:01:00 GPU-I:01)`.
static XID: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\b(S?)Xid \((?:PCI:)?([0-9a-fA-F:.]+)(?: [^)]*)?\): *([0-9]+)";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// Matches any line that is meant to report an Xid, whatever its form.
static ANY_XID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\bS?Xid(?: *[(:]| +[0-9])|NVRM: Xid").expect("the pattern is fixed")
});

/// Matches the driver's words for a GPU, and captures its PCI address.
static GPU_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"GPU (?:at )?(?:PCI:)?([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F.]{2,4})";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// The Xid of a GPU that has fallen off the bus.
const FELL_OFF_THE_BUS: u32 = 79;
/// The driver's words for that.
const OFF_THE_BUS: &str = "fallen off the bus";
/// When the driver says so without an Xid, it names the GPU up to this many lines earlier.
const ADDRESS_LOOK_BACK: usize = 3;

/// All the lines with one Xid code on one device.
#[derive(Debug)]
pub struct Xid {
    pub code: u32,
    /// Whether it is an SXid, from an NVSwitch.
    pub switch: bool,
    /// The device's PCI address in lower case, or [`Xid::SOME_GPU`] if the log gives none.
    pub device: String,
    /// Whether the driver gave no code, and only said in words that the GPU fell off the bus.
    pub is_implied: bool,
    /// Whether any of the lines calls it fatal.
    pub fatal: bool,
    /// How many lines there are.
    pub times: usize,
    /// The start of the first line.
    pub first: String,
    /// The start of the last line, with its time stamp.
    pub last: String,
}

/// The Xids of a log.
#[derive(Debug, Default)]
pub struct Xids {
    /// Each code on each device, in the order in which they first appeared.
    pub parsed: Vec<Xid>,
    /// The lines that look like an Xid, and whose device or code could not be read.
    pub unparsed: Vec<String>,
}

/// Whether [`find`] accounts for this line.
pub fn is_xid_line(line: &str) -> bool {
    line.contains(OFF_THE_BUS) || (line.contains("Xid") && ANY_XID.is_match(line))
}

/// Finds the Xids among a log's lines.
pub fn find(lines: &[&str]) -> Xids {
    let mut by_error: IndexMap<(bool, u32, String), Xid> = IndexMap::new();
    let mut unparsed = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if !is_xid_line(line) {
            continue;
        }
        let xid = if let Some(xid) = Xid::parse(line) {
            xid
        } else if line.contains(OFF_THE_BUS) {
            let lost = Xid::lost_gpu(&lines[index.saturating_sub(ADDRESS_LOOK_BACK)..index], line);
            if by_error.values().any(|known| known.accounts_for(&lost)) {
                continue;
            }
            lost
        } else {
            unparsed.push(excerpt(line));
            continue;
        };
        let error = (xid.switch, xid.code, xid.device.clone());
        match by_error.get_mut(&error) {
            Some(earlier) => earlier.add(xid),
            None => _ = by_error.insert(error, xid),
        }
    }
    Xids {
        parsed: by_error.into_values().collect(),
        unparsed,
    }
}

impl Xid {
    /// Stands for a GPU that the log does not name.
    pub const SOME_GPU: &str = "GPU";

    /// The GPU or the NVSwitch that it is about.
    pub fn part(&self) -> Part {
        if self.switch {
            Part::Named(self.device.clone())
        } else {
            Part::GpuAt(self.device.clone())
        }
    }

    /// Whether both are the same code on the same device.
    pub fn is_same_error(&self, other: &Self) -> bool {
        self.switch == other.switch && self.code == other.code && self.device == other.device
    }

    fn parse(line: &str) -> Option<Self> {
        let (_, [switch_prefix, device, code]) = XID.captures(line)?.extract();
        Some(Self {
            switch: !switch_prefix.is_empty(),
            ..Self::from_line(line, code.parse().ok()?, device)
        })
    }

    /// The Xid that a line about a GPU off the bus stands for. `earlier` are the lines before it.
    fn lost_gpu(earlier: &[&str], line: &str) -> Self {
        let mut nearest_first = [line].into_iter().chain(earlier.iter().rev().copied());
        let mut xid = Self::from_line(line, FELL_OFF_THE_BUS, "");
        xid.is_implied = true;
        xid.device = match nearest_first.find_map(|line| GPU_ADDRESS.captures(line)) {
            Some(address) => address[1].to_lowercase(),
            None => Self::SOME_GPU.into(),
        };
        xid
    }

    /// A GPU's Xid that has appeared on this line only.
    fn from_line(line: &str, code: u32, device: &str) -> Self {
        // Whole words are compared, so that `Non-fatal` does not count.
        let mut words = line.split([' ', ',']);
        Self {
            code,
            switch: false,
            device: device.to_lowercase(),
            is_implied: false,
            fatal: words.any(|word| word.eq_ignore_ascii_case("fatal")),
            times: 1,
            first: excerpt(line),
            last: excerpt(line),
        }
    }

    /// Whether this already reports the loss of the same GPU. An Xid's address has no function.
    fn accounts_for(&self, lost: &Self) -> bool {
        let is_same_gpu = lost.device.starts_with(&self.device) || lost.device == Self::SOME_GPU;
        self.code == FELL_OFF_THE_BUS && is_same_gpu
    }

    fn add(&mut self, later: Self) {
        self.times += 1;
        self.fatal |= later.fatal;
        self.last = later.last;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(log: &str) -> Vec<String> {
        let lines: Vec<&str> = log.lines().collect();
        let xids = find(&lines).parsed.into_iter();
        xids.map(|xid| format!("{} {} {} {}", xid.switch, xid.code, xid.device, xid.fatal))
            .collect()
    }

    #[test]
    fn non_fatal_is_not_fatal_and_an_sxid_is_not_an_xid() {
        let log = "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32\n\
                   NVRM: Xid (PCI:0009:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 00";
        let expected = ["true 12028 0000:05:00.0 false", "false 149 0009:01:00 true"];
        assert_eq!(found(log), expected);
    }

    #[test]
    fn each_lost_gpu_is_reported_once() {
        let log = "NVRM: Xid (PCI:0000:18:00): 79, GPU has fallen off the bus.\n\
                   NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.\n\
                   NVRM: GPU 0000:2A:00.0: GPU has fallen off the bus.";
        let expected = ["false 79 0000:18:00 false", "false 79 0000:2a:00.0 false"];
        assert_eq!(found(log), expected);
    }
}
