//! Runs a program with a deadline and a limit on its output, and leaves none of it running.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

use crate::model::evidence::CommandEnd;

/// The most that is read of each stream. The readings of a large PDU take a few kilobytes.
const MOST_BYTES: usize = 256 << 10;
/// How long to go on reading after the program has exited. A daemon that it started may hold the
/// pipes open for ever.
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// How a program ended, and what it had printed by then.
pub struct Finished {
    pub end: CommandEnd,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A process group, which is killed when this is dropped.
struct ProcessGroup(Option<u32>);

/// A stream had more than [`MOST_BYTES`], or could not be read to its end.
struct Incomplete(CommandEnd);

/// Runs `command` in a process group of its own, which is killed however this ends, even if the
/// future is dropped. It is an error only if the program cannot be started or waited for.
pub async fn run(command: &mut Command, deadline: Duration) -> io::Result<Finished> {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    let _group = ProcessGroup(child.id());

    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let reading_stdout = read_stream(child.stdout.take(), &mut stdout);
    let reading_stderr = read_stream(child.stderr.take(), &mut stderr);
    let running = async {
        let reading = async { tokio::try_join!(reading_stdout, reading_stderr) };
        tokio::pin!(reading);
        tokio::select! {
            read = &mut reading => match read {
                Ok(_) => child.wait().await.map(end_of),
                Err(Incomplete(end)) => Ok(end),
            },
            status = child.wait() => match timeout(DRAIN_TIME, reading).await {
                Ok(Err(Incomplete(end))) => Ok(end),
                Ok(Ok(_)) | Err(_) => status.map(end_of),
            },
        }
    };
    let end = match timeout(deadline, running).await {
        Ok(end) => end?,
        Err(_) => CommandEnd::TimedOut {
            seconds: deadline.as_secs_f64(),
        },
    };
    Ok(Finished {
        end,
        stdout,
        stderr,
    })
}

/// Appends to `bytes` as it reads, so that they hold the output so far if it is cancelled.
async fn read_stream(
    stream: Option<impl AsyncRead + Unpin>,
    bytes: &mut Vec<u8>,
) -> Result<(), Incomplete> {
    let Some(mut stream) = stream else {
        return Ok(());
    };
    while bytes.len() <= MOST_BYTES {
        match stream.read_buf(bytes).await {
            Ok(0) => return Ok(()),
            Ok(_) => {}
            Err(_) => return Err(Incomplete(CommandEnd::CutOff)),
        }
    }
    Err(Incomplete(CommandEnd::TooLong))
}

/// A program that a signal ended gets the status that a shell would give it.
fn end_of(status: ExitStatus) -> CommandEnd {
    let by_signal = || 128 + status.signal().unwrap_or_default();
    CommandEnd::Exited(status.code().unwrap_or_else(by_signal))
}

impl Drop for ProcessGroup {
    /// The standard library cannot signal a group, but every shell can.
    fn drop(&mut self) {
        let Some(group) = self.0 else {
            return;
        };
        _ = std::process::Command::new("/bin/sh")
            .args(["-c", &format!("kill -KILL -{group}")])
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .status();
    }
}
