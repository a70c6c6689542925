//! The rules for single values and lists: what is absent, what is unread, and what things are called.

use std::collections::HashSet;

use crate::config::readings_form::{Given, Health};
use crate::facts::bmc::status::RedfishStatus;
use crate::model::evidence::READINGS_RECORD;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::text::excerpt;

/// The remedy for output that does not follow the form.
pub const CORRECT_THE_COMMAND: &str =
    "correct the command; `bringup schema readings` describes what it must print";

/// The unit itself, or one member of one of its lists.
pub struct Part {
    /// What findings call it.
    pub name: String,
    /// Where in the evidence it is.
    pub path: String,
    /// Why some of its values were not read, where their own types have no place to say so.
    pub gaps: Vec<Unread>,
}

impl Part {
    /// The whole document.
    pub fn unit(noun: &str) -> Self {
        Self {
            name: format!("the {noun}"),
            path: READINGS_RECORD.into(),
            gaps: Vec::new(),
        }
    }

    /// The value of a key, which is unread if it is `null`.
    pub fn value<T>(&self, key: &str, given: Given<T>) -> Reading<Option<T>> {
        match given {
            Given::LeftOut => Ok(None),
            Given::Value(value) => Ok(Some(value)),
            Given::Null => {
                let why = format!("the command could not read `{key}` of {}", self.name);
                let remedy = "check that sensor; if the device has none, leave the key out";
                Err(Unread::new(why).remedy(remedy))
            }
        }
    }

    /// A value that cannot be below zero. Many devices give -1 for what they do not measure.
    pub fn amount(&self, key: &str, given: Given<f64>) -> Reading<Option<f64>> {
        self.number(key, given, |number| number >= 0.0)
    }

    /// A value that must be above zero.
    pub fn rating(&self, key: &str, given: Given<f64>) -> Reading<Option<f64>> {
        self.number(key, given, |number| number > 0.0)
    }

    /// A share of a whole.
    pub fn percentage(&self, key: &str, given: Given<f64>) -> Reading<Option<f64>> {
        self.number(key, given, |number| (0.0..=100.0).contains(&number))
    }

    /// A temperature. A broken probe reads as the end of its register's range, such as -3276.8.
    pub fn temperature(&self, key: &str, given: Given<f64>) -> Reading<Option<f64>> {
        self.number(key, given, |number| (-90.0..=200.0).contains(&number))
    }

    fn number(
        &self,
        key: &str,
        given: Given<f64>,
        is_possible: fn(f64) -> bool,
    ) -> Reading<Option<f64>> {
        match self.value(key, given)? {
            Some(number) if !is_possible(number) => {
                let why = format!("`{key}` of {} cannot be {number}", self.name);
                let remedy = "check that sensor, and the unit and scale that the command uses; if \
                              the device has no such sensor, leave the key out";
                Err(Unread::new(why).remedy(remedy))
            }
            number => Ok(number),
        }
    }

    /// The value if it was read. If it was not, the reason joins the part's gaps.
    pub fn or_gap<T>(&mut self, reading: Reading<Option<T>>) -> Option<T> {
        reading.unwrap_or_else(|unread| {
            self.gaps.push(unread);
            None
        })
    }

    /// The part's `health` and `message`, in the words that Redfish has for them.
    pub fn status(&mut self, health: Given<Health>, message: Option<String>) -> RedfishStatus {
        let health = self.or_gap(self.value("health", health));
        RedfishStatus::stated(None, health.map(redfish_word), message.as_deref())
    }

    /// A gap for a part that has a place in the list, and nothing that could be judged.
    pub fn has_no_values(&self) -> Unread {
        let why = format!("the command gives no reading of {}", self.name);
        Unread::new(why).remedy(CORRECT_THE_COMMAND)
    }
}

/// A health as Redfish spells it.
pub fn redfish_word(health: Health) -> &'static str {
    match health {
        Health::Ok => "OK",
        Health::Warning => "Warning",
        Health::Critical => "Critical",
    }
}

/// One of the form's lists.
pub struct List<T> {
    pub key: &'static str,
    /// What comes before its number in the name of a member that has none, such as `pump `.
    pub prefix: &'static str,
    /// The name that the command gave to a member.
    pub name_of: fn(&T) -> Option<&str>,
}

impl<T> List<T> {
    /// The members of `owner`'s list, each with its name.
    ///
    /// An empty list is what a script prints when its query has failed, so it is a gap.
    pub fn members(&self, owner: &Part, given: Given<Vec<T>>) -> Listing<(Part, T)> {
        let key = self.key;
        let members = match owner.value(key, given) {
            Ok(None) => return Listing::default(),
            Ok(Some(members)) if members.is_empty() => {
                let why = format!("the command gives an empty list of `{key}`");
                let remedy = "make it list them; if the device has none, leave the key out";
                return Listing::unread(Unread::new(why).remedy(remedy));
            }
            Ok(Some(members)) => members,
            Err(unread) => return Listing::unread(unread),
        };

        let mut listing = Listing::default();
        let mut names = HashSet::new();
        for (index, member) in members.into_iter().enumerate() {
            let name = match (self.name_of)(&member).map(str::trim) {
                Some(name) if !name.is_empty() => excerpt(name),
                _ => format!("{}{}", self.prefix, index + 1),
            };
            if !names.insert(name.clone()) {
                let why = format!("the command gives two of its `{key}` the name `{name}`");
                let remedy = "give each a name of its own";
                listing.gaps.push(Unread::new(why).remedy(remedy));
            }
            let part = Part {
                name,
                path: format!("{READINGS_RECORD}#/{key}/{index}"),
                gaps: Vec::new(),
            };
            listing.items.push((part, member));
        }
        listing
    }
}
