//! The acceptance tools, from a small model: a group is as fast as its slowest member.

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::jobs::Job;
use super::load::Load;
use super::machine::Machine;
use super::values::Values;

/// What a job's command line asks for.
struct Call<'a> {
    machine: &'a Machine,
    own: Values,
    words: Vec<&'a str>,
    noise: f64,
}

pub fn start(machine: &Machine, id: &str, command: &str, every: u64, cutout: f64) -> Job {
    let own = Values::clone(&machine.values());
    let noise = noise(&format!("{} {id}", own.get("name")));
    let call = Call {
        machine,
        own,
        words: command.split_whitespace().collect(),
        noise,
    };
    machine.change(|values| values.set("host.was_loaded", true));
    let job = match () {
        () if command.contains("all_reduce_perf") => call.all_reduce(),
        () if command.contains("patiently") => call.perftest(),
        () if command.contains("ib_write_bw") => Some(Job::default()),
        () if command.contains("dcgmi") => Some(call.dcgm()),
        () if command.contains("fio ") => call.fio(),
        () if every > 0 => {
            let load = call.words.last().and_then(|seconds| seconds.parse().ok());
            load.map(|seconds| {
                Job::under(Load::new(
                    seconds,
                    every,
                    cutout,
                    command.contains("gpu_burn"),
                    noise,
                ))
            })
        }
        () => None,
    };
    job.unwrap_or_else(|| Job {
        stderr: "the simulator runs no command of your own\n".into(),
        ..Job::exited(127, String::new())
    })
}

/// Within half a per cent of 1, and the same for the same seed.
pub fn noise(seed: &str) -> f64 {
    0.995 + f64::from(digest(&SHA256, seed.as_bytes()).as_ref()[0]) / 255.0 * 0.01
}

pub fn printed(machine: &Machine, tool: &str, values: Value) -> String {
    machine
        .mocks
        .render(&format!("tools/{tool}.txt.tera"), &Values(values))
        .unwrap_or_else(|why| why)
}

fn least(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(1.0, f64::min)
}

pub fn gpus(values: &Values) -> Vec<Value> {
    let listed = values.expanded()["gpu"]["each"]
        .as_array()
        .cloned()
        .into_iter()
        .flatten();
    listed.filter(|gpu| gpu["listed"] == true).collect()
}

fn rail_share(values: &Values, wanted: impl Fn(&str) -> bool) -> f64 {
    let ports = values
        .get("ports")
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| wanted(name));
    least(ports.filter_map(|(_, port)| {
        Some(port["share"].as_f64()? * if port["up"] == true { 1.0 } else { 0.01 })
    }))
}

