//! The leave for one node to be installed once, and how far it has come. `provision` and the boot server share it.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::facts::real_serial;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::text::printable;

/// If `provision` is killed, a node that does not move for this long is disarmed.
const LIFE: SignedDuration = SignedDuration::from_hours(1);

/// All that the server has for the node, fixed when the plan was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    pub mac: Mac,
    pub address: Ipv4Addr,
    pub files: BTreeMap<String, String>,
    /// In a rehearsal they have no path, and a few zeros stand in.
    pub media: BTreeMap<String, Option<PathBuf>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arming {
    pub schema: u32,
    pub device: Name,
    pub change: String,
    pub serials: Vec<String>,
    pub stage: Stage,
    /// The latest file that it has fetched, and how many per cent of it.
    pub download: Option<(String, u8)>,
    /// The disks that it was let erase.
    pub disks: Option<String>,
    /// Why it stopped.
    pub trouble: Option<String>,
    pub moved: Timestamp,
    pub is_withdrawn: bool,
    #[serde(flatten)]
    pub parcel: Parcel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Armed,
    /// Known only where bringup runs dnsmasq.
    Leased,
    /// It has had its one offer.
    Offered,
    Started,
    Writing,
    Installed,
    Stopped,
}

impl Arming {
    pub fn new(
        device: Name,
        change: String,
        serials: Vec<String>,
        parcel: Parcel,
        now: Timestamp,
    ) -> Self {
        let (schema, (download, disks, trouble, is_withdrawn)) =
            (crate::model::SCHEMA, Default::default());
        Self {
            schema,
            device,
            change,
            serials,
            stage: Stage::Armed,
            download,
            disks,
            trouble,
            moved: now,
            is_withdrawn,
            parcel,
        }
    }

    pub fn stands(&self, now: Timestamp) -> bool {
        !self.is_withdrawn && self.stage < Stage::Installed && now.duration_since(self.moved) < LIFE
    }

    /// Loopback is for the simulator. Whoever else can use it is logged in to the boot server itself.
    pub fn is_from(&self, peer: IpAddr) -> bool {
        peer == self.parcel.address || peer.is_loopback()
    }

    pub fn may_fetch(&self, now: Timestamp) -> bool {
        self.stage >= Stage::Offered && self.stands(now)
    }

    /// Moves on to `stage` if it is armed and has not come that far. So an offer is made once.
    pub fn reach(&mut self, stage: Stage, now: Timestamp) -> bool {
        let is_new = self.stands(now) && self.stage < stage;
        if is_new {
            (self.stage, self.moved) = (stage, now);
        }
        is_new
    }

    pub fn fetched(&mut self, file: &str, percent: u8, now: Timestamp) {
        if self.stands(now) {
            (self.download, self.moved) = (Some((file.into(), percent)), now);
        }
    }

    /// Takes the installer's word. For `Writing` it gives the disks and then the host's serials, and Ok is leave to erase.
    pub fn hear(&mut self, stage: Stage, text: &str, now: Timestamp) -> Result<(), &'static str> {
        let mut lines = text.lines();
        let first = printable(lines.next().unwrap_or(""));
        match (self.stage, stage) {
            // Once it erases, what comes of that must be known, whatever has become of the change.
            (Stage::Writing | Stage::Installed, Stage::Installed) => {
                (self.stage, self.moved) = (stage, now)
            }
            (Stage::Offered | Stage::Started | Stage::Writing, Stage::Stopped) => self.stop(first),
            _ if !self.may_fetch(now) => return Err("it is not armed"),
            (Stage::Offered | Stage::Started, Stage::Started) => _ = self.reach(stage, now),
            (Stage::Started | Stage::Writing, Stage::Writing) => {
                let is_known = |serial: &str| {
                    self.serials
                        .iter()
                        .any(|known| known.eq_ignore_ascii_case(serial))
                };
                let serial = lines.find_map(real_serial);
                if !self.serials.is_empty() && !serial.is_some_and(is_known) {
                    let has = serial.map_or("no serial".into(), |serial| {
                        format!("the serial {}", printable(serial))
                    });
                    self.stop(format!("wrong machine: one with {has} has its MAC"));
                    return Err("this is another machine");
                }
                self.reach(stage, now);
                self.disks = Some(first);
            }
            _ => return Err("that does not follow"),
        }
        Ok(())
    }

    fn stop(&mut self, why: String) {
        (self.stage, self.trouble) = (Stage::Stopped, Some(why));
    }

    /// The file that it has only a part of.
    pub fn unfinished_download(&self) -> Option<&(String, u8)> {
        self.download
            .as_ref()
            .filter(|(_, percent)| *percent < 100 && self.stage < Stage::Writing)
    }

    pub fn shows(&self) -> String {
        match (self.stage, self.unfinished_download(), &self.download) {
            (_, Some((file, percent)), _) => format!("fetching {file}, {percent} %"),
            (Stage::Offered | Stage::Started, _, Some((file, _)))
                if self.stage == Stage::Offered || file.contains("disk") =>
            {
                format!("fetched {file}")
            }
            (Stage::Armed, ..) => "waiting for it to ask for its boot script".into(),
            (Stage::Leased, ..) => "it has its address from DHCP".into(),
            (Stage::Offered, ..) => "it has its boot script".into(),
            (Stage::Started, ..) => "the installer runs".into(),
            (Stage::Writing, ..) => {
                format!("erasing {}", self.disks.as_deref().unwrap_or("its disk"))
            }
            (Stage::Installed, ..) => "installed".into(),
            (Stage::Stopped, ..) => format!(
                "stopped: {}",
                self.trouble.as_deref().unwrap_or("it did not say why")
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STAGES: [Stage; 4] = [
        Stage::Started,
        Stage::Writing,
        Stage::Installed,
        Stage::Stopped,
    ];

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn there_is_one_offer_and_leave_only_for_the_armed_machine(events in prop::collection::vec(0..8_usize, 0..12)) {
            let (mac, (files, media)) = ("02:00:5e:00:53:01".parse().unwrap(), Default::default());
            let parcel = Parcel { mac, address: Ipv4Addr::new(192, 0, 2, 1), files, media };
            let mut now = Timestamp::UNIX_EPOCH;
            let mut arming = Arming::new("n1".parse().unwrap(), "1".into(), vec!["S1".into()], parcel, now);
            let (mut offers, mut is_over) = (0, false);
            for event in events {
                match event {
                    0..4 => {
                        let has_leave = arming.hear(STAGES[event], "vda\ns1", now).is_ok() && STAGES[event] == Stage::Writing;
                        prop_assert!(!has_leave || (offers == 1 && !is_over));
                    }
                    4 => prop_assert!(arming.hear(Stage::Writing, "vda\nS2", now).is_err()),
                    5 if arming.reach(Stage::Offered, now) => {
                        offers += 1;
                        prop_assert!(offers == 1 && !is_over);
                    }
                    6 => (arming.is_withdrawn, is_over) = (true, true),
                    7 => (now, is_over) = (now + LIFE, true),
                    _ => {}
                }
            }
            prop_assert!(arming.stage != Stage::Installed || arming.disks.is_some());
        }
    }
}
