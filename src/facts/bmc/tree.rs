//! Looks up a BMC's resources in the saved evidence.
//!
//! Looking up a resource that is not in the evidence records a request for it as wanted. The engine
//! sends the wanted requests and runs the parsers again, until they want nothing more.

use std::cell::{Cell, OnceCell, RefCell};

use indexmap::IndexSet;
use jiff::Timestamp;
use serde_json::Value;

use super::resource::Resource;
use crate::facts::json::Lenient;
use crate::model::edition::Edition;
use crate::model::evidence::{BmcEvidence, Reply, Request};
use crate::model::json::Walk;
use crate::model::reading::{Cause, Reading, Unread, names_leak_detector};
use crate::model::text::excerpt;
use crate::platform::on_baseboard;

const RUN_AGAIN: &str =
    "run again; if it stays, check the account's rights and licence, or reset the BMC";

/// A view of one BMC's evidence that records which resources were missing from it.
///
/// The parsers share one tree by reference, so everything that it learns is kept in cells.
pub struct Tree<'a> {
    evidence: &'a BmcEvidence,
    /// The requests for the missing resources, in the order in which they were first looked up.
    wanted: RefCell<IndexSet<Request>>,
    /// How many look-ups found nothing in the evidence, repeats included.
    misses: Cell<usize>,
    /// The query that makes a collection include its members, if the BMC offers one.
    expand_query: OnceCell<&'static str>,
    is_host_off: Cell<bool>,
    /// The edition of the run that the evidence belongs to.
    edition: Cell<Edition>,
    /// Why the GPU baseboard does not answer. Once this is set, nothing more is asked of it.
    baseboard_failure: OnceCell<Unread>,
}

/// Whether the engine should repeat a request that fails.
#[derive(Clone, Copy, PartialEq)]
enum Retry {
    Yes,
    No,
}

impl<'a> Tree<'a> {
    pub fn new(evidence: &'a BmcEvidence) -> Self {
        Self {
            evidence,
            wanted: RefCell::default(),
            misses: Cell::new(0),
            expand_query: OnceCell::new(),
            is_host_off: Cell::new(false),
            edition: Cell::new(Edition::CURRENT),
            baseboard_failure: OnceCell::new(),
        }
    }

    /// The requests for everything that was looked up and is not in the evidence.
    pub fn into_wanted(self) -> Vec<Request> {
        self.wanted.into_inner().into_iter().collect()
    }

    /// How many look-ups have found nothing in the evidence so far.
    pub fn misses(&self) -> usize {
        self.misses.get()
    }

    /// Sets the edition of the run, which decides what its evidence can be expected to hold.
    pub fn set_edition(&self, edition: Edition) {
        self.edition.set(edition);
    }

    /// The edition of the run that the evidence belongs to.
    pub fn edition(&self) -> Edition {
        self.edition.get()
    }

    /// The body of every reply in the evidence, whichever parser asked for it.
    pub fn replies(&self) -> impl Iterator<Item = Resource<'a>> + use<'a> {
        let records = self.evidence.records.iter();
        records.map(|(request, exchange)| Resource {
            path: without_query(request),
            body: exchange.body(),
        })
    }

    /// Every request in the evidence.
    pub fn requests(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.evidence.records.keys().map(String::as_str)
    }

    /// Sets the query that [`Self::expanded`] adds to a path.
    pub fn set_expand_query(&self, query: &'static str) {
        _ = self.expand_query.set(query);
    }

    /// Whether the BMC offers to include a collection's members in its reply.
    pub fn can_expand(&self) -> bool {
        self.expand_query.get().is_some()
    }

    /// Records that the host is off, so that the GPU baseboard is not expected to answer.
    pub fn set_host_off(&self) {
        self.is_host_off.set(true);
    }

    /// Whether the host is known to be off, or its power to be changing.
    pub fn is_host_off(&self) -> bool {
        self.is_host_off.get()
    }

    /// Records that the GPU baseboard does not answer. Returns the first reason that was recorded.
    pub fn set_baseboard_failure(&self, failure: Unread) -> &Unread {
        self.baseboard_failure.get_or_init(|| failure)
    }

    /// Why the GPU baseboard does not answer, if it is known not to.
    pub fn baseboard_failure(&self) -> Option<&Unread> {
        self.baseboard_failure.get()
    }

