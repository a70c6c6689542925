//! Decides whether a switch's name for one of its ports and a cabling plan's mean the same port.

/// A higher number than this is not taken for the number of a cage.
const MOST_CAGES: u32 = 1000;

/// A port's name in two parts. `Ethernet1/5` has the prefix `ethernet` and the numbers 1 and 5.
struct PortName {
    /// The text before the first digit, in lower case.
    prefix: String,
    numbers: Vec<u32>,
}

impl PortName {
    /// Returns `None` unless the name ends in a number.
    fn parse(name: &str) -> Option<Self> {
        if !name.ends_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let first_digit = name.find(|c: char| c.is_ascii_digit())?;
        let (prefix, rest) = name.split_at(first_digit);

        let mut numbers = Vec::new();
        for digits in rest.split(|c: char| !c.is_ascii_digit()) {
            if !digits.is_empty() {
                numbers.push(digits.parse().ok()?);
            }
        }
        Some(Self {
            prefix: prefix.trim().to_lowercase(),
            numbers,
        })
    }
}

/// Whether the port that a switch reports as `seen` is the one that the plan calls `planned`.
///
/// The numbers must be the same, and one prefix may be a short form of the other: `Eth1/5` is
/// `Ethernet1/5`, and `17` is `swp17`. InfiniBand has further spellings.
pub fn same_port(seen: &str, planned: &str, is_infiniband: bool) -> bool {
    let Some(seen) = PortName::parse(seen) else {
        return false;
    };
    let Some(planned) = PortName::parse(planned) else {
        return false;
    };
    if is_infiniband
        && let [seen_number] = seen.numbers[..]
        && let Some(planned_number) = infiniband_port_number(&planned.numbers)
    {
        return seen_number == planned_number;
    }

    let prefixes_agree = seen.prefix.starts_with(&planned.prefix)
        || planned.prefix.starts_with(&seen.prefix)
        || ["p", "port"].contains(&planned.prefix.as_str());
    prefixes_agree && seen.numbers == planned.numbers
}

/// Converts a name in several parts to the single number that an InfiniBand switch reports.
///
/// A cage holds two ports, so `9/1` and `1/9/1` are the first port of the ninth cage, which is port
/// 17. `1/17` is port 17 too.
fn infiniband_port_number(numbers: &[u32]) -> Option<u32> {
    match *numbers {
        [cage @ 1..=MOST_CAGES, half @ 1..=2] | [1, cage @ 1..=MOST_CAGES, half @ 1..=2] => {
            Some((cage - 1) * 2 + half)
        }
        [1, port] => Some(port),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_the_same_in_its_usual_spellings() {
        let same = [
            ("swp17", "17"),
            ("Ethernet1/5", "eth1/05"),
            ("swp1s0", "swp1s0"),
            ("17", "Port 17"),
            ("17", "9/1"),
            ("18", "IB1/9/2"),
            ("17", "1/17"),
        ];
        for (seen, planned) in same {
            assert!(same_port(seen, planned, true), "{seen} and {planned}");
        }

        let different = [
            ("swp17", "2/17"),
            ("swp1s0", "swp1"),
            ("mgmt1", "swp1"),
            ("17", "9/2"),
            ("17", "7"),
            ("1a", "1b"),
            ("a", "b"),
        ];
        for (seen, planned) in different {
            assert!(!same_port(seen, planned, true), "{seen} and {planned}");
        }
        assert!(!same_port("swp17", "1/17", false));
    }
}
