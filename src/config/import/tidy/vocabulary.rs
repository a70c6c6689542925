//! The words by which lists of devices say what each one is.
//!
//! Each pattern matches whole words of a text that is in lower case, with one space between words.

use self::Kind::*;
use self::Strength::*;
use crate::model::name::Role;

/// A kind of thing that is found in a rack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    GpuServer,
    Server,
    NvlinkSwitch,
    PowerShelf,
    Pdu,
    Cdu,
    /// Called only a switch, which an NVLink switch tray is too.
    Switch,
    Network,
    /// A UPS, a bus bar, a plain power strip, or something by a maker of those.
    Power,
    Cooling,
    Storage,
    Console,
    Passive,
}

impl Kind {
    /// None for equipment that bringup does not test.
    pub fn role(self) -> Option<Role> {
        match self {
            GpuServer | Server => Some(Role::Compute),
            NvlinkSwitch => Some(Role::NvlinkSwitch),
            PowerShelf => Some(Role::PowerShelf),
            Pdu => Some(Role::Pdu),
            Cdu => Some(Role::Cdu),
            Switch | Network | Power | Cooling | Storage | Console | Passive => None,
        }
    }

    pub fn is_server(self) -> bool {
        matches!(self, GpuServer | Server)
    }

    /// The kind in words for the user.
    pub fn noun(self) -> &'static str {
        match self {
            GpuServer | Server => "a server",
            NvlinkSwitch => "an NVLink switch tray",
            PowerShelf => "a power shelf",
            Pdu => "a PDU",
            Cdu => "a CDU",
            Switch => "a switch",
            Network => "network equipment",
            Power => "power equipment",
            Cooling => "cooling equipment",
            Storage => "storage",
            Console => "a console",
            Passive => "a rack fitting",
        }
    }
}

/// How much a word says. In "compute leaf switch" the first word is only a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// It may only qualify another word, or may have another meaning.
    Hint,
    /// It names a maker or a line of products.
    Product,
    /// It says what the thing is.
    Noun,
}

