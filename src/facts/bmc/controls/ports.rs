//! The host's network ports, as far as the BMC knows them.

use super::BmcControls;
use crate::facts::json::Lenient;
use crate::model::mac::Mac;
use crate::model::reading::{Reading, Unread};
use crate::model::text::{excerpt, glob, list};

struct Port {
    mac: Mac,
    names: Vec<String>,
    is_up: bool,
}

impl BmcControls<'_> {
    /// The port whose id or name fits `wanted`. With none wanted: the only port, or the only one with a link.
    pub fn boot_mac(&self, wanted: Option<&str>) -> Reading<Mac> {
        let mut ports = self.interfaces()?;
        let fits = |port: &Port| {
            wanted.is_none_or(|wanted| port.names.iter().any(|name| glob(wanted, name)))
        };
        if !ports.iter().any(fits) {
            ports.extend(self.boot_options()?);
        }
        let only = |is_among: &dyn Fn(&Port) -> bool| {
            let mut macs = ports
                .iter()
                .filter(|port| fits(port) && is_among(port))
                .map(|port| port.mac);
            macs.next().filter(|first| macs.all(|mac| mac == *first))
        };
        only(&|_| true)
            .or_else(|| only(&|port| port.is_up))
            .ok_or_else(|| {
                let described = |port: &Port| {
                    let name = port
                        .names
                        .first()
                        .map_or(String::new(), |name| excerpt(name));
                    format!(
                        "{name} ({}{})",
                        port.mac,
                        if port.is_up { ", up" } else { "" }
                    )
                };
                match ports.is_empty() {
                    true => {
                        Unread::new("the BMC lists no port of the host").remedy("give its `mac`")
                    }
                    false => Unread::new(format!(
                        "no one port is the boot port among: {}",
                        list(ports.iter().map(described))
                    ))
                    .remedy("name it in `provision.port`, or give its `mac`"),
                }
            })
    }

    fn interfaces(&self) -> Reading<Vec<Port>> {
        let listed =
            self.machine
                .tree
                .members(self.computer()?, "EthernetInterfaces", &["MACAddress"]);
        // `ToManager` is the BMC's own USB link.
        let ports = listed
            .whole()?
            .iter()
            .filter(|it| it.id() != "ToManager")
            .filter_map(|it| {
                let mac = ["PermanentMACAddress", "MACAddress"]
                    .into_iter()
                    .find_map(|key| it[key].text()?.parse().ok())?;
                let names = [
                    Some(it.id().into()),
                    it.text("Name"),
                    it.text("Description"),
                ]
                .into_iter()
                .flatten()
                .collect();
                Some(Port {
                    mac,
                    names,
                    is_up: it["LinkStatus"].text() == Some("LinkUp"),
                })
            });
        Ok(ports.collect())
    }

    /// A GB200 has its MACs nowhere else.
    fn boot_options(&self) -> Reading<Vec<Port>> {
        let system = self.computer()?;
        let listed = self.machine.tree.members(
            system.part(system.get("Boot")),
            "BootOptions",
            &["DisplayName"],
        );
        let ports = listed.whole()?.iter().filter_map(|it| {
            let path = it["UefiDevicePath"]
                .text()
                .filter(|path| path.contains("/IPv4(") && !path.contains("/Uri("))?;
            let (place, rest) = path.split_once("/MAC(")?;
            let names = [
                Some(it.id().into()),
                it.text("DisplayName"),
                Some(place.into()),
            ]
            .into_iter()
            .flatten()
            .collect();
            Some(Port {
                mac: rest.get(..12)?.parse().ok()?,
                names,
                is_up: false,
            })
        });
        Ok(ports.collect())
    }
}
