//! `inspect`, which judges a tool's output that someone sent. The samples here are hand-written.

use crate::snapshot;
use crate::support::{Site, all_problems};

const NCCL: &str = "\
#  Rank  0 Group  0 Pid 71 on one device  0 [0x0f] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid 72 on two device  0 [0x0f] NVIDIA H100 80GB HBM3
#   size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong
 1073741824 268435456 float sum -1 2300.0 466.84 466.84 0 2290.0 468.88 468.88 0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 467.86
";
const FIO: &str = concat!(
    r#"{"fio version": "fio-3.33", "jobs": [{"jobname": "r", "error": 0, "#,
    r#""job options": {"direct": "1"}, "read": {"bw_bytes": 4100000000}}]}"#
);
const PERFTEST: &str = concat!(
    " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n",
    " 65536 5000 46000.00 45900.00 0.73\n"
);
const BURN: &str = concat!(
    "100.0%  proc'd: 90 (9000 Gflop/s) - 80 (9100 Gflop/s)   ",
    "errors: 0 - 0   temps: 60 C - 71 C \n",
    "Tested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n"
);
const DCGM: &str = concat!(
    r#"{"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "#,
    r#""tests": [{"name": "memory", "results": [{"entity_id": 0, "status": "Pass"}]}]}]}}"#
);

/// The exit code of each verdict.
const PASS: i32 = 0;
const FAIL: i32 = 1;
const INCOMPLETE: i32 = 3;

/// A site whose playbook, `p.yaml`, has limits that the samples meet.
fn site() -> Site {
    let playbook = "\
schema: 1
stages:
  - {name: n, test: nccl, scope: pairs, size: 1GiB, limits: {busbw: '>= 440 GB/s'}}
  - {name: s, test: storage-read, path: /data, limits: {read: '>= 4 GB/s'}}
  - {name: r, test: rdma, limits: {bandwidth: '>= 380 Gb/s'}}
";
    let site = Site::new();
    site.write("p.yaml", playbook);
    site
}

/// The exit code of inspecting a file that holds `output`.
fn verdict(site: &Site, output: &str) -> i32 {
    site.write("file", output);
    site.run("inspect file --playbook p.yaml").code
}

#[test]
fn each_kind_is_recognised_and_its_figures_shown() {
    let site = site();
    let xid = "[   81.204311] NVRM: Xid (PCI:0000:19:00): 79, GPU has fallen off the bus.\n";
    let files = [
        ("nccl.log", NCCL),
        ("fio.json", FIO),
        ("bw.txt", PERFTEST),
        ("burn.log", BURN),
        ("diag.json", DCGM),
        ("dmesg", xid),
        ("notes", "hello"),
    ];
    let mut line = String::from("inspect --playbook p.yaml");
    for (name, output) in files {
        site.write(name, output);
        line += &format!(" {name}");
    }
    snapshot!("inspected", site.run(&line).expect(FAIL).stdout);
    assert_eq!(
        all_problems(&site.json("inspect nccl.log", 3)),
        ["nccl.log unknown nccl.busbw"]
    );
}

#[test]
fn no_cut_off_file_passes_on_less_than_it_needs() {
    // Each sample, and the last text in it without which there can be no verdict.
    let samples = [
        (NCCL, ": 467"),
        (FIO, "]}"),
        (PERFTEST, " 0.7"),
        (BURN, "1: OK"),
        (DCGM, "]}}"),
    ];
    let site = site();
    for (whole, last_needed) in samples {
        assert_eq!(verdict(&site, whole), PASS);
        let longest_cut = whole.rfind(last_needed).unwrap() + 1;
        for length in (0..longest_cut).step_by(23).chain([longest_cut]) {
            let cut_off = &whole[..length];
            assert_eq!(verdict(&site, cut_off), INCOMPLETE, "{cut_off}");
        }
    }
}

