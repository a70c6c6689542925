//! The Ansible variables that describe a device.

use crate::config::import::record::Field;

/// The names of the variables that give each field. The first name that is set wins.
pub(super) const VARIABLE_NAMES: &[(Field, &[&str])] = &[
    (Field::SshAddress, &["ansible_host", "ansible_ssh_host"]),
    (Field::SshPort, &["ansible_port", "ansible_ssh_port"]),
    (Field::SshUser, &["ansible_user", "ansible_ssh_user"]),
    (
        Field::SshPassword,
        &["ansible_password", "ansible_ssh_pass"],
    ),
    (
        Field::BmcAddress,
        &[
            "bmc_address",
            "bmc_ip",
            "bmc_host",
            "ipmi_address",
            "ipmi_ip",
            "ipmi_host",
            "idrac_ip",
            "ilo_ip",
            "redfish_address",
        ],
    ),
    (
        Field::BmcUser,
        &[
            "bmc_user",
            "bmc_username",
            "ipmi_user",
            "ipmi_username",
            "idrac_user",
            "redfish_username",
        ],
    ),
    (
        Field::BmcPassword,
        &[
            "bmc_password",
            "bmc_pass",
            "ipmi_password",
            "idrac_password",
            "redfish_password",
        ],
    ),
    (Field::BmcMac, &["bmc_mac", "ipmi_mac"]),
    (Field::Mac, &["mac", "mac_address", "pxe_mac"]),
    (Field::Serial, &["serial_number", "serial", "service_tag"]),
    (Field::Rack, &["rack", "rack_name"]),
    (Field::Unit, &["rack_unit", "rack_position"]),
    (Field::Feed, &["feed", "power_feed"]),
    (Field::Role, &["bringup_role"]),
    (Field::Gpus, &["gpu_count"]),
    (Field::Model, &["model", "gpu_type"]),
];

/// The variables whose values may show what kind of device a host is.
pub(super) const DESCRIPTION_VARIABLES: &[&str] = &[
    "device_role",
    "device_type",
    "device_model",
    "role",
    "type",
    "description",
    "manufacturer",
    "vendor",
];

/// Whether a variable has a value that Ansible uses only for switches and routers.
pub(super) fn is_for_network_devices(variable: &str, value: &str) -> bool {
    match variable {
        "ansible_network_os" => !value.is_empty(),
        "ansible_connection" => value.ends_with("network_cli") || value.ends_with("netconf"),
        _ => false,
    }
}

/// Whether a value is a Jinja template or is encrypted, so that only Ansible knows what it is.
pub(super) fn needs_ansible(value: &str) -> bool {
    value.contains("{{") || value.contains("{%") || value.contains("$ANSIBLE_VAULT")
}
