//! The keys of a playbook's stage.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pin::Pin;
use super::playbook::Test;
use super::yaml::{Switch, not_blank};
use crate::model::text::list;
use crate::model::units::{
    Celsius, GBps, Gbps, Gflops, GiB, Limit, Micros, Number, Percent, Seconds,
};

const LONGEST: Seconds = Seconds(30.0 * 24.0 * 3600.0);

/// A struct of optional keys, which can be laid over another and can say which of them are set.
macro_rules! keys {
    ($name:ident { $($key:ident: $kind:ty,)* } $($more:tt)*) => {
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $(#[serde(deserialize_with = "not_blank")] pub $key: Option<$kind>,)*
            $($more)*
        }

        impl $name {
            fn lay_over(&self, under: &mut Self) {
                $(under.$key = self.$key.clone().or(under.$key.take());)*
            }

            fn given(&self) -> Vec<&'static str> {
                [$((stringify!($key), self.$key.is_some())),*].into_iter().filter(|key| key.1).map(|key| key.0).collect()
            }
        }
    };
}

keys! {
    Settings {
        name: String,
        test: Test,
        skip: Switch,
        on_failure: OnFailure,
        timeout: Seconds,
        source: String,
        provisional: Switch,
        arguments: Vec<String>,
        scope: Scope,
        size: GiB,
        duration: Seconds,
        ranks: Pin,
        transport: Transport,
        level: u8,
        path: String,
        mount: Switch,
        load: Load,
        ramp: Seconds,
        cutout: Celsius,
        cycles: u8,
        force: Switch,
        run: String,
        metric: Metric,
    }
    pub limits: Limits,
    pub platforms: IndexMap<String, Settings>,
}

keys! {
    Limits {
        busbw: Limit<GBps>,
        bandwidth: Limit<Gbps>,
        latency: Limit<Micros>,
        read: Limit<GBps>,
        temperature: Limit<Celsius>,
        margin: Limit<Celsius>,
        slowdown: Limit<Percent>,
        drift: Limit<Celsius>,
        work: Limit<Gflops>,
        ready: Limit<Seconds>,
        value: Limit<Number>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnFailure {
    DropOut,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Node,
    Pairs,
    Rack,
    All,
}

/// How NCCL crosses between nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Rdma,
    Nvlink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Load {
    GpuBurn,
    Dcgmproftester,
}

/// The figure in a command's output: the first group of the last match of `pattern`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    pub pattern: String,
    #[serde(default)]
    pub unit: String,
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn text(limit: &Option<impl ToString>) -> Option<String> {
            limit.as_ref().map(ToString::to_string)
        }
        let Self {
            busbw,
            bandwidth,
            latency,
            read,
            temperature,
            margin,
            slowdown,
            drift,
            work,
            ready,
            value,
        } = self;
        let texts = [
            text(busbw),
            text(bandwidth),
            text(latency),
            text(read),
            text(temperature),
            text(margin),
            text(slowdown),
            text(drift),
            text(work),
            text(ready),
            text(value),
        ];
        f.write_str(&list(
            self.given()
                .into_iter()
                .zip(texts.into_iter().flatten())
                .map(|(key, text)| format!("{key} {text}")),
        ))
    }
}

impl Settings {
    pub(super) fn over(&self, base: &Self) -> Self {
        let mut merged = base.clone();
        // A platform's own limit does not come from the stage's source.
        if !self.limits.given().is_empty() {
            (merged.source, merged.provisional) = (None, None);
        }
        self.lay_over(&mut merged);
        self.limits.lay_over(&mut merged.limits);
        merged
    }

    pub fn scope(&self) -> Scope {
        self.scope.unwrap_or(Scope::Node)
    }

    pub fn is_skipped(&self) -> bool {
        self.skip.is_some_and(|skip| skip.0)
    }

    /// Whether its limit holds for this many ranks. One for a stated count does not hold for an unknown one.
    pub fn is_for_ranks(&self, ranks: Option<usize>) -> bool {
        self.ranks.as_ref().is_none_or(|pin| {
            ranks.is_some_and(|ranks| pin.allows(&ranks.to_string()) == Some(true))
        })
    }

    pub fn is_provisional(&self) -> bool {
        self.provisional.is_some_and(|provisional| provisional.0)
    }

