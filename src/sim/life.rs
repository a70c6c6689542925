//! What takes time: booting, shutting down, a BMC's restart, and a flash. Each takes a fraction of a second.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::firmware;
use super::machine::Machine;
use super::netboot::NETBOOT;
use super::values::{Values, merged};
use crate::config::catalogue::Activation;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    Off,
    Booted {
        is_cold: bool,
    },
    /// It waits for its answer to have left.
    BmcGone {
        is_ac: bool,
    },
    BmcBack {
        is_ac: bool,
    },
    Flashed {
        job: String,
        package: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Due {
    at: Timestamp,
    what: Happening,
}

impl Happening {
    fn takes(&self) -> Duration {
        Duration::from_millis(match self {
            Self::BmcGone { .. } => 30,
            Self::Off => 60,
            Self::Booted { .. } => 150,
            Self::BmcBack { .. } | Self::Flashed { .. } => 400,
        })
    }
}

impl Values {
    fn due(&self) -> Vec<Due> {
        Vec::deserialize(self.get("life.due"))
            .into_iter()
            .flatten()
            .collect()
    }

    fn keep_due(&mut self, keep: impl FnMut(&Due) -> bool) {
        self.set(
            "life.due",
            json!(self.due().into_iter().filter(keep).collect::<Vec<_>>()),
        );
    }

    pub fn expect(&mut self, what: Happening) {
        self.push(
            "life.due",
            json!(Due {
                at: Timestamp::now() + what.takes(),
                what
            }),
        );
    }

    pub fn is_flashing(&self) -> bool {
        self.due()
            .iter()
            .any(|due| matches!(due.what, Happening::Flashed { .. }))
    }

    pub fn boot(&mut self, is_cold: bool) {
        self.set("power", if is_cold { "PoweringOn" } else { "On" });
        self.set("life.booting", true);
        self.set(NETBOOT, "");
        self.expect(Happening::Booted { is_cold });
    }

    pub fn cut_power(&mut self) {
        self.keep_due(|due| !matches!(due.what, Happening::Off | Happening::Booted { .. }));
        self.set("power", "Off");
        self.set(NETBOOT, "");
        self.set("life.booting", false);
    }

    fn forget_override(&mut self) {
        if self.is("boot.enabled", "Once") {
            self.set("boot.enabled", "Disabled");
            self.set("boot.target", "None");
        }
    }

    pub fn count_up(&mut self, path: &str) -> u64 {
        let number = self.get(path).as_u64().map_or(1, |number| number + 1);
        self.set(path, number);
        number
    }
}

impl Machine {
    /// Lets happen all that is due by `now`.
    pub fn advance(&self, now: Timestamp) {
        while self.values().due().iter().any(|due| due.at <= now) {
            self.act(|values| {
                let Some(first) = values
                    .due()
                    .into_iter()
                    .filter(|due| due.at <= now)
                    .min_by_key(|due| due.at)
                else {
                    return;
                };
                values.keep_due(|due| (due.at, &due.what) != (first.at, &first.what));
                self.happen(first.what, values);
            });
        }
    }

    /// Keeps time while no request arrives, as none can while the BMC is away.
    pub async fn live(self: Arc<Self>) -> Option<()> {
        let mut changes = self.values.subscribe();
        loop {
            let next = changes
                .borrow_and_update()
                .due()
                .iter()
                .map(|due| due.at)
                .min();
            let left = next.map(|at| {
                Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or(Duration::ZERO)
            });
            match left {
                Some(left) => _ = tokio::time::timeout(left, changes.changed()).await,
                None => changes.changed().await.ok()?,
            }
            self.advance(Timestamp::now());
        }
    }

    fn happen(&self, what: Happening, values: &mut Values) {
        match what {
            Happening::Off => {
                values.cut_power();
                self.spring(values, "trouble.after_off");
            }
            Happening::Booted { .. } if values.is("trouble.never_boots", true) => {
                values.set("power", "On")
            }
            Happening::Booted { .. } if self.boots_from_the_network(values) => {
                values.set("power", "On");
                values.set(NETBOOT, "firmware");
                values.forget_override();
            }
            Happening::Booted { is_cold } => self.booted(values, is_cold),
            Happening::BmcGone { is_ac } => {
                if values.is_flashing() {
                    values.keep_due(|due| !matches!(due.what, Happening::Flashed { .. }));
                    values.set("health", "Critical");
                }
                values.set("life.bmc_away", true);
                values.set("life.tasks", json!({}));
                self.sessions().forget();
                values.expect(Happening::BmcBack { is_ac });
            }
            Happening::BmcBack { is_ac } => {
                values.set("life.bmc_away", false);
                values.count_up("life.bmc_boots");
                firmware::activate(self, values, |package| {
                    is_ac
                        || package.activation == Activation::BmcReset
                        || firmware::restarts_the_bmc(package)
                });
            }
            Happening::Flashed { job, package } => firmware::flashed(self, values, &job, &package),
        }
    }

    fn boots_from_the_network(&self, values: &Values) -> bool {
        let is_asked = ["Pxe", "UefiHttp"]
            .iter()
            .any(|target| values.is("boot.target", *target));
        is_asked && values.is("boot.enabled", "Once") && self.fleet.boot_server.borrow().is_some()
    }

    fn booted(&self, values: &mut Values, is_cold: bool) {
        let boots = values.count_up("life.boots");
        values.set("power", "On");
        values.set("life.booting", false);
        values.replace(
            "host.boot_id",
            Some(format!("00000000-0000-4000-8001-{boots:012}")),
        );
        values.replace("gpu.last.process", Some(""));
        values.forget_override();
        let has_job = values.is("life.bios_job", "Scheduled");
        if values.get("bios.pending").is_object()
            && (has_job || values.is("quirks.bios_job", false))
        {
            let pending = std::mem::replace(values.slot(["bios", "pending"]), json!({}));
            let settings = merged(values.get("bios.settings").clone(), &pending);
            values.replace(
                "bios.settings",
                values.is("trouble.ignores_bios", false).then_some(settings),
            );
            values.replace("life.bios_job", has_job.then_some("Completed"));
        }
        firmware::activate(self, values, |package| match package.activation {
            Activation::None => !firmware::restarts_the_bmc(package),
            other => other == Activation::Reboot || (is_cold && other == Activation::PowerCycle),
        });
        self.spring(values, "trouble.after_boot");
    }

    /// Plants the fault that is named at `path`, once.
    pub fn spring(&self, values: &mut Values, path: &str) {
        if let Some(fault) = self
            .mocks
            .faults
            .iter()
            .find(|fault| values.is(path, fault.name.as_str()))
        {
            _ = fault.apply(values);
            values.set(path, "");
        }
    }
}
