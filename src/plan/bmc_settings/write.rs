//! The write that sets a BMC's NTP or syslog servers.

use serde_json::Value;

use crate::facts::bmc::ServerSetting;
use crate::model::servers::{ServerAddress, Service, describe};
use crate::plan::outcome::ChangeOutcome;
use crate::plan::snapshot::DeviceSnapshot;
use crate::plan::step::{DescribedWrite, Write};
use crate::platform::settings::{ServerPlace, ServerSlots};

/// The port that is written if none is pinned, and the BMC has none either.
const SYSLOG_PORT: u16 = 514;

/// The one PATCH that leaves a service on with exactly these servers, or off if there are none.
pub fn servers_write(
    service: Service,
    servers: &[ServerAddress],
    snapshot: &DeviceSnapshot<'_>,
) -> Result<DescribedWrite, ChangeOutcome> {
    let setting = snapshot.controls()?.servers(service)?;
    let what = format!(
        "set the {service} servers to {} (now {setting})",
        describe(servers)
    );
    Ok(DescribedWrite {
        what,
        write: Write::patch(&setting.path, body(&setting, servers)),
    })
}

fn body(setting: &ServerSetting, servers: &[ServerAddress]) -> Value {
    let place = &setting.place;
    let mut body = Value::Null;
    // Some BMCs refuse an empty list, so a service that has a switch is only switched off.
    if !servers.is_empty() || place.switch.is_none() {
        put_servers(place, servers, &mut body);
    }
    if let Some(pointer) = &place.port
        && let Some(port) = port_to_write(setting, servers)
    {
        pointer.put(&mut body, port.into());
    }
    if let Some(switch) = &place.switch {
        let state = switch.value(!servers.is_empty());
        switch.property.put(&mut body, state);
    }
    body
}

/// Fills every slot, so that no earlier server stays behind. Redfish cuts a list to the length of
/// the one that it is sent.
fn put_servers(place: &ServerPlace, servers: &[ServerAddress], body: &mut Value) {
    let mut hosts: Vec<&str> = servers.iter().map(|server| server.host.as_str()).collect();
    match &place.servers {
        ServerSlots::List(pointer) => {
            if place.is_padded
                && let Some(length) = place.most
            {
                hosts.resize(length.max(hosts.len()), "");
            }
            pointer.put(body, hosts.into());
        }
        ServerSlots::Each(pointers) => {
            for (index, pointer) in pointers.iter().enumerate() {
                pointer.put(body, hosts.get(index).copied().unwrap_or("").into());
            }
        }
        ServerSlots::Joined(pointer) => pointer.put(body, hosts.join(";").into()),
    }
}

/// The pinned port, or the usual one if the BMC has none. `None` leaves the BMC's own.
fn port_to_write(setting: &ServerSetting, servers: &[ServerAddress]) -> Option<u16> {
    match (servers.first()?.port, setting.port) {
        (Some(pinned), _) => Some(pinned),
        (None, None | Some(0)) => Some(SYSLOG_PORT),
        (None, Some(_)) => None,
    }
}