/// A pattern, with what a match of it shows.
pub(super) type Term = (Kind, Strength, &'static str);

/// The terms of roles, models and descriptions.
pub(super) const DESCRIBING_TERMS: &[Term] = &[
    (
        GpuServer,
        Noun,
        "gpu ?(server|node|tray|system)s?|compute ?(tray|sled|blade)s?",
    ),
    (
        Server,
        Noun,
        "(compute|worker|head|login)?(server|node)s?|(kvm|vm) host|hypervisors?",
    ),
    (
        NvlinkSwitch,
        Noun,
        "(nvlink ?|nvl ?|nv ?)(switch(es)?|sw)( ?(tray|node)s?)?|(switch|nvlink) ?trays?",
    ),
    (
        PowerShelf,
        Noun,
        "(power|psu|pwr|power supply|rectifier) ?(shelf|shelves)",
    ),
    (Switch, Noun, "switch(es)?"),
    (
        Network,
        Noun,
        "(ethernet|eth|ib|infiniband|network|management|mgmt|oob|leaf|spine|tor|core|access\
         |aggregation|border|edge|fabric|storage|top of rack) ?(switch(es)?|sw)\
         |leafs?|leaves|(super ?)?spines?|tors?|top of rack|routers?|firewalls?|load ?balancers?\
         |network (device|equipment|appliance)s?|access points?",
    ),
    (
        Pdu,
        Noun,
        "[eir]?pdus?|power distributions?( units?)?|server ?tech(nology)?",
    ),
    (
        Power,
        Noun,
        "power (strip|panel)s?( units?)?|ups|ats|transfer switch\
         |bus ?(bar|way)s?|bbu( shelf)?|battery( shelf)?",
    ),
    (
        Cdu,
        Noun,
        "cdus?|(coolant|cooling) distributions?( units?)?",
    ),
    (
        Cooling,
        Noun,
        "(coolant|cooling) units?|rdhx|heat exchangers?|manifolds?|chillers?|cra[ch]",
    ),
    (
        Storage,
        Noun,
        "(storage|nas|file) ?(server|node|shelf|tray|host)s?|storage|nas|jbo[df]s?|filers?\
         |(disk|drive|flash|nvme|expansion) (shelf|shelves|array|enclosure)s?|tape library",
    ),
    (
        Console,
        Noun,
        "(console|terminal|serial) ?servers?|consoles?|kvm (over ip|switch)",
    ),
    (
        Passive,
        Noun,
        "(patch|blank|blanking|filler|fiber|fibre|brush) ?(panel|plate)s?|odf|rail kits?\
         |cable (manager|management|cartridge|tray|organi[sz]er)s?|nvlink (spine|cartridge)s?\
         |(rack|fixed|sliding) shelf|(4[2-8]|5[0-4])u (server )?(rack|cabinet)",
    ),
    (
        GpuServer,
        Product,
        r"[dhm]gx\w*|(a|h|gh)[12]00|b[23]00|l40s?|mi3\d\dx?|sxm\d?|xe[789]\d{3}\w*|xd6[78]\d",
    ),
    (
        Server,
        Product,
        concat!(
            r"poweredge|proliant|thinksystem|superserver|primergy|quantagrid|ucsc|sys \d\w+",
            r"|ar?s \d{3}\w+|g[2-8]9\d|esc ?n?\d\w*|sr[67]\d\da?|nf5\d{3}\w*",
        ),
    ),
    (NvlinkSwitch, Product, r"n5\d{3} ?ld"),
    (
        Network,
        Product,
        concat!(
            r"m?sn[2-6]\d{3}[a-z]?|m?qm[89]\d{3}|q3[24]\d0|quantum ?(2|x800)|spectrum ?[234x]",
            r"|nexus|n[39]k|catalyst|ws c\d\w+|nx os|dcs 7\d\w+|arista|juniper|junos|qfx\d+\w*",
            r"|ex[234]\d{3}|powerswitch|[nsz]\d{4}[a-z]* on|aruba|edgecore|cumulus|fortigate",
            r"|sse [a-z]\d\w+",
        ),
    ),
    (
        Pdu,
        Product,
        r"ap(7[589]|8\d)\d{2}\w*|apdu\d+|px[234] \d\w+|geist|enlogic",
    ),
    (Power, Product, r"ap7[0-467]\d{2}\w*|apc|raritan|eaton"),
    (Cdu, Product, r"chx\d+|xdu ?\d*|coolchip"),
    (Cooling, Product, "coolit|motivair"),
    (
        Storage,
        Product,
        concat!(
            r"netapp|ddn|(ai|es)[24]00[nx]\w*|exascaler|vast|weka\w*|power(scale|store|vault)",
            r"|isilon|flash(blade|array)|alletra",
        ),
    ),
    (Console, Product, "opengear|avocent|lantronix"),
    (GpuServer, Hint, "gpus?|computes?"),
    (Server, Hint, r"workers?|dgx (gb\d00|superpod|basepod)"),
    (NvlinkSwitch, Hint, "nvlink"),
    (PowerShelf, Hint, "shelf|shelves"),
];

/// Words that say what a device is only where they are its whole role.
pub(super) const ROLE_TERMS: &[Term] = &[
    (Switch, Hint, "sw"),
    (
        Network,
        Hint,
        "network|networking|ethernet|infiniband|ib|fabric",
    ),
    (Power, Hint, "power"),
    (Cooling, Hint, "(liquid )?cooling"),
    (Storage, Hint, "disks?|san"),
    (Console, Hint, "kvm"),
    (
        Passive,
        Hint,
        "panel|blank|passive|cables?|cabling|optics?|transceivers?",
    ),
];

/// The terms of devices' names, in which a number is a word of its own. A hint here is an
/// abbreviation that could also be a site's: `tor` may be Toronto.
pub(super) const NAME_TERMS: &[Term] = &[
    (GpuServer, Noun, "(gpu|dgx|hgx|compute)(node)?"),
    (Server, Noun, "node|server|srv|worker|host|login|head|cn"),
    (
        NvlinkSwitch,
        Noun,
        "(nvlink|nvl|nv) ?(switch|sw)( ?tray)?|(switch|sw) ?tray|(switch|sw) (nvlink|nvl)",
    ),
    (PowerShelf, Noun, "(power|pwr|psu|p) ?shelf"),
    (Switch, Noun, "switch"),
    (
        Network,
        Noun,
        "(ib|eth|mgmt|mgt|oob|ipmi|core|tor|agg|leaf|spine|net) ?(switch|sw)|ib(leaf|spine)\
         |router|firewall",
    ),
    // HPE Cray sites name the switch in a CDU's cabinet after it.
    (
        Network,
        Noun,
        r"(switch|sw) [cp]du|[cp]du (\d+ )?(switch|sw)",
    ),
    (Pdu, Noun, "[a-z]*pdu[a-dlr]?"),
    (Cdu, Noun, "[a-z]?cdu[a-d]?"),
    (Cooling, Noun, "rdhx|manifold|chiller"),
    (
        Storage,
        Noun,
        "(storage|stor)( ?(node|server|srv|host|shelf))?|jbo[df]|disk ?shelf|netapp|ddn|isilon",
    ),
    (
        Console,
        Noun,
        "(console|terminal) ?(server|srv)|opengear|kvm ?(switch|sw)",
    ),
    (Passive, Noun, "(patch|blank|blanking) ?panel"),
    (Switch, Hint, "sw"),
    (Network, Hint, "leaf|(super)?spine|tor|rtr|fw"),
    (Power, Hint, "ups|ats"),
    (Storage, Hint, "nas|weka|vast"),
    (Console, Hint, "console"),
    (Passive, Hint, "patch|pp|odf"),
    (NvlinkSwitch, Hint, "nvs|nvlink"),
    (PowerShelf, Hint, "ps|shelf"),
    (Server, Hint, r"[nc] \d+|(a|h|b|gb|gh) [123]00"),
];

/// Words that mark a group of servers as those that a scheduler runs jobs on.
pub(super) const WORKER_WORDS: [&str; 4] = ["worker", "slurm", "kube", "k8s"];
