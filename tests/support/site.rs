//! A temporary folder in which a test runs the binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use aws_lc_rs::digest::{SHA256, digest};
use flate2::read::GzDecoder;
use serde_json::Value;
use tempfile::TempDir;

use super::checks::{assert_contains, wait_until};
use super::process::{Daemon, Ran};
use super::reports::{finding, run_folder, text};

/// The banner that opens every simulated result.
pub const SIMULATED: &str =
    "SIMULATED: these results come from the simulator, and say nothing about hardware.\n\n";

/// Text that means something to a spreadsheet, a terminal, HTML, a template and Markdown.
pub const HOSTILE: &str = "=1+1;=2\u{1b}[2J\u{202e}\"'</script><img src=x onerror=alert(1)>\
                           {{ 7 }}|`[a](http://x.example) @all\n# b";

/// The binary under test: the one that `BRINGUP_BINARY` names, or else the one that Cargo built.
fn binary() -> PathBuf {
    match std::env::var_os("BRINGUP_BINARY") {
        Some(path) => path.into(),
        None => env!("CARGO_BIN_EXE_bringup").into(),
    }
}

/// A temporary working folder, which is also the user's home.
///
/// With no inventory in it, bringup uses its built-in simulated GB200 pilot.
pub struct Site(TempDir);

impl Site {
    /// Makes an empty folder.
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The full path of a file in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and makes the folders that lead to it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Reads a text file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces the file `NAME.gz` with `NAME`, as `gunzip` does.
    pub fn gunzip(&self, name: &str) -> &Self {
        let packed = self.path(&format!("{name}.gz"));
        self.write(name, unpacked(&packed));
        fs::remove_file(packed).unwrap();
        self
    }

    /// Reads a JSON file.
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Whether a file exists and contains `part`.
    pub fn file_contains(&self, name: &str, part: &str) -> bool {
        fs::read_to_string(self.path(name)).is_ok_and(|contents| contents.contains(part))
    }

    /// Replaces every `from` in a file. There must be one, or the test would test nothing.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        let contents = self.read(name);
        assert_contains(&contents, from);
        self.write(name, contents.replace(from, to))
    }

    /// A bringup command that has not been started. `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        self.isolate(Command::new(binary()), line)
    }

    /// A bringup command that starts after a shell has run `prologue`, such as a `ulimit`.
    pub fn under(&self, prologue: &str, line: &str) -> Command {
        let script = format!("{prologue}; exec \"$0\" \"$@\"");
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).arg(binary());
        self.isolate(shell, line)
    }

    /// Adds the arguments, and keeps the developer's own settings from the command.
    fn isolate(&self, mut command: Command, line: &str) -> Command {
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    /// Runs bringup to its end.
    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// Runs bringup with `--format json`, expects this exit code, and returns what it printed.
    #[track_caller]
    pub fn json(&self, line: &str, code: i32) -> Value {
        self.run(&format!("{line} --format json"))
            .expect(code)
            .json()
    }

    /// Starts bringup, and leaves it running.
    pub fn spawn(&self, line: &str) -> Daemon {
        Daemon::start(self.command(line).stdout(Stdio::piped()))
    }

    /// Starts `sim serve`, and waits until it has written its inventory to `served.yaml`.
    pub fn serve(&self, arguments: &str) -> Daemon {
        let inventory = self.path("served.yaml");
        _ = fs::remove_file(&inventory);
        let simulator = self.spawn(&format!(
            "sim serve {arguments} -o served.yaml --format json"
        ));
        wait_until("the simulator to start", || inventory.exists());
        simulator
    }

    /// The address of the first BMC in `served.yaml`.
    pub fn served_bmc_address(&self) -> String {
        let listed = self.json("-i served.yaml inventory list", 0);
        text(&listed["devices"][0]["bmc"]["address"]).into()
    }

    /// The writes that each simulated device has been sent, by the device's name.
    pub fn writes(&self) -> Value {
        self.json("sim writes", 0)["writes"].take()
    }

    /// Saves a failed run whose device gave [`HOSTILE`] as its serial and its BIOS version.
    pub fn run_with_hostile_strings(&self) {
        let report = self.json("preflight a-n01 --fault a-n01:old-bios", 1);
        let evidence = format!("{}/evidence/a-n01.bmc.json", run_folder(&report));
        let quoted_hostile = Value::from(HOSTILE).to_string();
        let quoted_version = finding(&report, "a-n01", "firmware.bios")["observed"].to_string();
        self.edit(&evidence, "\"SIMA-N01\"", &quoted_hostile);
        self.edit(&evidence, &quoted_version, &quoted_hostile);
    }

    /// The user's name as the journal records it.
    pub fn who(&self) -> String {
        text(&self.json("journal", 0)["entries"][0]["who"]).into()
    }

    /// A file's SHA-256, in hexadecimal.
    pub fn sha256(&self, name: &str) -> String {
        let contents = fs::read(self.path(name)).unwrap();
        data_encoding::HEXLOWER.encode(digest(&SHA256, &contents).as_ref())
    }

    /// The text of every file in the state folder, joined.
    pub fn state(&self) -> String {
        all_text_under(&self.path(".bringup"))
    }
}

/// The text of a file, or of every file under a folder. A file that vanishes meanwhile has none.
fn all_text_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| all_text_under(&entry.unwrap().path()))
            .collect(),
        Err(_) if path.extension().is_some_and(|end| end == "gz") => unpacked(path),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    }
}

fn unpacked(path: &Path) -> String {
    std::io::read_to_string(GzDecoder::new(&fs::read(path).unwrap()[..])).unwrap()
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
