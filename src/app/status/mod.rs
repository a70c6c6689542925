//! Works out where a roll-out stands from the state folder. It reaches no device.
//!
//! `standings.rs` does the slow part, which judges runs. `kept_standings.rs` spares it for the racks
//! in which nothing has changed, with the help of `run_index.rs`. `present.rs` reads what is quick
//! and changes all the time. `history::status` has the rules.

mod kept_standings;
mod present;
mod run_index;
mod standings;

use indexmap::IndexSet;

use super::error::Result;
use super::requirement::required_playbook;
use super::site::{Site, Targets};
use crate::history::status::{SiteStatus, site_status};
use crate::model::name::Name;

/// The status of the targets.
pub fn status(site: &Site, targets: &Targets) -> Result<SiteStatus> {
    let inventory = site.inventory()?;
    // A CDU that another rack lists shows here through the nodes that it holds back.
    let devices = targets.select_listed(&inventory)?;
    let racks: IndexSet<&Name> = devices.iter().map(|device| &device.rack).collect();
    let racks = Vec::from_iter(racks);
    let required = required_playbook(&inventory)?;
    let standings = kept_standings::current_standings(site, &inventory, &racks, required.as_ref())?;

    let with_options = |command: &str| site.with_options(command);
    let present = present::read(site, &inventory, &standings, required, &with_options)?;
    let names = devices.iter().map(|device| &device.name).collect();
    Ok(site_status(&standings, &names, &present))
}
