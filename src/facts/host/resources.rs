//! CPUs, memory and file systems.

use super::probe::{Lane, Outputs, Probe, pairs};
use crate::model::reading::Reading;
use crate::model::units::{GiB, Percent, finite};

pub static CPU: Probe = Probe::new("lscpu", "lscpu").from("util-linux");
pub static MEMORY: Probe = Probe::new("meminfo", "cat /proc/meminfo");
pub static GOVERNORS: Probe = Probe::new(
    "governors",
    "grep -sh . /sys/devices/system/cpu/cpufreq/policy*/scaling_governor | sort -u",
);
pub static MOUNTS: Probe = Probe::new("mounts", "cat /proc/mounts");
/// Only the root: `df` hangs on a dead network mount.
pub static ROOT_SPACE: Probe = Probe::new("root-space", "df -Pk /").lane(Lane::Storage);

#[derive(Debug)]
pub struct Cpu {
    pub model: Option<String>,
    pub architecture: Option<String>,
    pub threads: usize,
    /// Sockets, cores in each, and threads in each. None unless they multiply to `threads`.
    pub layout: Option<[usize; 3]>,
    pub offline: Option<String>,
    /// Only nodes with CPUs. On a GB200, GPU memory adds 32 more.
    pub numa_nodes: usize,
}

#[derive(Debug)]
pub struct Mount {
    pub path: String,
    pub kind: String,
    pub read_only: bool,
}

#[derive(Debug)]
pub struct Space {
    pub used: Percent,
    pub free: GiB,
}

pub fn cpu(outputs: &Outputs<'_>) -> Reading<Cpu> {
    outputs.parsed(&CPU, |text| {
        let fields = pairs(text, ':');
        let field = |key: &str| fields.get(key).map(ToString::to_string);
        let has_cpus = |(key, cpus): &(&&str, &&str)| {
            key.starts_with("NUMA node") && key.ends_with("CPU(s)") && !cpus.is_empty()
        };
        let number = |key: &str| fields.get(key)?.parse::<usize>().ok();
        let threads = number("CPU(s)")?;
        let layout = || {
            Some([
                number("Socket(s)")?,
                number("Core(s) per socket")?,
                number("Thread(s) per core")?,
            ])
        };
        Some(Cpu {
            layout: layout().filter(|parts| {
                parts
                    .iter()
                    .try_fold(1, |all: usize, part| all.checked_mul(*part))
                    == Some(threads)
            }),
            model: field("Model name"),
            architecture: field("Architecture"),
            threads,
            offline: field("Off-line CPU(s) list"),
            numa_nodes: fields.iter().filter(has_cpus).count(),
        })
    })
}

fn kibibytes(text: &str) -> Option<GiB> {
    Some(GiB(finite(text)? / f64::from(1 << 20)))
}

pub fn memory(outputs: &Outputs<'_>) -> Reading<GiB> {
    outputs.parsed(&MEMORY, |text| {
        kibibytes(pairs(text, ':').get("MemTotal")?.strip_suffix("kB")?)
    })
}

pub fn governors(outputs: &Outputs<'_>) -> Reading<Vec<String>> {
    Ok(outputs
        .stdout(&GOVERNORS)?
        .split_whitespace()
        .map(Into::into)
        .collect())
}

pub fn mounts(outputs: &Outputs<'_>) -> Reading<Vec<Mount>> {
    outputs.parsed(&MOUNTS, |text| {
        let mount = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, path, kind, options, ..] => Some(Mount {
                path: path.replace("\\040", " "),
                kind: kind.into(),
                read_only: options.split(',').any(|option| option == "ro"),
            }),
            _ => None,
        };
        text.lines()
            .map(mount)
            .collect::<Option<Vec<_>>>()
            .filter(|mounts| !mounts.is_empty())
    })
}

pub fn root_space(outputs: &Outputs<'_>) -> Reading<Space> {
    outputs.parsed(&ROOT_SPACE, |text| {
        match text.lines().last()?.split_whitespace().collect::<Vec<_>>()[..] {
            [.., free, used, "/"] => Some(Space {
                used: used.parse().ok()?,
                free: kibibytes(free)?,
            }),
            _ => None,
        }
    })
}
