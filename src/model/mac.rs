//! An Ethernet address, in any of the notations that sheets and BMCs use.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Mac([u8; 6]);

impl FromStr for Mac {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let groups: Vec<&str> = text.trim().split([':', '-', '.', ' ']).collect();
        let is_even = [1, 2, 3, 6].contains(&groups.len())
            && groups.iter().all(|it| it.len() * groups.len() == 12);
        let bytes = data_encoding::HEXLOWER_PERMISSIVE
            .decode(groups.concat().as_bytes())
            .ok()
            .filter(|_| is_even);
        match bytes.and_then(|bytes| <[u8; 6]>::try_from(bytes).ok()) {
            Some(bytes) if bytes[0] & 1 == 0 && bytes != [0; 6] => Ok(Self(bytes)),
            Some(_) => Err(format!(
                "no port has the MAC address `{text}`; look for a slip in its first pair"
            )),
            None => Err(format!(
                "`{text}` is not a MAC address; write six pairs, as in 02:00:5e:00:53:01"
            )),
        }
    }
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
        f.pad(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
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
