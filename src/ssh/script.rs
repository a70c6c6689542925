//! Runs a list of commands in one remote shell, each under its own deadline.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use tokio::time::{Instant, timeout, timeout_at};

use super::dial::Connection;
use super::frames::Frames;
use crate::model::evidence::{CommandEnd, CommandOutput, Failure, FailureKind, Hop, REDACTED};
use crate::model::shell::quote;
use crate::model::text::excerpt;

/// `lspci -vvv` on a DGX prints about 1 MiB.
const LARGEST_OUTPUT: usize = 16 << 20;
const KEPT_OF_ENDLESS: usize = 4096;

/// When its input closes, a watchdog ends the session's process group. The shell leads that, or nothing is ended.
/// With the subshell inside the `eval`, a probe's last program needs no fork of its own.
const PROBES: &str = r#"exec 3<&0
{ read -r _; trap '' TERM; kill -TERM -$$; sleep 5; kill -KILL -$$; } <&3 >/dev/null 2>&1 &
exec 3<&-; watchdog=$!; trap 'kill $watchdog' EXIT
probe() { command eval "(shift; $1
)" </dev/null; end $?; }"#;

const COMMANDS: &str = r#"limit=; if timeout -k 5 5 true >/dev/null 2>&1; then limit='timeout -k 5 LIMIT'; fi
probe() { $limit sh -c "$1" </dev/null; end $?; }"#;

#[derive(Clone)]
pub struct Job<'a> {
    pub id: String,
    pub command: &'a str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// Our own, which only read. They start no program but their own, and end as soon as we walk away.
    Probes,
    /// Each has a shell to itself, and may run to its deadline whatever becomes of the connection.
    Commands,
}

pub struct Script<'a> {
    pub jobs: Vec<Job<'a>>,
    pub kind: Kind,
    pub sudo: bool,
    pub deadline: Duration,
}

struct Shell {
    channel: Channel<Msg>,
    stdout: Frames,
    stderr: Frames,
}

impl Script<'_> {
    /// A failure means that none of it ran. `Busy` means that the host gave no further channel.
    pub async fn run(
        &self,
        connection: &Connection,
    ) -> Result<Vec<(String, CommandOutput)>, Failure> {
        self.run_while(connection, |_, _| true).await
    }

    /// `goes_on` is asked before each job, with its number and whether an earlier one has left the shell stuck.
    pub async fn run_while(
        &self,
        connection: &Connection,
        goes_on: impl Fn(usize, bool) -> bool,
    ) -> Result<Vec<(String, CommandOutput)>, Failure> {
        let mut shell = self.start(connection).await?;
        let mut outputs = Vec::new();
        let mut stuck: Option<CommandEnd> = None;
        for (number, job) in self.jobs.iter().enumerate() {
            if !goes_on(number, stuck.is_some()) {
                break;
            }
            let (at, started) = (Timestamp::now(), Instant::now());
            let (end, stdout, stderr) = match &stuck {
                Some(end) => (end.clone(), String::new(), String::new()),
                None => shell.next(self.deadline).await,
            };
            stuck = match &end {
                CommandEnd::Exited(_) => None,
                CommandEnd::TimedOut { .. } | CommandEnd::TooLong => {
                    Some(CommandEnd::HeldUpBy(job.id.clone()))
                }
                CommandEnd::CutOff | CommandEnd::HeldUpBy(_) => Some(end.clone()),
            };
            tracing::debug!("{}: {end:?}", job.id);
            let (command, millis) = (job.command.into(), started.elapsed().as_millis() as u64);
            let output = CommandOutput {
                command,
                at,
                millis,
                end,
                stdout: scrub(&stdout),
                stderr: scrub(&stderr),
            };
            outputs.push((job.id.clone(), output));
        }
        _ = timeout(Duration::from_secs(1), shell.channel.close()).await;
        Ok(outputs)
    }

    async fn start(&self, connection: &Connection) -> Result<Shell, Failure> {
        let failure = |trouble, detail: String| Failure::new(Hop::Host, trouble, detail);
        let mut random = [0; 12];
        aws_lc_rs::rand::fill(&mut random)
            .map_err(|_| failure(FailureKind::Lost, "no random numbers".into()))?;
        let mark = data_encoding::HEXLOWER.encode(&random);
        // The script goes in on stdin, so it reads the same under any login shell.
        let open = async {
            let channel = connection.handle.channel_open_session().await?;
            channel.exec(false, "exec sh -s").await?;
            channel.data_bytes(self.text(&mark)).await.and(Ok(channel))
        };
        let channel = match timeout(self.deadline, open).await {
            Ok(Ok(channel)) => channel,
            Ok(Err(error @ russh::Error::ChannelOpenFailure(_))) => {
                return Err(failure(FailureKind::Busy, error.to_string()));
            }
            Ok(Err(error)) => return Err(failure(FailureKind::Lost, error.to_string())),
            Err(_) => {
                return Err(failure(
                    FailureKind::Lost,
                    format!("no shell in {} s", self.deadline.as_secs_f64()),
                ));
            }
        };
        let mut shell = Shell {
            channel,
            stdout: Frames::new(&mark),
            stderr: Frames::new(&mark),
        };
        // The first piece is whatever the login itself printed.
        match shell.next(self.deadline).await {
            (CommandEnd::Exited(_), ..) => Ok(shell),
            (_, stdout, stderr) => {
                let said = excerpt(&scrub(&format!("{stdout} {stderr}")));
                Err(failure(
                    FailureKind::Handshake,
                    format!("the login gave no shell; it printed: {said}"),
                ))
            }
        }
    }

    /// The braces make the shell read all of it before it runs any, which leaves its input free.
    fn text(&self, mark: &str) -> String {
        let sudo = if self.sudo { "sudo -n" } else { "" };
        let runner = match self.kind {
            Kind::Probes => PROBES.into(),
            // Our own deadline comes first. This one only clears up what we walked away from.
            Kind::Commands => COMMANDS.replace("LIMIT", &(self.deadline.as_secs() + 5).to_string()),
        };
        let jobs: String = self
            .jobs
            .iter()
            .map(|job| format!("probe {}\n", quote(job.command)))
            .collect();
        format!(
            r#"{{ PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin:/usr/local/cuda/bin LC_ALL=C SUDO='{sudo}'
export PATH LC_ALL SUDO
[ ! -O / ] || SUDO=
mark={mark}
end() {{ printf '\n%s %s\n' "$mark" "$1"; printf '\n%s\n' "$mark" >&2; }}
{runner}
end 0
{jobs}exit; }} # end
"#
        )
    }
}

