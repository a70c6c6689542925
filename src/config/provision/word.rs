//! Text that goes into rendered files. Boot loaders have no dependable quoting, so what could be syntax is refused.

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::text::printable;

macro_rules! checked_text {
    ($(#[$about:meta])* $name:ident, $check:expr) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                refuse_logins(&text)?;
                $check(&text).map_err(|rule| format!("`{}` will not do here; {rule}", printable(&text)))?;
                Ok(Self(text))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_text!(
    /// One word to a shell, a boot loader, a kickstart file and the kernel.
    Word,
    |text| made_of(text, "_.,:/=+@%-", 500, "use letters, digits and `_.,:/=+@%-`")
);
checked_text!(
    /// A host's name, a domain, or an IPv4 address.
    Host,
    |text| made_of(text, ".-", 253, "use letters, digits, `.` and `-`")
);
checked_text!(
    /// The name of a network interface.
    Port,
    |text| made_of(text, "_.-", 15, "use up to 15 letters, digits, `_`, `.` or `-`")
);
checked_text!(
    /// A package, in whose name `{branch}` stands for the first number of the pinned version.
    Package,
    |text: &str| made_of(&text.replace("{branch}", "0"), "_.+-", 200, "write a package's name")
);
checked_text!(
    /// Any text on one line. Templates quote it.
    Line,
    |text: &str| {
        let is_fit = !text.trim().is_empty() && text.len() <= 1000 && printable(text) == text;
        (is_fit && !text.contains(char::is_control)).then_some(()).ok_or("write one line of printable text")
    }
);

fn made_of(
    text: &str,
    signs: &str,
    longest: usize,
    rule: &'static str,
) -> Result<(), &'static str> {
    let is_fit = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.len() <= longest
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
    is_fit.then_some(()).ok_or(rule)
}

/// Rendered files are served to the network in the clear.
fn refuse_logins(text: &str) -> Result<(), String> {
    match text.split("://").skip(1).any(|rest| rest.split(['/', ' ']).next().is_some_and(|host| host.contains('@'))) {
        true => Err("a URL here may hold no user or password, since it is served to nodes; use an open mirror".into()),
        false => Ok(()),
    }
}
