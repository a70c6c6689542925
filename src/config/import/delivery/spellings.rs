//! The ways in which delivery sheets and DCIM exports spell their headings.
//!
//! Each regex matches a whole heading that has been reduced to its letters and digits in lower
//! case. A word in capitals stands for one of the [`PARTS`]. Where two columns name the same field,
//! the one that matches the earlier list is used, and within a list the earlier regex.

use crate::config::import::record::Field;

/// The words for the BMC, with any generation and port, as in `iDRAC9 Dedicated NIC`.
const BMC: &str = "(?:host|server|node|system|tray)?\
    (?:bmc|ipmi|i?drac|ilom?|xcc|imm|cimc|irmc|oobm?|outofband|redfish|lightsout\
    |(?:management|mgmt)(?:controller|processor)|serviceprocessor)(?:10|[1-9])?\
    (?:bmc|ipmi|idrac|ilo)?(?:dedicated)?(?:lan|mgmt|management|nic|network|eth0?)?(?:port)?";

/// The words for the host. "Management" is in neither this nor [`BMC`], because it may mean either.
const HOST: &str = "(?:host|os|ssh|admin|pxe|boot|inband|primary|node|server)";

/// Words for things that have serials, addresses and names of their own, and for rack units. One of
/// these in brackets after a heading, or above it, changes what the heading means.
pub(super) const OTHER_SUBJECT: &str = "bmc|ipmi|i?drac|ilom?|xcc|imm|cimc|irmc|oob|hmc|pmc|mgmt\
    |management|switch|leaf|tor|pdu|cdu|psu|gpu|cpu|dpu|bf|bluefield|cx|connectx|hca|ib|infiniband\
    |rdma|roce|storage|disk|board|motherboard|bios|uefi|os|snmp|vnc|gateway|dns|ntp|rack|parent\
    |old|previous|peer|remote|customer|contact|nic|port|lan|eth|u|ru|mm|cm|inches";

/// What each word in capitals stands for.
pub(super) const PARTS: &[(&str, &str)] = &[
    ("BMC", BMC),
    ("HOST", HOST),
    (
        "MAC",
        "(?:mac(?:addr(?:ess)?|id)?|(?:hw|hardware|ethernet)addr(?:ess)?)",
    ),
    ("IP", "(?:ip(?:v?4)?(?:addr(?:ess)?)?)"),
    ("SERIAL", "(?:serial(?:number|no|num|nr)?|sn)"),
    ("PASSWORD", "(?:pass(?:word|wd)?|pwd?)"),
    ("USER", "(?:user(?:name|id)?|login)"),
    ("INITIAL", "(?:default|factory(?:default)?|initial|unique)"),
    // The first port of the first card is the one that a host boots from, unless a sheet says.
    (
        "FIRST",
        "(?:0?1(?:(?:port|p)?1(?:(?:partition)?1)?)?|port1)",
    ),
];

/// Headings that can mean only one field.
pub(super) const PLAIN_HEADINGS: &[(Field, &str)] = &[
    (Field::Name, "hostname"),
    (Field::Name, "(?:node|device|server|system)?name"),
    (Field::Name, "host|node|device|server|fqdn"),
    (
        Field::Name,
        "(?:slot|tray|machine|computer|compute(?:node|tray)?|asset|dns)name|(?:node|host)label",
    ),
    (Field::Rack, "(?:rack|cabinet)(?:name|id|no|number|label)?"),
    (Field::Role, "(?:device|node|tray)?role"),
    (Field::Role, "(?:device|node|tray|component)?type|function"),
    (
        Field::Serial,
        "(?:system|chassis|server|product|device|tray)?SERIAL",
    ),
    (Field::Serial, "servicetag"),
    (
        Field::Unit,
        "(?:rack)?r?u(?:nit|position|pos)?|(?:rack)?position|elevation",
    ),
    (Field::Height, "(?:r?u)?height"),
    (Field::Model, "model(?:name|number)?|product(?:name)?"),
    (Field::Groups, "(?:functional)?groups?(?:name)?|tags"),
    (Field::BmcMac, "BMCMAC|MACBMC"),
    (Field::Mac, "HOST(?:nic)?MAC|MACHOST"),
    (Field::Mac, "(?:nic1?|eth0|lan1?)MAC1?"),
    (Field::BmcAddress, "BMC(?:IP|addr(?:ess)?)|IPBMC"),
    (Field::BmcAddress, "BMC(?:host(?:name)?|url)?"),
    (Field::SshAddress, "HOST(?:IP|addr(?:ess)?)|ansiblehost"),
    (Field::BmcUser, "(?:default)?BMCUSER"),
    (
        Field::BmcPassword,
        "(?:default)?BMC(?:default|factory)?PASSWORD",
    ),
    (Field::SshUser, "(?:ssh|os|host)USER"),
    (Field::SshPassword, "(?:ssh|os|host)PASSWORD"),
    (Field::SshPort, "sshport"),
];