#[test]
fn what_is_wrong_or_doubtful_never_passes() {
    let site = site();
    let one_rank = NCCL.replace(
        "#  Rank  1 Group  0 Pid 72 on two device  0 [0x0f] NVIDIA H100 80GB HBM3\n",
        "",
    );
    let cases = [
        (NCCL.replace("468.88 468.88", "nan nan"), INCOMPLETE),
        (NCCL.replace("466.84 466.84", "inf inf"), INCOMPLETE),
        (NCCL.replace("1073741824", "536870912"), INCOMPLETE),
        (NCCL.replace("84 0 ", "84 N/A "), INCOMPLETE),
        (NCCL.replace("Rank  1", "Rank  2"), INCOMPLETE),
        (one_rank.repeat(2), INCOMPLETE),
        (NCCL.replace("88 0\n", "88 12\n"), FAIL),
        (NCCL.replace("468.88 468.88", "430.00 430.00"), FAIL),
        (
            format!("two:1:1 [0] NCCL INFO Using network Socket\n{NCCL}"),
            FAIL,
        ),
        (FIO.replace("\"direct\": \"1\"", ""), INCOMPLETE),
        (FIO.replace("\"error\": 0", "\"error\": 5"), FAIL),
        (BURN.replace("9100 Gflop", "0 Gflop"), FAIL),
        (BURN.replace("1: OK", "1: FAULTY"), FAIL),
        (DCGM.replace("Pass", "Skip"), INCOMPLETE),
    ];
    for (file, code) in cases {
        assert_eq!(verdict(&site, &file), code, "{file}");
    }
}

/// 4.1 GB/s is 3.82 GiB/s and 32.8 Gb/s. perftest's 45,900 "MB/sec" is 385 Gb/s, and not 367.
#[test]
fn units_are_not_confused() {
    let verdict_with_limit = |usual_limit: &str, limit: &str, output: &str| {
        verdict(site().edit("p.yaml", usual_limit, limit), output)
    };
    assert_eq!(verdict_with_limit("4 GB/s", "4 GiB/s", FIO), FAIL);
    assert_eq!(verdict_with_limit("4 GB/s", "32 Gb/s", FIO), PASS);
    assert_eq!(verdict_with_limit("4 GB/s", "33 Gb/s", FIO), FAIL);
    assert_eq!(verdict_with_limit("380 Gb/s", "49 GB/s", PERFTEST), FAIL);
    assert_eq!(verdict_with_limit("380 Gb/s", "384 Gb/s", PERFTEST), PASS);
}

/// A gpu-burn log of 100 steps that calls every GPU OK. Each GPU's count of work stops rising at
/// its entry in `last_steps`.
fn burn_log(last_steps: &[usize]) -> String {
    let gpus = last_steps.len();
    let errors = vec!["0"; gpus].join(" - ");
    let mut log = String::new();
    for step in 1..=100 {
        let counts: Vec<String> = last_steps
            .iter()
            .map(|&last| format!("{} (9 Gflop/s)", last.min(step)))
            .collect();
        let counts = counts.join(" - ");
        log += &format!("{step}.0%  proc'd: {counts}   errors: {errors}   temps: 60 C\n");
    }
    log += &format!("Tested {gpus} GPUs:\n");
    for gpu in 0..gpus {
        log += &format!("\tGPU {gpu}: OK\n");
    }
    log
}

#[test]
fn a_load_that_stops_advancing_does_not_pass_though_gpu_burn_calls_it_ok() {
    let site = site();
    let of_whole_log = |last_steps: &[usize]| verdict(&site, &burn_log(last_steps));
    assert_eq!(of_whole_log(&[100, 99]), PASS);
    assert_eq!(of_whole_log(&[100]), PASS);
    assert_eq!(of_whole_log(&[100, 95]), FAIL);
    assert_eq!(of_whole_log(&[90, 90]), FAIL);
    assert_eq!(of_whole_log(&[2]), FAIL);

    let of_second_half = |last_steps: &[usize]| {
        let log = burn_log(last_steps);
        verdict(&site, &log[log.find("50.0%").unwrap()..])
    };
    assert_eq!(of_second_half(&[100, 100]), PASS);
    assert_eq!(of_second_half(&[100, 40]), FAIL);
    assert_eq!(of_second_half(&[60, 60]), FAIL);
    assert_eq!(of_second_half(&[40, 40]), INCOMPLETE);

    let unreadable_count = BURN.replace("80 (", "?? (");
    assert_eq!(verdict(&site, &unreadable_count), INCOMPLETE);
}
