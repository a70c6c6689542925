//! Finds the MAC address of the port that a host boots from, as far as its BMC knows the ports.

use super::consult::BmcControls;
use crate::facts::bmc::resource::Resource;
use crate::facts::json::Lenient;
use crate::model::mac::Mac;
use crate::model::reading::{Reading, Unread};
use crate::model::text::{excerpt, glob, list};

/// The id of the host's USB link to the BMC, which is not a network port.
const BMC_USB_LINK: &str = "ToManager";

/// The length of a MAC address in a UEFI device path, which writes it with no separators.
const MAC_DIGITS: usize = 12;

/// One of the host's network ports.
struct HostPort {
    mac: Mac,
    /// Every name that the user may pick it by. The first is its Redfish id.
    names: Vec<String>,
    is_up: bool,
}

impl HostPort {
    /// Whether one of its names fits the pattern. With no pattern, every port fits.
    fn fits(&self, pattern: Option<&str>) -> bool {
        match pattern {
            Some(pattern) => self.names.iter().any(|name| glob(pattern, name)),
            None => true,
        }
    }

    /// For example, `NIC1 (02:00:5e:00:53:01, up)`.
    fn describe(&self) -> String {
        let id = self.names.first().map_or("", String::as_str);
        let link = if self.is_up { ", up" } else { "" };
        format!("{} ({}{link})", excerpt(id), self.mac)
    }
}

impl BmcControls<'_> {
    /// The MAC address of the boot port.
    ///
    /// The candidates are the ports whose id or name fits `pattern`, or all ports if there is no
    /// pattern. The boot port is the only candidate, or else the only candidate whose link is up.
    pub fn boot_mac(&self, pattern: Option<&str>) -> Reading<Mac> {
        let mut ports = self.ethernet_ports()?;
        if !ports.iter().any(|port| port.fits(pattern)) {
            ports.extend(self.boot_option_ports()?);
        }

        let mut candidates: Vec<_> = ports.iter().filter(|port| port.fits(pattern)).collect();
        if let Some(mac) = only_mac(&candidates) {
            return Ok(mac);
        }
        candidates.retain(|port| port.is_up);
        only_mac(&candidates).ok_or_else(|| no_boot_port(&ports))
    }

    /// The ports in the system's `EthernetInterfaces`.
    fn ethernet_ports(&self) -> Reading<Vec<HostPort>> {
        let tree = self.machine.tree;
        let listing = tree.members(self.computer()?, "EthernetInterfaces", &["MACAddress"]);
        let interfaces = listing.whole()?.iter().copied();
        Ok(interfaces.filter_map(ethernet_port).collect())
    }

    /// The ports in the system's UEFI boot options. A GB200 gives its MAC addresses nowhere else.
    fn boot_option_ports(&self) -> Reading<Vec<HostPort>> {
        let tree = self.machine.tree;
        let system = self.computer()?;
        let boot = system.nested(system.get("Boot"));
        let listing = tree.members(boot, "BootOptions", &["DisplayName"]);
        let options = listing.whole()?.iter().copied();
        Ok(options.filter_map(boot_option_port).collect())
    }
}

/// The address that all these ports have, if they have just one. A port may be listed twice.
fn only_mac(ports: &[&HostPort]) -> Option<Mac> {
    let mac = ports.first()?.mac;
    ports.iter().all(|port| port.mac == mac).then_some(mac)
}

fn no_boot_port(ports: &[HostPort]) -> Unread {
    if ports.is_empty() {
        return Unread::new("the BMC lists no port of the host")
            .remedy("give the device's `mac` in the inventory");
    }
    let described = list(ports.iter().map(HostPort::describe));
    Unread::new(format!("no one port is the boot port among: {described}"))
        .remedy("name it in `provision.port`, or give its `mac`")
}

fn ethernet_port(interface: Resource<'_>) -> Option<HostPort> {
    if interface.id() == BMC_USB_LINK {
        return None;
    }
    let mac_in = |key: &str| interface[key].text()?.parse::<Mac>().ok();
    let names = [
        Some(interface.id().to_owned()),
        interface.text("Name"),
        interface.text("Description"),
    ];
    Some(HostPort {
        mac: mac_in("PermanentMACAddress").or(mac_in("MACAddress"))?,
        names: names.into_iter().flatten().collect(),
        is_up: interface["LinkStatus"].text() == Some("LinkUp"),
    })
}

/// The port of a boot option for PXE over IPv4, whose device path is `PLACE/MAC(HEX,..)/IPv4(..)`.
fn boot_option_port(option: Resource<'_>) -> Option<HostPort> {
    let device_path = option["UefiDevicePath"].text()?;
    let is_http_boot = device_path.contains("/Uri(");
    if is_http_boot || !device_path.contains("/IPv4(") {
        return None;
    }
    let (pci_place, rest) = device_path.split_once("/MAC(")?;
    let names = [
        Some(option.id().to_owned()),
        option.text("DisplayName"),
        Some(pci_place.to_owned()),
    ];
    Some(HostPort {
        mac: rest.get(..MAC_DIGITS)?.parse().ok()?,
        names: names.into_iter().flatten().collect(),
        is_up: false,
    })
}
