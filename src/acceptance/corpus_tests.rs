//! Real output of the acceptance tools, from the folder that `BRINGUP_CORPUS` names.

use std::collections::HashSet;
use std::fs;

use serde_json::{Value, json};

use super::inspect::{Limits, judge};
use crate::checks::corpus_tests::captures;
use crate::config::playbook::Playbook;
use crate::config::source::Source;
use crate::facts::tools::{dcgm, fio, gpu_burn, nccl, perftest, samples};
use crate::model::finding::Status;
use crate::run::{Purpose, Run};

fn texts(folder: &str) -> impl Iterator<Item = (String, Value)> {
    captures(folder).into_iter().map(|(path, answer)| {
        (
            String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
            answer,
        )
    })
}

/// Each check's status, against one stage.
fn statuses(text: &str, stage: &str) -> Vec<(&'static str, Status)> {
    let source = Source::of("", format!("schema: 1\nstages: [{{name: s, {stage}}}]"));
    let playbook = Playbook::parse(source, None).unwrap();
    let (run, limits) = (
        Run::new(Purpose::Inspect, jiff::Timestamp::UNIX_EPOCH),
        Limits {
            baseline: None,
            playbook: Some(&playbook),
            stage: None,
        },
    );
    judge(text, &"file".parse().unwrap(), &run, &limits)
        .into_iter()
        .map(|finding| (finding.check.as_str(), finding.status))
        .collect()
}