/// Headings of particular vendors and tools. Those for the host's MAC are of cards that a sheet may
/// list several of, with the likeliest to boot first.
pub(super) const VENDOR_HEADINGS: &[(Field, &str)] = &[
    (
        Field::Name,
        "(?:os|server|node|system|device|customer|assigned)hostname|hostnamefqdn",
    ),
    (
        Field::Name,
        "(?:equipment|ci)name|(?:device|server|system)label|(?:host|node|server)fqdn",
    ),
    (
        Field::Rack,
        "(?:rack|cabinet|cab)(?:num|nr|code|identifier|tag)|cab|cab(?:id|name|no)",
    ),
    (Field::Rack, "(?:rack|cabinet)loc(?:ation)?(?:id|code)?"),
    (
        Field::Role,
        "(?:server|system|host|equipment|functional)role|rolename",
    ),
    (
        Field::Role,
        "(?:equipment|asset|hardware|hw|item|unit|product)(?:type|class|category)",
    ),
    (
        Field::Role,
        "(?:device)?(?:class|category|kind)|devicefunction",
    ),
    (
        Field::Serial,
        "(?:node|host|unit|machine|sys|asset|equipment|computetray|computenode)SERIAL",
    ),
    (
        Field::Serial,
        "(?:dell|system|server|chassis|node)?(?:service|svc)tag(?:number|no|SERIAL)?\
         |SERIAL(?:service|svc)tag",
    ),
    (
        Field::Serial,
        "(?:dell|hpe|lenovo|supermicro|smc|nvidia|oem|vendor|manufacturer|mfg)SERIAL",
    ),
    (
        Field::Unit,
        "(?:rack)?(?:r?u|unit)(?:loc(?:ation)?|no|num|number|slot|start|position|pos)\
         |(?:start(?:ing)?|lowest|bottom|base|position|location|elevation|slot)(?:rack)?r?u(?:nit)?\
         |rack(?:slot|elevation|pos|(?:location|position|elevation)r?u)|positioninrack|startat",
    ),
    (
        Field::Height,
        "r?usize|(?:size|height)(?:in)?r?u|(?:device|rackunit)height",
    ),
    (
        Field::Model,
        "(?:system|server|device|product|hardware|hw|chassis|machine|devicetype)model(?:name)?\
         |model(?:no|id)|(?:make|manufacturer)(?:and)?model|machinetype(?:and)?(?:model)?|mtm",
    ),
    (
        Field::Description,
        "(?:item|product|part|device|model|equipment|asset|short)?desc(?:ription)?|item(?:name)?\
         |equipment|component|hardware|manufacturer|make|vendor|brand",
    ),
    (
        Field::BmcMac,
        "(?:INITIAL|dedicated)BMCMAC|BMC(?:INITIAL|permanent)MAC|BMCMAC1",
    ),
    (
        Field::Mac,
        "(?:provisioning|pxeboot|hostos|system|hostmgmt|hostmanagement)(?:nic)?MAC",
    ),
    (
        Field::Mac,
        "HOST(?:(?:nic|lan|port)FIRST|eth0|eno1|boot|pxe)MAC|HOSTMAC1",
    ),
    (
        Field::Mac,
        "(?:(?:embedded|emb|onboard)(?:nic|lan|lom)?|nicembedded)FIRST?MAC1?",
    ),
    (
        Field::Mac,
        "(?:(?:integrated(?:nic|lan)?|nicintegrated)FIRST?|lomFIRST|eno1|em1)MAC",
    ),
    (
        Field::Mac,
        "(?:nic|lan|ethernet)FIRSTMAC|MAC(?:nicFIRST|lan1|eth0)|(?:nic|lan)MAC0?1",
    ),
    (Field::Mac, "ocp(?:nic)?FIRST?MAC"),
    (
        Field::BmcAddress,
        "(?:static|assigned)BMCIP|BMC(?:static|assigned)IP|BMCfqdn",
    ),
    (
        Field::SshAddress,
        "(?:hostos|provisioning|operatingsystem|(?:host|os|inband)(?:mgmt|management))IP|IPHOST\
         |primaryip4host",
    ),
    (
        Field::BmcUser,
        "INITIALBMCUSER|BMC(?:INITIAL|admin|login)USER|BMCaccount|USERBMC",
    ),
    (
        Field::BmcPassword,
        "INITIAL?BMCINITIAL?(?:admin(?:istrator)?|root|user|login)?PASSWORD|INITIAL?PASSWORDBMC",
    ),
    (
        Field::Feed,
        "(?:power|pdu|ab)?feed(?:name|id|side|ab)?|power(?:side|source|path)",
    ),
    (Field::SshUser, "(?:linux|hostos)USER"),
    (
        Field::SshPassword,
        "(?:(?:ssh|os|host)(?:root|admin|user)|linux|hostos)PASSWORD",
    ),
];

/// Headings that do not say whose value they hold.
pub(super) const BARE_HEADINGS: &[(Field, &str)] = &[
    (Field::Mac, "MAC1?"),
    (Field::SshAddress, "IP"),
    (Field::BmcUser, "user(?:name)?|login"),
    (Field::BmcUser, "INITIALUSER"),
    (
        Field::BmcPassword,
        "(?:default|factory)?(?:pass(?:word|wd)|pwd?)",
    ),
    (Field::BmcPassword, "INITIAL(?:pass(?:word|wd)|pwd?)"),
];

/// Headings under which one sheet gives the rack, another the rack unit, and a third both.
pub(super) const LOCATION: &str =
    "(?:rack|cabinet)?(?:loc(?:ation)?|position)|rack(?:and)?r?u(?:nit)?";
