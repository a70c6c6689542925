//! Runs NVIDIA's `nvidia-bug-report.sh` on a host, through `bug_report.sh`, and fetches its report.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use super::change::ask_host;
use super::shared::Engine;
use crate::config::device::Device;
use crate::facts::host::dmi;
use crate::model::event::Event;
use crate::model::evidence::Via;
use crate::model::name::Role;
use crate::model::text::excerpt;
use crate::model::units::Seconds;
use crate::plan::collection::{CollectedFile, CollectionItem, KnownMachine, Method, Offer};
use crate::plan::{ChangeOutcome, ChangeStatus, HostQuestions};
use crate::ssh::{Fetch, Fetched};

const SCRIPT: &str = include_str!("bug_report.sh");
const MARKER: &str = "bringup-result\n";
const PROGRAM: &str = "nvidia-bug-report.sh";

/// A report of eight GPUs is a few megabytes, and more with a long journal.
const LARGEST_MIB: u64 = 512;
/// How long the script may run, in multiples of `--timeout`. It usually takes a few minutes.
const RUN_TIMEOUTS: u32 = 20;
/// How long the copy to this machine may take, likewise.
const COPY_TIMEOUTS: u32 = 40;

/// The exit statuses of `bug_report.sh`.
const NOT_INSTALLED: u32 = 10;
const UNTRUSTED: u32 = 11;
const NO_ROOT: u32 = 12;
const TIMED_OUT: u32 = 13;
const TOO_LARGE: u32 = 14;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Collects the bug report of one host.
pub struct BugReporter<'a> {
    pub engine: &'a Engine,
    pub device: &'a Device,
    /// The machine that the bundle is about.
    pub machine: &'a KnownMachine,
    /// Whether to leave out, from the start, the queries that may hang.
    pub safe_mode: bool,
    /// How long the script may run. None leaves that to `--timeout`.
    pub wait: Option<Duration>,
}

