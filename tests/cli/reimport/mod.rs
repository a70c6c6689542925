//! `inventory import` on sheets as they really come, and into inventories that have been edited.

mod edits;
mod equipment;
mod facility;
mod layouts;
mod passwords;
mod properties;

use serde_json::Value;

use crate::support::Site;

/// Imports into `inventory.yaml`, and returns the report.
#[track_caller]
fn import(site: &Site, arguments: &str) -> Value {
    site.json(
        &format!("inventory import {arguments} -o inventory.yaml --overwrite"),
        0,
    )
}

#[track_caller]
fn devices(site: &Site) -> Value {
    site.json("inventory list", 0)["devices"].take()
}
