//! Observed, absent and could-not-read, as three different values.
//!
//! `Reading<Option<T>>` holds all three. A check that meets an `Unread` passes it on with `?`,
//! and the result is `unknown`.

use super::check::CheckId;
use super::check_ids;

pub type Reading<T> = Result<T, Unread>;

/// Why something could not be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Unread {
    pub why: String,
    pub remedy: Option<String>,
    pub cause: Option<Cause>,
    /// What could not be read is a leak detector, so the finding cannot be waived.
    pub concerns_leak: bool,
}

/// Whether a BMC's name or path for a part, such as `Chassis_0_LeakDetector_1`, is that of a leak detector.
pub fn names_leak_detector(name: &str) -> bool {
    name.to_lowercase().contains("leak")
}

/// Trouble that hides many things at once, and has a finding of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Bmc,
    Ssh,
    Root,
    HostOff,
    Baseboard,
    Driver,
    Fabric,
    Port,
}

impl Cause {
    pub fn check(self) -> CheckId {
        match self {
            Self::Bmc => check_ids::REACH_BMC,
            Self::Ssh => check_ids::REACH_SSH,
            Self::Root => check_ids::REACH_SUDO,
            Self::HostOff => check_ids::REACH_POWER,
            Self::Baseboard => check_ids::REACH_BASEBOARD,
            Self::Driver => check_ids::GPU_RESPONDS,
            Self::Fabric => check_ids::NVLINK_FABRIC,
            Self::Port => check_ids::NETWORK_PORTS,
        }
    }
}

impl Unread {
    pub fn new(why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            remedy: None,
            cause: None,
            concerns_leak: false,
        }
    }

    pub fn host_off() -> Self {
        Self::new("this can be read only with the host on").because(Cause::HostOff)
    }

    pub fn because(self, cause: Cause) -> Self {
        Self {
            cause: Some(cause),
            ..self
        }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }
}

/// Lets `?` pass on the reason from a borrowed reading.
impl From<&Unread> for Unread {
    fn from(unread: &Unread) -> Self {
        unread.clone()
    }
}

/// A list of which some members may be unreadable. One bad member costs that member only.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub gaps: Vec<Unread>,
}

impl<T> Listing<T> {
    /// The items, if they are all of them.
    pub fn whole(&self) -> Reading<&[T]> {
        self.gaps
            .first()
            .map_or(Ok(&self.items), |gap| Err(gap.clone()))
    }

    pub fn push(&mut self, reading: Reading<T>) {
        match reading {
            Ok(item) => self.items.push(item),
            Err(gap) => self.gaps.push(gap),
        }
    }

    pub fn append(&mut self, other: Self) {
        self.items.extend(other.items);
        self.gaps.extend(other.gaps);
    }

    pub fn filter_map<U>(self, convert: impl FnMut(T) -> Option<U>) -> Listing<U> {
        Listing {
            items: self.items.into_iter().filter_map(convert).collect(),
            gaps: self.gaps,
        }
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Listing<U> {
        self.filter_map(|item| Some(convert(item)))
    }

    pub fn flat_map<U>(self, mut expand: impl FnMut(T) -> Listing<U>) -> Listing<U> {
        let mut all = Listing {
            items: Vec::new(),
            gaps: self.gaps,
        };
        self.items
            .into_iter()
            .for_each(|item| all.append(expand(item)));
        all
    }

    /// Whether it was read, and there is nothing in it.
    pub fn is_none(&self) -> bool {
        self.items.is_empty() && self.gaps.is_empty()
    }
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            gaps: Vec::new(),
        }
    }
}

impl<T> FromIterator<Reading<T>> for Listing<T> {
    fn from_iter<I: IntoIterator<Item = Reading<T>>>(readings: I) -> Self {
        let mut listing = Self::default();
        readings
            .into_iter()
            .for_each(|reading| listing.push(reading));
        listing
    }
}

impl<T> From<Reading<T>> for Listing<T> {
    fn from(reading: Reading<T>) -> Self {
        Self::from_iter([reading])
    }
}
