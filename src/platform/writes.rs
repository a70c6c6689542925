//! Tables of how each vendor's BMC accepts writes: settings, resets and firmware.
//!
//! The captures of real BMCs hold only reads, so none of this has been confirmed against them.

use serde_json::{Map, Value, json};

/// The quirks of one vendor's BMC when it is written to.
#[derive(Debug)]
pub struct WriteQuirks {
    /// Whether a boot override without a mode is refused, or falls back to legacy boot.
    pub needs_boot_mode: bool,
    /// The name of a settings object that may exist below the system and `Bios` without a link.
    pub hidden_settings: Option<&'static str>,
    /// Where jobs are kept, on a BMC that applies pending BIOS settings only through a job.
    pub jobs: Option<JobPaths>,
    /// Whether a forced restart can hang the machine.
    pub avoids_force_restart: bool,
    /// Whether its `HttpPushUri` accepts a package as the bare body of a request.
    pub takes_plain_push: bool,
    /// Builds the `UpdateParameters` of a multipart push.
    pub update_parameters: fn(&UpdateScope<'_>) -> Value,
}

/// The paths of a BMC's jobs, below its manager.
#[derive(Debug)]
pub struct JobPaths {
    /// The collection that lists the jobs.
    pub list: &'static str,
    /// The path to which a new job is posted.
    pub create: &'static str,
}

/// What a firmware package will update, which decides the parameters that are sent with it.
pub struct UpdateScope<'a> {
    /// The path of the host's system.
    pub system: &'a str,
    /// The path of the BMC's manager.
    pub manager: &'a str,
    /// Whether the package has firmware for the BMC.
    pub has_bmc: bool,
    /// Whether the package has a BIOS.
    pub has_bios: bool,
    /// Whether the package has firmware for parts of the GPU baseboard.
    pub has_baseboard: bool,
    /// Whether the package is older than what is installed.
    pub is_downgrade: bool,
}

/// A BMC that follows the Redfish standard. The other rows state their differences from it.
pub const STANDARD: WriteQuirks = WriteQuirks {
    needs_boot_mode: false,
    hidden_settings: None,
    jobs: None,
    avoids_force_restart: false,
    takes_plain_push: true,
    update_parameters: |_| json!({"Targets": []}),
};

/// AMI's MegaRAC, which a DGX H100 runs.
pub const AMI: WriteQuirks = WriteQuirks {
    needs_boot_mode: true,
    hidden_settings: Some("SD"),
    // A DGX's GPU tray is updated through a name that its firmware inventory does not list.
    update_parameters: |update| {
        nvidia_parameters(update, "/redfish/v1/UpdateService/FirmwareInventory/HGX_0")
    },
    ..STANDARD
};

/// NVIDIA's own BMC firmware, which GB200 trays run.
pub const NVIDIA: WriteQuirks = WriteQuirks {
    update_parameters: |update| nvidia_parameters(update, "/redfish/v1/Chassis/HGX_Chassis_0"),
    ..STANDARD
};

/// Dell's iDRAC.
pub const DELL: WriteQuirks = WriteQuirks {
    jobs: Some(JobPaths {
        list: "Oem/Dell/Jobs",
        create: "Jobs",
    }),
    takes_plain_push: false,
    update_parameters: dell_parameters,
    ..STANDARD
};

/// HPE's iLO.
pub const HPE: WriteQuirks = WriteQuirks {
    takes_plain_push: false,
    ..STANDARD
};

/// Lenovo's XClarity Controller.
pub const LENOVO: WriteQuirks = WriteQuirks {
    avoids_force_restart: true,
    update_parameters: |_| apply_immediately(),
    ..STANDARD
};

/// Supermicro's BMC.
pub const SUPERMICRO: WriteQuirks = WriteQuirks {
    needs_boot_mode: true,
    update_parameters: supermicro_parameters,
    ..STANDARD
};

/// The parameters that let the BMC choose the targets, and apply the package at once.
fn apply_immediately() -> Value {
    json!({"Targets": [], "@Redfish.OperationApplyTime": "Immediate"})
}

/// A package for the GPU baseboard must name it as the target, and a downgrade must be forced.
fn nvidia_parameters(update: &UpdateScope<'_>, baseboard_path: &str) -> Value {
    let mut parameters = json!({"Targets": []});
    if update.has_baseboard {
        parameters["Targets"] = json!([baseboard_path]);
    }
    if update.is_downgrade {
        parameters["ForceUpdate"] = json!(true);
    }
    parameters
}

/// On a Dell, `Immediate` may reboot the host, so it is used only for the BMC's own firmware.
fn dell_parameters(update: &UpdateScope<'_>) -> Value {
    let apply_time = if update.has_bmc && !update.has_bios {
        "Immediate"
    } else {
        "OnReset"
    };
    json!({"Targets": [], "@Redfish.OperationApplyTime": apply_time, "Oem": {}})
}

/// What a Supermicro BIOS update is told to preserve.
///
/// Boards before X13 know the first three, and later boards know the rest.
const SUPERMICRO_BIOS_PRESERVED: &[&str] = &[
    "ME",
    "NVRAM",
    "SMBIOS",
    "OA",
    "SETUPCONF",
    "SETUPPWD",
    "SECBOOTKEY",
    "BOOTCONF",
];

/// Without `Preserve` flags, a Supermicro wipes the BMC's network settings or the BIOS settings.
fn supermicro_parameters(update: &UpdateScope<'_>) -> Value {
    if update.has_bios {
        let mut flags = Map::new();
        for area in SUPERMICRO_BIOS_PRESERVED {
            flags.insert(format!("Preserve{area}"), json!(true));
        }
        json!({
            "Targets": [format!("{}/Bios", update.system)],
            "@Redfish.OperationApplyTime": "OnReset",
            "Oem": {"Supermicro": {"BIOS": flags}},
        })
    } else if update.has_bmc {
        let flags = json!({"PreserveCfg": true, "PreserveSdr": true, "PreserveSsl": true});
        json!({
            "Targets": [update.manager],
            "@Redfish.OperationApplyTime": "Immediate",
            "Oem": {"Supermicro": {"BMC": flags}},
        })
    } else {
        apply_immediately()
    }
}

/// A vendor's action on a system or a chassis that also removes standby power.
pub struct AcCycle {
    /// The action's name.
    pub action: &'static str,
    /// The names and values of the parameters to post.
    pub body: &'static [(&'static str, &'static str)],
}

/// The AC cycle actions that bringup knows. The first that a BMC offers is used.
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

/// Parts of the message ids with which a BMC refuses a write only because it is not ready yet.
pub static NOT_READY: &[&str] = &[
    "SYS518",
    "InvalidOperationForSystemState",
    "UnableToModifyDuringSystemPOST",
];
