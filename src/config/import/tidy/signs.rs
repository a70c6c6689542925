//! Finds the word in a role, a model, a description, a name or a title that says what a device is.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::vocabulary::{DESCRIBING_TERMS, Kind, NAME_TERMS, ROLE_TERMS, Strength, Term};

/// A word that shows what kind of thing a device is.
#[derive(Clone, Debug)]
pub(super) struct Sign {
    pub kind: Kind,
    pub strength: Strength,
    /// The word, in lower case.
    pub word: String,
    /// Where the word is in the text that was searched.
    span: Range<usize>,
}

impl Sign {
    /// A sign that was not found in a text.
    pub fn of(kind: Kind, word: &str) -> Self {
        Self {
            kind,
            strength: Strength::Noun,
            word: word.into(),
            span: 0..0,
        }
    }

    /// The same sign, shown by other words.
    pub fn with_word(self, word: String) -> Self {
        Self { word, ..self }
    }
}

/// A list of terms, ready for searching.
struct Vocabulary(Vec<(Kind, Strength, Regex)>);

static DESCRIBING: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new(DESCRIBING_TERMS));
static ROLES: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new(ROLE_TERMS));
static NAMES: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new(NAME_TERMS));

/// Only the start of a text is searched, since that is where it says what it describes.
const MOST_CHARACTERS: usize = 200;

/// Matches the point from which a text is about something else, as in "PDU for the DGX rack".
static DIGRESSION: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(^|[ (])(w/|(with|without|for|to|on|via|from|by|at|near|next|behind|under|above|below",
        r"|incl|includes|including|uplinks?|connected|fed|replaced|moved|check|see|needs|uses|no)",
        r"\b)",
    ))
});

/// Matches the start of a further phrase, such as an item in a server's list of parts.
static NEXT_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"[,;(\n+]|\b(\d+ ?x|[\d.]+ ?tb|dual|redundant|local|onboard|internal)\b")
});

/// Matches where a device is plugged in, as in "leaf 3 port 12".
static SOCKET: LazyLock<Regex> = LazyLock::new(|| regex(r"\D (port|outlet|feed) \d+$"));

