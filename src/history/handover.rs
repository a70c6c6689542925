//! Where each device stands after all its runs.

use serde::Serialize;

use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::finding::{Status, Verdict};
use crate::model::units::GiB;
use crate::platform::Platform;

/// One device, as the runs have left it.
#[derive(Serialize)]
pub struct Handover<'a> {
    #[serde(skip)]
    pub device: &'a Device,
    /// None if it is ready.
    pub reason: Option<String>,
    pub verdict: Verdict,
    /// Each check that does not pass.
    #[serde(skip)]
    pub problems: Vec<(CheckId, Status)>,
    /// The run that measured it, and when.
    pub run: Option<String>,
    pub checked: Option<jiff::Timestamp>,
    pub is_accepted: bool,
    #[serde(skip)]
    pub measured: Measured,
}

#[derive(Default)]
pub struct Measured {
    pub platform: Option<&'static Platform>,
    pub serial: Option<String>,
    pub threads: Option<usize>,
    /// Sockets, cores in each, and threads in each.
    pub layout: Option<[usize; 3]>,
    pub memory: Option<GiB>,
    /// How many, and their model.
    pub gpus: Option<(usize, String)>,
    pub driver: Option<String>,
    /// The switches of its rails, each as its id and its name.
    pub leaves: Option<Vec<(String, String)>>,
}
