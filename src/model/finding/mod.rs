//! Findings, verdicts and reports. Their JSON is a contract with scripts.
//!
//! A check gives a [`Finding`], which has a [`Status`]. A device's findings add up to a
//! [`Verdict`], and a [`Report`] holds those of a whole run, with a [`StageReport`] for each stage
//! of an acceptance run. People add to findings later: a [`Permission`] waives one, and an
//! [`Action`] records what was done about one.

mod annotation;
mod applied_limit;
pub(super) mod detail;
mod paperwork;
mod report;
mod stage;
mod status;

pub use self::annotation::{Action, Approval, ExceptionTerms, Permission, parse_expiry};
pub use self::applied_limit::{AppliedLimit, Reference, SoakTime, cite};
pub use self::detail::{Finding, Judgement, Metric, SkipReason};
pub use self::paperwork::{
    Paperwork, PlaybookOrigin, PlaybookUsed, RecordSignature, RequiredForHandover, RunInRecord,
    SignerRole,
};
pub use self::report::{
    DeviceReport, NoteTopic, RackReport, Report, ReportNote, RunInput, SharedFinding,
};
pub use self::stage::{StageReport, StageTally};
pub use self::status::{Status, Verdict};
