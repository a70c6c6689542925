//! An Ethernet MAC address, read from any of the notations that spreadsheets and BMCs use.

use std::fmt;
use std::str::FromStr;

use data_encoding::HEXLOWER_PERMISSIVE;
use serde::{Deserialize, Serialize};

/// How many hexadecimal digits an address has.
const DIGITS: usize = 12;

/// The bit of the first byte that marks a multicast address.
const MULTICAST_BIT: u8 = 1;

/// The MAC address of a network port. It is always written as `02:00:5e:00:53:01`.
///
/// It is never a multicast address or all zeros, because no port has such an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Mac([u8; 6]);

impl FromStr for Mac {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some(bytes) = parse_bytes(text) else {
            return Err(format!(
                "`{text}` is not a MAC address; write six pairs, as in 02:00:5e:00:53:01"
            ));
        };
        if bytes[0] & MULTICAST_BIT != 0 || bytes == [0; 6] {
            return Err(format!(
                "no port has the MAC address `{text}`; check its first two digits for a typo"
            ));
        }
        Ok(Self(bytes))
    }
}

/// Reads twelve hexadecimal digits in one, two, three or six groups of equal length.
fn parse_bytes(text: &str) -> Option<[u8; 6]> {
    let groups: Vec<&str> = text.trim().split([':', '-', '.', ' ']).collect();
    if ![1, 2, 3, 6].contains(&groups.len()) {
        return None;
    }
    let group_length = DIGITS / groups.len();
    if groups.iter().any(|group| group.len() != group_length) {
        return None;
    }
    let digits = groups.concat();
    let bytes = HEXLOWER_PERMISSIVE.decode(digits.as_bytes()).ok()?;
    bytes.try_into().ok()
}

impl TryFrom<String> for Mac {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Mac> for String {
    fn from(mac: Mac) -> Self {
        mac.to_string()
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.0.map(|byte| format!("{byte:02x}"));
        f.pad(&pairs.join(":"))
    }
}

#[cfg(test)]
mod tests {
    use super::Mac;

    #[test]
    fn every_notation_gives_the_same_address() {
        for text in [
            "02:00:5E:00:53:0a",
            "02-00-5e-00-53-0a",
            "0200.5e00.530a",
            " 02005e00530a",
            "02005e-00530a",
        ] {
            assert_eq!(
                text.parse::<Mac>().unwrap().to_string(),
                "02:00:5e:00:53:0a"
            );
        }
        for text in [
            "",
            "02:00:5e:00:53",
            "2:0:5e:0:53:a0000",
            "O2:00:5e:00:53:0a",
            "01:00:5e:00:53:0a",
            "000000000000",
        ] {
            assert!(text.parse::<Mac>().is_err(), "{text}");
        }
    }
}