static WORD: LazyLock<Regex> = LazyLock::new(|| regex("[a-z0-9]+"));
static WORD_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| regex("[a-z]+|[0-9]+"));
static BEFORE_CAPITALISED: LazyLock<Regex> = LazyLock::new(|| regex("[A-Z][a-z]"));
static AFTER_LOWER_CASE: LazyLock<Regex> = LazyLock::new(|| regex("([a-z])([A-Z])"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

impl Vocabulary {
    fn new(terms: &[Term]) -> Self {
        let compile = |&(kind, strength, pattern): &Term| {
            (kind, strength, regex(&format!(r"(?-u)\b(?:{pattern})\b")))
        };
        Self(terms.iter().map(compile).collect())
    }

    /// The terms in `words`, except those that are part of a longer one: a "console server" is no
    /// server.
    fn signs(&self, words: &str) -> Vec<Sign> {
        let mut signs = Vec::new();
        for (kind, strength, regex) in &self.0 {
            for found in regex.find_iter(words) {
                signs.push(Sign {
                    kind: *kind,
                    strength: *strength,
                    word: found.as_str().into(),
                    span: found.range(),
                });
            }
        }
        let spans: Vec<Range<usize>> = signs.iter().map(|sign| sign.span.clone()).collect();
        signs.retain(|Sign { span, .. }| {
            let is_within =
                |other: &Range<usize>| other.start <= span.start && span.end <= other.end;
            !spans.iter().any(|other| other != span && is_within(other))
        });
        signs
    }
}

fn lower_case_start(text: &str) -> String {
    let start: String = text.chars().take(MOST_CHARACTERS).collect();
    start.to_lowercase()
}

fn words_of(text: &str, word: &Regex) -> String {
    let words: Vec<&str> = word.find_iter(text).map(|found| found.as_str()).collect();
    words.join(" ")
}

/// What a model or a description says. The first phrase that says anything decides.
pub(super) fn in_description(text: &str) -> Option<Sign> {
    let text = lower_case_start(text);
    let subject = DIGRESSION.split(&text).next()?;
    NEXT_PHRASE.split(subject).find_map(in_phrase)
}

/// The strongest term decides, and of two nouns the later: a "server rack PDU" is a PDU.
fn in_phrase(phrase: &str) -> Option<Sign> {
    let words = words_of(phrase, &WORD);
    if SOCKET.is_match(&words) {
        return None;
    }
    let mut signs = DESCRIBING.signs(&words);

    // Servers have storage and NVLink switches of their own.
    if signs.iter().any(|sign| sign.kind == Kind::GpuServer) {
        signs.retain(|sign| sign.kind != Kind::Storage);
    }
    let names_a_server = |sign: &Sign| sign.kind.is_server() && sign.strength > Strength::Hint;
    if signs.iter().any(names_a_server) {
        signs.retain(|sign| sign.kind != Kind::NvlinkSwitch || sign.word.contains("tray"));
    }

    let has_gpus = signs.iter().any(|sign| sign.kind == Kind::GpuServer);
    let mut best = signs.into_iter().max_by_key(|sign| {
        let wins_a_tie = sign.strength < Strength::Noun && sign.kind.is_server();
        (sign.strength, wins_a_tie, sign.span.end)
    })?;
    if best.kind == Kind::Server && has_gpus {
        best.kind = Kind::GpuServer;
    }
    Some(best)
}

/// What a role says. Its words may be run together, as in `RackPDU` and `NVSwitch1`.
pub(super) fn in_role(text: &str) -> Option<Sign> {
    in_type(text).or_else(|| {
        let spaced = BEFORE_CAPITALISED.replace_all(text, " $0");
        let spaced = AFTER_LOWER_CASE.replace_all(&spaced, "$1 $2");
        in_type(&words_of(&lower_case_start(&spaced), &WORD_OR_NUMBER))
    })
}

/// What a text says that may be a description, or one word for a kind of device.
pub(super) fn in_type(text: &str) -> Option<Sign> {
    in_description(text).or_else(|| {
        let words = words_of(&lower_case_start(text), &WORD);
        let mut signs = ROLES.signs(&words).into_iter();
        signs.find(|sign| sign.word == words)
    })
}

/// What a device's name says, without its domain. A name goes from the place to the thing, so the
/// last term decides: `leaf1-node3` is a node, and `gpu-leaf-1` is a switch.
pub(super) fn in_name(name: &str) -> Option<Sign> {
    let name = lower_case_start(name);
    let words = words_of(name.split('.').next()?, &WORD_OR_NUMBER);
    let mut signs = NAMES.signs(&words);
    signs.sort_by_key(|sign| sign.span.end);

    let is_numbered = |sign: &Sign| {
        let rest = words[sign.span.end..].trim_start();
        rest.starts_with(|c: char| c.is_ascii_digit())
    };
    signs.into_iter().reduce(|earlier, later| {
        // A hint does not outweigh `pdu` in `pdu-c1`, or `gpu01` in `gpu01-leaf2`.
        let is_settled = earlier.strength == Strength::Noun
            && (!earlier.kind.is_server() || is_numbered(&earlier));
        if later.strength == Strength::Hint && is_settled {
            earlier
        } else {
            later
        }
    })
}

/// What the title of a worksheet, a section or a group says about all that is under it. It must end
/// in the term, because `leaf1` and `storage_clients` are groups of servers.
pub(super) fn in_title(title: &str) -> Option<Sign> {
    let words = words_of(&lower_case_start(title), &WORD);
    let mut parts = words.split(' ');
    if title.contains(['&', '+', ',', '/']) || parts.any(|word| word == "and") {
        return None;
    }
    let sign = in_description(&words)?;
    let is_whole = words.ends_with(&sign.word) && sign.strength > Strength::Hint;
    (is_whole || sign.kind.is_server()).then_some(sign)
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    #[track_caller]
    fn assert_kinds(find: fn(&str) -> Option<Sign>, cases: &[(Option<Kind>, &str)]) {
        let mut wrong = Vec::new();
        for (kind, texts) in cases {
            for text in texts.split('|') {
                let found = find(text).map(|sign| sign.kind);
                let is_right = match kind {
                    Some(Server) => found.is_some_and(Kind::is_server),
                    _ => found == *kind,
                };
                if !is_right {
                    wrong.push(format!("{text}: {found:?}"));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn a_description_is_about_its_subject_and_not_its_parts_or_its_neighbours() {
        let servers = "GPU server with NVSwitch|HGX H100 8-GPU NVLink|DGX H100 30TB storage\
            |PowerEdge XE9680 2x PDU cord|Diskless node|GPU node (leaf 3)|Compute/storage node\
            |HGX B200 Spectrum-X|HGX H200 NVSwitch|Switch management server|KVM host\
            |GB200 NVL72 compute tray|ThinkSystem SN550|ComputeNode";
        let network = "Compute leaf switch|MQM9700-NS2F|SN5600|DGX SuperPOD spine|Storage switch\
            |PowerSwitch Z9664F-ON|S5248F-ON|DCS-7060DX5-64S|Router|ToR";
        let trays = "NVLink Switch|DGX GB200 NVSwitch tray|switch_tray|N5110_LD|nvlink-switch";
        let cases = [
            (Some(Server), servers),
            (Some(Network), network),
            (Some(NvlinkSwitch), trays),
            (Some(Switch), "Switch|48 port 25G switch"),
            (
                Some(PowerShelf),
                "Power Shelf 33kW|PowerShelf for GB200|shelf",
            ),
            (
                Some(Pdu),
                "Server rack PDU|PDU for DGX|AP8886|Server Technology PRO2",
            ),
            (Some(Power), "UPS|Power strip|APC|AP7723|Bus bar"),
            (Some(Cdu), "In-rack CDU|Coolant Distribution Unit|CHx80"),
            (Some(Cooling), "Rack manifold|CDU manifold|RDHx"),
            (
                Some(Storage),
                "Storage node|Disk shelf|DDN AI400X2|DGX SuperPOD storage",
            ),
            (Some(Console), "Console server|KVM switch"),
            (
                Some(Passive),
                "Patch panel|NVLink cable cartridge|48U server rack",
            ),
            (
                None,
                "uplink to leaf 3|PDU A outlet 12|near the CDU|GB200 NVL72|Login|",
            ),
        ];
        assert_kinds(in_description, &cases);
    }

    #[test]
    fn a_name_is_read_by_whole_words() {
        let servers = "leaf1-node3|tor-gpu01|tor-n01|gpu01-leaf2|sw-dgx-1|pdu2-node7\
            |n01.storage.example|storage-gpu1|tor-h100-01";
        let cases = [
            (Some(Server), servers),
            (Some(Pdu), "pdu-c1|R01PDU2|rack-a-pdu-b|PDUA|gpu-pdu-1"),
            (
                Some(Network),
                "gpu-leaf-1|sw-spine-001|ibsw01|r1-tor-a|mgmt-sw1|sw-cdu-001|cdu0sw1",
            ),
            (Some(Power), "ups1"),
            (Some(Switch), "sw01|a-switch-1"),
            (
                Some(NvlinkSwitch),
                "nvsw01|a-nvswitch-3|switch-tray-1|nvl-sw-2",
            ),
            (Some(PowerShelf), "a-ps1|powershelf-2|pwr-shelf-1"),
            (Some(Storage), "storage01|storage-node-2"),
            (
                None,
                "swan01|monitor1|nasa-7|groups1|history2|dispatch|torch-1|leafy",
            ),
        ];
        assert_kinds(in_name, &cases);
    }

    #[test]
    fn a_title_must_be_about_all_that_is_under_it() {
        let cases = [
            (Some(Pdu), "PDUs|rack_pdus"),
            (Some(Network), "ib_switches|leaf|spines"),
            (
                None,
                "leaf1|storage_clients|pdu_a|Servers and switches|Network|Rack 1",
            ),
        ];
        assert_kinds(in_title, &cases);
    }
}
