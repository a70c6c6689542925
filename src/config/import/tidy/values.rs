//! Cleans the values of a record, and reports those that a spreadsheet has damaged.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::LazyLock;

use regex::Regex;

use crate::config::access::Address;
use crate::config::import::record::{DeviceRecord, Field, FieldValue};
use crate::config::lint_check::LintCheck;
use crate::config::problem::Problem;
use crate::config::sheet::{
    DATE_MARKER, is_placeholder, is_spreadsheet_error, without_zero_fraction,
};
use crate::model::mac::Mac;
use crate::model::text::excerpt;

/// No rack has more units than this.
const HIGHEST_UNIT: f64 = 100.0;

/// Matches a long number that a spreadsheet has rounded: `1.66292E+12` or `2E+12`, or the run of
/// zeros that it ends in once the file has been opened and saved again.
static ROUNDED_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+|[1-9]\d{5,}0{6}|[1-9]\d{14}0{2,})$")
        .expect("the pattern is fixed")
});

/// Drops placeholders such as `TBD`, and puts every other value in the form that an inventory uses.
/// A value that is malformed is reported, and left as it is.
pub(super) fn clean_values(record: &mut DeviceRecord, problems: &mut Vec<Problem>) {
    split_login(record, Field::BmcUser, Field::BmcPassword, problems);
    split_login(record, Field::SshUser, Field::SshPassword, problems);
    for (field, mut value) in std::mem::take(&mut record.values) {
        if !field.is_secret() && is_placeholder(&value.text) {
            let shown = excerpt(&value.text);
            let message = format!("its {field} is `{shown}`, and was left out");
            problems.push(value.place.warn(LintCheck::Blank, message));
            continue;
        }
        match clean_text(field, &value.text) {
            Ok(text) => value.text = text,
            Err(message) => problems.push(value.place.fail(field.malformed_check(), message)),
        }
        record.values.insert(field, value);
    }
}

/// Takes a login such as `admin / secret` apart, since a user's name goes into the inventory.
fn split_login(
    record: &mut DeviceRecord,
    user_field: Field,
    password_field: Field,
    problems: &mut Vec<Problem>,
) {
    let Some(login) = record.get(user_field).filter(|text| !is_placeholder(text)) else {
        return;
    };
    let Some(start) = login.find(['/', ':', '|', ';', ',', ' ', '\n']) else {
        return;
    };
    let user = login[..start].to_owned();
    let password = login[start..].trim_start().strip_prefix(['/', ':', '|']);
    let password = password.map(|password| password.trim().to_owned());
    let place = record.place_of(user_field).clone();
    let mut message = format!("its {user_field} is more than a name, so only the start was used");
    if let Some(password) = password
        && !password.is_empty()
        && !record.has(password_field)
    {
        message = format!("its {user_field} was read as a user's name and then a password");
        record.set_at(password_field, password, place.clone());
    }
    problems.push(place.warn(user_field.malformed_check(), message));
    if user.is_empty() {
        record.take(user_field);
    } else {
        record.set(user_field, user);
    }
}

fn clean_text(field: Field, text: &str) -> Result<String, String> {
    if field.is_secret() {
        return check_password(text);
    }
    let shown = excerpt(text);
    let needs_every_digit = matches!(
        field,
        Field::Serial | Field::Name | Field::Mac | Field::BmcMac
    );
    if is_spreadsheet_error(text) || (needs_every_digit && ROUNDED_NUMBER.is_match(text)) {
        return Err(format!(
            "its {field} is `{shown}`, which is what a spreadsheet made of it; format the column \
             as text, and take the value from the label or the vendor"
        ));
    }
    match field {
        Field::Mac | Field::BmcMac => match text.parse::<Mac>() {
            Ok(mac) => Ok(mac.into()),
            // The lint that follows an import reports a malformed MAC address.
            Err(_) => Ok(text.into()),
        },
        Field::BmcAddress | Field::SshAddress if text.contains('@') => Err(format!(
            "its {field} has a login in it; give the user and the password columns of their own"
        )),
        Field::BmcAddress | Field::SshAddress => {
            let address: Address = without_prefix_length(text).parse()?;
            Ok(address.into())
        }
        // An inventory would read brackets as a range.
        Field::Serial if text.contains(['[', ']']) || text.contains(char::is_control) => {
            Err(format!("`{shown}` is not one serial; correct it"))
        }
        Field::SshPort if without_zero_fraction(text).parse::<NonZeroU16>().is_err() => {
            Err(format!("`{shown}` is not a port; correct it"))
        }
        _ => Ok(without_zero_fraction(text).into()),
    }
}

