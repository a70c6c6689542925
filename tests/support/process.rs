//! Processes that a test starts: those that have ended, and those that run beside it.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::checks::{assert_contains, wait_at_most};
use super::reports::all_problems;

/// What a process left when it ended.
pub struct Ran {
    /// The exit code, or [`Ran::KILLED`].
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Stands for the exit code of a process that a signal ended.
    pub const KILLED: i32 = -1;

    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Asserts the exit code, and shows what was printed if it is another.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            code,
            "\n{}\n{}",
            self.short_stdout(),
            self.stderr
        );
        self
    }

    /// Asserts that standard output contains `part`.
    #[track_caller]
    pub fn expect_stdout(self, part: &str) -> Self {
        assert_contains(&self.stdout, part);
        self
    }

    /// Asserts that standard error contains `part`.
    #[track_caller]
    pub fn expect_stderr(self, part: &str) -> Self {
        assert_contains(&self.stderr, part);
        self
    }

    /// Standard output, parsed as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Standard output, with a JSON report cut down to its problems.
    fn short_stdout(&self) -> String {
        if self.stdout.starts_with('{') && self.stdout.contains("\"racks\"") {
            return format!("{:#?}", all_problems(&self.json()));
        }
        self.stdout.clone()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(Self::KILLED),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// A process that runs beside the test, and is killed when this value is dropped.
pub struct Daemon(Option<Child>);

impl Daemon {
    /// Starts a command, and discards its standard error.
    pub fn start(command: &mut Command) -> Self {
        Self::spawn(command.stderr(Stdio::null()))
    }

    /// Starts a command whose standard error goes to the file `log`.
    pub fn logging(command: &mut Command, log: &Path) -> Self {
        let log = File::create(log).unwrap();
        Self::spawn(command.stdout(Stdio::piped()).stderr(log))
    }

    fn spawn(command: &mut Command) -> Self {
        match command.spawn() {
            Ok(child) => Self(Some(child)),
            Err(error) => panic!("{command:?}: {error}"),
        }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    /// Waits for the process to end by itself.
    pub fn wait(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    /// Whether the process has ended. This does not wait.
    pub fn has_ended(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    /// Waits for at most `limit`. The process must print little, as its pipe is not read meanwhile.
    #[track_caller]
    pub fn wait_within(mut self, limit: Duration) -> Ran {
        wait_at_most(limit, "the process to end", || self.has_ended());
        self.wait()
    }

    /// Sends a signal, such as `INT`, and waits for the process to end.
    pub fn stop(self, signal: &str) -> Ran {
        let kill = format!("kill -{signal} {}", self.id());
        Ran::of(Command::new("sh").args(["-c", &kill])).expect(0);
        self.wait()
    }

    /// Stops a simulator, and returns its counts of requests, writes, logins and sessions.
    pub fn tally(self) -> Value {
        self.stop("TERM").expect(0).json()["tally"].take()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }
}