impl Shell {
    /// How the next command ended, and its two streams.
    async fn next(&mut self, deadline: Duration) -> (CommandEnd, String, String) {
        let until = Instant::now() + deadline;
        let end = loop {
            if let Some(frame) = self
                .stdout
                .closed
                .front()
                .filter(|_| !self.stderr.closed.is_empty())
            {
                break frame
                    .note
                    .parse()
                    .map_or(CommandEnd::CutOff, CommandEnd::Exited);
            }
            if self.stdout.size() + self.stderr.size() > LARGEST_OUTPUT {
                let start =
                    |frames: &mut Frames| frames.take().chars().take(KEPT_OF_ENDLESS).collect();
                return (
                    CommandEnd::TooLong,
                    start(&mut self.stdout),
                    start(&mut self.stderr),
                );
            }
            match timeout_at(until, self.channel.wait()).await {
                Ok(Some(ChannelMsg::Data { data })) => self.stdout.push(&data),
                Ok(Some(ChannelMsg::ExtendedData { data, .. })) => self.stderr.push(&data),
                Ok(Some(ChannelMsg::Close) | None) => break CommandEnd::CutOff,
                Ok(Some(_)) => {}
                Err(_) => {
                    break CommandEnd::TimedOut {
                        seconds: deadline.as_secs_f64(),
                    };
                }
            }
        };
        (end, self.stdout.take(), self.stderr.take())
    }
}

/// Kernel command lines and mount options sometimes carry credentials.
fn scrub(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?i)((?:password|passwd|secret|token)=)(?:"[^"\n]*"|'[^'\n]*'|[^\s,;]+)|((?:://|iscsi:)[\w.-]+:)[^\s/@]+(@)"#;
        Regex::new(pattern).expect("the pattern is fixed")
    });
    SECRET
        .replace_all(text, format!("${{1}}${{2}}{REDACTED}${{3}}"))
        .into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn credentials_in_output_are_not_kept() {
        assert_eq!(
            super::scrub(r#"password="a b" netroot=iscsi:bob:c@h"#),
            "password=[redacted] netroot=iscsi:bob:[redacted]@h"
        );
        assert_eq!(
            super::scrub("ro rd.iscsi.password=abc url=https://ops:xyz@boot.example/a,secret=k,rw"),
            "ro rd.iscsi.password=[redacted] url=https://ops:[redacted]@boot.example/a,secret=[redacted],rw"
        );
    }
}
