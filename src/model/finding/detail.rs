//! One finding: what a check expected, what it saw, and what to do about it.

use serde::Serialize;

use super::annotation::{Action, ExceptionTerms, Permission};
use super::applied_limit::{AppliedLimit, SoakTime};
use super::status::Status;
use crate::model::check::{CheckId, Unwaivable};
use crate::model::location::{Location, Part, PartRef};
use crate::model::name::Name;
use crate::model::reading::{Unread, names_leak_detector};
use crate::model::trial::ATTEMPT_EVIDENCE_PREFIX;
use crate::model::units::{Limit, Quantity};

/// What one check found on one device.
///
/// Reports fold findings with the same message into one line. So whatever differs between devices
/// belongs in `subject` and `observed`, and not in the message.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The check that made it. A preflight check leaves this for the table of checks to fill in.
    pub check: CheckId,
    pub status: Status,
    /// The part of the device that it is about, such as `GPU 3`.
    pub subject: Option<String>,
    /// The parts that it is about, as its evidence names them.
    #[serde(skip)]
    pub parts: Vec<PartRef>,
    /// For a problem, where a person finds those parts. No verdict and no waiver depends on them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    /// What the check wanted. Waivers are compared with this, `subject` and `observed`.
    pub expected: Option<String>,
    /// What the check saw.
    pub observed: Option<String>,
    /// What was found, in words. No rule depends on the wording.
    pub message: String,
    /// What to do about a problem.
    pub remedy: Option<String>,
    /// Where the limit comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The acceptance stage in which it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// The number of the stage's attempt, or boot, that it judges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<usize>,
    /// The check whose problem explains this one. Reports fold this finding under that check's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<CheckId>,
    /// Where in the saved evidence to look: Redfish paths, probe ids, attempts or boots.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    /// What was measured, as numbers. The first is the one that was judged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
    /// For the finding on a soak's length, the time that it really lasted.
    #[serde(skip)]
    pub soaked: Option<SoakTime>,
    /// In drift, the earlier value of something that has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    /// The waiver or the exception that covers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<Box<Permission>>,
    /// Who has been assigned to deal with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// What has been done about it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    /// Why it was skipped, where a rule depends on that.
    #[serde(skip)]
    pub skip_reason: Option<SkipReason>,
    /// Whether it concerns a leak detector, although its check is about something wider.
    #[serde(skip)]
    pub concerns_leak: bool,
    /// Whether a CDU's loss of flow is what it reports, or is the reason for it.
    #[serde(skip)]
    pub is_loss_of_flow: bool,
    /// Whether it is a failure that shows as unknown, because it is folded under another failure.
    #[serde(skip)]
    pub is_folded_failure: bool,
    /// What its evidence gave, if a waiver, an exception or a replaced part has overruled that.
    #[serde(skip)]
    pub overruled: Option<Box<Judgement>>,
}

/// What the evidence alone makes of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub status: Status,
    pub cause: Option<CheckId>,
}

/// Why a check that does apply to a device was not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
pub enum SkipReason {
    /// The user left it out with `--via`, `--only` or `--skip`. This makes the run partial.
    LeftOut,
    /// It compares the device with its neighbours, and the run holds none of them.
    NoPeers,
}

/// A measured value as a number, for scripts and charts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metric {
    pub name: &'static str,
    pub value: f64,
    pub unit: &'static str,
    /// The limits that it was held to.
    #[serde(skip)]
    pub limits: Box<[AppliedLimit]>,
}

