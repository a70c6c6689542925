//! How a job talks to the person who started it, without knowing about terminals.

use std::fs::File;

use futures::future::LocalBoxFuture;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::error::Result;
use crate::model::event::Event;

/// Where a job's progress is shown.
pub enum ProgressMode {
    Always,
    /// Only if someone is watching. cron mails whatever a scheduled job prints.
    IfWatched,
    /// Always, and also in this log, for whoever attaches to the run later.
    AlsoLogged(File),
}

/// The person who started a job. `cli` implements this for a terminal.
pub trait Operator {
    /// Shows a remark that is not part of the job's result.
    fn say(&self, text: &str);

    /// Whether the operator has asked for detail.
    fn is_verbose(&self) -> bool;

    /// Whether anyone is there to answer a question.
    fn can_be_asked(&self) -> bool;

    /// Shows a plan, and asks whether to go ahead. False if nobody can be asked.
    fn confirm(&self, plan: String) -> LocalBoxFuture<'_, bool>;

    /// Shows `events` until every sender has been dropped.
    fn show_progress(
        &self,
        events: UnboundedReceiver<Event>,
        mode: ProgressMode,
    ) -> LocalBoxFuture<'_, ()>;

    /// A token that is cancelled when the operator asks the job to stop, as with Ctrl-C.
    fn watch_for_stop(&self) -> Result<CancellationToken>;
}
