//! A device's list of findings, stored so that a large run fits in memory.
//!
//! Most findings are the same on every device. A [`Findings`] therefore holds shared pointers, and
//! a pool makes all equal findings point to one copy.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;

use super::finding::detail::Finding;

/// The findings of one device, in order. Each may be shared with other devices.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings(Vec<Arc<Finding>>);

/// The iterator over borrowed [`Findings`].
pub type Iter<'a> =
    std::iter::Map<std::slice::Iter<'a, Arc<Finding>>, fn(&Arc<Finding>) -> &Finding>;

impl Findings {
    /// The findings, in order.
    pub fn iter(&self) -> Iter<'_> {
        self.0.iter().map(Arc::as_ref)
    }

    /// The findings that pass `is_wanted`, for changing.
    ///
    /// A finding that is shared is copied first, so a change affects only this device.
    pub fn edit(
        &mut self,
        is_wanted: impl Fn(&Finding) -> bool,
    ) -> impl Iterator<Item = &mut Finding> {
        self.0
            .iter_mut()
            .filter(move |finding| is_wanted(finding))
            .map(Arc::make_mut)
    }

    /// The findings at these places, shared with this list. None if there is no such place.
    pub fn select(&self, places: &[usize]) -> Option<Self> {
        let selected = places.iter().map(|place| self.0.get(*place).cloned());
        selected.collect::<Option<_>>().map(Self)
    }

    /// Adds a finding at the end.
    pub fn push(&mut self, finding: Finding) {
        self.0.push(Arc::new(finding));
    }

    /// Adds a finding at the end, which other devices may have too.
    pub fn push_shared(&mut self, finding: Arc<Finding>) {
        self.0.push(finding);
    }

    /// Takes the findings out, copying those that are shared.
    pub fn into_owned(self) -> impl Iterator<Item = Finding> {
        self.0.into_iter().map(Arc::unwrap_or_clone)
    }
}

impl From<Findings> for Vec<Arc<Finding>> {
    fn from(findings: Findings) -> Self {
        findings.0
    }
}

impl From<Vec<Finding>> for Findings {
    fn from(findings: Vec<Finding>) -> Self {
        // `collect` would reuse the allocation of `findings`, which is forty times too large.
        let mut pointers = Vec::with_capacity(findings.len());
        pointers.extend(findings.into_iter().map(Arc::new));
        Self(pointers)
    }
}

impl<'a> IntoIterator for &'a Findings {
    type Item = &'a Finding;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

/// One copy of every distinct finding that has been shared so far.
#[derive(Default)]
pub struct FindingPool(HashSet<Arc<Finding>>);

impl FindingPool {
    /// Replaces each finding with the pool's copy of it, and adds those that the pool lacks.
    pub fn share(&mut self, mut findings: Findings) -> Findings {
        for finding in &mut findings.0 {
            if let Some(pooled) = self.0.get(finding) {
                *finding = Arc::clone(pooled);
            } else {
                self.0.insert(Arc::clone(finding));
            }
        }
        findings
    }

    /// The pool's copy of one finding, which is made now if the pool lacks it.
    pub fn copy_of(&mut self, finding: &Finding) -> Arc<Finding> {
        if let Some(pooled) = self.0.get(finding) {
            return Arc::clone(pooled);
        }
        let copy = Arc::new(finding.clone());
        self.0.insert(Arc::clone(&copy));
        copy
    }
}

/// The pool needs `Eq`. It holds, although metrics are floats, because a metric is never NaN.
impl Eq for Finding {}

/// Hashes only the fields that usually differ. Equality still compares every field.
impl Hash for Finding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.check.hash(state);
        self.message.hash(state);
        self.subject.hash(state);
        self.parts.hash(state);
        self.locations.hash(state);
        self.expected.hash(state);
        self.observed.hash(state);
        self.was.hash(state);
        self.stage.hash(state);
        self.evidence.hash(state);
        for metric in &self.metrics {
            metric.value.to_bits().hash(state);
        }
    }
}