fn worst(text: &str, stage: &str) -> String {
    statuses(text, stage)
        .into_iter()
        .map(|(_, status)| status)
        .max()
        .unwrap()
        .to_string()
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn nccl_tests() {
    for (text, answer) in texts("nccl-tests") {
        let stage = "test: nccl, limits: {busbw: '>= 180 GB/s'}";
        let Some(log) = nccl::parse(&text) else {
            assert_eq!(
                (&answer["verdict"], worst(&text, stage)),
                (&json!("error"), "unknown".into())
            );
            continue;
        };
        let largest = log.rows.iter().max_by_key(|row| row.bytes).unwrap();
        let found = json!({
            "rows": log.rows.len(), "ranks_listed": log.ranks.len(), "largest_size": largest.bytes,
            "hosts_listed": log.ranks.iter().map(|rank| &rank.host).collect::<HashSet<_>>().len(),
            "busbw_at_largest": {"out_of_place": largest.busbw[0], "in_place": largest.busbw[1]},
            "out_of_bounds": log.out_of_bounds, "avg_busbw": log.average,
        });
        found
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(value, &answer[key], "{key} of {answer}"));
        let status = |check| {
            statuses(&text, stage)
                .into_iter()
                .find(|found| found.0 == check)
                .unwrap()
                .1
                .to_string()
        };
        if answer["verdict"] == "parse-only" {
            assert_eq!(worst(&text, stage), "unknown");
            continue;
        }
        assert_eq!(status("nccl.busbw"), answer["verdict"], "{answer}");
        assert_eq!(
            status("nccl.values"),
            if answer["check_values"] == json!(["N/A"]) {
                "unknown"
            } else {
                "pass"
            }
        );
        assert_eq!(
            status("nccl.ranks"),
            if answer["ranks_listed"] == 0 {
                "unknown"
            } else {
                "pass"
            }
        );
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn dcgmi() {
    for (text, answer) in texts("dcgm") {
        if let Some(diagnosis) = dcgm::parse(&text) {
            assert_eq!(
                Value::from_iter(
                    diagnosis
                        .results
                        .into_iter()
                        .map(|result| (result.test, result.status))
                ),
                answer["tests"]
            );
        }
        // The malformed one holds a failure, which counts.
        assert_eq!(
            worst(&text, "test: dcgm"),
            answer["verdict"].as_str().unwrap().replace("error", "fail")
        );
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn fio_gpu_burn_and_perftest() {
    for (text, answer) in texts("fio") {
        let job = &fio::parse(&text).unwrap()[0];
        let expected = ["error", "read_bw_bytes"].map(|key| answer["jobs"][0][key].as_f64());
        assert_eq!(
            [job.error, job.read.map(|rate| (rate.0 * 1e9).round())],
            expected
        );
        let verdict = worst(
            &text,
            "test: storage-read, path: /data, limits: {read: '>= 100 MB/s'}",
        );
        assert_eq!(
            verdict,
            answer["verdict"]
                .as_str()
                .unwrap()
                .replace("parse-only", "pass")
        );
    }
    for (text, answer) in texts("gpu-burn") {
        let burn = gpu_burn::parse(&text).unwrap();
        let rates: Vec<u64> = burn
            .gpus
            .iter()
            .map(|gpu| gpu.rate.unwrap().0 as u64)
            .collect();
        assert_eq!(
            json!([burn.tested, burn.hottest.unwrap().0 as u64, rates]),
            json!([
                answer["tested"],
                answer["max_temp_C"],
                answer["last_gflops"]
            ])
        );
        assert_eq!(worst(&text, "test: dcgm"), answer["verdict"]);
    }
    for (text, answer) in texts("perftest") {
        let results = perftest::parse(&text).unwrap();
        let (bytes, rate) = results.bandwidth.last().unwrap();
        let expected = if answer["unit_label"] == "MB/sec" {
            201.8
        } else {
            answer["last_average"].as_f64().unwrap()
        };
        assert_eq!(
            json!([results.bandwidth.len(), bytes]),
            json!([answer["result_rows"], answer["last_bytes"]])
        );
        assert!(
            (rate.0 - expected).abs() < 0.01 && results.is_loopback == (expected == 201.8),
            "{rate}"
        );
        assert_eq!(
            worst(&text, "test: rdma, limits: {bandwidth: '>= 90 Gb/s'}"),
            answer["verdict"]
        );
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn kernel_logs_and_nvidia_smi_are_recognised() {
    let judged = texts("dmesg")
        .chain(texts("nvidia-smi-xml"))
        .filter(|(_, answer)| answer["verdict"] != "parse-only");
    judged.for_each(|(text, answer)| {
        assert_eq!(worst(&text, "test: dcgm"), answer["verdict"], "{answer}")
    });
}

/// The node's own sampler, with one turn of its loop.
#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn the_sampler_reads_every_driver() {
    for (path, answer) in captures("nvidia-smi-xml") {
        let folder = tempfile::tempdir().unwrap();
        let script = include_str!("../engine/node.sh")
            .replace("nvidia-smi -q -x", &format!("cat '{}'", path.display()));
        fs::write(
            folder.path().join("node.sh"),
            script.replace("sleep $((left", "exit #"),
        )
        .unwrap();
        let ran = std::process::Command::new("sh")
            .args(["./node.sh", "sample", "1", "53"])
            .current_dir(folder.path())
            .output()
            .unwrap();
        let samples = samples::parse(&String::from_utf8(ran.stdout).unwrap());
        assert_eq!(samples.len(), answer["gpu_elements"]);
        for sample in &samples {
            let right = |key: &str| {
                answer[key]
                    .get(sample.gpu)
                    .unwrap_or(&answer[key])
                    .as_str()?
                    .strip_suffix(" C")?
                    .parse::<f64>()
                    .ok()
            };
            let margin = right("tlimit_margin").or(right("slowdown_temp_absolute")
                .zip(right("gpu_temp"))
                .map(|(limit, now)| limit - now));
            assert_eq!(
                (sample.celsius, sample.margin),
                (right("gpu_temp"), margin),
                "{path:?}"
            );
            let is_whole = sample.slowed_by == Some(Vec::new())
                && sample.watts.is_some()
                && sample.megahertz.is_some();
            assert!(is_whole || sample.celsius.is_none(), "{path:?} {sample:?}");
        }
        assert_eq!(
            folder.path().join("hot").exists(),
            samples.iter().any(|sample| sample.celsius >= Some(53.0)),
            "{path:?}"
        );
    }
}