/// A password is never changed, and never quoted in a message.
fn check_password(password: &str) -> Result<String, String> {
    let is_damaged = password.contains(['\n', '\r'])
        || password == DATE_MARKER
        || ROUNDED_NUMBER.is_match(password);
    if is_damaged {
        return Err(
            "the spreadsheet has changed this password; format it as text, and type it again"
                .into(),
        );
    }
    Ok(password.into())
}

/// Turns `192.0.2.5/24` into `192.0.2.5`.
pub(super) fn without_prefix_length(text: &str) -> &str {
    match text.rsplit_once('/') {
        Some((address, length)) if length.parse::<u8>().is_ok() => address,
        _ => text,
    }
}

/// Turns the height and the rack unit into plain numbers. They may be written as `12` or `U12`. The
/// unit may also be a span such as `12-19`, which gives the height as well.
pub(super) fn parse_rack_units(record: &mut DeviceRecord, problems: &mut Vec<Problem>) {
    for field in [Field::Height, Field::Unit] {
        let Some(FieldValue { text, place }) = record.take(field) else {
            continue;
        };
        if let Some(number) = parse_unit(&text) {
            record.set_at(field, number.to_string(), place);
        } else if field == Field::Unit
            && let Some((first, last)) = parse_unit_span(&text)
        {
            record.set_at(Field::Unit, first.min(last).to_string(), place);
            record.set(Field::Height, (first.abs_diff(last) + 1).to_string());
        } else {
            let message = format!("`{}` is not a rack unit, and was left out", excerpt(&text));
            problems.push(place.warn(field.malformed_check(), message));
        }
    }
}

/// Reads `12`, `12.0`, `U12`, `12U` or `RU 12`.
fn parse_unit(text: &str) -> Option<u16> {
    let digits = text.trim_matches(['R', 'r', 'U', 'u', ' ']);
    let number: f64 = digits.parse().ok()?;
    if number.fract() != 0.0 || !(1.0..=HIGHEST_UNIT).contains(&number) {
        return None;
    }
    Some(number as u16)
}

/// Reads the two ends of a span, which may be in either order.
fn parse_unit_span(text: &str) -> Option<(u16, u16)> {
    let (first, last) = text.split_once(['-', '–'])?;
    Some((parse_unit(first)?, parse_unit(last)?))
}

/// Warns of a serial number that is all digits and is shorter than others of the same role. A
/// spreadsheet may have dropped its leading zeros, and a CSV file does not show whether it did.
pub(super) fn warn_of_lost_zeros(records: &[DeviceRecord], problems: &mut Vec<Problem>) {
    let mut longest_by_role: HashMap<Option<&str>, usize> = HashMap::new();
    for record in records {
        if let Some(serial) = numeric_serial(record) {
            let longest = longest_by_role.entry(record.get(Field::Role)).or_default();
            *longest = serial.len().max(*longest);
        }
    }
    for record in records {
        if let Some(serial) = numeric_serial(record)
            && serial.len() < longest_by_role[&record.get(Field::Role)]
        {
            let message = format!(
                "its serial `{serial}` is shorter than others, and may have lost leading zeros; \
                 compare it with the label"
            );
            let problem = record
                .place_of(Field::Serial)
                .warn(LintCheck::ShortSerial, message);
            problems.push(problem.for_devices([record.name()]));
        }
    }
}

fn numeric_serial(record: &DeviceRecord) -> Option<&str> {
    let serial = record.get(Field::Serial);
    serial.filter(|serial| serial.bytes().all(|byte| byte.is_ascii_digit()))
}
