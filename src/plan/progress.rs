//! How far a device has come towards a goal.

use super::outcome::ChangeOutcome;

/// What one look at a device says about a goal.
///
/// The text in `Idle`, `Underway` and `Begun` says what the device shows, such as "it is still On".
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// The goal is reached. There is a remark if the result is not quite what was asked for.
    Done(Option<String>),
    /// Nothing is happening. Before a write, this means that the write may be sent.
    Idle(String),
    /// The device is busy, and must be waited for.
    Underway(String),
    /// The device is busy in a way that shows that the write took effect. The journal records this,
    /// because a later look may no longer show it.
    Begun(String),
    /// The goal will not be reached, and the device ends with this outcome.
    Stopped(ChangeOutcome),
}

impl Progress {
    /// The goal is reached, with no remark.
    pub const DONE: Self = Self::Done(None);

    /// `DONE` if `is_done`, and otherwise `Idle` with the text given.
    pub fn done_if(is_done: bool, otherwise: impl Into<String>) -> Self {
        if is_done {
            Self::DONE
        } else {
            Self::Idle(otherwise.into())
        }
    }
}