    /// A key or a limit that its test would ignore is an error, so that none is thought to be in force.
    pub(super) fn validate(&self, test: Test) -> Result<(), String> {
        const COMMON: &[&str] = &[
            "name",
            "test",
            "skip",
            "on_failure",
            "source",
            "provisional",
        ];
        let (keys, limits): (&[&str], &[&str]) = match test {
            Test::Preflight => (&[], &[]),
            Test::Dcgm => (&["timeout", "arguments", "level"], &[]),
            Test::Nccl => (
                &[
                    "timeout",
                    "arguments",
                    "scope",
                    "size",
                    "ranks",
                    "transport",
                ],
                &["busbw"],
            ),
            Test::Rdma => (
                &["timeout", "arguments", "duration"],
                &["bandwidth", "latency"],
            ),
            Test::StorageRead => (
                &["timeout", "scope", "size", "duration", "path", "mount"],
                &["read"],
            ),
            Test::ThermalSoak => (
                &["arguments", "duration", "load", "ramp", "cutout"],
                &["temperature", "margin", "slowdown", "drift", "work"],
            ),
            Test::Reboot => (&["timeout", "cycles", "force"], &["ready"]),
            Test::Command => (&["timeout", "run", "metric"], &["value"]),
        };
        if let Some(key) = self
            .given()
            .into_iter()
            .find(|key| !COMMON.contains(key) && !keys.contains(key))
        {
            return Err(format!(
                "`{key}` means nothing to the {test} test; remove it"
            ));
        }
        if let Some(key) = self
            .limits
            .given()
            .into_iter()
            .find(|key| !limits.contains(key))
        {
            let known = if limits.is_empty() {
                "none".into()
            } else {
                list(limits)
            };
            return Err(format!(
                "the {test} test measures no `{key}`; its limits are: {known}"
            ));
        }
        self.mistake(test)
            .map_or(Ok(()), |mistake| Err(mistake.into()))
    }

    fn mistake(&self, test: Test) -> Option<&'static str> {
        let is_storage = test == Test::StorageRead;
        let is_folder = |path: &String| {
            let parts: Vec<&str> = path
                .split('/')
                .filter(|part| !["", "."].contains(part))
                .collect();
            path.starts_with('/')
                && !parts.contains(&"..")
                && !matches!(parts[..], ["dev" | "sys" | "proc", ..])
        };
        let groups = |metric: &Metric| {
            regex::Regex::new(&metric.pattern).map_or(0, |pattern| pattern.captures_len())
        };
        let times = [self.duration, self.timeout].into_iter().flatten();
        let mistakes = [
            (
                times
                    .into_iter()
                    .any(|time| !(Seconds(1.0)..=LONGEST).contains(&time)),
                "give a time from 1s to 720h",
            ),
            (
                self.ramp
                    .is_some_and(|ramp| !(0.0..=3600.0).contains(&ramp.0)),
                "give a `ramp` of up to 1h",
            ),
            (
                self.size
                    .is_some_and(|size| !(1.0 / 1024.0..=1e6).contains(&size.0)),
                "give a `size` from 1MiB to 900TiB",
            ),
            (
                self.level.is_some_and(|level| !(1..=4).contains(&level)),
                "give a `level` from 1 to 4",
            ),
            (
                self.cutout
                    .is_some_and(|cutout| !(30.0..=100.0).contains(&cutout.0)),
                "give a `cutout` from 30 C to 100 C",
            ),
            (self.cycles == Some(0), "give from 1 to 255 `cycles`"),
            (
                test == Test::ThermalSoak && self.duration.is_none(),
                "give the soak a `duration`",
            ),
            (
                self.load == Some(Load::Dcgmproftester) && self.limits.work.is_some(),
                "`work` is gpu-burn's rate; remove it, or use that load",
            ),
            (
                is_storage && !self.path.as_ref().is_some_and(is_folder),
                "give `path` as a folder on a file system, from /, and never a device",
            ),
            (
                is_storage && matches!(self.scope(), Scope::Pairs | Scope::Rack),
                "storage is read with `scope: node` or `scope: all`",
            ),
            (
                test == Test::Command && self.run.is_none(),
                "give the command to `run`",
            ),
            (
                self.metric
                    .as_ref()
                    .is_some_and(|metric| groups(metric) < 2),
                "`pattern` must be a regular expression, with a group round the figure",
            ),
            (
                self.limits.value.is_some() && self.metric.is_none(),
                "say where the value is printed, with `metric: {pattern: ...}`",
            ),
        ];
        mistakes
            .into_iter()
            .find_map(|(is_made, mistake)| is_made.then_some(mistake))
    }
}
