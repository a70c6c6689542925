//! What the user can tell `bringup import` about a file.

use std::collections::HashSet;

use super::record::Field;
use crate::model::mac::Mac;
use crate::model::name::Role;

/// The user's corrections to what the importer would work out by itself.
#[derive(Clone, Default)]
pub struct ImportOptions {
    /// From `--column`: a field with the heading or the letter of its column, or with `none` to
    /// leave the field out.
    pub columns: Vec<(Field, String)>,
    /// From `--role`: the file's word for a role, or a model, a group or a pattern of names, with
    /// bringup's role. None skips those devices.
    pub roles: Vec<(String, Option<Role>)>,
    /// From `--sheet`: the only worksheet to read.
    pub sheet: Option<String>,
    /// From `--rack`: the rack for devices that the file puts in none.
    pub rack: Option<String>,
    /// From `--leases`: the MACs that have an address. A PDU with one of them can be read.
    pub leased_macs: HashSet<Mac>,
    /// Whether storage, switches and the like are left out. Lint keeps them, since a server must not
    /// have the address or the rack unit of one.
    pub leaves_out_other_equipment: bool,
}
