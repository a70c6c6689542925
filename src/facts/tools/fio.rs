//! fio's JSON.

use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::units::{GBps, Seconds};

#[derive(Debug)]
pub struct Job {
    pub name: String,
    /// A job that failed still reports a bandwidth.
    pub error: Option<f64>,
    pub is_direct: bool,
    pub read: Option<GBps>,
    pub runtime: Option<Seconds>,
}

pub fn parse(text: &str) -> Option<Vec<Job>> {
    let report = super::json_in(text).filter(|report| report["fio version"].as_str().is_some())?;
    let jobs = report["jobs"].items().iter().map(|job| {
        let direct = job["job options"]
            .get("direct")
            .unwrap_or(&report["global options"]["direct"]);
        let read = &job["read"];
        // Old versions give only `bw`, in KiB/s.
        let bytes = read["bw_bytes"]
            .number()
            .or(read["bw"].number().map(|kib| kib * 1024.0));
        Job {
            name: job["jobname"].scalar().unwrap_or_else(|| "unnamed".into()),
            error: job["error"].number(),
            is_direct: direct.number() == Some(1.0),
            read: bytes.map(|bytes| GBps(bytes / 1e9)),
            runtime: read["runtime"].number().map(|millis| Seconds(millis / 1e3)),
        }
    });
    Some(jobs.collect())
}
