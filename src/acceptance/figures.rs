//! What a run measured, as series to draw. Nothing is judged here.

use indexmap::IndexMap;

use crate::config::playbook::{Stage, Test};
use crate::config::stage::Scope;
use crate::facts::tools::{fio, nccl, perftest, samples};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::trial::{Aim, Attempt};
use crate::model::units::{Limit, Quantity};

/// A soak of any length is drawn with at most this many points for each node.
const MOST_POINTS: usize = 120;

#[derive(Default)]
pub struct Figures {
    /// Bus bandwidth by message size, for each NCCL stage.
    pub curves: Vec<Graph>,
    /// By pair, and then by stage and rail.
    pub pairs: IndexMap<String, IndexMap<String, Figure>>,
    pub storage: Vec<(Name, Vec<(Name, Figure)>)>,
    /// Each node's hottest GPU, and the draw of all its GPUs, by the minute.
    pub temperatures: Vec<Graph>,
    pub draws: Vec<Graph>,
}

pub struct Graph {
    pub stage: Name,
    pub series: Vec<Series>,
    pub limits: Vec<f64>,
}

pub struct Series {
    pub nodes: Vec<Name>,
    pub points: Vec<(f64, f64)>,
    pub misses_its_limit: bool,
}

#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    pub limit: Option<f64>,
    pub misses_its_limit: bool,
}

impl Figure {
    fn new<Q: Quantity>(value: Q, limit: Option<&Limit<Q>>) -> Self {
        let bound = limit.and_then(|limit| Some(limit.bounds().first()?.1.value()));
        Self {
            value: value.value(),
            limit: bound,
            misses_its_limit: limit.is_some_and(|limit| !limit.allows(value)),
        }
    }
}

impl Graph {
    fn add(&mut self, attempt: &Attempt, points: Vec<(f64, f64)>, judged: Option<Figure>) {
        self.limits.extend(
            judged
                .and_then(|figure| figure.limit)
                .filter(|limit| !self.limits.contains(limit)),
        );
        let misses_its_limit = judged.is_some_and(|figure| figure.misses_its_limit);
        self.series.extend((!points.is_empty()).then(|| Series {
            nodes: attempt.trial.nodes.clone(),
            points,
            misses_its_limit,
        }));
    }
}

impl Figures {
    pub fn add(
        &mut self,
        stage: &Stage,
        attempts: &[Attempt],
        platform: impl Fn(&Name) -> Option<&'static str>,
    ) {
        let [mut curves, mut temperatures, mut draws] = [(); 3].map(|()| Graph {
            stage: stage.name.clone(),
            series: Vec::new(),
            limits: Vec::new(),
        });
        let (mut bars, began) = (
            Vec::new(),
            attempts.iter().map(|attempt| attempt.started).min(),
        );
        for attempt in attempts
            .iter()
            .filter(|attempt| attempt.trial.aim == Aim::Measure)
        {
            let (settings, output) = (
                stage.settings(attempt.trial.nodes.first().and_then(&platform)),
                &attempt.last().stdout,
            );
            let mut pair = |column: String, figure| {
                _ = self
                    .pairs
                    .entry(fold(&attempt.trial.nodes))
                    .or_default()
                    .insert(column, figure)
            };
            match stage.test {
                Test::Nccl => {
                    let rows = nccl::parse(output).into_iter().flat_map(|log| log.rows);
                    let rows: Vec<_> = rows
                        .filter_map(|row| Some((row.bytes as f64, row.slower()?)))
                        .collect();
                    let judged = rows
                        .last()
                        .map(|(_, busbw)| Figure::new(*busbw, settings.limits.busbw.as_ref()));
                    judged
                        .filter(|_| settings.scope() == Scope::Pairs)
                        .into_iter()
                        .for_each(|figure| pair(format!("{}, GB/s", stage.name), figure));
                    curves.add(
                        attempt,
                        rows.into_iter()
                            .map(|(bytes, busbw)| (bytes, busbw.0))
                            .collect(),
                        judged,
                    );
                }
                Test::Rdma => {
                    if let Some((rail, (_, rate))) = attempt
                        .trial
                        .rail
                        .zip(perftest::parse(output).and_then(|mut all| all.bandwidth.pop()))
                    {
                        pair(
                            format!("{} rail {rail}, Gb/s", stage.name),
                            Figure::new(rate, settings.limits.bandwidth.as_ref()),
                        );
                    }
                }
                Test::StorageRead => {
                    // Read all at once, the limit is on the sum.
                    let limit = settings
                        .limits
                        .read
                        .as_ref()
                        .filter(|_| settings.scope() == Scope::Node);
                    for (job, output) in attempt.trial.jobs.iter().zip(&attempt.outputs) {
                        let rate = fio::parse(&output.stdout).and_then(|jobs| {
                            jobs.iter()
                                .map(|job| Some(job.read?.0))
                                .sum::<Option<f64>>()
                        });
                        bars.extend(rate.map(|rate| {
                            (job.node.clone(), Figure::new(Quantity::new(rate), limit))
                        }));
                    }
                }
                Test::ThermalSoak => {
                    let offset = began.map_or(0.0, |began| {
                        attempt.started.duration_since(began).as_secs_f64()
                    });
                    let [hottest, drawn] = soak(&attempt.last().samples, offset);
                    let peak = hottest.iter().map(|(_, celsius)| *celsius).reduce(f64::max);
                    temperatures.add(
                        attempt,
                        hottest,
                        peak.map(|peak| {
                            Figure::new(Quantity::new(peak), settings.limits.temperature.as_ref())
                        }),
                    );
                    draws.add(attempt, drawn, None);
                }
                Test::Preflight | Test::Dcgm | Test::Reboot | Test::Command => {}
            }
        }
        self.storage
            .extend((!bars.is_empty()).then(|| (stage.name.clone(), bars)));
        for (all, graph) in [
            (&mut self.curves, curves),
            (&mut self.temperatures, temperatures),
            (&mut self.draws, draws),
        ] {
            all.extend((!graph.series.is_empty()).then_some(graph));
        }
    }
}

/// Thinning keeps the highest temperature and the lowest draw, so that it hides no trouble.
fn soak(text: &str, offset: f64) -> [Vec<(f64, f64)>; 2] {
    let all = samples::parse(text);
    let moments: Vec<&[samples::Sample]> = all.chunk_by(|a, b| a.seconds == b.seconds).collect();
    let thinned = |value: fn(&[samples::Sample]) -> Option<f64>, keep: fn(f64, f64) -> f64| {
        let point = |span: &[&[samples::Sample]]| {
            let minutes = (span[0][0].seconds - all[0].seconds + offset) / 60.0;
            Some((
                minutes,
                span.iter()
                    .filter_map(|moment| value(moment))
                    .reduce(keep)?,
            ))
        };
        moments
            .chunks(moments.len().div_ceil(MOST_POINTS).max(1))
            .filter_map(point)
            .collect()
    };
    [
        thinned(
            |gpus| gpus.iter().filter_map(|gpu| gpu.celsius).reduce(f64::max),
            f64::max,
        ),
        thinned(
            |gpus| gpus.iter().map(|gpu| Some(gpu.watts? / 1e3)).sum(),
            f64::min,
        ),
    ]
}