    /// The resource at a path.
    pub fn get(&self, path: &str) -> Reading<Resource<'a>> {
        if self.is_host_off() && on_baseboard(path) {
            // The baseboard may have no power. Ask once, and blame a failure on the host being off.
            let resource = self.look_up(path, Retry::No);
            return resource.map_err(|_| Unread::host_off());
        }
        self.look_up(path, Retry::Yes)
    }

    /// The resource at a path, with the resources that it links to included if the BMC can do that.
    pub fn expanded(&self, path: &str) -> Reading<Resource<'a>> {
        let Some(path_and_query) = self.expanding_request(path) else {
            return self.get(path);
        };
        match self.look_up(&path_and_query, Retry::No) {
            Ok(resource) => Ok(Resource {
                path: without_query(resource.path),
                ..resource
            }),
            // The query was sent and failed, so fall back to the plain path.
            Err(_) if self.evidence.records.contains_key(&path_and_query) => self.get(path),
            Err(unread) => Err(unread),
        }
    }

    /// The request that [`Self::expanded`] sends first. `None` if the BMC offers no expansion.
    pub fn expanding_request(&self, path: &str) -> Option<String> {
        let query = self.expand_query.get()?;
        let separator = if path.contains('?') { '&' } else { '?' };
        Some(format!("{path}{separator}{query}"))
    }

    /// Whether a request has been sent, or is about to be. This requests nothing.
    pub fn is_requested(&self, request: &str) -> bool {
        let wanted = self.wanted.borrow();
        self.evidence.records.contains_key(request)
            || wanted.iter().any(|wanted| wanted.path == request)
    }

    /// The resource that a property links to. `None` if there is no such link.
    pub fn follow(&self, from: Resource<'a>, key: &str) -> Option<Reading<Resource<'a>>> {
        from.link(key).map(|path| self.get(path))
    }

    /// As [`Self::follow`], but a link that answers 404 counts as no link.
    pub fn follow_if_served(&self, from: Resource<'a>, key: &str) -> Option<Reading<Resource<'a>>> {
        self.served_link(from, key).map(|path| self.get(path))
    }

    /// The path that a property links to, unless it has answered 404. This requests nothing.
    pub fn served_link(&self, from: Resource<'a>, key: &str) -> Option<&'a str> {
        from.link(key).filter(|path| !self.is_not_found(path))
    }

    /// Whether a path has answered 404. This requests nothing.
    pub fn is_not_found(&self, path: &str) -> bool {
        self.status_of(path) == Some(404)
    }

    /// The HTTP status of a path. `None` if it was not requested, or gave no answer.
    pub fn status_of(&self, path: &str) -> Option<u16> {
        match self.evidence.records.get(path)?.reply {
            Reply::Http { status, .. } => Some(status),
            Reply::None { .. } | Reply::Command(_) => None,
        }
    }

    /// When the answer for a path arrived.
    pub fn time_of(&self, path: &str) -> Option<Timestamp> {
        self.evidence.records.get(path).map(|exchange| exchange.at)
    }

    /// Whether any selected path gave no answer, or a status that means "try again later".
    pub fn is_overwhelmed(&self, is_selected: impl Fn(&str) -> bool) -> bool {
        self.requests()
            .filter(|path| is_selected(path))
            .any(|path| matches!(self.status_of(path), None | Some(429 | 500 | 502..)))
    }

    /// Finds a path in the evidence, or records it as wanted.
    fn look_up(&self, path: &str, retry: Retry) -> Reading<Resource<'a>> {
        if let Some(failure) = self.baseboard_failure()
            && on_baseboard(path)
        {
            return Err(failure.clone());
        }
        match self.evidence.records.get_key_value(path) {
            Some((path, exchange)) => self.resource_in(path, &exchange.reply),
            None => Err(self.record_miss(path, retry)),
        }
    }

    /// Records a request as wanted, and says why its resource cannot be read yet.
    fn record_miss(&self, path: &str, retry: Retry) -> Unread {
        self.misses.update(|misses| misses + 1);
        self.wanted.borrow_mut().insert(Request {
            path: path.into(),
            retry: retry == Retry::Yes,
        });
        if self.evidence.failure.is_some() {
            return ended_early();
        }
        unread_resource(path, format!("{path} is not in this run's evidence"))
            .remedy("run preflight again")
    }

    /// The resource in a reply, or why the reply holds none.
    fn resource_in(&self, path: &'a str, reply: &'a Reply) -> Reading<Resource<'a>> {
        let why = match reply {
            Reply::None { .. } if self.evidence.failure.is_some() => return Err(ended_early()),
            Reply::None { why } => format!("{path} gave no answer: {why}"),
            Reply::Command(_) => format!("{path} is a command's output, and not Redfish"),
            Reply::Http { status, body } => {
                let is_success = (200..300).contains(status);
                // An empty object would otherwise be taken for a resource with no parts.
                let has_properties = body.members().next().is_some();
                if is_success && !has_properties {
                    format!("{path} did not answer with Redfish JSON")
                } else if is_success && body["error"].is_null() {
                    return Ok(Resource { path, body });
                } else {
                    return Err(refusal(path, *status, body));
                }
            }
        };
        Err(unread_resource(path, why).remedy(RUN_AGAIN))
    }
}

/// Why the BMC answered with an error. One that it will always give is not cured by a reset.
fn refusal(path: &str, status: u16, body: &Value) -> Unread {
    let why = format!("{path} answered {status}{}", error_suffix(body));
    let unread = unread_resource(path, why);
    let message_id = body["error"]["@Message.ExtendedInfo"][0]["MessageId"].text();
    let wants_licence = message_id.is_some_and(|id| id.contains("Licen"));
    match status {
        400..=499 if wants_licence => {
            let remedy = "install the BMC's licence for it, or check it by hand";
            unread.never_offered().remedy(remedy)
        }
        501 => {
            let remedy = "update the BMC's firmware, or check the part by hand and waive this";
            unread.never_offered().remedy(remedy)
        }
        404 => unread.remedy(
            "run again once the machine has started; if the BMC never serves this, update its \
             firmware, or check the part by hand and waive this",
        ),
        _ => unread.remedy(RUN_AGAIN),
    }
}

fn without_query(request: &str) -> &str {
    request.split('?').next().unwrap_or_default()
}

/// The reason for everything that is missing because the connection to the BMC failed.
fn ended_early() -> Unread {
    Unread::new("the visit to the BMC ended early").because(Cause::Bmc)
}

/// Says why the resource at `path` could not be read.
pub(super) fn unread_resource(path: &str, why: String) -> Unread {
    Unread {
        concerns_leak: names_leak_detector(path),
        ..Unread::new(why)
    }
}

/// A colon and the message of a Redfish error body, or nothing if the body has no message.
fn error_suffix(body: &Value) -> String {
    let error = &body["error"];
    let detailed = error["@Message.ExtendedInfo"][0]["Message"].text();
    match detailed.or(error["message"].text()) {
        Some(message) => format!(": {}", excerpt(message)),
        None => String::new(),
    }
}
