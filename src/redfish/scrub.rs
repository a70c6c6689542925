//! Takes secrets out of a body before it becomes evidence.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::evidence::REDACTED;

/// A shorter password would match inside ordinary words, and spoil the evidence.
const SHORTEST_SECRET: usize = 6;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let endings = "password|passwd|pwd|passphrase|secret|token|key|hash|salt|community(name|string)?|license(string)?";
    Regex::new(&format!(r"(?i)({endings})[_\d]*$")).expect("the pattern is fixed")
});

/// Factory passwords are often made from these, which checks must still be able to read.
const IDENTIFIERS: &[&str] = &["@odata.id", "SerialNumber", "SKU", "Manufacturer", "Vendor"];

/// Settings such as `PowerOnPassword: Disabled` say whether there is a secret, and may be pinned.
const SWITCHES: &[&str] = &[
    "", "enabled", "disabled", "enable", "disable", "on", "off", "yes", "no", "none", "auto",
];

/// `known` are the secrets that we sent, which a BMC may quote back.
pub fn scrub(value: &mut Value, known: &[&str]) {
    match value {
        Value::String(text) => {
            for secret in known
                .iter()
                .filter(|secret| secret.len() >= SHORTEST_SECRET)
            {
                if text.contains(secret) {
                    *text = text.replace(secret, REDACTED);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, known)),
        Value::Object(members) => {
            for (name, member) in members
                .iter_mut()
                .filter(|(name, _)| !IDENTIFIERS.contains(&name.as_str()))
            {
                let is_switch =
                    |text: &str| SWITCHES.iter().any(|word| text.eq_ignore_ascii_case(word));
                match member.as_str() {
                    Some(text) if SECRET_NAME.is_match(name) && !is_switch(text) => {
                        *member = REDACTED.into()
                    }
                    _ => scrub(member, known),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_go_and_settings_stay() {
        let mut body = json!({
            "Attributes": {"SHA256SetupPassword": "9f2c", "Users.2.IPMIKey": "77aa", "PowerOnPassword": "Disabled"},
            "Members": [{"Message": "login with hunter2! failed", "PasswordStatus": "Unlocked"}],
        });
        scrub(&mut body, &["hunter2!"]);
        let expected = json!({
            "Attributes": {"SHA256SetupPassword": REDACTED, "Users.2.IPMIKey": REDACTED, "PowerOnPassword": "Disabled"},
            "Members": [{"Message": "login with [redacted] failed", "PasswordStatus": "Unlocked"}],
        });
        assert_eq!(body, expected);
    }
}
