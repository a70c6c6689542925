//! Takes secrets out of a Redfish body before the body is saved as evidence.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::evidence::REDACTED;

/// A shorter secret is not searched for. It would match inside ordinary words, and replacing those
/// would spoil the evidence.
const MIN_SECRET_LENGTH: usize = 6;

/// This many characters in a row give away a part of a password.
const SHORTEST_PIECE: usize = 4;

/// Matches the name of a property that holds a secret, such as `SetupPassword` or `IPMIKey2`.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let endings = "password|passwd|pwd|passphrase|secret|token|key|hash|salt|authpw|\
                   community(name|strings?)?|license(string)?";
    Regex::new(&format!(r"(?i)({endings})[_\d]*$")).expect("the pattern is fixed")
});

/// Properties that are never scrubbed. A factory password is often made from one of these values,
/// and checks must still be able to read them.
const IDENTIFIERS: &[&str] = &["@odata.id", "SerialNumber", "SKU", "Manufacturer", "Vendor"];

/// Values that are never secrets. A setting such as `PowerOnPassword: Disabled` says only whether
/// there is a password, and a baseline may pin it.
const SWITCH_VALUES: &[&str] = &[
    "", "enabled", "disabled", "enable", "disable", "on", "off", "yes", "no", "none", "auto",
];

/// Redacts every property of `value` whose name marks it as a secret, and every occurrence of
/// `known_secrets`. Those are the secrets that we sent, which a BMC may quote back.
pub fn scrub(value: &mut Value, known_secrets: &[&str]) {
    match value {
        Value::String(text) => {
            for secret in known_secrets {
                if secret.len() >= MIN_SECRET_LENGTH && text.contains(secret) {
                    *text = text.replace(secret, REDACTED);
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                scrub(item, known_secrets);
            }
        }
        Value::Object(properties) => {
            for (name, property) in properties {
                if IDENTIFIERS.contains(&name.as_str()) {
                    continue;
                }
                redact_if_secret(name, property);
                scrub(property, known_secrets);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Whether `text` holds a few characters in a row of `secret`, as it does if a BMC quotes a
/// password cut short or escaped.
pub fn has_piece_of(text: &str, secret: &str) -> bool {
    let length = secret.len().clamp(1, SHORTEST_PIECE);
    let text = text.as_bytes();
    let mut pieces = secret.as_bytes().windows(length);
    pieces.any(|piece| text.windows(length).any(|window| window == piece))
}

/// Redacts a property that is a secret, or each text in a list of them, such as `CommunityStrings`.
fn redact_if_secret(name: &str, property: &mut Value) {
    if let Value::Array(items) = property {
        for item in items {
            redact_if_secret(name, item);
        }
    } else if is_secret(name, property) {
        *property = REDACTED.into();
    }
}

/// Whether a property is a secret, going by its name.
fn is_secret(name: &str, value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return false;
    };
    let is_switch = SWITCH_VALUES
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    !is_switch && SECRET_NAME.is_match(name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_go_and_settings_stay() {
        let mut body = json!({
            "Attributes": {
                "SHA256SetupPassword": "9f2c",
                "Users.2.IPMIKey": "77aa",
                "PowerOnPassword": "Disabled",
            },
            "Members": [{"Message": "login with hunter2! failed", "PasswordStatus": "Unlocked"}],
            "SNMP": {"CommunityStrings": ["s3", {"CommunityString": "s4"}]},
            "AlertMailSMTPAuthPw": "s5",
        });
        scrub(&mut body, &["hunter2!"]);
        let expected = json!({
            "Attributes": {
                "SHA256SetupPassword": REDACTED,
                "Users.2.IPMIKey": REDACTED,
                "PowerOnPassword": "Disabled",
            },
            "Members": [{"Message": "login with [redacted] failed", "PasswordStatus": "Unlocked"}],
            "SNMP": {"CommunityStrings": [REDACTED, {"CommunityString": REDACTED}]},
            "AlertMailSMTPAuthPw": REDACTED,
        });
        assert_eq!(body, expected);
    }
}
