//! Fetches passwords from where the inventory says they are kept. Each is fetched once, before any
//! device is touched, and is held in memory only.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::config::access::PasswordSource;
use crate::config::source::{LARGEST_FILE, decode, read_limited};
use crate::model::name::Name;

/// The most that is read of a password's file, or of a command's output.
const MOST_BYTES: u64 = 64 << 10;
/// Long enough to unlock a password manager by hand.
const COMMAND_DEADLINE: Duration = Duration::from_secs(120);

/// The passwords that have been fetched, by the place where each is kept.
#[derive(Default)]
pub struct Passwords {
    fetched: HashMap<PasswordSource, SecretString>,
    /// Each list file that has been read, as a map from a device's name to its password.
    lists: HashMap<PathBuf, HashMap<String, SecretString>>,
}

impl Passwords {
    /// The password that is kept at `place`, fetched now unless it has been already.
    pub async fn fetch(&mut self, place: &PasswordSource) -> Result<&SecretString, String> {
        if !self.fetched.contains_key(place) {
            let password = self.read(place).await.map_err(|reason| {
                format!(
                    "cannot take a password from {}: {reason}; put it there, or change `password`",
                    describe(place)
                )
            })?;
            self.fetched.insert(place.clone(), password.into());
        }
        Ok(&self.fetched[place])
    }

    /// A password that has already been fetched.
    pub fn get(&self, place: Option<&PasswordSource>) -> Option<&SecretString> {
        self.fetched.get(place?)
    }

    /// The passwords that were fetched from environment variables, which every child inherits.
    pub fn in_environment(&self) -> impl Iterator<Item = &str> {
        let fetched = self.fetched.iter();
        let inherited = fetched.filter(|(place, _)| matches!(place, PasswordSource::Env(_)));
        inherited.map(|(_, password)| password.expose_secret())
    }

    async fn read(&mut self, place: &PasswordSource) -> Result<String, String> {
        let password = match place {
            PasswordSource::Env(name) => std::env::var(name).map_err(|_| "it is not set")?,
            PasswordSource::File(path) | PasswordSource::Folder(path) => {
                read_password_file(path).map_err(|error| error.to_string())?
            }
            PasswordSource::List(path, device) => self.read_from_list(path, device.as_ref())?,
            PasswordSource::Command { words, folder } => {
                read_from_command(words, folder.as_deref()).await?
            }
            PasswordSource::Public(text) => (*text).into(),
        };
        // An empty password would be rejected everywhere, and count towards every BMC's lockout.
        if password.is_empty() {
            return Err("it is empty".into());
        }
        Ok(password)
    }

    /// A list has a line for each device: its name, a tab, and its password.
    fn read_from_list(&mut self, path: &Path, device: Option<&Name>) -> Result<String, String> {
        let device = device.ok_or("a jump host has no line in a list")?;
        if !self.lists.contains_key(path) {
            let bytes = read_limited(path, LARGEST_FILE).map_err(|error| error.to_string())?;
            let mut list = HashMap::new();
            for line in decode(&bytes).lines() {
                if let Some((name, password)) = line.split_once('\t') {
                    list.insert(name.into(), password.into());
                }
            }
            self.lists.insert(path.into(), list);
        }
        match self.lists[path].get(device.as_str()) {
            Some(password) => Ok(password.expose_secret().into()),
            None => Err(format!("it has no line for {device}")),
        }
    }
}

/// Names a place for an error message, without anything that could be secret.
fn describe(place: &PasswordSource) -> String {
    match place {
        PasswordSource::Env(name) => format!("${name}"),
        PasswordSource::File(path)
        | PasswordSource::Folder(path)
        | PasswordSource::List(path, _) => path.display().to_string(),
        PasswordSource::Command { words, .. } => format!("the command `{}`", words[0]),
        PasswordSource::Public(_) => String::new(),
    }
}

/// The password in a file, which is its first line.
pub(super) fn read_password_file(path: &Path) -> io::Result<String> {
    Ok(first_line(&read_limited(path, MOST_BYTES)?))
}

fn first_line(bytes: &[u8]) -> String {
    decode(bytes).lines().next().unwrap_or_default().to_owned()
}

async fn read_from_command(words: &[String], folder: Option<&Path>) -> Result<String, String> {
    let mut output = Vec::new();
    let running = run_command(words, folder, &mut output);
    match tokio::time::timeout(COMMAND_DEADLINE, running).await {
        Ok(Ok(status)) if status.success() => Ok(first_line(&output)),
        Ok(Ok(status)) => Err(format!("it ended with {status}")),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!(
            "it did not finish in {} s",
            COMMAND_DEADLINE.as_secs()
        )),
    }
}

async fn run_command(
    words: &[String],
    folder: Option<&Path>,
    output: &mut Vec<u8>,
) -> io::Result<ExitStatus> {
    let mut child = Command::new(&words[0])
        .args(&words[1..])
        .current_dir(folder.unwrap_or(Path::new(".")))
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MOST_BYTES).read_to_end(output).await?;
    }
    child.wait().await
}
