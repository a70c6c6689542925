//! The boot server's state: what it serves, and how it records and reports each node's progress.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::block_in_place;

use super::refusal::HttpRefusal;
use crate::model::event::Event;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::plan::provision::{Arming, InstallStage};
use crate::render::RenderedFiles;
use crate::store::Armings;

/// The server from which nodes boot and install. [`BootServer::serve`] starts it.
pub struct BootServer {
    /// The nodes that are allowed to install, each with its own files. These are kept on disk,
    /// because the server and `provision` may be separate processes.
    pub armings: Armings,
    /// The text files that anyone may fetch, by name.
    pub files: RenderedFiles,
    /// The boot loaders that anyone may fetch: the name of each, and where it is on disk.
    pub loaders: BTreeMap<String, PathBuf>,
    /// Where to report progress. None if `provision` runs the server and shows progress itself.
    pub events: Option<UnboundedSender<Event>>,
}

impl BootServer {
    /// Records that the armed node with this MAC address, if there is one, has its DHCP lease.
    pub(super) fn record_lease(&self, mac: Mac) {
        // An error has already been logged, and the lease is only a sign of progress.
        if let Ok(Some(device)) = self.armed_device(mac) {
            _ = self.update_arming(&device, |arming| {
                arming.advance_to(InstallStage::Leased, Timestamp::now())
            });
        }
    }

    /// The name of the armed node that boots from the port with this MAC address.
    pub(super) fn armed_device(&self, mac: Mac) -> Result<Option<Name>, HttpRefusal> {
        let armings = block_in_place(|| self.armings.all())?;
        let arming = armings
            .into_iter()
            .find(|arming| arming.boot_files.mac == mac && arming.is_armed(Timestamp::now()));
        Ok(arming.map(|arming| arming.device))
    }

    /// Applies `change` to the arming of `device` under its lock, saves it, and reports any
    /// progress. Returns what `change` returned, or None if the device has no arming.
    pub(super) fn update_arming<T>(
        &self,
        device: &Name,
        change: impl FnOnce(&mut Arming) -> T,
    ) -> Result<Option<T>, HttpRefusal> {
        let change_and_report = |arming: &mut Arming| {
            let progress_before = arming.describe_progress();
            let result = change(arming);
            if arming.describe_progress() != progress_before {
                self.report_progress(arming);
            }
            result
        };
        let result = block_in_place(|| self.armings.update(device, change_and_report))?;
        Ok(result)
    }

    /// Tells the operator something that is not about an armed node.
    pub(super) fn note(&self, text: String) {
        match &self.events {
            Some(events) => _ = events.send(Event::Note(text)),
            None => tracing::info!("{text}"),
        }
    }

    fn report_progress(&self, arming: &Arming) {
        if let Some(events) = &self.events {
            _ = events.send(Event::Changing {
                device: arming.device.clone(),
                text: arming.describe_progress(),
                is_milestone: arming.unfinished_download().is_none(),
            });
        }
    }
}
