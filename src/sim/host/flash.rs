//! Answers for a firmware package that is copied to the host and run there.
//!
//! bringup sends three kinds of command about such a package: one that copies it, one that checks
//! its hash and starts it, and one that asks how it is going. The package's own command is not run.

use serde_json::{Value, json};

use super::replies::CommandReply;
use crate::sim::firmware;
use crate::sim::machine::Machine;

/// Each package has a folder in this one, which is named by 16 characters of its hash.
const PACKAGES_FOLDER: &str = ".bringup-flash/";

/// The path below `life` of the package that a command is about, if it is about one.
pub fn job_of(command: &str) -> Option<String> {
    let (_, rest) = command.split_once(PACKAGES_FOLDER)?;
    Some(format!("copies.{}", rest.get(..16)?))
}

/// Records that a file with this hash has been copied to the host.
pub fn record_copy(machine: &Machine, job: &str, sha256: &str) {
    machine.change_and_save(|values| values.set(&format!("life.{job}"), json!({"sha256": sha256})));
}

/// The reply to a command that starts a package or asks after it. `None` for any other command.
pub fn answer(machine: &Machine, command: &str) -> Option<CommandReply> {
    let job = job_of(command)?;
    let copy = machine.values().get(&format!("life.{job}")).clone();
    if command.contains("sha256sum -c") {
        Some(start(machine, command, &job, &copy))
    } else {
        Some(progress(&copy))
    }
}

fn start(machine: &Machine, command: &str, job: &str, copy: &Value) -> CommandReply {
    let Some(sha256) = copy["sha256"]
        .as_str()
        .filter(|sha256| command.contains(sha256))
    else {
        return CommandReply::failing(1, "sha256sum: FAILED\n");
    };
    let package = firmware::by_hash(machine, sha256);
    let name = package.map_or("?", |package| package.name.as_str());
    machine.count_write(format!("flash {name}"));
    machine.change_and_save(|values| firmware::begin(machine, values, job, package, &Value::Null));
    CommandReply::default()
}

fn progress(copy: &Value) -> CommandReply {
    let state = match copy["state"].as_str() {
        Some("Running") => "running",
        Some("Completed") => "ended 0",
        Some("Exception") => "ended 1",
        _ => "none",
    };
    let message = copy["message"].as_str().unwrap_or("");
    CommandReply::printing(format!("state={state}\nsaid={message}\n"))
}