impl BugReporter<'_> {
    /// Looks at the host, and says what would be run on it.
    pub async fn plan(&self) -> Offer {
        let mut item = CollectionItem::new("nvidia-bug-report", "NVIDIA's bug report");
        if self.device.role != Role::Compute {
            return Offer::absent(
                item,
                "only a compute node has one",
                "leave out --bug-report",
            );
        }
        if self.device.ssh.is_none() {
            return Offer::absent(item, "the inventory gives no ssh address", "add it");
        }
        match self.look(&mut item).await {
            Ok(true) => Offer::Items(vec![item]),
            Ok(false) => Offer::absent(
                item,
                format!("the host has no {PROGRAM} in its system's folders"),
                "install NVIDIA's driver utilities, which have it",
            ),
            Err(outcome) => Offer::Items(vec![item.ended(outcome)]),
        }
    }

    /// Fills in the plan. False if the host does not have the script.
    async fn look(&self, item: &mut CollectionItem) -> Result<bool, ChangeOutcome> {
        item.notes.extend(self.check_identity().await?);
        let mut path = Vec::new();
        let deadline = self.engine.timeouts.request();
        let fetched = self.fetch("look", "", deadline, &mut path).await?;
        if fetched.status == NOT_INSTALLED {
            return Ok(false);
        }
        self.check_status(&fetched)?;

        let path = excerpt(&String::from_utf8_lossy(&path));
        let option = if self.safe_mode { " --safe-mode" } else { "" };
        item.request = Some(format!("$ {path}{option}"));
        item.method = Method::BugReport;
        let mut note = format!("it runs as root, for up to {}", self.limit_in_words());
        if !self.safe_mode {
            note += "; if it hangs, it is run once more with --safe-mode";
        }
        item.notes.push(note);
        Ok(true)
    }

    /// Runs the script, and saves its report in `folder`. What a run that fails or hangs has
    /// written is kept too, since NVIDIA can often use it.
    pub async fn collect(&self, item: &mut CollectionItem, folder: &Path) {
        let collected = self.run_with_fallback(item, folder).await;
        item.outcome = collected.err().unwrap_or(ChangeStatus::Done.into());
    }

    async fn run_with_fallback(
        &self,
        item: &mut CollectionItem,
        folder: &Path,
    ) -> Result<(), ChangeOutcome> {
        // The operator may have taken a long time to answer.
        self.check_identity().await?;
        let first = self.run(self.safe_mode, item, folder).await?;
        if first.status == TIMED_OUT && !self.safe_mode {
            let second = self.run(true, item, folder).await;
            let note = match second.and_then(|second| self.check_status(&second)) {
                Ok(()) => "with --safe-mode it finished".to_owned(),
                Err(outcome) => format!("with --safe-mode: {}", outcome.reason()),
            };
            item.remarks.push(note);
        }
        self.check_status(&first)?;
        if item.files.is_empty() {
            return Err(ChangeOutcome::failed(
                format!("{PROGRAM} wrote no report"),
                "run it by hand on the host, and read what it says",
            ));
        }
        Ok(())
    }

    /// Runs the script once, and adds whatever it wrote to the item's files.
    async fn run(
        &self,
        safe_mode: bool,
        item: &mut CollectionItem,
        folder: &Path,
    ) -> Result<Fetched, ChangeOutcome> {
        let (option, stem) = if safe_mode {
            (" --safe-mode", "nvidia-bug-report-safe-mode")
        } else {
            ("", "nvidia-bug-report")
        };
        self.engine.emit(Event::Changing {
            device: self.device.name.clone(),
            text: format!("running {PROGRAM}{option}"),
            is_milestone: true,
        });
        let unwritable = |error| {
            let why = format!("it cannot be saved here: {error}");
            ChangeOutcome::failed(why, "free some space, or give -o another folder")
        };
        let path = folder.join(stem);
        let mut file = File::create_new(&path).map_err(unwritable)?;
        let arguments = format!("{} {LARGEST_MIB}{option}", self.limit().as_secs());
        let deadline = self.limit() + self.engine.timeouts.0 * COPY_TIMEOUTS;
        let fetched = self.fetch("run", &arguments, deadline, &mut file).await?;

        let size = file.metadata().map_err(unwritable)?.len();
        if size > 0 {
            let mut magic = [0; 2];
            file.read_at(&mut magic, 0).map_err(unwritable)?;
            let suffix = if magic == GZIP_MAGIC { ".gz" } else { "" };
            let name = format!("{stem}.log{suffix}");
            item.files.push(CollectedFile { name, size, path });
        }
        Ok(fetched)
    }

    /// Runs `bug_report.sh` on a connection of its own.
    async fn fetch(
        &self,
        mode: &str,
        arguments: &str,
        deadline: Duration,
        sink: &mut impl Write,
    ) -> Result<Fetched, ChangeOutcome> {
        let unknown = |why: String| ChangeOutcome::unknown(why, "run the command again");
        let Some(access) = &self.device.ssh else {
            return Err(unknown("the inventory gives no ssh address".into()));
        };
        let connecting = Box::pin(self.engine.dialler.connect(access, &self.device.route));
        let connection = self.engine.unless_stopped(Via::Ssh, connecting).await?;
        let sudo = if access.sudo { "sudo" } else { "no-sudo" };
        let fetch = Fetch {
            command: &format!("exec /bin/sh -s bug-report {mode} {sudo} {arguments}"),
            script: SCRIPT,
            marker: MARKER,
            limit: LARGEST_MIB << 20,
        };
        let fetching = tokio::time::timeout(deadline, fetch.run(&connection, sink));
        let result = self.engine.unless_interrupted(fetching).await;
        connection.close().await;
        match result {
            None => Err(ChangeOutcome::interrupted()),
            Some(Err(_)) => Err(unknown("the host did not answer in time".into())),
            Some(Ok(fetched)) => fetched.map_err(unknown),
        }
    }

    /// Refuses a host that is not the bundle's machine. Gives a note if that cannot be told.
    async fn check_identity(&self) -> Result<Option<String>, ChangeOutcome> {
        let questions = HostQuestions::from_probes(vec![&dmi::SERIAL]);
        let Some(host) = ask_host(self.engine, self.device, &questions).await else {
            return self.machine.check_host(None);
        };
        if let Some(failure) = host.evidence.failure {
            return Err(failure.into());
        }
        let serial = host.facts.and_then(|facts| facts.serial);
        self.machine.check_host(serial.ok().flatten().as_deref())
    }

    /// What an exit status of `bug_report.sh` means, unless it is success.
    fn check_status(&self, fetched: &Fetched) -> Result<(), ChangeOutcome> {
        let detail = &fetched.last_error;
        let has_sudo = self.device.ssh.as_ref().is_some_and(|access| access.sudo);
        Err(match fetched.status {
            0 => return Ok(()),
            UNTRUSTED => ChangeOutcome::refused(
                format!("{PROGRAM} would run as root, and someone else can change {detail}"),
                "make root its owner, and let nobody else write to it",
            ),
            NO_ROOT if !has_sudo => ChangeOutcome::refused(
                format!("{PROGRAM} needs root, and the inventory does not allow sudo"),
                "set `sudo: true` under `ssh`, or log in as root",
            ),
            NO_ROOT => ChangeOutcome::refused(
                format!("{PROGRAM} needs root, and sudo does not run it without a password"),
                format!("allow it in sudoers: USER ALL=(root) NOPASSWD: {detail}"),
            ),
            TIMED_OUT => ChangeOutcome::unknown(
                format!(
                    "{PROGRAM} did not finish in {}, and may have left a process on the host",
                    self.limit_in_words()
                ),
                "a GPU may be hung, so send what there is; if the host is only slow, raise --wait",
            ),
            TOO_LARGE => ChangeOutcome::unknown(
                format!("the report was cut off at {LARGEST_MIB} MiB"),
                "run it by hand on the host if the vendor needs the rest",
            ),
            _ => ChangeOutcome::failed(
                format!("{PROGRAM} failed: {detail}"),
                "run it by hand on the host, and read what it says",
            ),
        })
    }

    /// To `timeout`, 0 s means no limit.
    fn limit(&self) -> Duration {
        let limit = self.wait.unwrap_or(self.engine.timeouts.0 * RUN_TIMEOUTS);
        Duration::from_secs(limit.as_secs().max(1))
    }

    fn limit_in_words(&self) -> String {
        Seconds(self.limit().as_secs_f64()).in_words()
    }
}
