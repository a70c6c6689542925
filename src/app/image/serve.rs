//! Runs the boot server by itself, so that several `provision` commands can share it.

use jiff::Timestamp;
use tokio::sync::mpsc;

use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::installs::{BootSocket, InstallInputs, ListenOptions};
use crate::app::operator::ProgressMode;
use crate::app::site::Targets;
use crate::config::device::Device;
use crate::model::text::count;
use crate::plan::provision::Arming;
use crate::render::BootService;

/// Serves boot files until the operator stops it, and returns the armings that still stand. With no
/// targets, it serves every host that has a `provision.server`.
///
/// None if `ask_bmcs` is set and a BMC could not give its MAC; nothing was then served.
pub async fn serve(
    context: &JobContext,
    targets: Targets,
    listen: &ListenOptions,
    ask_bmcs: bool,
) -> Result<Option<Vec<Arming>>> {
    let inventory = context.site.inventory()?;
    let is_simulated = inventory.simulator.is_some();
    let inputs = InstallInputs::load(&inventory)?;
    let is_for_all = targets.include.is_empty();
    let mut devices = inputs.hosts(&targets.or_all())?;
    if is_for_all {
        devices.retain(|device| device.provision.server.is_some());
    }
    let service = shared_service(&inputs, &devices)?;
    let address = listen.address_for(&service, is_simulated)?;
    let Some(macs) = inputs.missing_macs(context, &devices, ask_bmcs).await? else {
        return Ok(None);
    };
    let mut dhcp_nodes = Vec::new();
    if listen.dhcp_interface.is_some() {
        dhcp_nodes = inputs.nodes(&devices, None, &macs)?;
    }
    inputs.check_loaders(&dhcp_nodes)?;

    let armings = context.site.store(is_simulated).armings();
    let stop = context.operator.watch_for_stop()?;
    let already_served = || {
        let state_folder = context.site.state_folder().display();
        AppError::Usage(format!(
            "another `image serve` is using {state_folder}; stop that first"
        ))
    };
    if armings.server()?.is_some() {
        return Err(already_served());
    }
    let BootSocket { listener, address } = BootSocket::bind(address).await?;
    let (sender, events) = mpsc::unbounded_channel();
    let server = inputs.boot_server(&service, armings.clone(), Some(sender))?;
    let _dnsmasq = inputs.start_dnsmasq(listen, &dhcp_nodes, &server).await?;
    let _claim = armings.announce(address)?.ok_or_else(already_served)?;
    let _serving = server.serve(listener);

    let serving = if is_simulated {
        "SIMULATED: serving"
    } else {
        "Serving"
    };
    let dhcp = match &listen.dhcp_interface {
        Some(interface) => format!(
            ", and DHCP for {} on {interface}",
            count(dhcp_nodes.len(), "node")
        ),
        None => String::new(),
    };
    let operator = &context.operator;
    operator.say(&format!(
        "{serving} boot files at http://{address}{dhcp} until Ctrl-C."
    ));
    operator.say("A node is offered an install only once `bringup provision` has armed it.");
    stop.run_until_cancelled(operator.show_progress(events, ProgressMode::Always))
        .await;

    let mut armed = armings.all()?;
    armed.retain(|arming| arming.is_armed(Timestamp::now()));
    Ok(Some(armed))
}

/// The boot server that the inventory gives `devices`, which must be the same for all of them.
fn shared_service(inputs: &InstallInputs<'_>, devices: &[&Device]) -> Result<BootService> {
    let missing = "`provision.server` is missing; give the boot server's address and port";
    let Some(first) = devices.first() else {
        return Err(AppError::Usage(format!(
            "in {}, {missing}",
            inputs.inventory.label
        )));
    };
    let server = first
        .provision
        .server
        .ok_or_else(|| inputs.error(&first.name, missing))?;
    for device in devices {
        if *device.provision.server != Some(server) {
            let reason = format!(
                "`provision.server` is not that of {}; name the targets of one",
                first.name
            );
            return Err(inputs.error(&device.name, reason));
        }
    }
    Ok(BootService::new(
        server.0,
        first.provision.loader.unwrap_or_default(),
    ))
}
