//! Xids and other GPU trouble in the kernel's log since boot.

use std::sync::LazyLock;

use regex::Regex;

use super::probe::{Lane, Outputs, Probe};
use crate::model::reading::Reading;
use crate::model::text::excerpt;

/// The journal comes first because the kernel's own buffer wraps. The count of lines tells a clean
/// log from one that was not read.
pub static PROBE: Probe = Probe::new(
    "kernel-log",
    r#"log=$($SUDO journalctl -k -b -q --no-pager 2>/dev/null); [ -n "$log" ] || log=$($SUDO dmesg) || log=$(dmesg) || exit; printf '%s' "$log" | awk '/Xid|fallen off the bus|peermem.*ERROR/; END { print "lines read:", NR }'"#,
)
.from("dmesg")
.lane(Lane::Services)
.needs_root(&["/usr/bin/journalctl -k -b -q --no-pager", "/usr/bin/dmesg \"\""]);

#[derive(Debug)]
pub struct KernelLog {
    pub xids: Vec<Xid>,
    pub peermem_errors: usize,
}

/// All the lines of one code on one device.
#[derive(Debug)]
pub struct Xid {
    pub code: u32,
    /// An SXid, from an NVSwitch.
    pub switch: bool,
    pub device: String,
    pub fatal: bool,
    pub times: usize,
    pub first: String,
}

/// The lines that the probe's own filter keeps.
pub fn is_of_interest(line: &str) -> bool {
    line.contains("Xid")
        || line.contains("fallen off the bus")
        || line
            .split_once("peermem")
            .is_some_and(|(_, rest)| rest.contains("ERROR"))
}

pub fn read(outputs: &Outputs<'_>) -> Reading<KernelLog> {
    outputs.parsed(&PROBE, parse)
}

fn parse(text: &str) -> Option<KernelLog> {
    static XID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(S?)Xid \((?:PCI:)?([0-9a-fA-F:.]+)\): *([0-9]+)").expect("a valid pattern")
    });
    text.rsplit_once("lines read:")?
        .1
        .trim()
        .parse::<usize>()
        .ok()
        .filter(|lines| *lines > 0)?;

    let mut xids: Vec<Xid> = Vec::new();
    for line in text.lines() {
        let (switch, device, code) = match XID.captures(line) {
            Some(found) => (
                !found[1].is_empty(),
                found[2].to_lowercase(),
                found[3].parse().ok()?,
            ),
            // The driver may say this over several lines, with no Xid.
            None if line.contains("fallen off the bus")
                && !xids.iter().any(|xid| xid.code == 79) =>
            {
                (false, "GPU".into(), 79)
            }
            None => continue,
        };
        let fatal = line
            .split([' ', ','])
            .any(|word| word.eq_ignore_ascii_case("fatal"));
        match xids
            .iter_mut()
            .find(|xid| (xid.switch, xid.code, &xid.device) == (switch, code, &device))
        {
            Some(xid) => (xid.times, xid.fatal) = (xid.times + 1, xid.fatal || fatal),
            None => xids.push(Xid {
                code,
                switch,
                device,
                fatal,
                times: 1,
                first: excerpt(line),
            }),
        }
    }
    Some(KernelLog {
        xids,
        peermem_errors: text.lines().filter(|line| line.contains("peermem")).count(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_fatal_is_not_fatal_and_an_sxid_is_not_an_xid() {
        let log = "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32\n\
                   NVRM: Xid (PCI:0009:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 00\nlines read: 900";
        let found: Vec<_> = parse(log)
            .unwrap()
            .xids
            .iter()
            .map(|xid| (xid.switch, xid.code, xid.fatal))
            .collect();
        assert_eq!(found, [(true, 12028, false), (false, 149, true)]);
    }

    #[test]
    fn an_empty_log_is_not_a_clean_one() {
        assert!(parse("lines read: 0").is_none());
        assert!(parse("").is_none());
    }
}
