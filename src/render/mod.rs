//! From the inventory to the files that install a node. The same inputs always give the same files.

mod dhcp;
mod network;
mod node;
mod software;
mod templates;

use std::collections::BTreeMap;

pub use self::dhcp::Service;
pub use self::node::{Node, Sources, check_together};
pub use self::software::{Software, arch_of};
pub use self::templates::Templates;

/// Each text by its path.
pub type Files = BTreeMap<String, String>;

fn missing(key: &str, what: &str) -> String {
    format!("`{key}` is missing; give {what}")
}
