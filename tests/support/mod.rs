//! Runs the binary in a folder of its own.

pub mod booting;
mod ports;
pub mod tls;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use self::ports::reserve_port;

pub const SIMULATED: &str =
    "SIMULATED: these results come from the simulator, and say nothing about hardware.\n\n";

pub const HOSTILE: &str = "=1+1;=2\u{1b}[2J\u{202e}\"'</script><img src=x onerror=alert(1)>{{ 7 }}|`[a](http://x.example) @all\n# b";

fn binary() -> PathBuf {
    std::env::var_os("BRINGUP_BINARY").map_or(env!("CARGO_BIN_EXE_bringup").into(), Into::into)
}

/// A working folder that is also the user's home.
pub struct Site(TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        self.with(Command::new(binary()), line)
    }

    /// After a shell has run `prologue`, such as a `ulimit`.
    pub fn under(&self, prologue: &str, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", &format!("{prologue}; exec \"$0\" \"$@\"")])
            .arg(binary());
        self.with(shell, line)
    }

    fn with(&self, mut command: Command, line: &str) -> Command {
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// Runs with `--format json`, and expects this exit code.
    #[track_caller]
    pub fn json(&self, line: &str, code: i32) -> Value {
        self.run(&format!("{line} --format json"))
            .expect(code)
            .json()
    }

    pub fn spawn(&self, line: &str) -> Daemon {
        Daemon::start(self.command(line).stdout(Stdio::piped()))
    }

    /// Starts `sim serve`, which writes `served.yaml`.
    pub fn serve(&self, arguments: &str) -> Daemon {
        _ = fs::remove_file(self.path("served.yaml"));
        let daemon = self.spawn(&format!(
            "sim serve {arguments} -o served.yaml --format json"
        ));
        wait_until("the simulator to start", || {
            self.path("served.yaml").exists()
        });
        daemon
    }

    /// The writes that each simulated device has been sent.
    pub fn writes(&self) -> Value {
        self.json("sim writes", 0)["writes"].take()
    }

    /// Saves a failed run whose device gave [`HOSTILE`] as its serial and its BIOS version.
    pub fn run_with_hostile_strings(&self) {
        let run = self.json("preflight a-n01 --fault a-n01:old-bios", 1);
        let (path, quoted) = (
            format!(
                ".bringup/sim/runs/{}/evidence/a-n01.bmc.json",
                text(&run["run"])
            ),
            Value::from(HOSTILE).to_string(),
        );
        let version = finding(&run, "a-n01", "firmware.bios")["observed"].to_string();
        self.write(
            &path,
            self.read(&path)
                .replace("\"SIMA-N01\"", &quoted)
                .replace(&version, &quoted),
        );
    }

    /// As the journal names the user.
    pub fn who(&self) -> String {
        text(&self.json("journal", 0)["entries"][0]["who"]).into()
    }

    pub fn sha256(&self, name: &str) -> String {
        let hash = aws_lc_rs::digest::digest(
            &aws_lc_rs::digest::SHA256,
            &fs::read(self.path(name)).unwrap(),
        );
        data_encoding::HEXLOWER.encode(hash.as_ref())
    }

    /// Everything in the state folder, as text.
    pub fn state(&self) -> String {
        fn within(path: &Path) -> String {
            match fs::read_dir(path) {
                Ok(entries) => entries
                    .map(|entry| within(&entry.unwrap().path()))
                    .collect(),
                Err(_) => fs::read_to_string(path).unwrap_or_default(),
            }
        }
        within(&self.path(".bringup"))
    }
}

/// A failed test leaves its folder to be looked at.
impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("kept {}", self.0.path().display());
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        let shown = if self.stdout.starts_with('{') && self.stdout.contains("\"racks\"") {
            format!("{:#?}", all_problems(&self.json()))
        } else {
            self.stdout.clone()
        };
        assert_eq!(self.code, code, "\n{shown}\n{}", self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// A process that ends with the test.
pub struct Daemon(Option<Child>);

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        Self::spawn(command.stderr(Stdio::null()))
    }

    /// Its standard error goes to `log`.
    pub fn logging(command: &mut Command, log: &Path) -> Self {
        Self::spawn(
            command
                .stdout(Stdio::piped())
                .stderr(fs::File::create(log).unwrap()),
        )
    }

    fn spawn(command: &mut Command) -> Self {
        Self(Some(
            command
                .spawn()
                .unwrap_or_else(|error| panic!("{command:?}: {error}")),
        ))
    }

    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn wait(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    /// For one that prints little.
    #[track_caller]
    pub fn wait_within(mut self, time: Duration) -> Ran {
        wait_for(time, "it to end", || self.has_ended());
        self.wait()
    }

    pub fn stop(self, signal: &str) -> Ran {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", self.id())])
                .status()
                .unwrap()
                .success()
        );
        self.wait()
    }

    /// Stops a simulator, and returns what its BMCs saw.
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

#[track_caller]
pub fn wait_until(what: &str, happened: impl FnMut() -> bool) {
    wait_for(Duration::from_secs(120), what, happened);
}

#[track_caller]
fn wait_for(time: Duration, what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + time;
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// Whether it does not pass, and folds under no other.
pub fn is_problem(finding: &Value) -> bool {
    !["pass", "skipped"].contains(&text(&finding["status"])) && finding["cause"].is_null()
}

/// Each as "DEVICE STATUS CHECK".
pub fn all_problems(report: &Value) -> Vec<String> {
    let own = items(&report["devices"])
        .flat_map(|device| items(&device["findings"]).map(|f| (&device["name"], f)));
    let shared = items(&report["findings"]).map(|finding| (&finding["racks"][0], finding));
    let problems = own.chain(shared).filter(|(_, finding)| is_problem(finding));
    problems
        .map(|(place, f)| {
            format!(
                "{} {} {}",
                text(place),
                text(&f["status"]),
                text(&f["check"])
            )
        })
        .collect()
}

/// How a change ended, as "DEVICE STATUS, DEVICE STATUS".
pub fn outcomes(report: &Value) -> String {
    let each = items(&report["devices"])
        .map(|device| format!("{} {}", text(&device["name"]), text(&device["status"])));
    each.collect::<Vec<_>>().join(", ")
}

/// A device's most serious finding for a check.
#[track_caller]
pub fn finding<'a>(report: &'a Value, device: &str, check: &str) -> &'a Value {
    let device = items(&report["devices"])
        .find(|listed| listed["name"] == device)
        .unwrap();
    let rank = |finding: &&Value| {
        ["fail", "unknown", "warn", "waived", "pass", "skipped"]
            .iter()
            .position(|s| finding["status"] == *s)
    };
    items(&device["findings"])
        .filter(|finding| finding["check"] == check)
        .min_by_key(rank)
        .unwrap()
}
