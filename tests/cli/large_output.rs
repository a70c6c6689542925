//! A stage's evidence is saved and read in pieces, and all of it is still judged.

use serde_json::Value;

use crate::accept::site;
use crate::support::{Site, all_problems, finding, run_folder, text, wait_until};

/// The DGX site, whose playbook is one soak. Each poll brings more than a part's worth of samples.
fn soaking() -> Site {
    let site = site("dgx-h100");
    let playbook = "schema: 1\nstages: [{name: soak, test: thermal-soak, duration: 4h}]\n";
    site.write("playbooks/pilot.yaml", playbook);
    site
}

/// The job of the first attempt at the soak, once the site's only run has saved it.
fn first_job(site: &Site) -> Option<Value> {
    let mut runs = site.path(".bringup/sim/runs").read_dir().ok()?;
    let path = runs.next()?.ok()?.path().join("stages/soak/attempt-1.json");
    let attempt: Value = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    Some(attempt["outputs"][0].clone())
}

#[test]
fn a_killed_soak_keeps_each_sample_once() {
    let site = soaking();
    let _simulator = site.serve("a-n01 --latency 100ms");
    let running = site.spawn("-i served.yaml accept all --yes");
    wait_until("a part of the output", || {
        first_job(&site).is_some_and(|job| job["earlier"]["parts"].is_u64())
    });
    running.stop("KILL");

    // What is in the parts is judged, although the attempt never ended.
    let killed = site.json("report last", 3);
    let peak = &finding(&killed, "a-n01", "soak.temperature")["observed"];
    assert!(text(peak).contains("at a peak of"), "{peak}");

    let report = site.json("runs resume last", 0);
    let observed = text(&finding(&report, "a-n01", "soak.duration")["observed"]);
    assert!(observed.starts_with("4 h in 2 parts"), "{observed}");
    let job = first_job(&site).unwrap();
    assert!(job["earlier"].is_null());
    let soak = format!("{}/stages/soak", run_folder(&report));
    assert!(!site.path(&format!("{soak}/output-1")).exists());
    // Eight GPUs are sampled every ten seconds, from an uptime of 1,000 s.
    let lines: Vec<&str> = text(&job["samples"]).lines().collect();
    assert!(lines.len() > 1000);
    for (index, line) in lines.iter().enumerate() {
        let expected = format!("{} {} ", 1000 + index / 8 * 10, index % 8);
        assert!(line.starts_with(&expected), "line {index}: {line}");
    }
}

#[test]
fn a_job_is_still_followed_after_its_large_command_has_closed_the_connection() {
    let site = soaking();
    let padding = "x".repeat(100_000);
    let stages = "stages: [{name: diag, test: dcgm}]";
    let playbook = format!("schema: 1\nenv: {{PADDING: {padding}}}\n{stages}\n");
    site.write("playbooks/pilot.yaml", playbook);
    site.run("accept a-n01 --yes").expect(0);
}

#[test]
fn one_hot_sample_fails_a_soak_and_a_damaged_file_gives_no_verdict() {
    let site = soaking();
    let report = site.json("accept a-n01 a-n02 --yes", 0);
    let soak = format!("{}/stages/soak", run_folder(&report));

    let attempt = format!("{soak}/attempt-2.json");
    let hot = "\\n9000 3 temp=95_C temp_tlimit=-8_C\\n9000 4 ";
    site.edit(&attempt, "\\n9000 4 ", hot);
    assert_eq!(
        all_problems(&site.json("report last", 1)),
        ["a-n02 fail soak.temperature"]
    );

    for file in ["before/evidence/a-n01.ssh.json", "watch/a-n01.json"] {
        let path = format!("{soak}/{file}");
        let whole = site.read(&path);
        site.write(&path, &whole[..whole.len() / 2]);
        site.run("report last").expect(4).expect_stderr(file);
        site.write(&path, whole);
    }
}
