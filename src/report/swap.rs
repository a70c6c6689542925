//! What `bringup swap` will do, and what it has done.

use serde::Serialize;

use super::SIMULATED;
use super::layout::{hanging, table};
use super::text::problems_only;
use crate::config::import::Field;
use crate::model::evidence::{ServerKey, Via};
use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::model::swap::{OldFailure, Swap};
use crate::model::text::{count, list, printable};

/// The old and the new machine of a slot, and all that recording their swap changes.
#[derive(Serialize)]
pub struct SwapPlan {
    pub schema: u32,
    pub simulated: bool,
    pub device: Name,
    pub old_serial: Option<String>,
    /// None while the machine cannot be logged in to, because its key is not trusted yet.
    pub new_serial: Option<String>,
    /// Whether the machine itself gave the new serial.
    pub was_read: bool,
    /// The slot that the new machine was moved from.
    pub came_from: Option<Name>,
    pub keys: Vec<KeyChange>,
    pub inventory: InventoryEdit,
    /// What stands against the old machine.
    pub failures: Vec<OldFailure>,
    pub waivers_voided: usize,
    /// The record of this very swap, if an earlier command made one.
    pub recorded: Option<Swap>,
    pub warnings: Vec<String>,
}

/// A certificate or a host key to trust.
#[derive(Serialize)]
pub struct KeyChange {
    #[serde(flatten)]
    pub key: ServerKey,
    /// The fingerprint that is on record for its address.
    pub replaces: Option<String>,
}

/// The changes to the device's entry in the inventory.
#[derive(Serialize)]
pub struct InventoryEdit {
    pub file: String,
    pub changes: Vec<ValueChange>,
    /// Why bringup does not make them. None if it does.
    pub why_by_hand: Option<String>,
}

/// One key of the device's entry.
#[derive(Serialize)]
pub struct ValueChange {
    #[serde(skip)]
    pub field: Field,
    pub key: &'static str,
    pub old: String,
    pub new: String,
}

/// The commands that are left to run, in order.
pub struct NextSteps {
    /// Those that bring the machine to its baseline.
    pub levelling: Vec<String>,
    /// Those that test it. The first is the one that `export` and `status` give.
    pub retests: Vec<String>,
}

/// A swap that has been recorded, with the new machine's first preflight.
#[derive(Serialize)]
pub struct SwapResult {
    #[serde(flatten)]
    plan: SwapPlan,
    swap: Swap,
    /// The id of the preflight, and its verdict. None if the machine could not be read.
    run: Option<String>,
    verdict: Option<Verdict>,
    #[serde(skip)]
    preflight: Option<Report>,
    /// Every command that is left to run, in order.
    steps: Vec<String>,
    /// The first of them that tests the machine.
    retest: Option<String>,
}

impl ValueChange {
    pub fn new(field: Field, key: &'static str, old: impl ToString, new: impl ToString) -> Self {
        Self {
            field,
            key,
            old: old.to_string(),
            new: new.to_string(),
        }
    }
}

impl SwapPlan {
    /// Whether all of it has been done before.
    pub fn changes_nothing(&self) -> bool {
        self.recorded.is_some() && self.keys.is_empty() && self.inventory.changes.is_empty()
    }

    /// The plan as the operator is asked about it.
    pub fn text(&self) -> String {
        let mark = if self.simulated { " (SIMULATED)" } else { "" };
        let mut text = format!("Swap of {}{mark}:\n", self.device);
        text += &table("  ", &[], self.rows());
        for failure in &self.failures {
            text += &hanging("", &format!("The old machine had failed {failure}."));
        }
        for sentence in self.actions() {
            text += &hanging("", &sentence);
        }
        for warning in &self.warnings {
            text += &hanging("Warning: ", warning);
        }
        text
    }

    /// Each value that changes, with the old one above the new one, since fingerprints are long.
    fn rows(&self) -> Vec<[String; 3]> {
        let mut rows = Vec::new();
        let mut add = |what: &str, old: Option<&str>, new: &str| {
            rows.push([what, "was", old.unwrap_or("not on record")].map(String::from));
            rows.push(["", "now", new].map(String::from));
        };
        let new_serial = self.new_serial.as_deref().unwrap_or("not read yet");
        add("serial", self.old_serial.as_deref(), new_serial);
        for change in &self.inventory.changes {
            if change.field != Field::Serial {
                add(change.key, Some(&change.old), &change.new);
            }
        }
        for KeyChange { key, replaces } in &self.keys {
            let what = match key.via {
                Via::Bmc => "certificate",
                Via::Ssh => "host key",
            };
            add(what, replaces.as_deref(), &key.fingerprint);
        }
        rows
    }

