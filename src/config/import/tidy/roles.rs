//! Works out a device's role from the words that its list uses.

use crate::config::import::options::ImportOptions;
use crate::config::import::record::{DeviceRecord, Field};
use crate::config::lint_check::LintCheck;
use crate::config::problem::Problem;
use crate::config::sheet::normalise_heading;
use crate::model::name::Role;
use crate::model::text::excerpt;

/// Words in the name of a role or a model, and the role that they suggest. The first row with a
/// matching word decides, so that a "storage node" is not taken for a compute node.
const ROLE_WORDS: &[(&[&str], Option<Role>)] = &[
    (
        &["nvlink", "nvswitch", "switchtray"],
        Some(Role::NvlinkSwitch),
    ),
    (&["switch", "console", "storage", "disk"], None),
    (&["shelf"], Some(Role::PowerShelf)),
    (
        &["compute", "gpu", "dgx", "hgx", "server", "node", "worker"],
        Some(Role::Compute),
    ),
];

/// Whether a device stays in the import.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RoleDecision {
    Keep,
    Skip,
}

/// The role that text such as `GPU Server` or `NVLink Switch Tray` suggests, if any.
pub fn guess_role(text: &str) -> Option<Role> {
    let text = normalise_heading(text);
    for (words, role) in ROLE_WORDS {
        if words.iter().any(|word| text.contains(word)) {
            return *role;
        }
    }
    None
}

/// Replaces the list's word for the device's role with one of bringup's roles. A record that is
/// left with no role is a compute device.
pub(super) fn settle_role(
    record: &mut DeviceRecord,
    options: &ImportOptions,
    problems: &mut Vec<Problem>,
) -> RoleDecision {
    let Some(written) = record.take(Field::Role) else {
        guess_from_model(record, problems);
        return RoleDecision::Keep;
    };
    let users_choice = options
        .roles
        .iter()
        .find(|(word, _)| normalise_heading(word) == normalise_heading(&written.text));
    let role = match users_choice {
        Some((_, None)) => return RoleDecision::Skip,
        Some((_, Some(role))) => Some(*role),
        None => guess_role(&written.text),
    };

    if let Some(role) = role {
        record.set_at(Field::Role, role.to_string(), written.place);
    } else {
        let shown = excerpt(&written.text);
        let message = format!(
            "`{shown}` is not one of bringup's roles, so it was imported as a compute device in a \
             group of that name; to leave it out, add --role '{shown}=skip'"
        );
        problems.push(written.place.warn(LintCheck::AssumedRole, message));
        record.groups.push(written.text.to_lowercase());
    }
    RoleDecision::Keep
}

fn guess_from_model(record: &mut DeviceRecord, problems: &mut Vec<Problem>) {
    if let Some(role) = record.get(Field::Model).and_then(guess_role)
        && role != Role::Compute
    {
        let message = format!("it has no role, and its model suggests that it is a {role}");
        problems.push(record.place.warn(LintCheck::AssumedRole, message));
        record.set(Field::Role, role.to_string());
    }
}
