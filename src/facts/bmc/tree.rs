//! A BMC's resources, as far as the evidence has them.
//!
//! Asking for a resource that is not in the evidence notes it as wanted. So the parsers are also
//! the planner: the engine fetches what they wanted and runs them again, until they want nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::ops::Index;

use indexmap::IndexSet;
use serde_json::Value;

use crate::facts::json::Lenient;
use crate::model::evidence::{BmcEvidence, Reply, Request};
use crate::model::json::Walk;
use crate::model::reading::names_leak_detector;
use crate::model::reading::{Cause, Listing, Reading, Unread};
use crate::model::text::excerpt;
use crate::platform::on_baseboard;

pub const ROOT: &str = "/redfish/v1/";
/// A full DGX event log is 49 pages.
const MOST_PAGES: usize = 200;

pub struct Tree<'a> {
    evidence: &'a BmcEvidence,
    wanted: RefCell<IndexSet<Request>>,
    misses: Cell<usize>,
    /// The query that makes a collection include its members, where the BMC offers one.
    pub expand: OnceCell<&'static str>,
    pub host_off: OnceCell<()>,
    /// Set when the GPU baseboard does not answer, so that nothing more is asked of it.
    pub dark_baseboard: OnceCell<Unread>,
}

#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub path: &'a str,
    body: &'a Value,
}

impl Index<&str> for Resource<'_> {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.body[key]
    }
}

impl<'a> Resource<'a> {
    /// An object inside this resource, such as one fan of `Thermal`.
    pub fn part(self, body: &'a Value) -> Self {
        Self { body, ..self }
    }

    pub fn get(self, key: &str) -> &'a Value {
        &self.body[key]
    }

    /// From the path, because a thin or odd body may lack `Id`.
    pub fn id(self) -> &'a str {
        id_of(self.path)
    }

    pub fn text(self, key: &str) -> Option<String> {
        self.body[key].scalar()
    }

    pub fn link(self, key: &str) -> Option<&'a str> {
        link(&self.body[key])
    }
}

/// A link as given, less its fragment.
pub fn link(value: &Value) -> Option<&str> {
    value["@odata.id"].text()?.split('#').next()
}

pub fn id_of(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path)
}

pub fn same_path(a: &str, b: &str) -> bool {
    a.trim_end_matches('/')
        .eq_ignore_ascii_case(b.trim_end_matches('/'))
}

pub fn below(path: &str, child: &str) -> String {
    format!("{}/{child}", path.trim_end_matches('/'))
}

impl<'a> Tree<'a> {
    pub fn new(evidence: &'a BmcEvidence) -> Self {
        let (wanted, misses, expand, host_off, dark_baseboard) = Default::default();
        Self {
            evidence,
            wanted,
            misses,
            expand,
            host_off,
            dark_baseboard,
        }
    }

    /// How often something has been asked for that the evidence lacks.
    pub fn misses(&self) -> usize {
        self.misses.get()
    }

    pub fn into_wanted(self) -> Vec<Request> {
        self.wanted.into_inner().into_iter().collect()
    }

