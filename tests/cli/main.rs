//! Tests through the binary. They need nothing but loopback.

mod accept;
mod boot_server;
mod captures;
mod chaos;
mod client;
mod crashes;
mod doctored;
mod drift;
mod faults;
mod firmware;
mod fleet;
mod formats;
mod handover;
mod images;
mod imports;
mod inputs;
mod inspect;
mod interface;
mod layout;
mod limits;
mod long_runs;
mod mock_bmc;
mod playbooks;
mod power;
mod preflight;
mod provision;
mod records;
mod released;
mod requests;
mod runs;
mod served;
mod sheets;
mod state;
#[allow(dead_code, reason = "the lab tests use the rest")]
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod vendors;
mod waivers;

/// Compares with a snapshot, less what changes from run to run.
#[macro_export]
macro_rules! snapshot {
    ($name:expr, $text:expr) => {
        let filters = vec![
            (r"\d{8}-\d{6}-\d{3}", "RUN"),
            (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
            (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?", "TIME"),
            (r" \(os error \d+\)", ""),
        ];
        insta::with_settings!({filters => filters, omit_expression => true}, { insta::assert_snapshot!($name, $text) })
    };
}