    /// What agreeing to the plan does, as sentences.
    fn actions(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if !self.keys.is_empty() && self.was_read {
            sentences.push("It trusts the new keys.".to_owned());
        } else if !self.keys.is_empty() {
            sentences.push(
                "It logs in over the new keys to read the serial, and trusts them if the machine \
                 is a new one. Compare them with the machine's console first."
                    .to_owned(),
            );
        }
        if let Some(swap) = &self.recorded {
            sentences.push(format!("This swap is on record already. {swap}"));
        } else {
            let waivers = match self.waivers_voided {
                0 => String::new(),
                number => format!(" and {}", count(number, "waiver")),
            };
            sentences.push(format!(
                "It records the swap, which voids the old machine's results{waivers}."
            ));
        }
        if let Some(slot) = &self.came_from {
            sentences.push(format!(
                "The machine comes from {slot}, whose results are void too. Swap {slot} once it \
                 holds a machine again."
            ));
        }
        let InventoryEdit { file, changes, .. } = &self.inventory;
        match &self.inventory.why_by_hand {
            Some(why) => sentences.push(format!("It does not edit {file}, because {why}.")),
            None if changes.is_empty() => {}
            None => sentences.push(format!("It corrects {} in {file}.", self.inventory.keys())),
        }
        if self.was_read {
            sentences.push(format!("It then runs a preflight of {}.", self.device));
        }
        sentences
    }
}

impl InventoryEdit {
    fn keys(&self) -> String {
        list(
            self.changes
                .iter()
                .map(|change| format!("`{}`", change.key)),
        )
    }
}

impl SwapResult {
    pub fn new(plan: SwapPlan, swap: Swap, preflight: Option<Report>, steps: NextSteps) -> Self {
        Self {
            plan,
            swap,
            run: preflight.as_ref().map(|report| report.run.clone()),
            verdict: preflight.as_ref().map(|report| report.verdict),
            preflight,
            retest: steps.retests.first().cloned(),
            steps: [steps.levelling, steps.retests].concat(),
        }
    }

    /// Whether the inventory is still to be edited by hand.
    pub fn awaits_an_edit(&self) -> bool {
        self.plan.inventory.why_by_hand.is_some()
    }

    /// What was done, what the preflight found, and what is left to do.
    pub fn text(&self) -> String {
        let device = &self.plan.device;
        let mut blocks = Vec::new();
        if self.plan.simulated {
            blocks.push(format!("{SIMULATED}\n"));
        }
        blocks.push(hanging("", &self.swap.to_string()) + &self.inventory_text());
        let problems = self.preflight.as_ref().map(problems_only);
        blocks.extend(problems.filter(|problems| !problems.is_empty()));

        let mut text = match &self.preflight {
            Some(Report { verdict, run, .. }) => {
                format!("Preflight of {device}: {verdict}. Run {run}.\n")
            }
            None => String::new(),
        };
        if self.steps.is_empty() {
            text += &format!("Nothing is left to test: {device} is ready.\n");
        } else {
            text += &format!("To make {device} ready, run these in order");
            text += match self.verdict {
                None => ", once it can be read:\n",
                Some(Verdict::Pass) => ":\n",
                Some(_) => ". Before the first test, fix whatever else is listed above:\n",
            };
            text.extend(
                self.steps
                    .iter()
                    .map(|step| format!("  {}\n", printable(step))),
            );
        }
        blocks.push(text);
        blocks.join("\n")
    }

    fn inventory_text(&self) -> String {
        let edit = &self.plan.inventory;
        let file = printable(&edit.file);
        let Some(why) = &edit.why_by_hand else {
            if edit.changes.is_empty() {
                return String::new();
            }
            return format!("Corrected {} in {file}.\n", edit.keys());
        };
        let device = &self.plan.device;
        let mut text = hanging(
            "",
            &format!("{file} was not edited, because {why}. In the entry of {device}, change:"),
        );
        for ValueChange { key, old, new, .. } in &edit.changes {
            text += &printable(&format!("  `{key}` from {old} to {new}"));
            text += "\n";
        }
        text
    }
}
