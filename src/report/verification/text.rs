//! What `bringup verify` found, as text for a terminal.

use super::result::{Verification, VerificationStep};
use crate::model::finding::{RecordSignature, Status, Verdict};
use crate::model::range::fold;
use crate::model::text::{count, format_time, list, printable};
use crate::report::checklist;
use crate::report::layout::{coloured, hanging, verdict_label};
use crate::report::signing::run_in_words;

/// Without `-v`, the text lists this many differences, and then how many more there are.
const MAX_DIFFERENCES: usize = 20;

impl VerificationStep {
    fn line(&self, title: &str) -> String {
        let status = coloured(self.status, &format!("{:<8}", self.status));
        format!("{title:<13} {status} {}\n", printable(&self.message))
    }
}

impl Verification {
    /// The result as text for a terminal. `verbose` lists every difference.
    pub fn text(&self, verbose: bool) -> String {
        let mut text = String::new();
        for mark in &self.marks {
            text += &coloured(Status::Warn, &printable(mark));
            text.push('\n');
        }
        if !self.marks.is_empty() {
            text.push('\n');
        }

        text += &self.integrity.line("Integrity");
        text += &self.signer.line("Signer");
        for countersignature in self.signatures.iter().skip(1) {
            text += &countersigner_line(countersignature);
        }
        text += &self.judgement.line("Judged again");
        text += &indented_lines(&self.differences, verbose);
        if !self.corrections.is_empty() {
            text += "Rules that have been corrected since the run give these results:\n";
            text += &indented_lines(&self.corrections, verbose);
        }
        if let Some(step) = &self.required_pass {
            text += &step.line("Passed");
        }
        if let Some(step) = &self.required_countersignature {
            text += &step.line("Both parties");
        }

        if let Some(sentence) = self.signed_verdict_sentence() {
            text += &format!("\n{sentence}\n");
        }
        if let Some(sentence) = self.new_verdict_sentence() {
            text += &format!("{sentence}\n");
        }
        text += &self.what_it_shows();
        if !self.exceptions.is_empty() {
            text += "These are excepted, whatever their reading:\n";
            text += &indented_lines(&self.exceptions, verbose);
        }
        if !self.checklist.is_empty() {
            text += &checklist::text(&self.checklist);
        }
        let is_unmet = |required: &Option<VerificationStep>| {
            let status = required.as_ref().map(|step| step.status);
            status.is_some_and(|status| status != Status::Pass)
        };
        text += match self.result {
            Verdict::Pass if is_unmet(&self.required_countersignature) => {
                "The record is authentic, but it does not have both parties' signatures.\n"
            }
            Verdict::Pass if is_unmet(&self.required_pass) => {
                "The record is authentic, but it does not show a pass.\n"
            }
            Verdict::Pass if self.required_pass.is_some() && self.simulated => {
                "The record is authentic, but its pass is SIMULATED: no hardware was tested.\n"
            }
            Verdict::Pass => "The record is authentic.\n",
            Verdict::Incomplete => "The record is intact, but anyone could have signed it.\n",
            Verdict::Fail => "Do not rely on this record.\n",
        };
        text
    }

    /// The runs, what they passed, and for which order. It is empty if they could not be judged.
    fn what_it_shows(&self) -> String {
        let Some(headline) = &self.headline else {
            return String::new();
        };
        let mut text = String::new();
        for run in &self.runs {
            text += &hanging("  ", &run_in_words(run));
        }
        let devices = count(self.device_count, "device");
        let racks = fold(&self.racks);
        text += &hanging(
            "It shows: ",
            &format!("{headline}, for {devices} of {racks}."),
        );

        let mut known = Vec::new();
        for (label, value) in [
            ("number", &self.order.number),
            ("supplier", &self.order.supplier),
            ("customer", &self.order.customer),
        ] {
            known.extend(value.as_ref().map(|value| format!("{label} {value}")));
        }
        if !known.is_empty() {
            text += &hanging("Order: ", &format!("{}.", list(known)));
        }
        text
    }

    /// `None` if the record could not be opened.
    fn signed_verdict_sentence(&self) -> Option<String> {
        let run = printable(self.run.as_ref()?);
        let command = printable(self.command.as_deref().unwrap_or_default());
        let time = format_time(self.signed?);
        let verdict = verdict_label(self.signed_verdict?);
        let version = printable(self.signed_by_version.as_ref()?);
        let (noun, verb) = match self.runs.len() {
            0 | 1 => ("Run", "was"),
            _ => ("Runs", "were"),
        };
        Some(format!(
            "{noun} {run} ({command}) {verb} signed at {time} as {verdict}, by bringup {version}."
        ))
    }

    /// `None` if the evidence could not be judged.
    fn new_verdict_sentence(&self) -> Option<String> {
        let mut verdict = verdict_label(self.verdict?);
        if self.waiver_count > 0 {
            verdict += &format!(", with {}", count(self.waiver_count, "waived finding"));
        }
        Some(format!(
            "This bringup, {}, judges it {verdict}.",
            self.tool_version
        ))
    }
}

fn countersigner_line(signature: &RecordSignature) -> String {
    let key = signature.key.as_deref().unwrap_or_default();
    let time = format_time(signature.signed);
    let message = match &signature.owner {
        Some(owner) => format!("{owner}, {key}, at {time}"),
        None => format!("{key} is not among the signers, so it could be anyone's"),
    };
    VerificationStep::new(signature.status, message).line("Countersigner")
}

fn indented_lines(sentences: &[String], verbose: bool) -> String {
    let limit = if verbose { usize::MAX } else { MAX_DIFFERENCES };

    let mut text = String::new();
    for sentence in sentences.iter().take(limit) {
        text += &hanging("  ", sentence);
    }
    if sentences.len() > limit {
        let omitted = sentences.len() - limit;
        text += &format!("  and {omitted} more; -v lists them\n");
    }
    text
}
