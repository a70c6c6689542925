//! Output that someone sent. The files here are written for the tests.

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
const FIO: &str = r#"{"fio version": "fio-3.33", "jobs": [{"jobname": "r", "error": 0, "job options": {"direct": "1"}, "read": {"bw_bytes": 4100000000}}]}"#;
const PERFTEST: &str = " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n 65536 5000 46000.00 45900.00 0.73\n";
const BURN: &str = "100.0%  proc'd: 90 (9000 Gflop/s) - 80 (9100 Gflop/s)   errors: 0 - 0   temps: 60 C - 71 C \nTested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n";
const DCGM: &str = r#"{"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tests": [{"name": "memory", "results": [{"entity_id": 0, "status": "Pass"}]}]}]}}"#;

fn site() -> Site {
    let site = Site::new();
    site.write(
        "p.yaml",
        "schema: 1\nstages:\n  - {name: n, test: nccl, scope: pairs, size: 1GiB, limits: {busbw: '>= 440 GB/s'}}\n  \
         - {name: s, test: storage-read, path: /data, limits: {read: '>= 4 GB/s'}}\n  \
         - {name: r, test: rdma, limits: {bandwidth: '>= 380 Gb/s'}}\n",
    );
    site
}

fn verdict(site: &Site, file: &str) -> i32 {
    site.write("file", file)
        .run("inspect file --playbook p.yaml")
        .code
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
    files
        .iter()
        .for_each(|(name, text)| _ = site.write(name, text));
    snapshot!(
        "inspected",
        site.run(&format!(
            "inspect {} --playbook p.yaml",
            files.map(|(name, _)| name).join(" ")
        ))
        .expect(1)
        .stdout
    );
    assert_eq!(
        all_problems(&site.json("inspect nccl.log", 3)),
        ["nccl.log unknown nccl.busbw"]
    );
}

#[test]
fn no_cut_off_file_passes_on_less_than_it_needs() {
    let site = site();
    for (whole, last_needed) in [
        (NCCL, ": 467"),
        (FIO, "]}"),
        (PERFTEST, " 0.7"),
        (BURN, "1: OK"),
        (DCGM, "]}}"),
    ] {
        assert_eq!(verdict(&site, whole), 0);
        let needed = whole.rfind(last_needed).unwrap() + 1;
        for cut in (0..needed).step_by(23).chain([needed]) {
            assert_eq!(verdict(&site, &whole[..cut]), 3, "{}", &whole[..cut]);
        }
    }
}

#[test]
fn what_is_wrong_or_doubtful_never_passes() {
    let site = site();
    let lone = NCCL.replace(
        "#  Rank  1 Group  0 Pid 72 on two device  0 [0x0f] NVIDIA H100 80GB HBM3\n",
        "",
    );
    let cases = [
        (NCCL.replace("468.88 468.88", "nan nan"), 3),
        (NCCL.replace("466.84 466.84", "inf inf"), 3),
        (NCCL.replace("1073741824", "536870912"), 3),
        (NCCL.replace("84 0 ", "84 N/A "), 3),
        (NCCL.replace("Rank  1", "Rank  2"), 3),
        (lone.repeat(2), 3),
        (NCCL.replace("88 0\n", "88 12\n"), 1),
        (NCCL.replace("468.88 468.88", "430.00 430.00"), 1),
        (
            format!("two:1:1 [0] NCCL INFO Using network Socket\n{NCCL}"),
            1,
        ),
        (FIO.replace("\"direct\": \"1\"", ""), 3),
        (FIO.replace("\"error\": 0", "\"error\": 5"), 1),
        (BURN.replace("9100 Gflop", "0 Gflop"), 1),
        (BURN.replace("1: OK", "1: FAULTY"), 1),
        (DCGM.replace("Pass", "Skip"), 3),
    ];
    for (file, code) in cases {
        assert_eq!(verdict(&site, &file), code, "{file}");
    }
}

/// 4.1 GB/s is 3.82 GiB/s and 32.8 Gb/s. perftest's 45,900 "MB/sec" is 385 Gb/s, and not 367.
#[test]
fn units_are_not_confused() {
    let site = site();
    let playbook = site.read("p.yaml");
    let cases = [
        ("4 GB/s", "4 GiB/s", FIO, 1),
        ("4 GB/s", "32 Gb/s", FIO, 0),
        ("4 GB/s", "33 Gb/s", FIO, 1),
        ("380 Gb/s", "49 GB/s", PERFTEST, 1),
        ("380 Gb/s", "384 Gb/s", PERFTEST, 0),
    ];
    for (from, to, file, code) in cases {
        assert_eq!(
            verdict(site.write("p.yaml", playbook.replace(from, to)), file),
            code,
            "{to}"
        );
    }
}

#[test]
fn a_load_that_stops_advancing_does_not_pass_though_gpu_burn_calls_it_ok() {
    let log = |last_steps: &[usize]| {
        let each = |text: &dyn Fn(usize) -> String, between: &str| {
            Vec::from_iter((0..last_steps.len()).map(text)).join(between)
        };
        let line = |n: usize| {
            let counts = each(
                &|gpu| format!("{} (9 Gflop/s)", n.min(last_steps[gpu])),
                " - ",
            );
            format!(
                "{n}.0%  proc'd: {counts}   errors: {}   temps: 60 C\n",
                each(&|_| "0".into(), " - ")
            )
        };
        let verdicts = each(&|gpu| format!("\tGPU {gpu}: OK"), "\n");
        format!(
            "{}Tested {} GPUs:\n{verdicts}\n",
            String::from_iter((1..=100).map(line)),
            last_steps.len()
        )
    };
    let site = site();
    for (last_steps, exit) in [
        (&[100, 99][..], 0),
        (&[100], 0),
        (&[100, 95], 1),
        (&[90, 90], 1),
        (&[2], 1),
    ] {
        assert_eq!(verdict(&site, &log(last_steps)), exit, "{last_steps:?}");
    }
    for (last_steps, exit) in [
        (&[100, 100], 0),
        (&[100, 40], 1),
        (&[60, 60], 1),
        (&[40, 40], 3),
    ] {
        let log = log(last_steps);
        assert_eq!(
            verdict(&site, &log[log.find("50.0%").unwrap()..]),
            exit,
            "the second half of {last_steps:?}"
        );
    }
    assert_eq!(verdict(&site, &BURN.replace("80 (", "?? (")), 3);
}
