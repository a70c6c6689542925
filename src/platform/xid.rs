//! What each Xid means for acceptance. The actions follow NVIDIA's Xid catalogue.

use crate::config::baseline::XidAction::{self, Fail, Ignore, Warn};

pub struct Class {
    pub action: XidAction,
    pub meaning: &'static str,
    pub remedy: &'static str,
}

/// `fatal` is whether the line says so, which Blackwell's NVLink Xids do.
pub fn classify(xid: u32, fatal: bool) -> Class {
    let (action, meaning, remedy) = match xid {
        79 => (
            Fail,
            "a GPU fell off the bus",
            "power-cycle the host; if it recurs, reseat or return the GPU",
        ),
        48 | 64 | 95 | 140 | 171 | 172 => (
            Fail,
            "an uncorrectable GPU memory error",
            "reset the GPU; after Xid 64 or a repeat, return it",
        ),
        46 | 62 | 109 | 110 | 119 | 120 | 136 | 143 | 155 | 156 | 158 => (
            Fail,
            "the GPU or its firmware hung",
            "reset the GPU or reboot; if it recurs, return the GPU",
        ),
        74 | 144..=150 => (
            if xid == 74 || fatal { Fail } else { Warn },
            "an NVLink error",
            "reset the GPU, and look at its peers: one bad link makes them log too",
        ),
        54 => (
            Fail,
            "a GPU's power cable is loose",
            "inspect the GPU's power connectors",
        ),
        154 => (
            Fail,
            "the driver asks for a recovery action",
            "do what the line names: reset, drain or reboot",
        ),
        63 | 92 | 94 | 160 | 161 => (
            Warn,
            "a contained GPU memory error",
            "confirm with gpu.remap and gpu.ecc",
        ),
        8 | 11 | 13 | 25 | 31 | 32 | 39..=41 | 68 | 69 | 80 => (
            Warn,
            "an application fault on a GPU",
            "suspect the GPU only if a known-good test causes it",
        ),
        43..=45 | 93 | 106 | 107 | 121 | 137 | 141 => {
            (Ignore, "a follow-on Xid", "judge the Xid that came with it")
        }
        _ => (
            Warn,
            "an Xid that bringup does not know",
            "look it up in NVIDIA's Xid catalogue",
        ),
    };
    Class {
        action,
        meaning,
        remedy,
    }
}

pub fn classify_switch(sxid: u32, fatal: bool) -> Class {
    if fatal || matches!(sxid, 12020 | 20034 | 22003 | 22011 | 23001..=23017) {
        let remedy = "reset the GPUs and NVSwitches, or reboot; if it recurs, return the baseboard";
        Class {
            action: Fail,
            meaning: "a fatal NVSwitch error",
            remedy,
        }
    } else {
        Class {
            action: Warn,
            meaning: "a non-fatal NVSwitch error",
            remedy: "watch whether it recurs under load",
        }
    }
}
