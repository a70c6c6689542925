//! Finds every status in a BMC's replies that is in alarm, whatever it belongs to.
//!
//! The other parsers know what they look for. This one knows only the shape of a `Status`, so it
//! also finds trouble in rollups, in embedded members, in a vendor's extensions, and in kinds of
//! part that bringup has never met. It requests nothing.

use indexmap::IndexMap;
use serde_json::Value;

use super::resource::{ROOT, Resource, below_root, same_path};
use super::service_label;
use super::status::{Activity, RedfishStatus};
use super::tree::Tree;
use crate::facts::json::Lenient;
use crate::facts::placeholders::real_serial;

/// A resource, or an object inside one, whose health or rollup is not OK.
#[derive(Debug)]
pub struct PartInAlarm {
    /// The Redfish path of the resource.
    pub path: String,
    /// The keys and indices that lead from the resource to the object, such as `Fans`, `3`. It is
    /// empty if the status is the resource's own.
    pub keys: Vec<String>,
    /// Its model or its name, if that says more than its path does.
    pub description: Option<String>,
    /// The label of its socket, bay or slot.
    pub slot: Option<String>,
    pub serial: Option<String>,
    /// The worse of its own health and its rollup.
    pub status: RedfishStatus,
    /// Whether its own health is better than `status`, so that the trouble is in something inside.
    pub is_rollup: bool,
}

impl PartInAlarm {
    /// What findings call it, such as `Systems/1/Storage/RAID#StorageControllers/0`.
    pub fn name(&self) -> String {
        let resource = below_root(&self.path);
        if self.keys.is_empty() {
            return resource.into();
        }
        format!("{resource}#{}", self.keys.join("/"))
    }

    /// Its id, if it is a member of a chassis' `Sensors`.
    pub fn sensor_id(&self) -> Option<&str> {
        let (_, id) = below_root(&self.path).rsplit_once("/Sensors/")?;
        Some(id)
    }

    /// Whether it is a member of a collection of PDUs.
    pub fn is_listed_pdu(&self) -> bool {
        let parent = below_root(&self.path).rsplit_once('/');
        parent.is_some_and(|(collection, _)| collection.ends_with("PDUs"))
    }

    /// Whether it is the resource at this path, or an object inside that resource.
    pub fn is_at(&self, path: &str) -> bool {
        same_path(&self.path, path)
    }

    /// Whether it is a resource, and the one at this path lies below it.
    pub fn is_above(&self, path: &str) -> bool {
        let prefix = format!("{}/", below_root(&self.path).to_lowercase());
        self.keys.is_empty() && below_root(path).to_lowercase().starts_with(&prefix)
    }
}

/// Everything that is in alarm, sorted by name. The order of the replies varies from run to run.
pub fn read(tree: &Tree<'_>) -> Vec<PartInAlarm> {
    let mut search = Search::default();
    // The service root holds no parts. HPE's repeats the health of its system and its manager.
    // Nor does a log, to which Supermicro gives a health of its own. Its entries have their check.
    let may_hold_parts = |path: &str| !same_path(path, ROOT) && !path.contains("/LogServices");
    for reply in tree.replies().filter(|reply| may_hold_parts(reply.path)) {
        search.visit(reply, &mut Vec::new());
    }
    search.found.sort_keys();
    search.found.into_values().collect()
}

/// One step from an object to something inside it.
#[derive(Clone, Copy, PartialEq)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

#[derive(Default)]
struct Search {
    /// By name in lower case, since a resource can be in several replies.
    found: IndexMap<String, PartInAlarm>,
}

impl Search {
    /// Searches a value that `steps` lead to, from the resource at `place.path`.
    fn visit<'a>(&mut self, place: Resource<'a>, steps: &mut Vec<Step<'a>>) {
        if let Some(path) = included_path(place.body, steps) {
            return self.visit(Resource { path, ..place }, &mut Vec::new());
        }
        match place.body {
            Value::Object(properties) => {
                if place["Status"].is_object() {
                    self.note(place, steps);
                }
                // `Links` leads to other resources, which are found in their own places.
                for (key, value) in properties.iter().filter(|(key, _)| *key != "Links") {
                    self.visit_child(place.nested(value), steps, Step::Key(key));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit_child(place.nested(item), steps, Step::Index(index));
                }
            }
            _ => {}
        }
    }

    fn visit_child<'a>(&mut self, child: Resource<'a>, steps: &mut Vec<Step<'a>>, step: Step<'a>) {
        steps.push(step);
        self.visit(child, steps);
        steps.pop();
    }

    /// Records an object if its status is in alarm, unless a worse copy of it is recorded already.
    fn note(&mut self, object: Resource<'_>, steps: &[Step<'_>]) {
        let status = RedfishStatus::at_its_worst(object);
        if status.alarm().is_none() {
            return;
        }
        // AMI's BMCs call a power limit Critical for as long as it is switched off.
        let is_power_limit = steps.first() == Some(&Step::Key("PowerControl"));
        if is_power_limit && status.activity() == Activity::Idle {
            return;
        }

        let description = object.text("Model").or(object.text("Name"));
        let serial = object.text("SerialNumber");
        let part = PartInAlarm {
            path: object.path.into(),
            keys: steps.iter().map(step_text).collect(),
            description: description.filter(|text| text != object.id()),
            slot: service_label::read(object),
            serial: serial.as_deref().and_then(real_serial).map(String::from),
            is_rollup: RedfishStatus::of(object).alarm() < status.alarm(),
            status,
        };
        let key = part.name().to_lowercase();
        let earlier = self.found.get(&key);
        if earlier.is_none_or(|earlier| earlier.status.alarm() < part.status.alarm()) {
            self.found.insert(key, part);
        }
    }
}

/// The path of a value that is a resource of its own, which `$expand` has put in a reply.
///
/// Entries of other lists than `Members` belong to the resource that lists them, although some BMCs
/// give them paths too.
fn included_path<'a>(value: &'a Value, steps: &[Step<'_>]) -> Option<&'a str> {
    if !matches!(
        steps,
        [Step::Key("Members"), Step::Index(_)] | [Step::Key(_)]
    ) {
        return None;
    }
    value["@odata.id"].text().filter(|path| !path.contains('#'))
}

fn step_text(step: &Step<'_>) -> String {
    match step {
        Step::Key(key) => (*key).into(),
        Step::Index(index) => index.to_string(),
    }
}
