//! A BMC's resources by path, from a template or from a capture.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::config::source::read_limited;

const ROOT: &str = "/redfish/v1";

pub struct Tree {
    /// By path in lower case, with no slash at the end. Later pages have their query too.
    bodies: HashMap<String, Value>,
}

type Resources = IndexMap<String, Map<String, Value>>;

impl Tree {
    pub fn captured(path: &Path) -> Result<Self, String> {
        let unusable = |why: &dyn std::error::Error| {
            format!(
                "{}: {why}; a capture is one JSON object from Redfish paths to bodies",
                path.display()
            )
        };
        let bytes = read_limited(path, 256 << 20).map_err(|error| unusable(&error))?;
        let capture: Map<String, Value> =
            serde_json::from_slice(&bytes).map_err(|error| unusable(&error))?;
        let tree = Self {
            bodies: capture
                .into_iter()
                .map(|(path, body)| (key(&path), body))
                .collect(),
        };
        tree.get(ROOT)
            .ok_or_else(|| format!("{} has no {ROOT}, so it is not a capture", path.display()))?;
        Ok(tree)
    }

    pub fn rendered(text: &str, page: usize) -> Result<Self, String> {
        let mut resources = declared(text)?;
        link(&mut resources);
        let pages = resources
            .into_iter()
            .flat_map(|(path, body)| paged(path, body, page));
        Ok(Self {
            bodies: pages
                .map(|(path, body)| (key(&path), body.into()))
                .collect(),
        })
    }

    pub fn get(&self, path: &str) -> Option<&Value> {
        self.bodies.get(&key(path))
    }

    /// Puts resources in the place of the links to them, one level deep, as `$expand=.` does.
    pub fn expand(&self, value: &mut Value, thin: bool, answers: &impl Fn(&str) -> bool) {
        match value {
            Value::Object(map) if map.len() == 1 && map.contains_key("@odata.id") => {
                let path = map["@odata.id"]
                    .as_str()
                    .filter(|path| !path.contains('#') && answers(path));
                match path
                    .and_then(|path| self.get(path))
                    .filter(|body| body["error"].is_null())
                {
                    Some(body) if thin => _ = map.insert("Id".into(), body["Id"].clone()),
                    Some(body) => *value = body.clone(),
                    None => {}
                }
            }
            Value::Object(map) => {
                let inner = map.iter_mut().filter(|(name, _)| *name != "Links");
                inner.for_each(|(_, value)| self.expand(value, thin, answers));
            }
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.expand(item, thin, answers)),
            _ => {}
        }
    }
}

fn key(link: &str) -> String {
    let (path, query) = link.split_once('?').unwrap_or((link, ""));
    format!("{}?{query}", path.trim_end_matches('/')).to_lowercase()
}

fn declared(text: &str) -> Result<Resources, String> {
    let mut resources = Resources::new();
    let mut stream = serde_json::Deserializer::from_str(text)
        .into_iter::<Value>()
        .map(|value| {
            value.map_err(|error| {
                format!(
                    "a mock renders bad JSON near `{}`",
                    text.lines()
                        .nth(error.line().saturating_sub(1))
                        .unwrap_or("")
                )
            })
        });
    while let Some(path) = stream.next().transpose()? {
        let (Value::String(path), Some(Value::Object(body))) = (&path, stream.next().transpose()?)
        else {
            return Err(format!(
                "a mock has {path} where a path and an object should be"
            ));
        };
        let (path, list) = path
            .split_once('#')
            .map_or((path.as_str(), None), |(path, list)| (path, Some(list)));
        let resource = resources
            .entry(format!("{ROOT}/{path}").trim_end_matches('/').into())
            .or_default();
        match list {
            Some(list) => append(resource, list, body.into()),
            None => resource.extend(body),
        }
    }
    Ok(resources)
}

fn append(resource: &mut Map<String, Value>, list: &str, item: Value) {
    if let Value::Array(items) = resource.entry(list).or_insert(json!([])) {
        items.push(item);
    }
}

/// Gives each resource its id, and a link from its parent. A parent that says nothing is a collection.
fn link(resources: &mut Resources) {
    let is_collection = |path: &str, body: &Map<String, Value>| {
        let has_marks_only = !body.is_empty()
            && body
                .keys()
                .all(|key| ["@thin", "@unlinked"].contains(&key.as_str()));
        path != ROOT && (has_marks_only || body.contains_key("Members"))
    };
    let mut next = 0;
    while let Some((path, body)) = resources.get_index_mut(next) {
        next += 1;
        let (path, is_unlinked) = (path.clone(), body.contains_key("@unlinked"));
        let Some((parent, id)) = path.rsplit_once('/') else {
            continue;
        };
        if is_collection(&path, body) {
            body.entry("Members").or_insert(json!([]));
        } else {
            body.entry("Id").or_insert(id.into());
        }
        body.entry("Name").or_insert(id.into());
        body.insert("@odata.id".into(), path.as_str().into());
        if path != ROOT && !is_unlinked {
            let holder = resources
                .entry(parent.into())
                .or_insert_with(|| Map::from_iter([("Members".into(), json!([]))]));
            if is_collection(parent, holder) {
                append(holder, "Members", json!({"@odata.id": path}));
            } else {
                holder.entry(id).or_insert(json!({"@odata.id": path}));
            }
        }
    }
}

fn paged(
    path: String,
    mut body: Map<String, Value>,
    size: usize,
) -> Vec<(String, Map<String, Value>)> {
    let Some(members) = body.get("Members").and_then(Value::as_array).cloned() else {
        return vec![(path, body)];
    };
    body.insert("Members@odata.count".into(), members.len().into());
    let link = |skip: usize| {
        if skip == 0 {
            path.clone()
        } else {
            format!("{path}?$skip={skip}")
        }
    };
    let page = |skip: usize| {
        let (mut page, end) = (body.clone(), members.len().min(skip.saturating_add(size)));
        page.insert("Members".into(), members[skip..end].into());
        page.extend(
            (end < members.len()).then(|| ("Members@odata.nextLink".into(), link(end).into())),
        );
        (link(skip), page)
    };
    (0..members.len().max(1)).step_by(size).map(page).collect()
}
