//! The keys, checks and programs of the `thermal-soak` test.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance::node::Node;
use crate::acceptance::program::{Program, Setup};
use crate::model::check::CheckId;
use crate::model::units::{Celsius, Gflops, Limit, Percent, Seconds};

/// The value of `test` in a playbook.
pub const NAME: &str = "thermal-soak";

pub const DURATION: CheckId = CheckId::acceptance("soak.duration");
pub const TEMPERATURE: CheckId = CheckId::acceptance("soak.temperature");
pub const SLOWDOWN: CheckId = CheckId::acceptance("soak.slowdown");
pub const STEADY: CheckId = CheckId::acceptance("soak.steady");
pub const WORK: CheckId = CheckId::acceptance("soak.work");
pub const ERRORS: CheckId = CheckId::acceptance("soak.errors");
pub const LEAKS: CheckId = CheckId::acceptance("soak.leaks").watches_for_leaks();
pub const FLOW: CheckId = CheckId::acceptance("soak.flow").watches_the_flow();
pub const COOLING: CheckId = CheckId::acceptance("soak.cooling");
pub const PDU: CheckId = CheckId::acceptance("soak.pdu");
pub const BMC: CheckId = CheckId::acceptance("soak.bmc");
pub const BALANCE: CheckId = CheckId::acceptance("soak.balance");
pub const FEED_LOSS: CheckId = CheckId::acceptance("soak.feed_loss");
pub const STEPS: CheckId = CheckId::acceptance("soak.steps");

/// The checks, each with when it passes.
pub const CHECKS: &[(CheckId, &str)] = &[
    (DURATION, "The node was seen under load for the whole time"),
    (
        TEMPERATURE,
        "Each GPU's peak temperature, and its margin, meet their limits",
    ),
    (
        SLOWDOWN,
        "No GPU was slowed for heat or power for longer than its limit",
    ),
    (STEADY, "Each GPU's temperature had settled by the end"),
    (
        WORK,
        "Every GPU was kept busy, and computed no wrong result",
    ),
    (
        BALANCE,
        "The phases of each inlet were balanced under the rack's full load",
    ),
    (
        FEED_LOSS,
        "At its measured peak, the rack would survive losing any one feed",
    ),
    (ERRORS, "No new Xid, ECC or link error"),
    (LEAKS, "Every leak detector stayed readable and dry"),
    (
        FLOW,
        "Every CDU of the racks stayed readable, and kept its flow",
    ),
    (
        COOLING,
        "The CDUs' pumps, temperatures, pressure and health stayed right",
    ),
    (
        PDU,
        "The PDUs' voltages, breakers, loads and health stayed right",
    ),
    (BMC, "Fans, supplies and the inlet temperature stayed right"),
];

const HOW_TO_INSTALL: &str = "build gpu-burn, or install datacenter-gpu-manager-4-cuda13 \
     (-cuda12 before driver 580) for its dcgmproftester";

