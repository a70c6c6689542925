//! Tests through the binary. They need nothing but loopback.
//!
//! Most of them expect an exit code: 0 is a pass, 1 a failure, 2 a mistake in the input, 3 an
//! incomplete result, 4 bringup's own trouble (such as a full disk), and 130 an interruption.

mod accept;
mod aisle;
mod bmc_health;
mod bmc_settings;
mod boot_server;
mod bundles;
mod captures;
mod chaos;
mod checklist;
mod client;
mod collectives;
mod conditions;
mod connections;
mod copies;
mod crashes;
mod daily_drift;
mod doctored;
mod drift;
mod emergency;
mod equipment;
mod exceptions;
mod exports;
mod faults;
mod feeds;
mod firmware;
mod first_look;
mod flashing;
mod fleet;
mod formats;
mod gpus;
mod guards;
mod handover;
mod host_errors;
mod host_stress;
mod image_contents;
mod images;
mod imports;
mod inputs;
mod inspect;
mod interface;
mod large_output;
mod launchers;
mod layout;
mod limits;
mod load_guards;
mod long_runs;
mod machines;
mod mock_bmc;
mod pilot;
mod platforms;
mod playbooks;
mod power;
mod preflight;
mod provision;
mod prune;
mod pulsed_soak;
mod pytorch;
mod rails;
mod readiness;
mod readings;
mod records;
mod reimport;
mod released;
mod repairs;
mod replay;
mod requests;
mod reruns;
mod restarts;
mod runs;
mod sent_files;
mod served;
mod sheets;
mod signing;
mod state;
mod storage;
mod summaries;
#[allow(dead_code, reason = "the lab tests use the rest")]
#[path = "../support/mod.rs"]
mod support;
mod swaps;
mod tasks;
mod team;
mod timeline;
mod tool_results;
mod toolkit;
mod unseen_bmcs;
mod vendor_iso;
mod vendors;
mod waivers;
mod worklist;

/// Compares text with a snapshot, after masking run ids, ports, times and error numbers.
#[macro_export]
macro_rules! snapshot {
    ($name:expr, $text:expr) => {
        let filters = vec![
            (r"\d{8}-\d{6}-\d{3}", "RUN"),
            (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
            (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?", "TIME"),
            (r"(?m)^(operator +).+", "${1}USER@HOST"),
            (r" \(os error \d+\)", ""),
        ];
        insta::with_settings!({filters => filters, omit_expression => true}, {
            insta::assert_snapshot!($name, $text)
        })
    };
}
