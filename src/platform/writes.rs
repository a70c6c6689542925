//! How each BMC stack takes writes. The captures hold none, so all of this is second-hand.

use serde_json::{Value, json};

#[derive(Debug)]
pub struct Writes {
    /// A boot override that leaves out the mode is refused, or falls back to legacy boot.
    pub needs_boot_mode: bool,
    /// Below the system and below `Bios`: a settings object that may be there without being advertised.
    pub hidden_settings: Option<&'static str>,
    /// Below the manager: the job list and where jobs are made. Pending BIOS settings need a job.
    pub jobs: Option<(&'static str, &'static str)>,
    /// A forced restart can hang the machine.
    pub avoids_force_restart: bool,
    /// Its `HttpPushUri` takes a bare file.
    pub takes_plain_push: bool,
    /// The `UpdateParameters` of a multipart push.
    pub update: fn(&Update<'_>) -> Value,
}

/// What a package is to do.
pub struct Update<'a> {
    pub system: &'a str,
    pub manager: &'a str,
    pub has_bmc: bool,
    pub has_bios: bool,
    /// It carries parts of the GPU baseboard.
    pub has_baseboard: bool,
    pub is_downgrade: bool,
}

pub const STANDARD: Writes = Writes {
    needs_boot_mode: false,
    hidden_settings: None,
    jobs: None,
    avoids_force_restart: false,
    takes_plain_push: true,
    update: |_| json!({"Targets": []}),
};

pub const AMI: Writes = Writes {
    needs_boot_mode: true,
    hidden_settings: Some("SD"),
    // A DGX's GPU tray goes by a name that its inventory does not list.
    update: |update| nvidia(update, "/redfish/v1/UpdateService/FirmwareInventory/HGX_0"),
    ..STANDARD
};

pub const NVIDIA: Writes = Writes {
    update: |update| nvidia(update, "/redfish/v1/Chassis/HGX_Chassis_0"),
    ..STANDARD
};

pub const DELL: Writes = Writes {
    jobs: Some(("Oem/Dell/Jobs", "Jobs")),
    takes_plain_push: false,
    // `Immediate` may reboot the host.
    update: |update| {
        let time = if update.has_bmc && !update.has_bios {
            "Immediate"
        } else {
            "OnReset"
        };
        json!({"Targets": [], "@Redfish.OperationApplyTime": time, "Oem": {}})
    },
    ..STANDARD
};

pub const HPE: Writes = Writes {
    takes_plain_push: false,
    ..STANDARD
};

pub const LENOVO: Writes = Writes {
    avoids_force_restart: true,
    update: |_| json!({"Targets": [], "@Redfish.OperationApplyTime": "Immediate"}),
    ..STANDARD
};

pub const SUPERMICRO: Writes = Writes {
    needs_boot_mode: true,
    update: supermicro,
    ..STANDARD
};

fn nvidia(update: &Update<'_>, baseboard: &str) -> Value {
    let mut parameters =
        json!({"Targets": Vec::from_iter(update.has_baseboard.then_some(baseboard))});
    if update.is_downgrade {
        parameters["ForceUpdate"] = true.into();
    }
    parameters
}

/// Without these flags it wipes the BMC's network settings, or the BIOS's.
fn supermicro(update: &Update<'_>) -> Value {
    let (target, time, kept) = if update.has_bios {
        // Boards before X13 know the first three, and later ones the rest.
        let kept = [
            "ME",
            "NVRAM",
            "SMBIOS",
            "OA",
            "SETUPCONF",
            "SETUPPWD",
            "SECBOOTKEY",
            "BOOTCONF",
        ];
        let kept =
            json!({"BIOS": Value::from_iter(kept.map(|what| (format!("Preserve{what}"), true)))});
        (format!("{}/Bios", update.system), "OnReset", kept)
    } else if update.has_bmc {
        let kept = json!({"BMC": {"PreserveCfg": true, "PreserveSdr": true, "PreserveSsl": true}});
        (update.manager.into(), "Immediate", kept)
    } else {
        return json!({"Targets": [], "@Redfish.OperationApplyTime": "Immediate"});
    };
    json!({"Targets": [target], "@Redfish.OperationApplyTime": time, "Oem": {"Supermicro": kept}})
}

/// An action of a system or a chassis that takes standby power away too.
pub struct AcCycle {
    pub action: &'static str,
    pub body: &'static [(&'static str, &'static str)],
}

pub static AC_CYCLES: &[AcCycle] = &[
    AcCycle {
        action: "#NvidiaChassis.AuxPowerReset",
        body: &[("ResetType", "AuxPowerCycle")],
    },
    AcCycle {
        action: "#DellOemChassis.ExtendedReset",
        body: &[("ResetType", "PowerCycle"), ("FinalPowerState", "Off")],
    },
    AcCycle {
        action: "#HpeComputerSystemExt.SystemReset",
        body: &[("ResetType", "AuxCycle")],
    },
    AcCycle {
        action: "#LenovoComputerSystem.SystemReset",
        body: &[("ResetType", "ACPowerCycle")],
    },
    AcCycle {
        action: "#OemSystemExtensions.Reset",
        body: &[("ResetType", "ACCycle")],
    },
];

/// Messages with which a BMC turns a write down only because it is not ready yet.
pub static NOT_READY: &[&str] = &[
    "SYS518",
    "InvalidOperationForSystemState",
    "UnableToModifyDuringSystemPOST",
];