impl Finding {
    /// A finding with only a status and a message. The methods below add the rest.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            check: CheckId::UNLABELLED,
            status,
            subject: None,
            parts: Vec::new(),
            locations: Vec::new(),
            expected: None,
            observed: None,
            message: message.into(),
            remedy: None,
            source: None,
            stage: None,
            attempt: None,
            cause: None,
            evidence: Vec::new(),
            metrics: Vec::new(),
            soaked: None,
            was: None,
            waiver: None,
            owner: None,
            actions: Vec::new(),
            skip_reason: None,
            concerns_leak: false,
            is_loss_of_flow: false,
            is_folded_failure: false,
            overruled: None,
        }
    }

    /// A check that passed.
    pub fn pass(message: impl Into<String>) -> Self {
        Self::new(Status::Pass, message)
    }

    /// A check that does not apply. The message says why.
    pub fn skipped(message: impl Into<String>) -> Self {
        Self::new(Status::Skipped, message)
    }

    /// A skipped finding whose reason other rules can act on.
    pub fn skipped_for(reason: SkipReason) -> Self {
        let message = match reason {
            SkipReason::LeftOut => "left out on request",
            SkipReason::NoPeers => "no other node of this run shares its switches",
        };
        Self {
            skip_reason: Some(reason),
            ..Self::skipped(message)
        }
    }

    /// A check that passed, with something that deserves a look.
    pub fn warn(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::problem(Status::Warn, message, remedy)
    }

    /// A check that could not be judged.
    pub fn unknown(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::problem(Status::Unknown, message, remedy)
    }

    /// A check that failed.
    pub fn fail(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::problem(Status::Fail, message, remedy)
    }

    /// A problem whose status is decided by the caller.
    pub fn problem(status: Status, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..Self::new(status, message)
        }
    }

    /// Names the part of the device that it is about.
    pub fn subject(self, subject: impl ToString) -> Self {
        Self {
            subject: Some(subject.to_string()),
            ..self
        }
    }

    /// Adds a part of its own device that it is about, so that reports can say where that is.
    pub fn at(self, part: Part) -> Self {
        self.at_each([part])
    }

    /// Adds any number of parts, as [`Self::at`] does.
    pub fn at_each(mut self, parts: impl IntoIterator<Item = Part>) -> Self {
        for part in parts {
            self.parts.push(PartRef { device: None, part });
        }
        self
    }

    /// Adds a part of a named device, for a finding that belongs to no one device.
    pub fn at_part_of(mut self, device: &Name, part: Part) -> Self {
        let device = Some(device.clone());
        self.parts.push(PartRef { device, part });
        self
    }

    /// Makes a finding of several nodes together say that it is about the same parts on each.
    pub fn at_each_of(mut self, devices: &[&Name]) -> Self {
        let parts = std::mem::take(&mut self.parts);
        let mut parts: Vec<Part> = parts.into_iter().map(|named| named.part).collect();
        if parts.is_empty() {
            parts.push(Part::Device);
        }
        for device in devices {
            for part in &parts {
                self = self.at_part_of(device, part.clone());
            }
        }
        self
    }

    /// Makes it a finding about no part in particular.
    pub fn clear_subject(&mut self) {
        self.subject = None;
        self.parts = Vec::new();
    }

    /// Makes it a finding about the GPU that nvidia-smi lists at `index`.
    pub fn on_gpu(self, index: usize) -> Self {
        self.subject(format!("GPU {index}")).at(Part::Gpu(index))
    }

    /// Makes it a finding about the port and the cable of a rail.
    pub fn on_rail(self, rail: u16) -> Self {
        self.subject(format!("rail {rail}")).at(Part::Rail(rail))
    }

    /// Says what the check wanted.
    pub fn expected(self, expected: impl ToString) -> Self {
        Self {
            expected: Some(expected.to_string()),
            ..self
        }
    }

    /// Says what the check saw.
    pub fn observed(self, observed: impl ToString) -> Self {
        Self {
            observed: Some(observed.to_string()),
            ..self
        }
    }

    /// Adds a record of the saved evidence that it rests on.
    pub fn evidence(mut self, record: impl ToString) -> Self {
        self.evidence.push(record.to_string());
        self
    }

    /// Adds a metric, and makes that quantity the observed value.
    pub fn measured<Q: Quantity>(mut self, name: &'static str, quantity: Q) -> Self {
        let (base_unit, _) = Q::UNITS[0];
        self.metrics.push(Metric {
            name,
            value: quantity.value(),
            unit: base_unit,
            limits: Box::default(),
        });
        self.observed(quantity)
    }

    /// Notes limits that its main value was held to, so that a report can find the worst figure.
    pub fn held_to(mut self, limits: impl IntoIterator<Item = AppliedLimit>) -> Self {
        if let Some(metric) = self.metrics.first_mut() {
            metric.limits = metric.limits.iter().cloned().chain(limits).collect();
        }
        self
    }

    /// Adds a main value and its limit for the signing page, and leaves `observed` as it is.
    pub fn with_figure<Q: Quantity>(self, name: &'static str, figure: Q, limit: &Limit<Q>) -> Self {
        let observed = self.observed.clone();
        let applied = AppliedLimit::absolute(limit, self.source.as_deref());
        Self {
            observed,
            ..self.measured(name, figure).held_to([applied])
        }
    }

    /// The limits that its main value was held to.
    pub fn limits(&self) -> &[AppliedLimit] {
        self.metrics.first().map_or(&[], |metric| &metric.limits)
    }

    /// Marks it as concerning a leak detector, so that it cannot be waived.
    pub fn about_a_leak(self) -> Self {
        Self {
            concerns_leak: true,
            ..self
        }
    }

    /// Marks it as following from a CDU's loss of flow, so that it cannot be waived.
    pub fn about_a_loss_of_flow(self) -> Self {
        Self {
            is_loss_of_flow: true,
            ..self
        }
    }

    /// Why nobody may waive it, if that is so.
    pub fn unwaivable(&self) -> Option<Unwaivable> {
        // An item's id may speak of a leak, but the item is no detector.
        if self.check.unwaivable() == Some(Unwaivable::Checklist) {
            return Some(Unwaivable::Checklist);
        }
        let follows_from_leak = self.cause.and_then(CheckId::unwaivable) == Some(Unwaivable::Leak);
        // A subject is a name that a device or the site gave, and is not our wording. Some BMCs
        // list leak detectors among their boards, and a site may have its own command to read them.
        let part_is_leak_detector = self.subject.as_deref().is_some_and(names_leak_detector);
        if self.concerns_leak || follows_from_leak || part_is_leak_detector {
            return Some(Unwaivable::Leak);
        }
        let follows_from_flow =
            self.cause.and_then(CheckId::unwaivable) == Some(Unwaivable::NoFlow);
        if self.is_loss_of_flow || follows_from_flow {
            return Some(Unwaivable::NoFlow);
        }
        self.check.unwaivable()
    }

    /// Whether it is about a leak, or quotes a device that speaks of one.
    pub fn mentions_a_leak(&self) -> bool {
        let mut quoted = self.observed.iter().chain(&self.evidence);
        self.unwaivable() == Some(Unwaivable::Leak) || quoted.any(|text| names_leak_detector(text))
    }

    /// Waives it under a baseline's exception.
    pub fn except(&mut self, terms: ExceptionTerms) {
        self.overrule(Status::Waived, None);
        self.waiver = Some(Permission::Exception(terms).into());
    }

    /// The exception that covers it.
    pub fn exception(&self) -> Option<&ExceptionTerms> {
        match self.waiver.as_deref()? {
            Permission::Exception(terms) => Some(terms),
            Permission::Waiver(_) => None,
        }
    }

    /// Takes it out from under its cause, with the status that it has by itself.
    pub fn unfold(&mut self) {
        self.cause = None;
        if std::mem::take(&mut self.is_folded_failure) {
            self.status = Status::Fail;
        }
    }

    /// Whether it is a problem that a waiver could cover.
    pub fn can_be_waived(&self) -> bool {
        self.status >= Status::Warn && self.unwaivable().is_none()
    }

    /// Gives it another status and cause than its evidence does, and remembers those.
    pub fn overrule(&mut self, status: Status, cause: Option<CheckId>) {
        self.overruled = Some(Box::new(self.as_judged()));
        self.status = status;
        self.cause = cause;
    }

    /// Its status and cause before any waiver, exception or replaced part.
    pub fn as_judged(&self) -> Judgement {
        let own = Judgement {
            status: self.status,
            cause: self.cause,
        };
        self.overruled.as_deref().copied().unwrap_or(own)
    }

    /// Whether it no longer holds, because a part has been replaced since.
    pub fn is_void(&self) -> bool {
        self.overruled.is_some() && self.status != Status::Waived
    }

    /// The stage of the acceptance test that made it. A preflight check means the same in any
    /// stage, and so has none.
    pub fn test_stage(&self) -> Option<&String> {
        if self.check.is_preflight() {
            None
        } else {
            self.stage.as_ref()
        }
    }

    /// The numbers of the attempts that it rests on.
    pub fn attempts(&self) -> Vec<usize> {
        let mut numbers = Vec::from_iter(self.attempt);
        for record in &self.evidence {
            if let Some(digits) = record.strip_prefix(ATTEMPT_EVIDENCE_PREFIX)
                && let Ok(number) = digits.parse()
            {
                numbers.push(number);
            }
        }
        numbers
    }

    /// The value that was judged, if it measured one.
    pub fn main_value(&self) -> Option<f64> {
        self.metrics.first().map(|metric| metric.value)
    }

    /// Makes a judged figure unknown, because its limit is for something else.
    pub fn not_comparable(mut self, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        for metric in &mut self.metrics {
            metric.limits = Box::default();
        }
        Self {
            check: self.check,
            observed: self.observed,
            metrics: self.metrics,
            ..Self::unknown(message, remedy)
        }
    }

    /// Labels it with the check that made it.
    pub fn with_check(self, check: CheckId) -> Self {
        Self { check, ..self }
    }

    /// Sets or clears the check that explains it, whatever its status.
    pub fn with_cause(self, cause: Option<CheckId>) -> Self {
        Self { cause, ..self }
    }

    /// Folds a problem under a check or family, if that turns out to have failed on the same
    /// device.
    pub fn explained_by(self, check: CheckId) -> Self {
        let cause = self.status.is_problem().then_some(check);
        self.with_cause(cause)
    }
}

/// What could not be read is unknown.
impl From<Unread> for Finding {
    fn from(unread: Unread) -> Self {
        let remedy = unread
            .remedy
            .unwrap_or_else(|| "run again; if it stays, read the saved evidence".into());
        Self {
            cause: unread.cause.map(|cause| cause.check()),
            concerns_leak: unread.concerns_leak,
            ..Self::unknown(unread.why, remedy)
        }
    }
}
