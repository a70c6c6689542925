//! What `bringup verify` found.

use jiff::Timestamp;
use serde::Serialize;

use super::comparison::Comparison;
use crate::model::SCHEMA;
use crate::model::checklist::ChecklistEntry;
use crate::model::finding::{NoteTopic, RecordSignature, Report, RunInRecord, Status, Verdict};
use crate::model::name::Name;
use crate::model::order::Order;
use crate::report::signing::Headline;
use crate::report::summary::marks;

/// The result of verifying a signed record. Its JSON is a contract.
///
/// It starts with nothing checked. A field stays `None` if verification stops before reaching it.
#[derive(Serialize)]
pub struct Verification {
    /// The version of the JSON format.
    pub schema: u32,
    /// Whether the record can be trusted, which is the worst of the three steps. Whether the
    /// hardware passed is in `verdict`.
    pub result: Verdict,
    /// Whether the signature is valid, and every file has its signed hash.
    pub integrity: VerificationStep,
    /// Whether the signing key is one that the user trusts.
    pub signer: VerificationStep,
    /// Whether judging the raw evidence again gives the signed findings.
    pub judgement: VerificationStep,
    /// Each way in which the new judgement differs from the signed one.
    pub differences: Vec<String>,
    /// Each result that rules corrected since the run make a pass or a warning.
    pub corrections: Vec<String>,
    /// Whether the run passed. It is `None` without `--require-pass`.
    pub required_pass: Option<VerificationStep>,
    /// Whether both parties signed. It is `None` without `--require-countersignature`.
    pub required_countersignature: Option<VerificationStep>,
    /// The id of the signed run, or the ids of several as a list.
    pub run: Option<String>,
    /// The command that made the run, such as `accept`.
    pub command: Option<String>,
    /// The fingerprint of the signing key.
    pub key: Option<String>,
    /// When the record was signed.
    pub signed: Option<Timestamp>,
    /// The run's verdict as it was signed.
    pub signed_verdict: Option<Verdict>,
    /// The version of bringup that signed the record.
    pub signed_by_version: Option<String>,
    /// The run's verdict as this bringup judges the evidence.
    pub verdict: Option<Verdict>,
    /// The version of this bringup.
    pub tool_version: &'static str,
    /// How many findings a waiver covers.
    pub waiver_count: usize,
    /// Each exception in a baseline that covers a finding, with its reason and approver.
    pub exceptions: Vec<String>,
    /// What people had attested when the record was signed, and what they had not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checklist: Vec<ChecklistEntry>,
    /// Whether the run was made on the simulator.
    pub simulated: bool,
    /// Whether the user left checks out of the run.
    pub partial: bool,
    /// Whether the run was signed with other limits than it was made with.
    pub rejudged: bool,
    /// Warnings to show before the results, such as a waiver that has expired since.
    pub marks: Vec<String>,
    /// The signature, and then each countersignature.
    pub signatures: Vec<RecordSignature>,
    /// The verdict in words, with what was passed.
    pub headline: Option<String>,
    /// Whether the evidence shows a pass of a full acceptance, and the record has not failed.
    pub accepted: bool,
    pub order: Order,
    pub racks: Vec<Name>,
    pub device_count: usize,
    /// The runs of a record that has several.
    pub runs: Vec<RunInRecord>,
    /// What had failed since, in runs that the signer had and left out.
    pub later_failures: Vec<String>,
}

/// The result of one step of a verification.
#[derive(Serialize)]
pub struct VerificationStep {
    pub status: Status,
    pub(super) message: String,
}

impl VerificationStep {
    /// A result, with the message that explains it.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    /// The result of a step that was not reached.
    pub fn not_checked() -> Self {
        Self::new(Status::Unknown, "not checked")
    }
}

