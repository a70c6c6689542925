//! The plan of a collection, which becomes its result.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use crate::facts::bmc::controls::DumpAction;
use crate::model::finding::Verdict;
use crate::plan::outcome::{ChangeOutcome, ChangeStatus};

/// Whether the operator has asked for something to be collected.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    No,
    /// A device that does not have it is no failure.
    IfOffered,
    Yes,
}

/// Everything that is collected for one bundle.
#[derive(Serialize)]
pub struct CollectionPlan {
    pub started: Timestamp,
    pub items: Vec<CollectionItem>,
    /// What was wanted only if the device has it, and why it does not.
    pub not_offered: Vec<String>,
}

/// One report or dump.
#[derive(Serialize)]
pub struct CollectionItem {
    /// A short name for scripts and files, such as `bmc`.
    pub name: String,
    /// What it is, in words.
    pub what: String,
    /// The request or the command that gets it.
    pub request: Option<String>,
    #[serde(skip)]
    pub method: Method,
    /// What to know before it is collected.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub outcome: ChangeOutcome,
    /// What else happened while it was collected.
    pub remarks: Vec<String>,
    /// What was collected. An item that did not end well may have an incomplete file.
    pub files: Vec<CollectedFile>,
}

/// How an item is collected.
#[derive(Clone)]
pub enum Method {
    /// It cannot be.
    None,
    BugReport,
    /// It is downloaded from this link, with no write.
    Download(String),
    /// The BMC makes it, and it is then downloaded.
    Dump {
        action: Box<DumpAction>,
        /// What to try if the BMC refuses.
        advice: Option<String>,
    },
}

/// A file that has been fetched.
#[derive(Serialize)]
pub struct CollectedFile {
    /// Its name in the bundle's folder `collected/`.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// Where it waits to be packed.
    #[serde(skip)]
    pub path: PathBuf,
}

/// What a host or a BMC turns out to have.
pub enum Offer {
    Items(Vec<CollectionItem>),
    /// It has no such thing, as this item's outcome says.
    Absent(Box<CollectionItem>),
}

impl Offer {
    /// The device does not have `item`.
    pub fn absent(item: CollectionItem, why: impl Into<String>, remedy: &str) -> Self {
        Self::Absent(Box::new(item.ended(ChangeOutcome::refused(why, remedy))))
    }
}

impl CollectionItem {
    /// An item that is planned, though how is yet to be filled in.
    pub fn new(name: &str, what: &str) -> Self {
        Self {
            name: name.into(),
            what: what.into(),
            request: None,
            method: Method::None,
            notes: Vec::new(),
            outcome: ChangeStatus::Planned.into(),
            remarks: Vec::new(),
            files: Vec::new(),
        }
    }

    /// The item that stands for all of a BMC's dumps, until they are known.
    pub fn any_dump() -> Self {
        Self::new("bmc", "the BMC's dump")
    }

    /// The same item, which will not be collected.
    pub fn ended(self, outcome: ChangeOutcome) -> Self {
        Self { outcome, ..self }
    }

    /// Whether it is still to be collected.
    pub fn is_planned(&self) -> bool {
        self.outcome.status == ChangeStatus::Planned
    }

    /// Whether collecting it writes to the BMC.
    pub fn is_write(&self) -> bool {
        matches!(self.method, Method::Dump { .. })
    }
}

impl CollectionPlan {
    /// A plan with nothing in it yet.
    pub fn new(started: Timestamp) -> Self {
        Self {
            started,
            items: Vec::new(),
            not_offered: Vec::new(),
        }
    }

    /// Adds what the host or the BMC has.
    pub fn add(&mut self, offer: Offer, wanted: Wanted) {
        match offer {
            Offer::Items(items) => self.items.extend(items),
            Offer::Absent(item) if wanted == Wanted::Yes => self.items.push(*item),
            Offer::Absent(item) => {
                let sentence = format!("{}: {}", item.what, item.outcome.reason());
                self.not_offered.push(sentence);
            }
        }
    }

    /// Every file that has been fetched.
    pub fn files(&self) -> impl Iterator<Item = &CollectedFile> {
        self.items.iter().flat_map(|item| &item.files)
    }

    /// A pass unless something is missing or incomplete.
    pub fn verdict(&self) -> Verdict {
        if self.items.is_empty() {
            return Verdict::Pass;
        }
        Verdict::of(self.items.iter().map(|item| item.outcome.status.into()))
    }
}