/// It reads its compare kernel from the current folder. On the host, the supervisor sees to that.
pub const GPU_BURN: Program = Program::new("gpu_burn", HOW_TO_INSTALL)
    .installed_as("gpu_burn gpu-burn")
    .needing(Setup::Away(r#"cd "$(dirname "$(readlink -f "$1")")""#));

/// There is one for each CUDA version, and each refuses a driver of another version. So the one for
/// the version that nvidia-smi shows comes first.
pub const DCGMPROFTESTER: Program =
    Program::new("dcgmproftester", HOW_TO_INSTALL).installed_as(concat!(
        r"dcgmproftester$(timeout 10 nvidia-smi 2>/dev/null | ",
        r"sed -n 's/.*CUDA.* Version: *\([0-9]*\).*/\1/p') ",
        r"dcgmproftester13 dcgmproftester12 dcgmproftester11 dcgmproftester",
    ));

/// Short of the 92 to 95 C at which these GPUs switch themselves off.
const DEFAULT_CUTOUT: Celsius = Celsius(91.0);
/// The default ramp is a tenth of the soak, but no longer than this.
const LONGEST_DEFAULT_RAMP: Seconds = Seconds(120.0);
/// A pulsed load gets a quarter of the soak in which to start, but no longer than this.
const LONGEST_WARM_UP: Seconds = Seconds(60.0);

/// The settings of a soak stage.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Soak {
    /// How long each node must be seen under load.
    pub duration: Option<Seconds>,
    /// The program that loads the GPUs. The default is gpu-burn, where it is installed.
    pub load: Option<Load>,
    /// The time over which the nodes of a rack start their load, one after another.
    pub ramp: Option<Seconds>,
    /// The GPU temperature at which a node ends its own load. The default is 91 C.
    #[schemars(extend("default" = "91 C"))]
    pub cutout: Option<Celsius>,
    /// Added to the load's own arguments.
    pub arguments: Option<Vec<String>>,
    #[serde(default)]
    pub limits: Limits,
    /// None for a load that stays on. A pulsed soak fills this in from keys of its own.
    #[serde(skip)]
    pub pulses: Option<Pulses>,
}

/// How the load of a pulsed soak goes on and off.
pub struct Pulses {
    pub duration: Seconds,
    /// The time from one step up to the next, in whole seconds.
    pub period: Seconds,
    /// The stage's limit for the step in each GPU's draw.
    pub step: Option<Limit<Percent>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// Each GPU's peak temperature.
    pub temperature: Option<Limit<Celsius>>,
    /// Each GPU's least margin to its own temperature limit. The default is above 0 C.
    #[schemars(extend("default" = "> 0 C"))]
    pub margin: Option<Limit<Celsius>>,
    /// The share of time that a GPU is slowed for heat or power. The default is at most 0.1 %.
    #[schemars(extend("default" = "<= 0.1 %"))]
    pub slowdown: Option<Limit<Percent>>,
    /// How much warmer the last 20 % of the soak is than the 20 % before. The default is 3 C.
    #[schemars(extend("default" = "<= 3 C"))]
    pub drift: Option<Limit<Celsius>>,
    /// Each GPU's rate of work, as gpu-burn gives it.
    pub work: Option<Limit<Gflops>>,
}

/// Whether the rates that a load prints say how fast its GPUs are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rates {
    Judged,
    /// The load was stopped and continued, which it does not allow for.
    Ignored,
}

/// The program that loads the GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Load {
    GpuBurn,
    Dcgmproftester,
}

impl Pulses {
    /// How many pulses a node must be seen to make.
    pub fn wanted(&self) -> usize {
        self.in_time(self.duration.0)
    }

    /// How many pulses do not count after each start of the load, which may still be loading.
    pub fn warm_up(&self) -> usize {
        self.in_time(LONGEST_WARM_UP.0.min(self.duration.0 / 4.0))
    }

    /// How many pulses a node must run, to be seen for `remaining` seconds beside a node that
    /// starts `ahead_by` seconds after it.
    pub fn to_run(&self, remaining: f64, ahead_by: f64) -> usize {
        self.warm_up() + self.in_time(remaining).max(1) + self.in_time(ahead_by)
    }

    fn in_time(&self, seconds: f64) -> usize {
        (seconds / self.period.0).ceil() as usize
    }
}

impl Soak {
    /// The length of the soak in seconds.
    pub fn seconds(&self) -> f64 {
        self.duration.map_or(0.0, |duration| duration.0)
    }

    /// The length of the ramp in seconds.
    pub fn ramp_seconds(&self) -> f64 {
        match self.ramp {
            Some(ramp) => ramp.0,
            None => LONGEST_DEFAULT_RAMP.0.min(self.seconds() / 10.0),
        }
    }

    pub fn cutout(&self) -> Celsius {
        self.cutout.unwrap_or(DEFAULT_CUTOUT)
    }

    pub fn rates(&self) -> Rates {
        match self.pulses {
            Some(_) => Rates::Ignored,
            None => Rates::Judged,
        }
    }

    /// The load that a node runs.
    pub fn load_on(&self, node: &Node) -> Load {
        match self.load {
            Some(load) => load,
            None if node.has_program(&GPU_BURN) => Load::GpuBurn,
            None => Load::Dcgmproftester,
        }
    }
}
