//! Decides from what came back how a BMC received a write: whether the write was accepted, had no
//! effect, or may have had one.

use serde_json::Value;

use super::answer::{Answer, path_of};
use super::no_answer::NoAnswer;
use crate::model::json::Walk;
use crate::plan::journal::Reception;

/// What came of trying to send a write.
pub enum WriteResult {
    /// The BMC answered, with any status.
    Answered(Answer),
    /// No answer came. Depending on the reason, the write may still have reached the BMC.
    Unanswered(NoAnswer),
    /// The login failed for this reason, so the write was never made.
    LoginFailed(String),
}

impl WriteResult {
    /// The BMC's answer, if there was one.
    pub fn answer(&self) -> Option<&Answer> {
        match self {
            Self::Answered(answer) => Some(answer),
            Self::Unanswered(_) | Self::LoginFailed(_) => None,
        }
    }

    /// The HTTP status of the BMC's answer, if there was one.
    pub fn status(&self) -> Option<u16> {
        Some(self.answer()?.status)
    }

    /// How the BMC received the write to `path`. `bmc_message` is the BMC's own explanation,
    /// already free of secrets, which is quoted if the write did not succeed.
    pub fn into_reception(self, path: &str, bmc_message: Option<String>) -> Reception {
        match self {
            Self::Answered(answer) => reception_of_answer(&answer, path, bmc_message),
            Self::Unanswered(no_answer) => reception_without_answer(&no_answer),
            Self::LoginFailed(detail) => Reception::Rejected(detail),
        }
    }
}

/// Only the status counts, and not the body, because iLO reports success inside an `error`.
fn reception_of_answer(answer: &Answer, path: &str, bmc_message: Option<String>) -> Reception {
    let description = match bmc_message {
        Some(message) => format!("{}: {message}", answer.summary(path)),
        None => answer.summary(path),
    };
    match answer.status {
        200..300 => Reception::Accepted {
            task: task_path(answer),
        },
        // "See Other": the write was carried out, and its result is elsewhere.
        303 => Reception::Accepted { task: None },
        // "Not Implemented" is the only server error which shows that nothing was done.
        501 => Reception::Rejected(description),
        500.. => Reception::Error(description),
        _ => Reception::Rejected(description),
    }
}

fn reception_without_answer(no_answer: &NoAnswer) -> Reception {
    match no_answer {
        NoAnswer::TimedOut(_) | NoAnswer::Broken(_) | NoAnswer::Refused(_) => {
            Reception::Unanswered(no_answer.to_string())
        }
        NoAnswer::Unreachable(_) | NoAnswer::Untrusted(_) | NoAnswer::Handshake(_) => {
            Reception::Rejected(format!("it could not be sent: {no_answer}"))
        }
    }
}

/// Where the progress of an accepted write can be followed: at the task itself if the body names
/// one, and otherwise at the task monitor or job in the `Location` header.
fn task_path(answer: &Answer) -> Option<String> {
    if let Some(link) = find_task_link(&answer.body) {
        return path_of(link);
    }
    let location = answer.location.as_deref()?;
    let lowercase = location.to_lowercase();
    if lowercase.contains("task") || lowercase.contains("job") {
        path_of(location)
    } else {
        None
    }
}

/// The first string anywhere in `value` that is a link to a task, and not to a task's monitor.
fn find_task_link(value: &Value) -> Option<&str> {
    if let Some(text) = value.as_str()
        && text.starts_with("/redfish/")
        && text.contains("/Tasks/")
        && !text.contains("Monitor")
    {
        return Some(text);
    }
    value.children().find_map(find_task_link)
}
