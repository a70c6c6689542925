//! bringup dies at each entry of a rollout's journal, and is run again.
//!
//! A limit on the size of its files kills it in the very write of the entry, which is left torn. It tries
//! every third entry, or all with `EVERY_ENTRY=1`.

use std::collections::HashSet;

use rlimit::Resource;
use serde_json::Value;

use crate::support::{Daemon, Site, items, outcomes, text};

const JOURNAL: &str = ".bringup/sim/journal/a-n01.jsonl";
const UPDATE: &str = "-i served.yaml firmware update all --yes --format json";

fn behind() -> (Site, Daemon) {
    let site = Site::new();
    site.run("sim plant a-n01:runs=*-1.2").expect(0);
    let simulator = site.serve("a-n01");
    (site, simulator)
}

/// Returns the journal as the dead process left it.
fn die_at(site: &Site, bytes: usize) -> String {
    // It has a rack to read before it writes its first entry.
    let running = site.spawn(UPDATE);
    for (resource, limit) in [(Resource::FSIZE, bytes as u64), (Resource::CORE, 0)] {
        rlimit::prlimit(running.id() as i32, resource, Some((limit, limit)), None).unwrap();
    }
    running.wait().expect(-1);
    site.read(JOURNAL)
}

fn assert_nothing_twice(site: &Site, all: &Value) {
    let writes = site.writes();
    let sent: Vec<&Value> = items(&writes["a-n01"]).collect();
    assert_eq!(
        HashSet::<&Value>::from_iter(sent.clone()).len(),
        sent.len(),
        "{writes}"
    );
    assert!(
        sent.iter()
            .all(|write| items(all).any(|known| known == *write)),
        "{writes}"
    );
}

#[test]
fn a_rollout_killed_at_any_entry_ends_right_with_no_second_flash_or_reset() {
    let (whole, _simulator) = behind();
    whole.run(UPDATE).expect(0);
    let (journal, all) = (whole.read(JOURNAL), whole.writes()["a-n01"].take());
    assert_eq!(items(&all).count(), 7);
    let starts: Vec<(usize, &str)> = journal
        .lines()
        .map(|line| (line.as_ptr() as usize - journal.as_ptr() as usize, line))
        .collect();
    let case = |&(start, _): &(usize, &str)| {
        let (site, _simulator) = behind();
        let left = die_at(&site, start + 60);
        let report = site.run(UPDATE).expect(0).json();
        assert!(
            ["a-n01 done", "a-n01 unchanged"].contains(&outcomes(&report).as_str()),
            "{left}"
        );
        assert_eq!(site.writes()["a-n01"], all, "{left}");
        site.run("-i served.yaml preflight all --only firmware,health,network.firmware")
            .expect(0);
    };
    let stride = if std::env::var_os("EVERY_ENTRY").is_some() {
        1
    } else {
        3
    };
    let chosen: Vec<_> = starts.iter().copied().step_by(stride).collect();
    std::thread::scope(|scope| {
        chosen
            .chunks(chosen.len().div_ceil(3))
            .for_each(|cases| _ = scope.spawn(|| cases.iter().for_each(case)))
    });

    // The worst moment: a write is journalled, and never leaves.
    let mut tried = 0;
    for (start, line) in starts
        .iter()
        .filter(|(_, line)| line.contains("\"sending\""))
    {
        let (site, _simulator) = behind();
        let left = die_at(&site, start + 60);
        let mut entries: Vec<Value> = left
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let mut sending: Value = serde_json::from_str(line).unwrap();
        // Whether a device is caught at work is chance, and that entry moves those after it.
        let last = entries.last().unwrap();
        if last["event"] != "began"
            && (last["event"] != "reached"
                || last["step"].as_u64().map(|step| step + 1) != sending["step"].as_u64())
        {
            continue;
        }
        sending["change"] = entries[0]["change"].clone();
        entries.push(sending.clone());
        site.write(
            JOURNAL,
            entries
                .iter()
                .map(|entry| format!("{entry}\n"))
                .collect::<String>(),
        );
        let ran = site.run(UPDATE);
        let is_repeatable = ["shut down", "power on"]
            .iter()
            .any(|what| text(&sending["what"]).starts_with(what));
        assert_eq!(
            outcomes(&ran.json()),
            if is_repeatable {
                "a-n01 done"
            } else {
                "a-n01 unknown"
            },
            "{sending}"
        );
        assert_nothing_twice(&site, &all);
        site.run(&format!("{UPDATE} --retry")).expect(0);
        assert_eq!(site.writes()["a-n01"], all);
        tried += 1;
        if stride > 1 && tried == 3 {
            break;
        }
    }
    println!(
        "killed at {} entries, and before {tried} writes",
        chosen.len()
    );
    assert!(tried > 0);
}
