//! The limits of an NCCL stage's bus bandwidth, each with the numbers of ranks that it holds for.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance::like_parts::LikeParts;
use crate::config::pin::Pin;
use crate::config::yaml::Switch;
use crate::model::finding::cite;
use crate::model::units::{GBps, Limit, Percent};

/// One entry of a stage's `other_ranks`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OtherRanks {
    /// The number of ranks that this limit is for, such as 216 or "> 144, <= 216".
    pub ranks: Pin,
    /// The bus bandwidth at `size`.
    pub busbw: Limit<GBps>,
    /// Where this limit comes from.
    pub source: Option<String>,
    /// Whether it is an unpublished one.
    pub provisional: Option<Switch>,
}

/// A limit, with the ranks that it is for.
#[derive(Default)]
pub struct RankLimit {
    pub limit: Option<Limit<GBps>>,
    /// None if it is for any number of ranks.
    pub ranks: Option<Pin>,
    /// Where the limit comes from.
    pub citation: Option<String>,
}

/// What a bus bandwidth is judged against.
#[derive(Default)]
pub struct BusbwLimit {
    /// The stage's `limits`, for its `ranks`.
    pub main: RankLimit,
    /// Its `other_ranks`.
    pub others: Vec<RankLimit>,
    /// What its `of_median` compares with.
    pub peers: Option<Peers>,
}

/// The figures of a stage's runs, and how near their median each must be.
pub struct Peers {
    pub of_median: Limit<Percent>,
    /// By the number of ranks, since only runs that have the same number are alike.
    pub figures: HashMap<usize, Vec<GBps>>,
}

impl Peers {
    /// The runs that had this many ranks.
    pub fn with_ranks(&self, ranks: Option<usize>) -> LikeParts<GBps> {
        let alike = ranks.and_then(|ranks| self.figures.get(&ranks));
        LikeParts::of_paths(alike.into_iter().flatten().copied())
    }
}

impl OtherRanks {
    /// Whether the number of ranks is one of those that this entry is for.
    pub fn is_for(&self, ranks: usize) -> bool {
        RankLimit::from(self).is_for(Some(ranks))
    }

    pub fn is_provisional(&self) -> bool {
        self.provisional.is_some_and(|switch| switch.0)
    }
}

impl From<&OtherRanks> for RankLimit {
    fn from(entry: &OtherRanks) -> Self {
        Self {
            limit: Some(entry.busbw.clone()),
            ranks: Some(entry.ranks.clone()),
            citation: cite(entry.source.as_deref(), entry.is_provisional()),
        }
    }
}

impl RankLimit {
    /// Whether the limit holds for this many ranks. A limit for a stated number does not hold for
    /// an unknown one.
    pub fn is_for(&self, ranks: Option<usize>) -> bool {
        match (&self.ranks, ranks) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(pin), Some(ranks)) => pin.allows(&ranks.to_string()) == Some(true),
        }
    }
}

impl BusbwLimit {
    /// The first of the limits that holds for this many ranks.
    pub fn for_ranks(&self, ranks: Option<usize>) -> Option<&RankLimit> {
        self.all().find(|limit| limit.is_for(ranks))
    }

    /// Whether any of the limits holds for this many ranks.
    pub fn is_for(&self, ranks: Option<usize>) -> bool {
        self.for_ranks(ranks).is_some()
    }

    /// The numbers of ranks that have a limit, such as "144 or 216".
    pub fn ranks_in_words(&self) -> String {
        let pins = self.all().filter_map(|limit| limit.ranks.as_ref());
        let texts: Vec<String> = pins.map(Pin::to_string).collect();
        texts.join(" or ")
    }

    fn all(&self) -> impl Iterator<Item = &RankLimit> {
        std::iter::once(&self.main).chain(&self.others)
    }
}
