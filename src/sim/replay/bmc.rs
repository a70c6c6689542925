//! A BMC that gives the replies in a capture.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::times::TimeShift;
use crate::model::evidence::{BmcEvidence, Exchange, Reply};
use crate::model::json::Walk;
use crate::sim::bmc::tree::{ROOT, ServedTree, lookup_key};
use crate::sim::state::locked;

/// How long a BMC that stopped answering stays silent, unless its client logs out first.
const SILENCE: Duration = Duration::from_secs(10);

/// What to send for a request.
pub enum RecordedReply {
    /// A body that is a string was not JSON.
    Http { status: u16, body: Value },
    /// The BMC did not answer, so the connection is to be closed.
    Silence,
}

/// The replies of one BMC.
pub struct RecordedBmc {
    /// Each exchange, by the [`lookup_key`] of its request.
    exchanges: HashMap<String, Exchange>,
    /// Every resource that was read, alone or inside another. It answers the requests that only a
    /// later bringup makes.
    resources: ServedTree,
    /// The [`lookup_key`] of every link in the replies.
    links: HashSet<String>,
    /// Whether the BMC has been seen to do `$expand`.
    expands: bool,
    /// Whether the visit ended early. The replay then fails at the same point.
    was_cut_off: bool,
    silent_since: Mutex<Option<Instant>>,
    captured: Timestamp,
    /// The time from the capture to the start of the replay.
    age: SignedDuration,
}

impl RecordedBmc {
    pub fn new(evidence: BmcEvidence) -> Self {
        let mut exchanges = HashMap::new();
        let mut bodies = Vec::new();
        let mut included = Vec::new();
        let mut links = HashSet::new();
        let mut expands = false;
        for (request, exchange) in evidence.records {
            let request = decoded(&request);
            if let Reply::Http { status: 200, body } = &exchange.reply {
                let is_expanded = request.contains("$expand=");
                expands |= is_expanded;
                find_links(body, &mut links, &mut included);
                if !is_expanded {
                    bodies.push((request.clone(), body.clone()));
                }
            }
            exchanges.entry(lookup_key(&request)).or_insert(exchange);
        }
        let has_failed = |link: &str| {
            let reply = exchanges
                .get(&lookup_key(link))
                .map(|exchange| &exchange.reply);
            reply.is_some_and(|reply| !matches!(reply, Reply::Http { status: 200, .. }))
        };
        included.retain(|(link, _)| !has_failed(link));
        Self {
            // A resource's own reply comes later, and so replaces a copy inside another.
            resources: ServedTree::of_bodies(included.into_iter().chain(bodies)),
            exchanges,
            links,
            expands,
            was_cut_off: evidence.failure.is_some(),
            silent_since: Mutex::default(),
            captured: evidence.started,
            age: Timestamp::now().duration_since(evidence.started),
        }
    }

    /// The reply to a GET. With `no_expand`, the BMC neither offers nor does `$expand`.
    pub fn get(&self, path: &str, query: Option<&str>, no_expand: bool) -> RecordedReply {
        let link = format!("{path}?{}", query.unwrap_or_default());
        if path == ROOT && self.is_silent() {
            return RecordedReply::Silence;
        }
        if link.contains("$expand=") && no_expand {
            return error(501, "this BMC does not do $expand");
        }
        let (mut reply, recorded) = match self.exchanges.get(&lookup_key(&link)) {
            Some(exchange) => (as_recorded(&exchange.reply), exchange.at),
            None if self.was_cut_off => {
                *locked(&self.silent_since) = Some(Instant::now());
                return RecordedReply::Silence;
            }
            None => (self.put_together(&link), self.captured),
        };
        if let RecordedReply::Http { body, .. } = &mut reply {
            let shift = TimeShift {
                clock: Timestamp::now().duration_since(recorded),
                events: self.age,
            };
            shift.apply(body);
            if no_expand && let Some(properties) = body.as_object_mut() {
                properties.shift_remove("ProtocolFeaturesSupported");
            }
        }
        reply
    }

    /// Called at a logout, so that the next visit gets as far as this one did.
    pub fn end_visit(&self) {
        *locked(&self.silent_since) = None;
    }

    fn is_silent(&self) -> bool {
        locked(&self.silent_since).is_some_and(|since| since.elapsed() < SILENCE)
    }

    /// The reply to a request that the capture does not hold.
    fn put_together(&self, link: &str) -> RecordedReply {
        let (plain, wants_expansion) = match link.split_once("$expand=") {
            Some((before, _)) => (before.trim_end_matches('&'), true),
            None => (link, false),
        };
        if wants_expansion && !self.expands {
            return error(501, "the capture does not show that this BMC does $expand");
        }
        if let Some(body) = self.resources.get(plain) {
            let mut body = body.clone();
            if wants_expansion {
                self.resources.expand(&mut body, false, &|_| true);
            }
            return RecordedReply::Http { status: 200, body };
        }
        if let Some(failed) = self.exchanges.get(&lookup_key(plain)) {
            return as_recorded(&failed.reply);
        }
        // A 404 would say that the machine lacks something which it does list.
        let path = plain.split('?').next().unwrap_or_default();
        if self.links.contains(&lookup_key(path)) {
            error(501, "the capture left this resource out")
        } else {
            error(404, "nothing in the capture links to this resource")
        }
    }
}

fn as_recorded(reply: &Reply) -> RecordedReply {
    match reply.clone() {
        Reply::Http { status, body } => RecordedReply::Http { status, body },
        Reply::None { .. } | Reply::Command(_) => RecordedReply::Silence,
    }
}

fn error(status: u16, message: &str) -> RecordedReply {
    let body = json!({"error": {"code": "Base.1.16.GeneralError", "message": message}});
    RecordedReply::Http { status, body }
}

/// A link as the server sees it in a request.
fn decoded(link: &str) -> String {
    let sent = link.split('#').next().unwrap_or_default();
    percent_decode_str(sent).decode_utf8_lossy().into_owned()
}

/// Collects the links in `value`, and the whole resources that it includes.
fn find_links(value: &Value, links: &mut HashSet<String>, included: &mut Vec<(String, Value)>) {
    if let Some(link) = value["@odata.id"]
        .as_str()
        .filter(|link| !link.contains('#'))
    {
        let link = decoded(link);
        links.insert(lookup_key(&link));
        // One page of a collection has the collection's id, and is not the whole of it.
        if value["Id"].is_string() && value["Name"].is_string() && value["Members"].is_null() {
            included.push((link, value.clone()));
        }
    }
    for child in value.children() {
        find_links(child, links, included);
    }
}
