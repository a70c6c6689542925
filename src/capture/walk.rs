//! Chooses which of a BMC's resources to fetch after a preflight has read its own.
//!
//! The walk is breadth first, so that one which is cut short has the top of every branch.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::file::{EarlyEnd, Omission, RestOfTree};
use super::links::{plain_path, reason_to_skip, without_origin};
use crate::facts::bmc::ROOT;
use crate::model::evidence::{BmcEvidence, Exchange, Reply};
use crate::model::json::Walk;

/// The largest real tree that we know, a DGX's, has about 4400 resources.
const MOST_REQUESTS: usize = 8000;
const MOST_BYTES: usize = 64 << 20;
/// A reply of more than this is not kept. It is no ordinary resource.
const LARGEST_REPLY: usize = 4 << 20;
/// How many links are followed, one after another, from a resource that preflight read.
const DEEPEST: usize = 12;

/// After this many requests with no answer, the BMC is left alone.
const MOST_SILENCES: usize = 8;
/// The same goes for this many server errors in a row. A GPU baseboard that is off gives dozens.
const MOST_ERRORS_IN_A_ROW: usize = 200;

const NEXT_PAGE: &str = "Members@odata.nextLink";

/// How much of one collection is fetched.
#[derive(Clone, Copy, Default)]
struct Quota {
    members: usize,
    later_pages: usize,
}

const COLLECTION_QUOTA: Quota = Quota {
    members: 1000,
    later_pages: 50,
};

/// Preflight reads the hardware logs whole. Of any other log, a sample shows what it is for.
const LOG_QUOTA: Quota = Quota {
    members: 50,
    later_pages: 2,
};

/// The state of one walk: what has been fetched, and what is still to be.
pub struct TreeWalk {
    /// How the BMC's own URLs begin, such as `https://192.0.2.7`.
    origin: String,
    queue: VecDeque<String>,
    /// The depth of every link that has been met, by its [`identity`].
    depths: HashMap<String, usize>,
    /// The paths that the BMC names as the targets of actions, uploads and downloads.
    targets: HashSet<String>,
    /// How much has been taken of each collection, by its path.
    taken: HashMap<String, Quota>,
    requests: usize,
    bytes: usize,
    silences: usize,
    errors_in_a_row: usize,
    rest: RestOfTree,
}

impl TreeWalk {
    /// A walk of the BMC whose URLs begin with `origin`.
    pub fn new(origin: String) -> Self {
        Self {
            origin,
            queue: VecDeque::new(),
            depths: HashMap::new(),
            targets: HashSet::new(),
            taken: HashMap::new(),
            requests: 0,
            bytes: 0,
            silences: 0,
            errors_in_a_row: 0,
            rest: RestOfTree::default(),
        }
    }

    /// Takes the links in what preflight has read as the start. None of that is fetched again.
    pub fn start_from(&mut self, evidence: &BmcEvidence) {
        for request in evidence.records.keys() {
            let request = without_origin(request, &self.origin);
            self.depths.insert(identity(request), 0);
        }
        self.follow(ROOT, 0);
        for (request, exchange) in &evidence.records {
            self.follow_links_in(request, exchange.body(), 1);
        }
    }

    /// The next path to fetch. `None` if there is none for now, or the walk has ended.
    pub fn next_request(&mut self) -> Option<String> {
        while self.rest.ended_early.is_none() && !self.queue.is_empty() {
            if self.requests >= MOST_REQUESTS {
                self.end_early(EarlyEnd::RequestLimit);
                break;
            }
            let path = self.queue.pop_front()?;
            // This is asked late, since a link may be met before the action that names it.
            if self.targets.contains(&plain_path(&path)) {
                self.rest.leave_out(&path, Omission::Action);
                continue;
            }
            self.requests += 1;
            return Some(path);
        }
        None
    }

    /// Keeps the reply to a request, and queues the links in it.
    pub fn record(&mut self, path: String, exchange: Exchange) {
        self.watch_for_trouble(&exchange.reply);
        let size = exchange.body().to_string().len();
        self.bytes += size;
        if self.bytes > MOST_BYTES {
            self.end_early(EarlyEnd::SizeLimit);
        }
        let is_success = matches!(exchange.reply, Reply::Http { status: 200, .. });
        if size > LARGEST_REPLY || (is_success && exchange.body().is_string()) {
            self.rest.leave_out(&path, Omission::Download);
            return;
        }
        let depth = self.depths.get(&identity(&path)).copied().unwrap_or(0);
        self.follow_links_in(&path, exchange.body(), depth + 1);
        self.rest.records.insert(path, exchange);
    }

    /// Stops the walk. The first reason stands.
    pub fn end_early(&mut self, why: EarlyEnd) {
        self.rest.ended_early.get_or_insert(why);
    }

    /// How many requests have been made, and how many are waiting.
    pub fn progress(&self) -> (usize, usize) {
        (self.requests, self.queue.len())
    }

    /// What was fetched, and what was left out.
    pub fn finish(mut self) -> RestOfTree {
        for path in self.queue {
            self.rest.leave_out(&path, Omission::NotReached);
        }
        self.rest
    }