impl Default for Verification {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            result: Verdict::Incomplete,
            integrity: VerificationStep::not_checked(),
            signer: VerificationStep::not_checked(),
            judgement: VerificationStep::not_checked(),
            differences: Vec::new(),
            corrections: Vec::new(),
            required_pass: None,
            required_countersignature: None,
            run: None,
            command: None,
            key: None,
            signed: None,
            signed_verdict: None,
            signed_by_version: None,
            verdict: None,
            tool_version: env!("CARGO_PKG_VERSION"),
            waiver_count: 0,
            exceptions: Vec::new(),
            checklist: Vec::new(),
            simulated: false,
            partial: false,
            rejudged: false,
            marks: Vec::new(),
            signatures: Vec::new(),
            headline: None,
            accepted: false,
            order: Order::default(),
            racks: Vec::new(),
            device_count: 0,
            runs: Vec::new(),
            later_failures: Vec::new(),
        }
    }
}

impl Verification {
    /// What the exit code reports: `result`, and whatever else was required.
    pub fn outcome(&self) -> Verdict {
        let required = self
            .required_pass
            .iter()
            .chain(&self.required_countersignature);
        Verdict::of(required.map(|step| step.status).chain([self.result.into()]))
    }

    /// Works out `result` from the three steps.
    pub fn conclude(&mut self) {
        let steps = [&self.integrity, &self.signer, &self.judgement];
        self.result = Verdict::of(steps.map(|step| step.status));
    }

    /// Takes the record's signature, and then its countersignatures.
    pub fn set_signatures(&mut self, signatures: Vec<RecordSignature>) {
        self.key = signatures.first().and_then(|first| first.key.clone());
        self.signatures = signatures;
    }

    /// Sums up a comparison. `were_corrected` is whether the rules are newer than the run.
    pub fn set_comparison(&mut self, comparison: Comparison, were_corrected: bool) {
        let (status, message) = if were_corrected && comparison.has_unsigned_problem {
            let message = "today's rules find problems that were not signed. The rules have been \
                           corrected since the run, so the record is not necessarily forged; test \
                           these devices again";
            (Status::Fail, message)
        } else if !comparison.differences.is_empty() {
            let message = "the raw evidence gives other findings than were signed";
            (Status::Fail, message)
        } else if !comparison.corrections.is_empty() {
            let message = "the raw evidence gives the signed findings, but for corrected rules";
            (Status::Pass, message)
        } else {
            (Status::Pass, "the raw evidence gives the signed findings")
        };
        self.judgement = VerificationStep::new(status, message);
        self.differences = comparison.differences;
        self.corrections = comparison.corrections;
    }

    /// Replaces what the manifest claims with what the evidence shows, and adds a reader's caveats.
    pub fn describe_report(&mut self, report: &Report, now: Timestamp) {
        let headline = Headline::of(report);
        self.headline = Some(headline.to_string());
        self.accepted = headline.is_accepted && self.result != Verdict::Fail;
        self.verdict = Some(report.verdict);
        self.simulated = report.simulated;
        self.partial = report.partial;
        self.rejudged = report.rejudged;
        self.marks = marks(report);
        self.racks = report.racks.iter().map(|rack| rack.name.clone()).collect();
        self.device_count = report.devices.len();
        self.order = report.paperwork.order.clone();
        self.checklist = report.paperwork.checklist.clone();
        self.runs = report.paperwork.runs.clone();
        self.later_failures = report.paperwork.later_failures.clone();

        for (place, finding) in report.placed() {
            if finding.status == Status::Waived {
                self.waiver_count += 1;
            }
            if let Some(terms) = finding.exception() {
                let name = terms.name();
                let line = format!("{name}: {} (approved by {})", terms.reason, terms.approver);
                if !self.exceptions.contains(&line) {
                    self.exceptions.push(line);
                }
            }
            if let Some(permission) = &finding.waiver
                && permission.has_expired(now)
            {
                let noun = permission.noun();
                let check = finding.check;
                self.marks.push(format!(
                    "EXPIRED since it was signed: the {noun} of {check} on {place}."
                ));
            }
        }
        for note in &report.notes {
            if note.topic == NoteTopic::NewerChecks {
                self.marks.push(note.text.clone());
            }
        }
    }
}
