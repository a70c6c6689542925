//! One node's soak so far: its attempts, and the samples of its GPUs.
//!
//! Only time that was observed counts towards the soak. That is the time between two samples that
//! are close enough together, and that each have a temperature for every GPU.

use std::collections::{BTreeMap, BTreeSet};

use crate::acceptance::node::Node;
use crate::acceptance::record::StageRecord;
use crate::facts::tools::samples::{self, GpuSample};
use crate::model::trial::{Attempt, JobKind, JobOutput};

/// Samples leave a gap if they are further apart than this many intervals, plus the time below.
const INTERVALS_TO_A_GAP: f64 = 2.0;
/// How many seconds nvidia-smi may take to answer.
const NVIDIA_SMI_SECONDS: f64 = 10.0;

/// The attempts to soak one node, in order. There is at least one.
pub struct SoakHistory<'a> {
    pub node: &'a Node,
    pub stretches: Vec<Stretch<'a>>,
}

/// One unbroken run of the load.
pub struct Stretch<'a> {
    pub attempt: &'a Attempt,
    /// The samples of each GPU, by its index.
    pub gpus: BTreeMap<usize, Vec<TimedSample>>,
    /// How many seconds of it were observed.
    pub observed: f64,
}

/// A sample, with the time that it stands for.
pub struct TimedSample {
    pub sample: GpuSample,
    /// The seconds since the sample before, or zero if that time was not observed.
    pub span: f64,
}

impl<'a> SoakHistory<'a> {
    /// Reads the samples of `node`, and gives its history to `sum_up`. They are dropped after
    /// that, since a day's are megabytes. It returns None if no attempt has been made on the node.
    pub fn read<T>(
        node: &Node,
        attempts: &[&Attempt],
        record: &StageRecord,
        sum_up: impl FnOnce(&SoakHistory<'_>) -> T,
    ) -> Option<T> {
        let own = attempts
            .iter()
            .filter(|attempt| attempt.trial.nodes.contains(&node.name));
        let whole: Vec<_> = own.map(|attempt| record.whole(attempt)).collect();
        if whole.is_empty() {
            return None;
        }
        let gpus = node.gpus.unwrap_or(1).max(1);
        let stretches = whole.iter().map(|attempt| Stretch::read(attempt, gpus));
        let stretches = stretches.collect();
        Some(sum_up(&SoakHistory { node, stretches }))
    }

    pub fn attempts(&self) -> impl Iterator<Item = &'a Attempt> {
        self.stretches.iter().map(|stretch| stretch.attempt)
    }

    pub fn last_attempt(&self) -> &'a Attempt {
        self.stretches[self.stretches.len() - 1].attempt
    }

    pub fn last_output(&self) -> &'a JobOutput {
        self.last_attempt().judged_output()
    }

    /// How many seconds the node was seen under load.
    pub fn observed(&self) -> f64 {
        self.stretches.iter().map(|stretch| stretch.observed).sum()
    }

    /// The indexes of the GPUs that were sampled.
    pub fn gpus(&self) -> BTreeSet<usize> {
        self.stretches
            .iter()
            .flat_map(|stretch| stretch.gpus.keys().copied())
            .collect()
    }

    /// All the samples of one GPU.
    pub fn samples(&self, gpu: usize) -> impl Iterator<Item = &TimedSample> {
        self.stretches
            .iter()
            .filter_map(move |stretch| stretch.gpus.get(&gpu))
            .flatten()
    }

    /// A GPU's highest temperature.
    pub fn peak(&self, gpu: usize) -> Option<f64> {
        self.samples(gpu)
            .filter_map(|timed| timed.sample.celsius)
            .reduce(f64::max)
    }

    /// A GPU's least margin to its own temperature limit.
    pub fn least_margin(&self, gpu: usize) -> Option<f64> {
        self.samples(gpu)
            .filter_map(|timed| timed.sample.margin)
            .reduce(f64::min)
    }
}

impl<'a> Stretch<'a> {
    /// Reads the samples of an attempt on a node that should have `expected_gpus`.
    fn read(attempt: &'a Attempt, expected_gpus: usize) -> Self {
        let longest_span = longest_span(attempt);
        let mut stretch = Self {
            attempt,
            gpus: BTreeMap::new(),
            observed: 0.0,
        };
        // When the moment before was sampled, if its samples were complete.
        let mut previous: Option<f64> = None;
        let all = samples::parse(&attempt.judged_output().samples);
        for moment in all.chunk_by(|a, b| a.seconds == b.seconds && a.gpu < b.gpu) {
            let is_complete = moment.len() >= expected_gpus
                && moment.iter().all(|sample| sample.celsius.is_some());
            let now = is_complete.then_some(moment[0].seconds);
            let span = match (previous, now) {
                (Some(before), Some(now)) if (0.0..=longest_span).contains(&(now - before)) => {
                    now - before
                }
                _ => 0.0,
            };
            stretch.observed += span;
            previous = now;
            for sample in moment {
                let of_gpu = stretch.gpus.entry(sample.gpu).or_default();
                of_gpu.push(TimedSample {
                    sample: sample.clone(),
                    span,
                });
            }
        }
        stretch
    }
}

/// The most seconds that may lie between two of an attempt's samples without leaving a gap.
pub(super) fn longest_span(attempt: &Attempt) -> f64 {
    for job in &attempt.trial.jobs {
        if let JobKind::Soak { every, .. } = job.kind {
            return every as f64 * INTERVALS_TO_A_GAP + NVIDIA_SMI_SECONDS;
        }
    }
    0.0
}
