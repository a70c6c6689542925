//! A device's findings. Most are the same on every device, so a large run keeps one copy of each.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;

use super::finding::Finding;

#[derive(Debug, Default, Serialize)]
pub struct Findings(Vec<Arc<Finding>>);

pub type Iter<'a> =
    std::iter::Map<std::slice::Iter<'a, Arc<Finding>>, fn(&Arc<Finding>) -> &Finding>;

impl Findings {
    pub fn iter(&self) -> Iter<'_> {
        self.0.iter().map(Arc::as_ref)
    }

    /// Those that pass `is_wanted`, as this device's own to change.
    pub fn edit(
        &mut self,
        is_wanted: impl Fn(&Finding) -> bool,
    ) -> impl Iterator<Item = &mut Finding> {
        self.0
            .iter_mut()
            .filter(move |finding| is_wanted(finding))
            .map(Arc::make_mut)
    }

    pub fn push(&mut self, finding: Finding) {
        self.0.push(finding.into());
    }

    pub fn into_owned(self) -> impl Iterator<Item = Finding> {
        self.0.into_iter().map(Arc::unwrap_or_clone)
    }
}

impl From<Vec<Finding>> for Findings {
    fn from(findings: Vec<Finding>) -> Self {
        // `collect` would keep the old allocation, which is forty times too large.
        let mut shared = Vec::with_capacity(findings.len());
        shared.extend(findings.into_iter().map(Arc::new));
        Self(shared)
    }
}

impl<'a> IntoIterator for &'a Findings {
    type Item = &'a Finding;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

/// Every distinct finding so far.
#[derive(Default)]
pub struct Pool(HashSet<Arc<Finding>>);

impl Pool {
    pub fn share(&mut self, mut findings: Findings) -> Findings {
        for finding in &mut findings.0 {
            match self.0.get(finding) {
                Some(alike) => *finding = alike.clone(),
                None => _ = self.0.insert(finding.clone()),
            }
        }
        findings
    }
}

/// A metric is never NaN.
impl Eq for Finding {}

impl Hash for Finding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (
            self.check,
            &self.message,
            &self.subject,
            &self.expected,
            &self.observed,
            &self.was,
        )
            .hash(state);
        self.metrics
            .iter()
            .for_each(|metric| metric.value.to_bits().hash(state));
    }
}
