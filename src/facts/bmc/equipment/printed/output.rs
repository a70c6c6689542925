//! Finds the document in the evidence of a command, or says why there is none.

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::values::CORRECT_THE_COMMAND;
use super::{cdu, pdu};
use crate::facts::bmc::equipment::report::EquipmentReport;
use crate::model::evidence::{BmcEvidence, CommandEnd, CommandOutput, Hop};
use crate::model::name::Role;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::{excerpt, printable};

/// Enough for an error that lists every key of the form.
const LONGEST_ERROR: usize = 400;

/// What the command says of a device of this role. `None` if the evidence is not a command's.
pub fn read(evidence: &BmcEvidence, role: Role) -> Option<Reading<EquipmentReport>> {
    let report = match evidence.command_output() {
        Some(output) => read_output(output, role),
        None => {
            let failure = evidence.failure.as_ref();
            let failure = failure.filter(|failure| failure.hop == Hop::Command)?;
            let why = format!("the readings command did not run: {}", failure.detail);
            Err(Unread::new(why).remedy("correct `readings` in the inventory, and run again"))
        }
    };
    Some(report.map_err(|unread| unread.because(Cause::Bmc)))
}

fn read_output(output: &CommandOutput, role: Role) -> Reading<EquipmentReport> {
    check_end(output)?;
    match role {
        Role::Pdu => pdu::read(parse(output, role)?, output),
        Role::Cdu => cdu::read(parse(output, role)?, output),
        Role::Compute | Role::NvlinkSwitch | Role::PowerShelf => {
            let why = format!("a command gives no readings of a {role} device");
            Err(Unread::new(why).remedy("correct the device's `role`"))
        }
    }
}

/// What a command prints before it fails may be incomplete, so it is not used.
fn check_end(output: &CommandOutput) -> Reading<()> {
    let (what_happened, remedy) = match &output.end {
        CommandEnd::Exited(0) => return Ok(()),
        CommandEnd::Exited(status) => (
            format!("failed with exit status {status}"),
            "check the device's address, cable and secrets, and try the command by hand",
        ),
        CommandEnd::TimedOut { seconds } => (
            format!("did not finish in {seconds} s"),
            "check that the device answers; if it is only slow, raise `readings.timeout`",
        ),
        CommandEnd::TooLong => (
            "printed more than bringup reads".into(),
            "make it print one device's readings and nothing else",
        ),
        CommandEnd::CutOff | CommandEnd::HeldUpBy(_) => ("was cut off".into(), "run again"),
    };
    let why = format!("the readings command {what_happened}{}", complaint(output));
    Err(Unread::new(why).remedy(remedy))
}

/// The command's last line on stderr, as the end of a sentence.
fn complaint(output: &CommandOutput) -> String {
    match output.stderr.trim().lines().last() {
        Some(line) => format!(": {}", excerpt(line)),
        None => String::new(),
    }
}

fn parse<Form: DeserializeOwned>(output: &CommandOutput, role: Role) -> Reading<Form> {
    let text = output.stdout.trim_start_matches('\u{feff}');
    let refusal = |why: String| Unread::new(why).remedy(CORRECT_THE_COMMAND);
    if text.trim().is_empty() {
        let why = format!("the readings command printed nothing{}", complaint(output));
        return Err(refusal(why));
    }
    // serde would take a list for the values of an object's keys, in their order.
    if !text.trim_start().starts_with('{') {
        let start = excerpt(text.trim());
        let why = format!("the readings command printed no JSON object, but: {start}");
        return Err(refusal(why));
    }
    serde_json::from_str(text).map_err(|error| {
        let detail: String = error.to_string().chars().take(LONGEST_ERROR).collect();
        let detail = printable(&detail);
        refusal(match error.classify() {
            Category::Data => format!("the readings do not fit the form for a {role}: {detail}"),
            _ => format!("the readings are not valid JSON: {detail}"),
        })
    })
}
