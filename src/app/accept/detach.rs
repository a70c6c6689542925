//! Hands an acceptance run to a new process that belongs to no terminal.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::sharing;
use crate::store::{Claim, RunFolder};

/// The new process gets about two minutes to claim the run, since it may have to fetch a password.
const START_POLLS: usize = 2500;
const START_POLL: Duration = Duration::from_millis(50);
/// bringup's exit codes for bad input and for its own failure, and nohup's for "not found".
const FAILED_TO_START: [i32; 3] = [2, 4, 127];

/// Starts `bringup runs resume` in the background, and waits until that has claimed the run.
pub(super) async fn detach(context: &JobContext, folder: &RunFolder, claim: Claim) -> Result<()> {
    let cannot_start = |error: io::Error| {
        AppError::Internal(format!(
            "cannot start in the background: {error}; use `bringup runs resume RUN`"
        ))
    };
    let mut child = spawn_resume(context, folder, claim).map_err(cannot_start)?;
    for _ in 0..START_POLLS {
        let exit_status = child.try_wait().map_err(cannot_start)?;
        let exit_code = exit_status.and_then(|status| status.code());
        if exit_code.is_some_and(|code| FAILED_TO_START.contains(&code)) {
            return Err(AppError::Internal(format!(
                "the background run did not start; see {}/stderr.log",
                folder.path().display()
            )));
        }
        if exit_status.is_some() || folder.is_running() {
            break;
        }
        tokio::time::sleep(START_POLL).await;
    }
    Ok(())
}

fn spawn_resume(context: &JobContext, folder: &RunFolder, claim: Claim) -> io::Result<Child> {
    let mut command = Command::new("nohup");
    command
        .arg(std::env::current_exe()?)
        .args(["runs", "resume", &folder.id, "--state"])
        .arg(context.site.state_folder())
        .arg(format!("--timeout={}s", context.timeouts.0.as_secs_f64()));
    if let Some(inventory) = &context.site.inventory_path {
        command.arg("--inventory").arg(inventory);
    }
    if let Some(parallel) = context.parallel {
        command.arg(format!("--parallel={parallel}"));
    }
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(sharing::open_to_append(&folder.path().join("stderr.log"))?)
        .process_group(0);
    // The new process must be able to claim the run.
    drop(claim);
    command.spawn()
}
