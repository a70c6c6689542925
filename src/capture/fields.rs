//! Tells what kind of value a property holds from its name, whichever vendor named it.

use std::sync::LazyLock;

use regex::RegexSet;

use crate::facts::real_serial;
use crate::model::evidence::REDACTED;

/// What a piece of text is, as far as its place shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Secret,
    /// Something whose name mentions a secret, and which may be one or only a setting for one.
    NearSecret,
    /// A serial number, or a service or asset tag.
    Serial,
    /// A MAC address, a GUID or a UUID.
    HexId,
    /// The name of a host, with or without its domain.
    Host,
    Domain,
    User,
    /// Something that a site wrote about itself: a place, a contact or a note.
    Label,
    /// An IP address, a URL or the name of a server.
    Address,
    /// A version, which may look like an IP address.
    Version,
    /// The maker's word for a kind of thing, such as a model or a state.
    Model,
    /// A checksum, or a GUID that names a kind of thing and not one thing.
    Constant,
    /// A sentence from a log.
    Message,
    /// The name of a property.
    PropertyName,
    Other,
}

/// How the names of each field end. Case and a final number are ignored, and the first match wins.
/// `\b` stands for the start of the name, or any character but a letter.
const NAME_ENDINGS: &[(Field, &str)] = &[
    (Field::Other, r"^#.*|@odata\.(id|context)|@redfish\..*"),
    (
        Field::Secret,
        r"pass(word|wd|phrase|code)s?(.?(hash|value|string))?|pwd|\bpass|\bpin|\bpsk|secrets?|
          tokens?|keys?(string|data|tab)?|salt|communit(y|ies)(.?(name|string)s?)?|credentials?|
          licen[sc]es?(.?(string|list|code))?|entitlement(.?id)?|cert(ificate)?(string|chain)?|
          (root|bind|admin|auth|\b)pw|
          signingrequest|\bcsr|(finger|thumb)print|httpheaders|authorization|cookie|session.?id|
          engine.?id|diagnosticdata|signedmeasurements|\bcontext",
    ),
    (
        Field::Serial,
        r"serial(.?(numbers?|num|no|id))?|serial.?number.?(string|value|of.*)|\bs/?n|(?-i:[a-z]SN)|
          service.?(tag|code|identification)|asset.?(tag|id|number)|barcode|ppid|\bnodeid",
    ),
    (
        Field::Constant,
        r"etag|checksum|digest|hash(value)?|softwareid|deviceclass|\btargets|signatureowner|
          (section|notification)type",
    ),
    (
        Field::HexId,
        r"mac(.?(addr(ess(es)?)?|list))?|[gud]uids?|ww[pn]?n|durablename|eui|networkaddresses|
          chipid|\bpdi|ppin|unique.?id(entifier)?|identificationnumber",
    ),
    (
        Field::Host,
        r"host.?name|fqdn|(server|rac|dns|machine|node|switch|cluster|\bsys(tem)?).?name|hstn|
          (ntp|syslog|smtp|proxy|ldap).?servers?|\bntp[0-9]",
    ),
    (
        Field::Domain,
        r"domain.?(name|search|list)s?|dns.?domain|search.?domains?|realm",
    ),
    (
        Field::User,
        r"user.?name|login.?(name|id)|account.?name|\buser|\bowner|\bacct|
          (created|modified).?by",
    ),
    (
        Field::Label,
        r"postaladdress|\bplacement|contacts?(.?(name|info))?|e.?mail(.?addr(ess)?)?|
          phone(.?number)?|\b(rack|row|room|aisle|building|floor|site|data.?center)(.?name)?|
          \bcity|street|(lat|long)itude|userlabel|(owner|admin|company|org|customer).?name|
          \borganization(alunit)?|sys(tem)?.?location|snmp.*location|
          \btenant|otherinfo|banner|securitymessage|
          distinguishednames?|(base|bind).?dn|remote(group|user)|initiator.?name",
    ),
    (
        Field::Address,
        r"addr(ess(es)?)?|ip(v[46])?|gateway|dns|servers?|\bhost|proxy|destination|ur[il](string)?|
          originator|commonname",
    ),
    (
        Field::Version,
        r"(version|revision).*|firmware(bundle)?|fw|\bver|\brev|\brelease|bios|\bdriver|
          registry",
    ),
    (
        Field::Model,
        r"model|manufacturer|vendor|partnumber|\bproduct|type|state|health(rollup)?|severity|
          roleid|messageid|physicalcontext|units",
    ),
    (Field::Message, r"message(args)?|description|resolution"),
    (
        Field::NearSecret,
        r"(pass(word|wd|phrase)|secret|token|credential|community|(private|api|access).?key).*|
          ^auth|bearer.*|\botp|(recovery|activation).?code",
    ),
];

static NAMES: LazyLock<RegexSet> = LazyLock::new(|| {
    let pattern = |(_, endings): &(Field, &str)| {
        let endings: String = endings.split_whitespace().collect();
        let endings = endings.replace(r"\b", "(?:^|[^a-z])");
        format!(r"(?i)(?:{endings})[_.0-9]*$")
    };
    RegexSet::new(NAME_ENDINGS.iter().map(pattern)).expect("the patterns are fixed")
});

/// Values that say how something is set, or that it is not set, and so give nothing away.
const SETTINGS: &[&str] = &[
    "enabled",
    "disabled",
    "enable",
    "disable",
    "on",
    "off",
    "yes",
    "no",
    "true",
    "false",
    "auto",
    "default",
    "required",
    "optional",
    "installed",
    "not installed",
    "set",
    "not set",
    "(null)",
    "(none)",
    "redacted",
    "<redacted>",
    REDACTED,
    "localhost",
    "localhost.localdomain",
];

impl Field {
    /// The field of a property or a label with this name.
    pub fn of_name(name: &str) -> Self {
        let first_match = NAMES.matches(name).into_iter().next();
        first_match.map_or(Self::Other, |index| NAME_ENDINGS[index].0)
    }

    /// Whether any value in such a field identifies something.
    pub fn is_identity(self) -> bool {
        matches!(
            self,
            Self::Serial | Self::HexId | Self::Host | Self::Domain | Self::User | Self::Label
        )
    }
}

/// Whether a value only stands in for one that was never set. Checks rely on seeing those.
pub fn is_placeholder(value: &str) -> bool {
    let value = value.trim();
    let is_setting = SETTINGS.iter().any(|word| value.eq_ignore_ascii_case(word));
    let is_unfilled_template = value.starts_with(['$', '%']) && value.contains('_');
    let is_only = |digits: &str| {
        value
            .chars()
            .all(|c| digits.contains(c) || ":-".contains(c))
    };
    let is_blank_id = is_only("0") || is_only("fF");
    is_setting || is_blank_id || is_unfilled_template || real_serial(value).is_none()
}

/// Whether a value says only whether there is a secret, or how many.
pub fn is_setting(value: &str) -> bool {
    let value = value.trim();
    let is_word = |word: &&str| value.eq_ignore_ascii_case(word);
    let is_small_number = value.len() < 3 && value.bytes().all(|byte| byte.is_ascii_digit());
    is_small_number || SETTINGS.iter().chain(&["none", "null", "n/a"]).any(is_word)
}
