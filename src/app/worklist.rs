//! Makes the work list from the status of the targets. It reaches no device.

use super::error::Result;
use super::site::{Site, Targets};
use super::status::status;
use crate::history::worklist::WorkList;

/// The work that is left on the targets. With an `owner`, it has only that owner's jobs.
pub fn work_list(site: &Site, targets: &Targets, owner: Option<&str>) -> Result<WorkList> {
    let status = status(site, targets)?;
    let mut work = WorkList::new(&status, &|command| site.with_options(command));
    if let Some(owner) = owner {
        work.keep_jobs_of(owner);
    }
    Ok(work)
}
