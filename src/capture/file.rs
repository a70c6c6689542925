//! The file that `capture` writes and `sim serve --replay` reads. Its names must not change.

use std::fmt;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::definitions::SiteDefinitions;
use crate::config::device::{Device, Facility, RackSize};
use crate::model::SCHEMA;
use crate::model::evidence::{BmcEvidence, Exchange, HostEvidence};
use crate::model::name::Role;

/// How many links a [`LeftOut`] names.
const MOST_EXAMPLES: usize = 20;

/// Everything that one device reported, and what the inventory expects of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    /// The version of the format. See [`SCHEMA`].
    pub schema: u32,
    /// The version of the bringup that made it.
    pub tool_version: String,
    pub captured: Timestamp,
    /// Whether the device announced itself as simulated.
    pub simulated: bool,
    pub identities: IdentityPolicy,
    /// Whether everything was read that was meant to be.
    pub complete: bool,
    pub device: CapturedDevice,
    /// The text of the device's baseline, without its comments and commands. Its exceptions have no
    /// reasons or approvers.
    pub baseline: Option<String>,
    /// The site's own platforms and dialects.
    #[serde(default)]
    pub definitions: SiteDefinitions,
    /// What a preflight reads over SSH. `None` if the host was not asked.
    pub host: Option<HostEvidence>,
    /// What a preflight reads from the BMC. `None` if the BMC was not asked.
    pub bmc: Option<BmcEvidence>,
    pub rest_of_tree: RestOfTree,
}

/// What was done with serials, addresses and names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdentityPolicy {
    Replaced,
    Kept,
}

/// The part of a device's inventory entry that findings depend on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CapturedDevice {
    pub name: String,
    pub rack: String,
    /// How many devices the rack has, this one included. Checks of a whole rack depend on it.
    #[serde(default)]
    pub rack_size: RackSize,
    pub role: Role,
    /// The serial that the inventory expects.
    pub serial: Option<String>,
    /// The id of the host's Redfish system, if the inventory gives one.
    pub system: Option<String>,
    pub facility: Facility,
    /// Whether the inventory names the device's feed. The name itself is left out.
    #[serde(default)]
    pub has_feed: bool,
}

/// The BMC's resources that a preflight does not read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RestOfTree {
    /// Why the walk did not reach the end of the tree, if it did not.
    pub ended_early: Option<EarlyEnd>,
    /// The links that were not followed, or whose resources were not kept.
    pub left_out: IndexMap<Omission, LeftOut>,
    /// The reply to each request, by its path.
    pub records: IndexMap<String, Exchange>,
}

/// What can stop a walk before the end of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EarlyEnd {
    Interrupted,
    RequestLimit,
    SizeLimit,
    TimeLimit,
    /// The BMC stopped answering, or failed so often that it was left alone.
    BmcInTrouble,
}

/// Why a resource is not in a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    Private,
    Action,
    Download,
    Reference,
    Elsewhere,
    TooDeep,
    TooMany,
    NotReached,
}

/// The links that were left out for one reason.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LeftOut {
    pub count: usize,
    /// The first few of them.
    pub examples: Vec<String>,
}

/// A file that can be replayed.
pub enum CaptureFile {
    /// One that `bringup capture` wrote.
    Whole(Box<Capture>),
    /// A BMC's bodies by their paths, with no statuses and no host.
    Bodies(Map<String, Value>),
}

impl CaptureFile {
    /// Reads either kind of file. The error says what is wrong with it.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let members: Map<String, Value> = serde_json::from_slice(bytes).map_err(|error| {
            format!(
                "{error}; a capture is one JSON object from Redfish paths to bodies, or a file \
                 that `bringup capture` wrote"
            )
        })?;
        let Some(schema) = members.get("schema") else {
            return Ok(Self::Bodies(members));
        };
        if *schema != SCHEMA {
            return Err(format!(
                "it has schema {schema}, and this bringup reads schema {SCHEMA}; use the bringup \
                 that made it"
            ));
        }
        let capture: Capture = serde_json::from_value(members.into())
            .map_err(|error| format!("{error}; give a file that `bringup capture` wrote"))?;
        if !capture.has_records() {
            return Err("it holds nothing from a BMC or a host; capture the device again".into());
        }
        Ok(Self::Whole(Box::new(capture)))
    }
}

impl Capture {
    /// A capture of what `device` has just said. It has nothing of the site yet, and is not
    /// sanitised.
    pub fn new(
        device: &Device,
        captured: Timestamp,
        bmc: Option<BmcEvidence>,
        rest_of_tree: RestOfTree,
        host: Option<HostEvidence>,
    ) -> Self {
        let bmc_is_whole = bmc.as_ref().is_none_or(|bmc| bmc.failure.is_none());
        let host_is_whole = host.as_ref().is_none_or(|host| host.failure.is_none());
        let bmc_is_simulated = bmc.as_ref().is_some_and(|bmc| bmc.simulated);
        let host_is_simulated = host.as_ref().is_some_and(|host| host.simulated);
        Self {
            schema: SCHEMA,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            captured,
            simulated: bmc_is_simulated || host_is_simulated,
            identities: IdentityPolicy::Kept,
            complete: bmc_is_whole && host_is_whole && rest_of_tree.ended_early.is_none(),
            device: CapturedDevice {
                name: device.name.to_string(),
                rack: device.rack.to_string(),
                rack_size: RackSize::default(),
                role: device.role,
                serial: device.serial.clone(),
                system: device.bmc.as_ref().and_then(|bmc| bmc.system.clone()),
                facility: device.facility.clone(),
                has_feed: device.feed.is_some(),
            },
            baseline: None,
            definitions: SiteDefinitions::default(),
            host,
            bmc,
            rest_of_tree,
        }
    }

    /// Every request to the BMC with its reply, beginning with a preflight's.
    pub fn exchanges(&self) -> impl Iterator<Item = (&String, &Exchange)> {
        let of_preflight = self.bmc.iter().flat_map(|bmc| &bmc.records);
        of_preflight.chain(&self.rest_of_tree.records)
    }

    /// How many probes have their output here.
    pub fn probe_count(&self) -> usize {
        self.host.as_ref().map_or(0, |host| host.records.len())
    }

    /// Whether the BMC or the host said anything at all.
    pub fn has_records(&self) -> bool {
        self.exchanges().next().is_some() || self.probe_count() > 0
    }
}

impl RestOfTree {
    /// Notes that the resource at `link` is not in the capture.
    pub(super) fn leave_out(&mut self, link: &str, why: Omission) {
        let left_out = self.left_out.entry(why).or_default();
        left_out.count += 1;
        if left_out.examples.len() < MOST_EXAMPLES {
            left_out.examples.push(link.to_owned());
        }
    }
}

impl fmt::Display for EarlyEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Interrupted => "it was interrupted",
            Self::RequestLimit => "it reached its limit of requests",
            Self::SizeLimit => "it reached its limit of size",
            Self::TimeLimit => "it ran out of time, which a larger --timeout extends",
            Self::BmcInTrouble => "the BMC stopped answering, or kept failing",
        })
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Private => "accounts, sessions, certificates, licences and audit logs",
            Self::Action => "actions and task monitors",
            Self::Download => "downloads and streams",
            Self::Reference => "schemas and registries",
            Self::Elsewhere => "outside this BMC's Redfish tree",
            Self::TooDeep => "too many links away from the root",
            Self::TooMany => "further members and pages of long collections",
            Self::NotReached => "not reached before the walk ended",
        })
    }
}
