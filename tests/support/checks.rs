//! Assertions about text and files, and waiting for something to happen.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long [`wait_until`] waits. Only a failing test waits this long.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Asserts that `whole` contains `part`, and shows both if it does not.
#[track_caller]
pub fn assert_contains(whole: &str, part: &str) {
    assert!(whole.contains(part), "{part:?} is not in:\n{whole}");
}

/// Asserts that `whole` does not contain `part`.
#[track_caller]
pub fn assert_lacks(whole: &str, part: &str) {
    assert!(!whole.contains(part), "{part:?} is in:\n{whole}");
}

/// Replaces every match of a regular expression, such as a time that would spoil a snapshot.
pub fn replace_pattern(text: &str, pattern: &str, replacement: &str) -> String {
    let pattern = regex::Regex::new(pattern).unwrap();
    pattern.replace_all(text, replacement).into_owned()
}

/// A file's permission bits, such as `0o600`.
pub fn file_mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// The folder of captures from real machines, which `BRINGUP_CORPUS` names.
pub fn corpus_folder() -> PathBuf {
    let corpus =
        std::env::var_os("BRINGUP_CORPUS").expect("set BRINGUP_CORPUS to the folder of captures");
    std::path::absolute(corpus).unwrap()
}

/// Polls until `happened` is true. `what` names the event if the test has to give up.
#[track_caller]
pub fn wait_until(what: &str, happened: impl FnMut() -> bool) {
    wait_at_most(LONGEST_WAIT, what, happened);
}

/// Like [`wait_until`], with a time limit of the caller's.
#[track_caller]
pub fn wait_at_most(limit: Duration, what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(POLL_INTERVAL);
    }
}
