//! The numbers of ranks that an NCCL stage has limits for, and whether another stage's are easier.

use serde::Deserialize;

use crate::config::pin::Pin;
use crate::config::stage::StageSettings;

/// The keys that are read here.
pub(super) const RANK_KEYS: &[&str] = &["ranks", "other_ranks"];

/// A stage's own limit for its `ranks`, and then its `other_ranks`.
#[derive(PartialEq)]
pub(super) struct RankLimits(Vec<RankLimit>);

/// Any number of ranks, with no limit. A stage that has no ranks gets the same.
impl Default for RankLimits {
    fn default() -> Self {
        Self(vec![RankLimit {
            ranks: None,
            busbw: None,
        }])
    }
}

#[derive(Deserialize, PartialEq)]
struct RankLimit {
    /// None for any number of ranks.
    ranks: Option<Pin>,
    busbw: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenKeys {
    ranks: Option<Pin>,
    other_ranks: Vec<RankLimit>,
}

impl RankLimits {
    pub fn new(settings: &StageSettings) -> Self {
        let written: WrittenKeys = settings.read().unwrap_or_default();
        let mut limits = vec![RankLimit {
            ranks: written.ranks,
            busbw: settings.limit_text("busbw").map(String::from),
        }];
        limits.extend(written.other_ranks);
        Self(limits)
    }

    /// Whether a run with fewer ranks than `earlier` allowed could pass.
    pub fn allow_fewer_than(&self, earlier: &Self) -> bool {
        self.fewest() < earlier.fewest()
    }

    /// The pairs of limits, now and then, for each number of ranks that both have a limit for.
    pub fn beside<'a>(&'a self, earlier: &'a Self) -> Vec<(&'a str, &'a str)> {
        let mut pairs = Vec::new();
        for ranks in self.boundaries().into_iter().chain(earlier.boundaries()) {
            let [now, then] = [self, earlier].map(|limits| limits.at(ranks)?.busbw.as_deref());
            pairs.extend(now.zip(then));
        }
        pairs
    }

    fn at(&self, ranks: u32) -> Option<&RankLimit> {
        let ranks = ranks.to_string();
        self.0.iter().find(|limit| {
            let pin = limit.ranks.as_ref();
            pin.is_none_or(|pin| pin.allows(&ranks) == Some(true))
        })
    }

    fn fewest(&self) -> Option<u32> {
        let allowed = self.boundaries().into_iter();
        allowed.filter(|ranks| self.at(*ranks).is_some()).min()
    }

    /// Every number of ranks from which on another limit may apply.
    fn boundaries(&self) -> Vec<u32> {
        let mut boundaries = vec![1];
        let pins = self.0.iter().filter_map(|limit| limit.ranks.as_ref());
        for choice in pins.flat_map(Pin::choices) {
            let words = choice.split(|c: char| !c.is_ascii_digit());
            for number in words.filter_map(|word| word.parse::<u32>().ok()) {
                boundaries.extend([number, number.saturating_add(1)]);
            }
        }
        boundaries
    }
}
