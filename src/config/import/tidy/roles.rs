//! Decides each device's role, or that it is other equipment, from all that its list says of it.

use std::collections::HashMap;
use std::fmt;

use super::equipment;
use super::signs::{self, Sign};
use super::vocabulary::{Kind, Strength, WORKER_WORDS};
use crate::config::import::options::ImportOptions;
use crate::config::import::record::{DeviceRecord, Field};
use crate::config::lint_check::LintCheck;
use crate::config::problem::Problem;
use crate::config::sheet::{is_placeholder, normalise_heading};
use crate::model::name::Role;
use crate::model::text::{excerpt, glob};

/// The numbers of compute trays and of switch trays in an NVL72 rack.
const NVL72_TRAYS: (usize, usize) = (18, 9);

/// What becomes of a record.
pub(super) enum RoleDecision {
    Keep(RoleChoice),
    /// `--role` says to leave it out.
    Skip,
    OtherEquipment(Clue),
}

/// The role of a device that is kept, and what the role rests on.
pub(super) enum RoleChoice {
    ByUser(Role),
    Shown(Role, Basis),
    /// Nothing says what it is, so it is taken for a compute device.
    Unknown,
}

impl RoleChoice {
    /// The role that the device gets.
    pub fn role(&self) -> Role {
        match *self {
            Self::ByUser(role) | Self::Shown(role, _) => role,
            Self::Unknown => Role::Compute,
        }
    }
}

/// The part of a record that a sign was found in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Basis {
    Role,
    Gpus,
    Model,
    Description,
    Name,
    Title,
    /// The other devices in its rack.
    Rack,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Role => "role",
            Self::Gpus => "number of GPUs",
            Self::Model => "model",
            Self::Description => "description",
            Self::Name => "name",
            Self::Title => "group or section",
            Self::Rack => "rack's shape",
        })
    }
}

/// A sign, and where it was found.
#[derive(Clone)]
pub(super) struct Clue {
    pub sign: Sign,
    basis: Basis,
}

impl Clue {
    /// The warning for equipment that this clue leaves out.
    pub fn why_left_out(&self, record: &DeviceRecord, options: &ImportOptions) -> String {
        let Sign { kind, word, .. } = &self.sign;
        if let Some(role) = kind.role() {
            let (lack, need) = if equipment::is_managed(record, options) {
                ("lacks the BMC user or password that others have", "a login")
            } else {
                ("has no management address", "an address")
            };
            return format!(
                "its {} says `{word}`, and it {lack}, so it was left out; if it can be read, give \
                 it {need}, or add --role '{word}={role}'",
                self.basis,
            );
        }
        let (other_kind, role) = match kind {
            Kind::Switch => (Kind::NvlinkSwitch, Role::NvlinkSwitch),
            Kind::Power => (Kind::Pdu, Role::Pdu),
            Kind::Cooling => (Kind::Cdu, Role::Cdu),
            _ => (Kind::Server, Role::Compute),
        };
        format!(
            "its {} says `{word}`, so it was left out as {}, which bringup does not test; if it is \
             {}, add --role '{word}={role}'",
            self.basis,
            kind.noun(),
            other_kind.noun(),
        )
    }

    /// The same warning, for a file that is only checked.
    pub fn why_import_would_leave_out(&self) -> String {
        let Sign { kind, word, .. } = &self.sign;
        format!(
            "its {} says `{word}`, so `inventory import` would leave it out as {}",
            self.basis,
            kind.noun(),
        )
    }
}

/// The role that text such as `GPU Server` or `NVLink Switch Tray` suggests, if any.
pub fn guess_role(text: &str) -> Option<Role> {
    signs::in_role(text)?.kind.role()
}

/// A decision for each record.
pub(super) fn decide_roles(records: &[DeviceRecord], options: &ImportOptions) -> Vec<RoleDecision> {
    let login_fields = equipment::login_fields(records);
    let can_be_read = |record: &DeviceRecord| {
        equipment::is_managed(record, options)
            && equipment::has_login(record, &login_fields, records)
    };
    let mut decisions: Vec<_> = records
        .iter()
        .map(|record| decide(record, options, can_be_read))
        .collect();
    recognise_switch_trays(records, &mut decisions);
    decisions
}

