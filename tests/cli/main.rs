//! Tests through the binary. They need nothing but loopback.

mod captures;
mod client;
mod doctored;
mod faults;
mod inputs;
mod layout;
mod mock_bmc;
mod preflight;
mod runs;
mod served;
#[path = "../support/mod.rs"]
mod support;

/// Compares with a snapshot, less what changes from run to run.
#[macro_export]
macro_rules! snapshot {
    ($name:expr, $text:expr) => {
        let filters = vec![
            (r"\d{8}-\d{6}-\d{3}", "RUN"),
            (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
            (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d", "TIME"),
            (r" \(os error \d+\)", ""),
        ];
        insta::with_settings!({filters => filters, omit_expression => true}, { insta::assert_snapshot!($name, $text) })
    };
}
