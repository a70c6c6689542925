//! What identifies a check, and the properties that rules elsewhere depend on.

use std::fmt;

use serde::{Serialize, Serializer};

/// A check's id, such as `gpu.count`, with its properties.
///
/// Rules ask an id for a property and never read a finding's message, so a message can be reworded
/// freely. In JSON an id is only its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CheckId {
    name: &'static str,
    suite: Suite,
    unwaivable: Option<Unwaivable>,
    has_unique_value: bool,
}

/// The kind of run that a check belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Suite {
    /// Made by `preflight`, and by the preflight stages of `accept`.
    Preflight,
    /// Made by the tests that `accept` runs.
    Acceptance,
    /// Made by `drift`.
    Drift,
    /// The id belongs to no real check, and only stands in for one.
    None,
}

/// Why nobody may waive a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unwaivable {
    /// There may be coolant in a powered machine.
    Leak,
    /// Powered machines may have no coolant going through them.
    NoFlow,
    /// The results were measured on other hardware than is there now.
    ReplacedPart,
    /// Only a named person's confirmation settles it.
    Checklist,
}

impl CheckId {
    /// What a finding holds until the code that ran its check labels it.
    pub const UNLABELLED: Self = Self::new("", Suite::None);

    /// The id of a check with no special properties.
    pub const fn new(name: &'static str, suite: Suite) -> Self {
        Self {
            name,
            suite,
            unwaivable: None,
            has_unique_value: false,
        }
    }

    /// The id of a preflight check.
    pub const fn preflight(name: &'static str) -> Self {
        Self::new(name, Suite::Preflight)
    }

    /// The id of an acceptance check.
    pub const fn acceptance(name: &'static str) -> Self {
        Self::new(name, Suite::Acceptance)
    }

    /// The id of a drift check.
    pub const fn drift(name: &'static str) -> Self {
        Self::new(name, Suite::Drift)
    }

    /// Marks a check of leak detectors, whose findings cannot be waived.
    pub const fn watches_for_leaks(self) -> Self {
        Self {
            unwaivable: Some(Unwaivable::Leak),
            ..self
        }
    }

    /// Marks a check of a CDU's flow under load, whose findings cannot be waived.
    pub const fn watches_the_flow(self) -> Self {
        Self {
            unwaivable: Some(Unwaivable::NoFlow),
            ..self
        }
    }

    /// Marks a check that reports replaced hardware, whose findings cannot be waived.
    pub const fn finds_replaced_parts(self) -> Self {
        Self {
            unwaivable: Some(Unwaivable::ReplacedPart),
            ..self
        }
    }

    /// Marks the check of a playbook's checklist, whose findings cannot be waived.
    pub const fn needs_a_person(self) -> Self {
        Self {
            unwaivable: Some(Unwaivable::Checklist),
            ..self
        }
    }

    /// Marks a check that observes a different value on every device, such as a serial number.
    pub const fn observes_a_unique_value(self) -> Self {
        Self {
            has_unique_value: true,
            ..self
        }
    }

    /// The id as users and scripts see it: `family.name`.
    pub const fn as_str(self) -> &'static str {
        self.name
    }

    /// The part before the dot, which `--only` and `--skip` also accept.
    pub fn family(self) -> &'static str {
        self.name
            .split_once('.')
            .map_or(self.name, |(family, _)| family)
    }

    /// Whether a word that the user typed is this id or its family.
    pub fn answers_to(self, word: &str) -> bool {
        word == self.name || word == self.family()
    }

    /// Whether the check belongs to preflight.
    pub fn is_preflight(self) -> bool {
        self.suite == Suite::Preflight
    }

    /// Whether the check shows only that a device could be reached, and nothing about its health.
    pub fn is_reach(self) -> bool {
        self.family() == "reach"
    }

    /// Why its findings cannot be waived, if they cannot.
    pub fn unwaivable(self) -> Option<Unwaivable> {
        self.unwaivable
    }

    /// Whether reports should ignore the observed value when they group devices by finding.
    pub fn has_unique_value(self) -> bool {
        self.has_unique_value
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl AsRef<str> for CheckId {
    fn as_ref(&self) -> &str {
        self.name
    }
}

impl Serialize for CheckId {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name)
    }
}
