//! What the documents of a PDU and of a CDU have in common: their age, identity and leak detectors.

use jiff::{SignedDuration, Timestamp};

use super::values::{CORRECT_THE_COMMAND, List, Part};
use crate::config::readings_form::{Given, LeakDetectorForm, LeakState, TimeForm};
use crate::facts::bmc::identity::{BmcManager, Identity};
use crate::facts::bmc::leaks::LeakDetector;
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::placeholders::{meaningful, real_serial};
use crate::model::SCHEMA;
use crate::model::evidence::{CommandOutput, READINGS_RECORD};
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::text::{excerpt, format_time};

/// A building's system polls about once a minute, and its clock may be a little out.
const GREATEST_AGE: SignedDuration = SignedDuration::from_mins(5);

const LEAK_DETECTORS: List<LeakDetectorForm> = List {
    key: "leak_detectors",
    prefix: "leak detector ",
    name_of: |detector| detector.name.as_deref(),
};

/// Refuses a later version of the form, whose keys may mean something else.
pub fn check_version(schema: Option<u32>) -> Reading<()> {
    match schema {
        None | Some(SCHEMA) => Ok(()),
        Some(other) => {
            let why = format!("the readings have `schema` {other}, and bringup reads {SCHEMA}");
            Err(Unread::new(why).remedy(CORRECT_THE_COMMAND))
        }
    }
}

/// Refuses readings that were not measured at about the time when the command ran.
pub fn check_age(time: Given<TimeForm>, output: &CommandOutput) -> Reading<()> {
    let measured = match time {
        Given::LeftOut => return Ok(()),
        Given::Null => None,
        Given::Value(TimeForm::Text(text)) => text.trim().parse().ok(),
        Given::Value(TimeForm::Seconds(seconds)) => Timestamp::from_second(seconds as i64).ok(),
    };
    let Some(measured) = measured else {
        let remedy = "write it as in 2026-03-01T12:00:00Z, with its zone, or in seconds since 1970";
        return Err(Unread::new("the readings' `time` is not a time").remedy(remedy));
    };
    let age = output.at.duration_since(measured);
    let took = SignedDuration::from_millis(output.millis.try_into().unwrap_or(i64::MAX));
    let problem = if age > GREATEST_AGE {
        "are stale"
    } else if -age > GREATEST_AGE.saturating_add(took) {
        "are dated in the future"
    } else {
        return Ok(());
    };
    let why = format!(
        "the readings {problem}: their `time` is {}, and the command ran at {}",
        format_time(measured),
        format_time(output.at)
    );
    let remedy = "check that their source still hears from the device, and that its clock and \
                  this machine's are right";
    Err(Unread::new(why).remedy(remedy))
}

/// The unit's maker, model and serial.
pub fn identity(
    manufacturer: Option<String>,
    model: Option<String>,
    serial: Option<String>,
) -> Identity {
    let serial = serial.as_deref().and_then(real_serial).map(excerpt);
    Identity {
        manufacturer: label(manufacturer),
        model: label(model),
        all_serials: serial.iter().cloned().collect(),
        serial,
        service_tag: None,
        revision: Ok(None),
    }
}

/// The unit's controller, of which only the firmware version is known.
pub fn controller(firmware: Option<String>) -> BmcManager {
    BmcManager {
        path: READINGS_RECORD.into(),
        version: label(firmware),
        time: None,
        skew: None,
    }
}

fn label(text: Option<String>) -> Option<String> {
    text.as_deref().and_then(meaningful).map(excerpt)
}

/// The unit's leak detectors, in the words that Redfish has for their states.
pub fn leak_detectors(unit: &Part, given: Given<Vec<LeakDetectorForm>>) -> Listing<LeakDetector> {
    let mut detectors = LEAK_DETECTORS.members(unit, given).map(|(part, form)| {
        let (state, health) = match form.state {
            Some(LeakState::Dry) => (Some("OK"), Some("OK")),
            Some(LeakState::Leak) => (Some("Critical"), Some("Critical")),
            Some(LeakState::Fault) => (None, Some("Warning")),
            None => (None, None),
        };
        LeakDetector {
            name: part.name,
            state: state.map(str::to_owned),
            status: RedfishStatus::stated(None, health, None),
            path: part.path,
            is_summary: false,
        }
    });
    for gap in &mut detectors.gaps {
        gap.concerns_leak = true;
    }
    detectors
}