impl Call<'_> {
    fn after(&self, flag: &str) -> Option<&str> {
        self.words
            .iter()
            .rposition(|word| *word == flag)
            .and_then(|at| self.words.get(at + 1))
            .copied()
    }

    fn setting(&self, prefix: &str) -> Option<&str> {
        self.words.iter().find_map(|word| word.strip_prefix(prefix))
    }

    fn number(&self, path: &str) -> Option<f64> {
        self.own.get(path).as_f64()
    }

    /// A fault on any machine of a rack narrows the whole rack's uplink.
    fn uplink(&self, members: &[Values]) -> f64 {
        let spans_racks = members
            .iter()
            .any(|member| member.get("rack") != members[0].get("rack"));
        least(
            members
                .iter()
                .filter(|_| spans_racks)
                .map(|member| self.machine.fleet.uplink(member.get("rack"))),
        )
    }

    fn all_reduce(&self) -> Option<Job> {
        let names = self.after("-H").or(self
            .after("-w")
            .filter(|_| self.setting("--ntasks-per-node").is_some()));
        let members: Vec<Values> = match names {
            Some(names) => names
                .split(',')
                .map(|name| self.machine.fleet.find(name.split(':').next()?))
                .collect::<Option<_>>()?,
            None => vec![self.own.clone()],
        };
        let any = |path: &str| members.iter().any(|member| member.is(path, true));
        if any("host.nccl_hangs") {
            return Some(Job::ending("deadline"));
        }
        let all_gpus: Vec<(&Values, Value)> = members
            .iter()
            .flat_map(|member| gpus(member).into_iter().map(move |gpu| (member, gpu)))
            .collect();
        let has_nvlink = self.number("bench.nvlink").is_some()
            && self.setting("NCCL_MNNVL_ENABLE=") != Some("0");
        let is_one_rack = members
            .iter()
            .all(|member| member.get("rack") == self.own.get("rack"));
        let uses_network = members.len() > 1 && !(has_nvlink && is_one_rack);
        let falls_back = uses_network && any("host.falls_back_to_tcp");
        let kind = match members.len() {
            1 => "bench.node",
            _ if has_nvlink => "bench.nvlink",
            2 => "bench.pair",
            _ => "bench.group",
        };
        let network = least(
            members
                .iter()
                .map(|member| rail_share(member, |_| true))
                .chain([self.uplink(&members)]),
        );
        let share = least(all_gpus.iter().filter_map(|(_, gpu)| gpu["speed"].as_f64()))
            * if uses_network { network } else { 1.0 };
        let peak = if falls_back {
            9.0
        } else {
            self.number(kind)? * share
        } * self.noise;
        let bytes = |flag| {
            let (digits, unit) = self
                .after(flag)
                .map(|size| size.split_at(size.trim_end_matches(['K', 'M', 'G']).len()))?;
            Some(
                digits.parse::<u64>().ok()?
                    << (["", "K", "M", "G"].iter().position(|name| *name == unit)? * 10),
            )
        };
        let (largest, ranks) = (bytes("-e")?, all_gpus.len() as f64);
        let wrong = if all_gpus.iter().any(|(_, gpu)| gpu["corrupts"] == true) {
            4096
        } else {
            0
        };
        let sizes = std::iter::successors(bytes("-b"), |size| size.checked_mul(2))
            .take(64)
            .take_while(|size| *size <= largest);
        let rows = sizes.map(|size| {
            let busbw =
                peak * size as f64 / (size as f64 + 2e7) * if ranks > 1.0 { 1.0 } else { 0.0 };
            let algbw = if ranks > 1.0 {
                busbw * ranks / (2.0 * (ranks - 1.0))
            } else {
                peak
            };
            let half = format!(
                "{:>8.1} {algbw:>7.2} {busbw:>7.2} {wrong:>6}",
                size as f64 / algbw / 1e3
            );
            format!(
                "{size:>12} {:>13}     float     sum      -1 {half} {half}",
                size / 4
            )
        });
        let ranks = all_gpus
            .iter()
            .map(|(member, gpu)| json!({"host": member.get("name"), "device": gpu["n"], "model": gpu["model"]}));
        let values = json!({"ranks": Value::from_iter(ranks), "rows": Value::from_iter(rows), "wrong": wrong, "average": peak * 0.9});
        let network = if falls_back { "Socket" } else { "IB" };
        let stderr = format!(
            "{}:4100:4100 [0] NCCL INFO Using network {network}\n",
            self.own.text("name")?
        );
        Some(Job {
            stderr,
            ..Job::exited(u8::from(wrong > 0), printed(self.machine, "nccl", values))
        })
    }

    fn perftest(&self) -> Option<Job> {
        let (device, ends) = (
            self.after("-d")?,
            [
                self.own.clone(),
                self.machine.fleet.find(self.words.last()?)?,
            ],
        );
        let is_it = |name: &str| name.split(':').next() == Some(device);
        let (_, port) = self
            .own
            .get("ports")
            .as_object()?
            .iter()
            .find(|(name, _)| is_it(name))?;
        // A narrow uplink can still carry one pair on one rail.
        let rate = port["rate"].as_f64()?
            * 0.98
            * least(ends.iter().map(|end| rail_share(end, is_it)))
            * self.noise;
        let values = json!({"device": device, "rate": format!("{rate:.2}"), "latency": format!("{:.2}", self.number("bench.latency")? * self.noise)});
        Some(Job::exited(0, printed(self.machine, "perftest", values)))
    }

    fn dcgm(&self) -> Job {
        let gpus = gpus(&self.own);
        let status = if gpus.iter().all(|gpu| gpu["diagnosis"] == "Pass") {
            0
        } else {
            226
        };
        Job::exited(
            status,
            printed(
                self.machine,
                "dcgm",
                json!({"gpus": gpus, "level": self.after("-r")}),
            ),
        )
    }

    fn fio(&self) -> Option<Job> {
        let (rate, seconds) = (
            self.number("bench.read")? * self.noise,
            self.setting("--runtime=")?.parse::<u64>().ok()?,
        );
        Some(Job::exited(
            0,
            printed(
                self.machine,
                "fio",
                json!({"bytes": (rate * 1e9) as u64, "millis": seconds * 1000 + 2}),
            ),
        ))
    }
}
