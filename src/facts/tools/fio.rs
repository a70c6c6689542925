//! Parses the JSON report of fio, the storage benchmark.

use serde_json::Value;

use super::embedded_json::first_json_object;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::units::{GBps, Seconds};

/// The result of one fio job.
#[derive(Debug)]
pub struct FioJob {
    pub name: String,
    /// The job's error number, which is zero on success. A failed job still reports a bandwidth.
    pub error: Option<f64>,
    /// Whether it bypassed the page cache. If not, it may have measured memory and not the drive.
    pub is_direct: bool,
    /// Its read bandwidth.
    pub read: Option<GBps>,
    /// How long it spent reading.
    pub runtime: Option<Seconds>,
}

/// Parses the output of `fio --output-format=json`. `None` if the text is not that.
pub fn parse(text: &str) -> Option<Vec<FioJob>> {
    let report = first_json_object(text)?;
    if !report["fio version"].is_string() {
        return None;
    }
    let global_options = &report["global options"];
    let jobs = report["jobs"].items().iter();
    Some(jobs.map(|job| parse_job(job, global_options)).collect())
}

fn parse_job(job: &Value, global_options: &Value) -> FioJob {
    let own_direct = job["job options"].get("direct");
    let direct = own_direct.unwrap_or(&global_options["direct"]);
    let read = &job["read"];
    FioJob {
        name: job["jobname"].scalar().unwrap_or_else(|| "unnamed".into()),
        error: job["error"].number(),
        is_direct: direct.number() == Some(1.0),
        read: bytes_per_second(read).map(|bytes| GBps(bytes / 1e9)),
        runtime: read["runtime"].number().map(|millis| Seconds(millis / 1e3)),
    }
}

fn bytes_per_second(statistics: &Value) -> Option<f64> {
    // Old versions give only `bw`, in KiB/s.
    let from_kibibytes = statistics["bw"].number().map(|kib| kib * 1024.0);
    statistics["bw_bytes"].number().or(from_kibibytes)
}
