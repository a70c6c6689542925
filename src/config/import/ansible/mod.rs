//! Reads an Ansible inventory, in INI or in YAML.
//!
//! `ini` and `yaml` each parse their syntax into the same tree of hosts, groups and variables, with
//! `pattern` expanding names such as `node[01:05]`. `tree` then works out which variables apply to
//! each host, and `variables` says which of them gives which field. No template is evaluated, and
//! the `group_vars` and `host_vars` folders are not read.

mod ini;
mod pattern;
mod tree;
mod variables;
mod yaml;

pub(super) use self::ini::{is_ini_inventory, read_ini};
pub(super) use self::yaml::{is_yaml_inventory, read_yaml};
