//! What a node's GPUs did during a soak. Only time that was observed counts.

use std::collections::BTreeMap;

use super::figure::{Figure, median, of};
use crate::acceptance::test_ids;
use crate::checks::summed_up;
use crate::config::stage::Settings;
use crate::facts::tools::samples::{self, Sample};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::text::list;
use crate::model::trial::{Attempt, JobKind};
use crate::model::units::{Celsius, Limit, Percent, Quantity, Seconds};

/// Samples further apart than this many intervals, plus the time that nvidia-smi may take, leave a gap.
const GAP: (f64, f64) = (2.0, 10.0);
/// Under this, a soak is too short to reach a steady temperature.
const TIME_TO_SETTLE: f64 = 900.0;
const BUSY: f64 = 50.0;
/// A GPU may be idle for this many seconds while each load starts and ends, and for this share of the rest.
const IDLE: (f64, f64) = (90.0, 0.02);

/// One unbroken run of the load.
pub struct Stretch {
    /// By GPU, each sample with the time since the one before, if that was observed.
    gpus: BTreeMap<usize, Vec<(Sample, f64)>>,
    pub observed: f64,
}

impl Stretch {
    pub fn of(attempt: &Attempt, gpus: usize) -> Self {
        let every = attempt.trial.jobs.iter().find_map(|job| {
            if let JobKind::Soak { every, .. } = job.kind {
                Some(every)
            } else {
                None
            }
        });
        let longest = every.map_or(0.0, |every| every as f64 * GAP.0 + GAP.1);
        let (mut stretch, mut previous) = (
            Self {
                gpus: BTreeMap::new(),
                observed: 0.0,
            },
            None,
        );
        for moment in samples::parse(&attempt.last().samples)
            .chunk_by(|a, b| a.seconds == b.seconds && a.gpu < b.gpu)
        {
            let is_whole =
                moment.len() >= gpus && moment.iter().all(|sample| sample.celsius.is_some());
            let now = Some(moment[0].seconds).filter(|_| is_whole);
            let step = previous
                .zip(now)
                .map(|(before, now)| now - before)
                .filter(|step| (0.0..=longest).contains(step));
            let step = step.into_iter().sum();
            (stretch.observed, previous) = (stretch.observed + step, now);
            moment.iter().for_each(|sample| {
                stretch
                    .gpus
                    .entry(sample.gpu)
                    .or_default()
                    .push((sample.clone(), step))
            });
        }
        stretch
    }
}

pub struct Soaked<'a> {
    pub stretches: Vec<Stretch>,
    pub settings: &'a Settings,
}