    fn watch_for_trouble(&mut self, reply: &Reply) {
        match reply {
            Reply::None { .. } | Reply::Http { status: 429, .. } => self.silences += 1,
            Reply::Http { status: 500.., .. } => self.errors_in_a_row += 1,
            Reply::Http { .. } | Reply::Command(_) => self.errors_in_a_row = 0,
        }
        if self.silences >= MOST_SILENCES || self.errors_in_a_row >= MOST_ERRORS_IN_A_ROW {
            self.end_early(EarlyEnd::BmcInTrouble);
        }
    }

    /// Queues every link in `value`, which is part of the reply to `request`.
    fn follow_links_in(&mut self, request: &str, value: &Value, depth: usize) {
        for item in value.items() {
            self.follow_links_in(request, item, depth);
        }
        for (name, member) in value.members() {
            match (name, member.as_str()) {
                ("Members", None) => self.follow_members(request, value, depth),
                (NEXT_PAGE, Some(link)) => self.follow_next_page(request, value, link, depth),
                (_, Some(link)) if is_link_name(name) => {
                    // A query may ask a BMC to do anything, so only a next page keeps its own.
                    self.follow(link.split('?').next().unwrap_or_default(), depth);
                }
                (_, Some(link)) if is_target_name(name) => {
                    let path = plain_path(without_origin(link, &self.origin));
                    self.targets.insert(path);
                }
                _ => self.follow_links_in(request, member, depth),
            }
        }
    }

    fn follow_members(&mut self, request: &str, page: &Value, depth: usize) {
        let path = collection_path(request, page);
        let is_log = is_log(&path, page);
        let quota = if is_log { LOG_QUOTA } else { COLLECTION_QUOTA };
        for member in page["Members"].items() {
            let link = member["@odata.id"].as_str().unwrap_or_default();
            if is_log && member.members().nth(1).is_some() {
                // The page has the whole entry.
                self.depths.entry(identity(link)).or_insert(depth);
                continue;
            }
            let taken = self.taken.entry(path.clone()).or_default();
            if !self.depths.contains_key(&identity(link)) {
                taken.members += 1;
            }
            if taken.members <= quota.members {
                self.follow_links_in(request, member, depth);
            } else if self.is_new(link, depth) {
                self.rest.leave_out(link, Omission::TooMany);
            }
        }
    }

    fn follow_next_page(&mut self, request: &str, page: &Value, link: &str, depth: usize) {
        if self.depths.contains_key(&identity(link)) {
            return;
        }
        let path = collection_path(request, page);
        let quota = if is_log(&path, page) {
            LOG_QUOTA
        } else {
            COLLECTION_QUOTA
        };
        let taken = self.taken.entry(path).or_default();
        taken.later_pages += 1;
        if taken.later_pages <= quota.later_pages {
            // A later page is no deeper than the first.
            self.follow(link, depth - 1);
        } else if self.is_new(link, depth) {
            self.rest.leave_out(link, Omission::TooMany);
        }
    }

    /// Queues a link that has not been met before, or notes why it is left out.
    fn follow(&mut self, link: &str, depth: usize) {
        let link = without_origin(link, &self.origin);
        let link = link.split('#').next().unwrap_or_default();
        if !self.is_new(link, depth) {
            return;
        }
        match reason_to_skip(link) {
            Some(why) => self.rest.leave_out(link, why),
            None if depth > DEEPEST => self.rest.leave_out(link, Omission::TooDeep),
            None => self.queue.push_back(link.to_owned()),
        }
    }

    /// Notes that a link has been met, and says whether this is the first time.
    fn is_new(&mut self, link: &str, depth: usize) -> bool {
        let identity = identity(link);
        let is_new = !link.is_empty() && !self.depths.contains_key(&identity);
        if is_new {
            self.depths.insert(identity, depth);
        }
        is_new
    }
}

/// What all the spellings of one request have in common.
fn identity(link: &str) -> String {
    let query = link.split_once('?').map_or("", |(_, query)| query);
    format!("{}?{query}", plain_path(link))
}

/// Whether a property of this name links to a resource.
fn is_link_name(name: &str) -> bool {
    name == "@odata.id" || name.eq_ignore_ascii_case("@Redfish.ActionInfo")
}

/// Whether a property of this name gives a path that is not to be read as a resource.
fn is_target_name(name: &str) -> bool {
    let endings = [
        "target",
        "PushUri",
        "ServerSentEventUri",
        "AdditionalDataURI",
        "DownloadURI",
        "TaskMonitor",
    ];
    endings.iter().any(|ending| name.ends_with(ending))
}

/// The path of the collection that `page` belongs to, which may be expanded inside another reply.
fn collection_path(request: &str, page: &Value) -> String {
    plain_path(page["@odata.id"].as_str().unwrap_or(request))
}

fn is_log(path: &str, page: &Value) -> bool {
    let kind = page["@odata.type"].as_str().unwrap_or_default();
    kind.contains("LogEntryCollection") || path.ends_with("/entries")
}
