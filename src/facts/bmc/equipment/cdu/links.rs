//! Follows a CDU's links to its parts and its sensors, in each of the forms that they may take.

use crate::facts::bmc::resource::{Resource, child_path, link};
use crate::facts::bmc::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::reading::{Listing, Reading, Unread};

/// A member that has these was given in full, and need not be fetched again.
const WHOLE_MEMBER: &[&str] = &["@odata.type", "Name", "Status"];

/// The resource that `key` links to or, with no such link, the one at its standard path.
///
/// DMTF's own example serves its reservoirs and its leak detectors without a link to either.
pub fn child<'a>(
    tree: &Tree<'a>,
    parent: Resource<'a>,
    key: &str,
) -> Option<Reading<Resource<'a>>> {
    if let Some(linked) = tree.follow(parent, key) {
        return Some(linked);
    }
    let path = child_path(parent.path, key);
    let guessed = tree.get(&path);
    // Controllers turn down a path that they lack in many ways. Only these mean "not now".
    let is_lacking = match tree.status_of(&path) {
        None | Some(401 | 429 | 502..) => false,
        Some(_) => guessed.is_err(),
    };
    (!is_lacking).then_some(guessed)
}

/// The members of the collection that [`child`] finds.
pub fn child_members<'a>(
    tree: &Tree<'a>,
    parent: Resource<'a>,
    key: &str,
) -> Listing<Resource<'a>> {
    if parent.link(key).is_some() {
        // An expansion can spoil a good list. In DMTF's example, two sensors then have one path.
        let members = tree.members(parent, key, WHOLE_MEMBER);
        if members.gaps.is_empty() || members.items.is_empty() {
            return members;
        }
    }
    match child(tree, parent, key) {
        Some(first_page) => {
            let members = tree.listed(first_page);
            members.try_map(|member| tree.complete(member, WHOLE_MEMBER))
        }
        None => Listing::default(),
    }
}

/// The value of a property that is an excerpt of a sensor. It is `None` if there is no such
/// property, and an error if the sensor is there and has no reading.
///
/// An excerpt may hold only the path of its sensor, which is then fetched.
pub fn excerpt_value<'a>(
    tree: &Tree<'a>,
    resource: Resource<'a>,
    key: &str,
) -> Reading<Option<f64>> {
    let Some(excerpt) = resource.body.get(key) else {
        return Ok(None);
    };
    let mut value = excerpt["Reading"].number().or(excerpt.number());
    if excerpt.get("Reading").is_none()
        && let Some(path) = excerpt["DataSourceUri"].text().or(link(excerpt))
    {
        value = tree.get(path)?["Reading"].number();
    }
    match value {
        Some(value) => Ok(Some(value)),
        None => Err(
            Unread::new(format!("{} has no reading for {key}", resource.path))
                .remedy("have the CDU's sensor checked"),
        ),
    }
}

/// The value of a sensor's excerpt, or `None` if there is none for whatever reason.
pub fn figure<'a>(tree: &Tree<'a>, resource: Resource<'a>, key: &str) -> Option<f64> {
    excerpt_value(tree, resource, key).ok().flatten()
}

/// What findings call a part: `pump 2` for the id `2`, and the id alone if that says what it is.
pub fn part_name(noun: &str, part: Resource<'_>) -> String {
    // A member that its collection gives in full may have no path of its own.
    let id = match part.text("Id") {
        Some(id) if part["@odata.id"].is_null() => id,
        _ => part.id().to_owned(),
    };
    if id.to_lowercase().contains(noun) {
        id
    } else {
        format!("{noun} {id}")
    }
}