    pub fn get(&self, path: &str) -> Reading<Resource<'a>> {
        let expected_to_fail = self.host_off.get().is_some() && on_baseboard(path);
        self.request(path, !expected_to_fail).map_err(|unread| {
            if expected_to_fail {
                Unread::host_off()
            } else {
                unread
            }
        })
    }

    /// The resource behind a link. None if there is no such link.
    pub fn follow(&self, from: Resource<'a>, key: &str) -> Option<Reading<Resource<'a>>> {
        from.link(key).map(|path| self.get(path))
    }

    pub fn is_not_found(&self, path: &str) -> bool {
        self.status_of(path) == Some(404)
    }

    /// Whether any of these paths has given no answer, or one that asks us to come back later.
    pub fn is_overwhelmed(&self, is_among: impl Fn(&str) -> bool) -> bool {
        let mut paths = self.evidence.records.keys().filter(|path| is_among(path));
        paths.any(|path| matches!(self.status_of(path), None | Some(429 | 500 | 502..)))
    }

    pub fn status_of(&self, path: &str) -> Option<u16> {
        let Reply::Http { status, .. } = self.evidence.records.get(path)?.reply else {
            return None;
        };
        Some(status)
    }

    /// When the answer for `path` arrived.
    pub fn time_of(&self, path: &str) -> Option<jiff::Timestamp> {
        self.evidence.records.get(path).map(|exchange| exchange.at)
    }

    /// A resource with what it links to included, where the BMC can do that.
    pub fn expanded(&self, path: &str) -> Reading<Resource<'a>> {
        let Some(query) = self.expand.get() else {
            return self.get(path);
        };
        let with_query = format!("{path}?{query}");
        match self.request(&with_query, false) {
            Ok(resource) => Ok(Resource {
                path: resource.path.split('?').next().unwrap_or_default(),
                ..resource
            }),
            Err(_) if self.evidence.records.contains_key(&with_query) => self.get(path),
            Err(unread) => Err(unread),
        }
    }

    /// The members of the collection behind a link, of which there are none if there is no link.
    pub fn members(&self, from: Resource<'a>, key: &str, needs: &[&str]) -> Listing<Resource<'a>> {
        self.members_where(from, key, needs, |_| true)
    }

    /// Members whose id passes `wanted`. One that comes without all of `needs` is fetched alone.
    pub fn members_where(
        &self,
        from: Resource<'a>,
        key: &str,
        needs: &[&str],
        wanted: impl Fn(&str) -> bool,
    ) -> Listing<Resource<'a>> {
        let Some(path) = from.link(key) else {
            return Listing::default();
        };
        let listed = self.listed(self.expanded(path));
        listed.flat_map(|member| {
            if wanted(member.id()) {
                self.complete(member, needs).into()
            } else {
                Listing::default()
            }
        })
    }

    pub fn complete(&self, member: Resource<'a>, needs: &[&str]) -> Reading<Resource<'a>> {
        let is_whole =
            member["error"].is_null() && needs.iter().all(|key| member.body.get(key).is_some());
        if is_whole {
            Ok(member)
        } else {
            self.get(member.path)
        }
    }

    /// A collection's members as it lists them, over all its pages, each once.
    pub fn listed(&self, first_page: Reading<Resource<'a>>) -> Listing<Resource<'a>> {
        let mut members = Listing::default();
        let (mut seen, mut pages) = (HashSet::new(), HashSet::new());
        let (mut counted, mut entries, mut last) = (0.0_f64, 0, "");
        let mut next = Some(first_page);
        while let Some(page) = next.take() {
            let page = match page {
                Ok(page) => page,
                Err(gap) => {
                    members.gaps.push(gap);
                    break;
                }
            };
            match page["Members@odata.count"].number() {
                Some(count) => counted = counted.max(count),
                None if page.body.get("Members").is_none() && page["@odata.type"].is_null() => {
                    members
                        .gaps
                        .push(Unread::new(format!("{} is not a collection", page.path)));
                }
                None => {}
            }
            // Pages may overlap, and a member that comes again must not be counted for one that was missed.
            let is_new = |body: &&Value| {
                body["@odata.id"]
                    .text()
                    .is_none_or(|path| !seen.contains(path.trim_end_matches('/')))
            };
            (entries, last) = (
                entries + page["Members"].items().iter().filter(is_new).count(),
                page.path,
            );
            for body in page.get("Members").items() {
                match body["@odata.id"].text() {
                    Some(path) if seen.insert(path.trim_end_matches('/')) => {
                        members.items.push(Resource { path, body })
                    }
                    Some(_) => {}
                    None if body.get("Id").is_some() => members.items.push(page.part(body)),
                    None => members.gaps.push(Unread::new(format!(
                        "{} lists a member with no link",
                        page.path
                    ))),
                }
            }
            next = page
                .get("Members@odata.nextLink")
                .text()
                .filter(|path| pages.insert(*path))
                .map(|path| {
                    if pages.len() < MOST_PAGES {
                        self.get(path)
                    } else {
                        Err(
                            Unread::new(format!("a collection goes on past {MOST_PAGES} pages"))
                                .remedy("save and clear the BMC's logs"),
                        )
                    }
                });
        }
        if members.gaps.is_empty() && (entries as f64) < counted {
            members.gaps.push(Unread::new(format!(
                "{last} counts {counted} members but lists {entries}"
            )));
        }
        members
    }

    fn request(&self, path: &str, retry: bool) -> Reading<Resource<'a>> {
        if let Some(dark) = self.dark_baseboard.get().filter(|_| on_baseboard(path)) {
            return Err(dark.clone());
        }
        let stopped = || Unread::new("the visit to the BMC ended early").because(Cause::Bmc);
        let Some((path, exchange)) = self.evidence.records.get_key_value(path) else {
            self.misses.update(|misses| misses + 1);
            self.wanted.borrow_mut().insert(Request {
                path: path.into(),
                retry,
            });
            return Err(match self.evidence.failure {
                Some(_) => stopped(),
                None => unread_resource(path, format!("{path} is not in this run's evidence"))
                    .remedy("run preflight again"),
            });
        };
        // An empty object would pass for a resource with no parts.
        let is_a_resource = |body: &Value| body.members().next().is_some();
        let why = match &exchange.reply {
            Reply::Http {
                status: 200..300,
                body,
            } if is_a_resource(body) && body["error"].is_null() => {
                return Ok(Resource { path, body });
            }
            Reply::None { .. } if self.evidence.failure.is_some() => return Err(stopped()),
            Reply::None { why } => format!("{path} gave no answer: {why}"),
            Reply::Http {
                status: 200..300,
                body,
            } if !is_a_resource(body) => {
                format!("{path} did not answer with Redfish JSON")
            }
            Reply::Http { status, body } => format!("{path} answered {status}{}", error_text(body)),
        };
        Err(unread_resource(path, why).remedy(
            "run again; if it stays, check the account's rights and licence, or reset the BMC",
        ))
    }
}

/// Says why the resource at `path` could not be read.
fn unread_resource(path: &str, why: String) -> Unread {
    Unread {
        concerns_leak: names_leak_detector(path),
        ..Unread::new(why)
    }
}

fn error_text(body: &Value) -> String {
    let error = &body["error"];
    let message = error["@Message.ExtendedInfo"][0]["Message"]
        .text()
        .or(error["message"].text());
    message.map_or_else(String::new, |message| format!(": {}", excerpt(message)))
}