fn decide(
    record: &DeviceRecord,
    options: &ImportOptions,
    can_be_read: impl Fn(&DeviceRecord) -> bool,
) -> RoleDecision {
    let clue = weigh(&find_clues(record));
    match (users_choice(record, clue.as_ref(), options), clue) {
        (Some(None), _) => RoleDecision::Skip,
        (Some(Some(role)), _) => RoleDecision::Keep(RoleChoice::ByUser(role)),
        (None, None) => RoleDecision::Keep(RoleChoice::Unknown),
        (None, Some(clue)) => match clue.sign.kind.role() {
            Some(role) if role.is_facility_equipment() && !can_be_read(record) => {
                RoleDecision::OtherEquipment(clue)
            }
            Some(role) => RoleDecision::Keep(RoleChoice::Shown(role, clue.basis)),
            None => RoleDecision::OtherEquipment(clue),
        },
    }
}

/// What `--role` says of a device, where None within is `skip`. Its name is tried first, so that
/// one device can be excepted from a rule for its role.
fn users_choice(
    record: &DeviceRecord,
    clue: Option<&Clue>,
    options: &ImportOptions,
) -> Option<Option<Role>> {
    let name = record.get(Field::Name).unwrap_or("");
    if let Some((_, role)) = options.roles.iter().find(|(word, _)| glob(word, name)) {
        return Some(*role);
    }
    let mut texts = Vec::new();
    texts.extend(record.get(Field::Role));
    texts.extend(record.get(Field::Model));
    texts.extend(clue.map(|clue| clue.sign.word.as_str()));
    texts.extend(
        record
            .descriptions
            .iter()
            .chain(&record.titles)
            .map(String::as_str),
    );
    for text in texts {
        for (word, role) in &options.roles {
            if normalise_heading(word) == normalise_heading(text) {
                return Some(*role);
            }
        }
    }
    None
}

/// Every clue in a record, with the most trustworthy first.
fn find_clues(record: &DeviceRecord) -> Vec<Clue> {
    let mut clues = Vec::new();
    let mut add = |basis, sign: Option<Sign>| clues.extend(sign.map(|sign| Clue { sign, basis }));

    if let Some(role) = record.get(Field::Role) {
        let word = excerpt(role);
        add(
            Basis::Role,
            signs::in_role(role).map(|sign| sign.with_word(word)),
        );
    }
    if record.get(Field::Gpus).is_some_and(|gpus| gpus != "0") {
        add(Basis::Gpus, Some(Sign::of(Kind::GpuServer, "gpu")));
    }
    add(
        Basis::Model,
        record.get(Field::Model).and_then(signs::in_description),
    );

    // A description may be a remark, so it does not outweigh a name such as `gpu07`.
    let mut in_name = sign_in_name(record);
    add(
        Basis::Name,
        in_name.take_if(|sign| sign.kind == Kind::GpuServer),
    );
    for description in &record.descriptions {
        add(Basis::Description, signs::in_type(description));
    }
    add(Basis::Name, in_name);

    // A host that is in both `slurm-node` and `storage` is a server.
    let titles = record.titles.iter();
    let in_titles = titles.filter_map(|title| Some((title, signs::in_title(title)?)));
    let in_title = in_titles.min_by_key(|(title, sign)| !is_group_of_workers(title, sign));
    add(Basis::Title, in_title.map(|(_, sign)| sign));
    clues
}

/// Whether a title, which has this sign in it, is that of servers that run jobs.
fn is_group_of_workers(title: &str, sign: &Sign) -> bool {
    let title = title.to_lowercase();
    let has_word = WORKER_WORDS.iter().any(|word| title.contains(word));
    sign.kind == Kind::GpuServer || (sign.kind == Kind::Server && has_word)
}

/// The sign in a device's name, unless it is a hint that the rest of the record speaks against.
fn sign_in_name(record: &DeviceRecord) -> Option<Sign> {
    let sign = signs::in_name(record.get(Field::Name)?)?;
    let value = |field| record.get(field).filter(|text| !is_placeholder(text));
    let both_differ = |of_host, of_bmc| {
        let both = value(of_host).zip(value(of_bmc));
        both.is_some_and(|(one, other)| one != other)
    };
    let has_host_and_bmc =
        both_differ(Field::SshAddress, Field::BmcAddress) || both_differ(Field::Mac, Field::BmcMac);
    let is_doubtful = match sign.kind {
        _ if record.runs_jobs => true,
        Kind::PowerShelf => value(Field::SshAddress).is_some(),
        // A switch or a PDU has one management port, so `tor1-001` with two is a server.
        Kind::Switch | Kind::Network | Kind::Power | Kind::Console | Kind::Passive => {
            has_host_and_bmc
        }
        _ => false,
    };
    (sign.strength > Strength::Hint || !is_doubtful).then_some(sign)
}