impl Soaked<'_> {
    pub fn observed(&self) -> f64 {
        self.stretches.iter().map(|stretch| stretch.observed).sum()
    }

    fn samples(&self, gpu: usize) -> impl Iterator<Item = &(Sample, f64)> {
        self.stretches
            .iter()
            .filter_map(move |stretch| stretch.gpus.get(&gpu))
            .flatten()
    }

    pub fn gpus(&self) -> std::collections::BTreeSet<usize> {
        self.stretches
            .iter()
            .flat_map(|stretch| stretch.gpus.keys().copied())
            .collect()
    }

    pub fn peak(&self, gpu: usize) -> Option<f64> {
        self.samples(gpu)
            .filter_map(|(sample, _)| sample.celsius)
            .reduce(f64::max)
    }

    /// The problems of each GPU, or else the pass of the one that came nearest to failing.
    fn each_gpu(
        &self,
        check: CheckId,
        more_is_worse: bool,
        judge: impl Fn(usize) -> Option<Finding>,
    ) -> Vec<Finding> {
        let unread = || {
            Finding::unknown(
                "nvidia-smi did not report it during the soak",
                "update the driver, or give the stage a limit that it can be judged by",
            )
        };
        let mut findings: Vec<Finding> = self
            .gpus()
            .into_iter()
            .map(|gpu| {
                of(
                    check,
                    judge(gpu)
                        .unwrap_or_else(unread)
                        .subject(format!("GPU {gpu}")),
                )
            })
            .collect();
        let badness = |finding: &Finding| {
            finding.metrics.first().map_or(0.0, |metric| {
                if more_is_worse {
                    metric.value
                } else {
                    -metric.value
                }
            })
        };
        if findings.iter().all(|finding| !finding.status.is_problem()) {
            findings.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
        }
        summed_up(findings, None)
    }

    /// Against the stage's limit or, failing that, ours.
    fn against<Q: Quantity>(
        &self,
        figure: &Figure<'_>,
        value: Q,
        limit: &Option<Limit<Q>>,
        ours: (&str, &str),
    ) -> Finding {
        match limit {
            Some(limit) => figure.against(value, Some(limit), self.settings),
            None => figure.against(
                value,
                ours.0.parse().ok().as_ref(),
                &Settings {
                    source: Some(ours.1.into()),
                    ..Settings::default()
                },
            ),
        }
    }

    pub fn temperatures(&self) -> Vec<Finding> {
        const CHECK: CheckId = test_ids::SOAK_TEMPERATURE;
        let (limits, remedy) = (
            &self.settings.limits,
            "check this GPU's airflow or coolant flow, and its heat sink",
        );
        let margin = |gpu| {
            self.samples(gpu)
                .filter_map(|(sample, _)| sample.margin)
                .reduce(f64::min)
        };
        let has_margin = self.gpus().into_iter().any(|gpu| margin(gpu).is_some());
        let mut findings = Vec::new();
        if limits.temperature.is_some() || !has_margin {
            let figure = Figure {
                check: CHECK,
                metric: "peak",
                what: "the peak temperature",
                remedy,
            };
            findings = self.each_gpu(CHECK, true, |gpu| {
                Some(figure.against(
                    Celsius(self.peak(gpu)?),
                    limits.temperature.as_ref(),
                    self.settings,
                ))
            });
        }
        if limits.margin.is_some() || has_margin {
            let figure = Figure {
                check: CHECK,
                metric: "margin",
                what: "the GPU's least temperature margin",
                remedy,
            };
            findings.extend(self.each_gpu(CHECK, false, |gpu| {
                let (margin, peak) = (Celsius(margin(gpu)?), Celsius(self.peak(gpu)?));
                let finding = self.against(
                    &figure,
                    margin,
                    &limits.margin,
                    ("> 0 C", "the GPU's own limit"),
                );
                Some(
                    finding
                        .measured("peak", peak)
                        .observed(format!("{margin}, at a peak of {peak}")),
                )
            }));
        }
        findings
    }

    pub fn slowdown(&self) -> Vec<Finding> {
        let figure = Figure {
            check: test_ids::SOAK_SLOWDOWN,
            metric: "slowdown",
            what: "the share of time that the GPU was slowed",
            remedy: "check its cooling, or for a power brake the supplies and their feeds",
        };
        self.each_gpu(figure.check, true, |gpu| {
            let reasons: indexmap::IndexSet<&String> =
                self.samples(gpu).flat_map(|(sample, _)| sample.slowed_by.iter().flatten()).collect();
            self.samples(gpu).find(|(sample, _)| sample.slowed_by.is_some())?;
            let is_slowed =
                |(sample, _): &&(Sample, f64)| sample.slowed_by.as_ref().is_some_and(|reasons| !reasons.is_empty());
            let sampled: f64 = self.samples(gpu).filter(is_slowed).map(|(_, step)| step.max(1.0)).sum();
            // The driver's own count also sees what falls between two samples.
            let counts = self.stretches.iter().filter_map(|stretch| stretch.gpus.get(&gpu));
            let counted: f64 =
                counts.filter_map(|all| Some(all.last()?.0.slowed_seconds? - all.first()?.0.slowed_seconds?)).sum();
            let slowed = sampled.max(counted);
            let share = Percent((100.0 * slowed / self.observed().max(1.0)).min(100.0));
            let ours = (
                "<= 0.1 %",
                "provisional: a healthy GB200 logs a few seconds of slowdown, which this allows in an hour",
            );
            let finding = self.against(&figure, share, &self.settings.limits.slowdown, ours);
            let why = if reasons.is_empty() { String::new() } else { format!(", by {}", list(reasons)) };
            Some(finding.observed(format!("{share}, or {}{why}", Seconds(slowed).in_words())))
        })
    }

    /// The last fifth of the longest stretch against the fifth before it.
    pub fn steadiness(&self) -> Vec<Finding> {
        let figure = Figure {
            check: test_ids::SOAK_STEADY,
            metric: "drift",
            what: "the rise in temperature at the end",
            remedy: "check the coolant's or the room's temperature under load, and soak for longer",
        };
        let Some(stretch) = self
            .stretches
            .iter()
            .max_by(|a, b| a.observed.total_cmp(&b.observed))
        else {
            return Vec::new();
        };
        let is_too_short =
            stretch.observed < TIME_TO_SETTLE && self.settings.limits.drift.is_none();
        self.each_gpu(figure.check, true, |gpu| {
            let all = stretch.gpus.get(&gpu)?;
            let mut fifths = all
                .rchunks(all.len().div_ceil(5))
                .map(|fifth| median(fifth.iter().filter_map(|(sample, _)| sample.celsius)));
            let drift = fifths
                .next()
                .flatten()
                .zip(fifths.next().flatten())
                .map(|(last, before)| Celsius(last - before));
            let ours = ("<= 3 C", "provisional: more than a room's own swing");
            match drift.map(|drift| self.against(&figure, drift, &self.settings.limits.drift, ours))
            {
                judged
                    if is_too_short
                        && judged
                            .as_ref()
                            .is_none_or(|finding| finding.status == Status::Fail) =>
                {
                    Some(Finding::skipped(
                        "under 15 minutes, a soak is too short to settle",
                    ))
                }
                judged => judged,
            }
        })
    }

    /// GPUs that sat idle, whatever the load said of itself.
    pub fn idle(&self) -> Vec<Finding> {
        let idle = self.gpus().into_iter().filter_map(|gpu| {
            let resting = || {
                self.samples(gpu)
                    .filter(|(sample, _)| sample.utilisation.is_some_and(|used| used < BUSY))
            };
            let time: f64 = resting().map(|(_, step)| step).sum();
            let allowed = (IDLE.0 * self.stretches.len() as f64 + IDLE.1 * self.observed())
                .min(self.observed() / 2.0);
            let clock = median(resting().filter_map(|(sample, _)| sample.megahertz))
                .map(|clock| format!("{clock} MHz"));
            let draw = median(resting().filter_map(|(sample, _)| sample.watts))
                .map(|watts| format!("{watts} W"));
            let idle = format!("under {} for {}", Percent(BUSY), Seconds(time).in_words());
            let finding = Finding::fail("the GPU was not kept busy", "read the load's output")
                .subject(format!("GPU {gpu}"))
                .expected(format!("idle for at most {}", Seconds(allowed).in_words()))
                .observed(list([Some(idle), clock, draw].into_iter().flatten()));
            (time > allowed).then_some(finding)
        });
        idle.collect()
    }
}