/// The clue that decides: the first, unless a later one says more.
fn weigh(clues: &[Clue]) -> Option<Clue> {
    let (mut best, others) = clues.split_first()?;
    for clue in others {
        if says_more(clue, best) {
            best = clue;
        }
    }
    Some(best.clone())
}

fn says_more(later: &Clue, earlier: &Clue) -> bool {
    let is_firm = later.sign.strength > Strength::Hint;
    match (earlier.sign.kind, later.sign.kind) {
        (Kind::Switch, Kind::NvlinkSwitch | Kind::Network) => true,
        (Kind::Network, Kind::NvlinkSwitch) | (Kind::Power | Kind::Pdu, Kind::PowerShelf) => {
            is_firm
        }
        // A maker's name, or the word "power", leaves open what the thing is.
        (Kind::Power, Kind::Pdu) | (Kind::Cooling, Kind::Cdu) => {
            earlier.sign.strength < Strength::Noun
        }
        (Kind::GpuServer | Kind::Server, Kind::GpuServer | Kind::Server) => {
            earlier.basis != Basis::Role && earlier.sign.kind == Kind::Server && is_firm
        }
        // A sheet may give the switches of the compute fabric the role "compute".
        (Kind::GpuServer | Kind::Server, _) if earlier.basis == Basis::Role => {
            later.basis == Basis::Model && is_firm
        }
        // Storage is built from ordinary servers.
        (Kind::Server, Kind::Storage) => is_firm,
        _ if earlier.sign.strength > Strength::Hint => false,
        // A worksheet that is called "Servers" often lists the whole rack.
        (_, kind) if later.basis == Basis::Title => {
            is_firm && !kind.is_server() && earlier.sign.kind.is_server()
        }
        (_, kind) if kind.is_server() => later.basis == Basis::Model && is_firm,
        (kind, _) => is_firm || (kind.is_server() && later.basis == Basis::Name),
    }
}

/// Takes the devices that are called only switches for NVLink switch trays, in a rack that has as
/// many of them, and as many servers, as an NVL72 rack.
fn recognise_switch_trays(records: &[DeviceRecord], decisions: &mut [RoleDecision]) {
    let mut racks: HashMap<Option<&str>, (usize, Vec<usize>)> = HashMap::new();
    for (index, (record, decision)) in records.iter().zip(&*decisions).enumerate() {
        let (servers, switches) = racks.entry(record.get(Field::Rack)).or_default();
        match decision {
            RoleDecision::OtherEquipment(clue) if clue.sign.kind == Kind::Switch => {
                switches.push(index);
            }
            RoleDecision::Keep(
                RoleChoice::Unknown
                | RoleChoice::ByUser(Role::Compute)
                | RoleChoice::Shown(Role::Compute, _),
            ) => *servers += 1,
            _ => {}
        }
    }
    for (servers, switches) in racks.into_values() {
        if (servers, switches.len()) != NVL72_TRAYS {
            continue;
        }
        for index in switches {
            decisions[index] =
                RoleDecision::Keep(RoleChoice::Shown(Role::NvlinkSwitch, Basis::Rack));
        }
    }
}

/// Replaces the list's word for the device's role with one of bringup's roles. A record that is
/// left with no role is a compute device.
pub(super) fn set_role(
    record: &mut DeviceRecord,
    choice: &RoleChoice,
    problems: &mut Vec<Problem>,
) {
    match *choice {
        RoleChoice::ByUser(role) | RoleChoice::Shown(role, Basis::Role) => {
            record.set(Field::Role, role.to_string());
        }
        RoleChoice::Shown(Role::Compute, _) | RoleChoice::Unknown => {
            make_group_of_role(record, problems);
        }
        RoleChoice::Shown(role, basis) => {
            let message = format!("its {basis} suggests that it is a {role}, so it has that role");
            problems.push(record.place.warn(LintCheck::AssumedRole, message));
            record.set(Field::Role, role.to_string());
        }
    }
}

/// A role that bringup does not know, such as `login`, becomes a group.
fn make_group_of_role(record: &mut DeviceRecord, problems: &mut Vec<Problem>) {
    let Some(written) = record.take(Field::Role) else {
        return;
    };
    let shown = excerpt(&written.text);
    let message = format!(
        "`{shown}` is not one of bringup's roles, so it was imported as a compute device in a \
         group of that name; to leave it out, add --role '{shown}=skip'"
    );
    problems.push(written.place.warn(LintCheck::AssumedRole, message));
    record.groups.push(written.text.to_lowercase());
}
