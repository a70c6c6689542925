//! Passwords, fetched once and before any device is touched. They are held in memory only.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::config::access::Password;
use crate::config::source::{LARGEST_FILE, decode, read_limited};
use crate::model::name::Name;

pub(super) const LONGEST: u64 = 64 << 10;
/// Long enough to unlock a password manager by hand.
const COMMAND_DEADLINE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Passwords {
    fetched: HashMap<Password, SecretString>,
    /// Each list that has been read, by device.
    lists: HashMap<PathBuf, HashMap<String, SecretString>>,
}

impl Passwords {
    pub async fn fetch(&mut self, kept: &Password) -> Result<&SecretString, String> {
        if self.fetched.contains_key(kept) {
            return Ok(&self.fetched[kept]);
        }
        let (place, fetched) = match kept {
            Password::Env(name) => (
                format!("${name}"),
                std::env::var(name).map_err(|_| "it is not set".into()),
            ),
            Password::File(path) | Password::Folder(path) => {
                let bytes = read_limited(path, LONGEST).map_err(|error| error.to_string());
                (
                    path.display().to_string(),
                    bytes.map(|bytes| first_line(&bytes)),
                )
            }
            Password::List(path, device) => (
                path.display().to_string(),
                self.listed(path, device.as_ref()),
            ),
            Password::Command { words, folder } => (
                format!("the command `{}`", words[0]),
                printed_by(words, folder.as_deref()).await,
            ),
            Password::Public(text) => (String::new(), Ok((*text).into())),
        };
        // An empty one would be rejected everywhere, and count towards every BMC's lockout.
        let password = fetched
            .and_then(|password| {
                if password.is_empty() {
                    Err("it is empty".into())
                } else {
                    Ok(password)
                }
            })
            .map_err(|why| {
                format!(
                    "cannot take a password from {place}: {why}; put it there, or change `password`"
                )
            })?;
        Ok(self.fetched.entry(kept.clone()).or_insert(password.into()))
    }

    fn listed(&mut self, path: &Path, device: Option<&Name>) -> Result<String, String> {
        let device = device.ok_or("a jump host has no line in a list")?;
        if !self.lists.contains_key(path) {
            let text =
                decode(&read_limited(path, LARGEST_FILE).map_err(|error| error.to_string())?);
            let lines = text.lines().filter_map(|line| line.split_once('\t'));
            self.lists.insert(
                path.into(),
                lines
                    .map(|(name, password)| (name.into(), password.into()))
                    .collect(),
            );
        }
        let password = self.lists[path]
            .get(device.as_str())
            .ok_or_else(|| format!("it has no line for {device}"))?;
        Ok(password.expose_secret().into())
    }

    pub fn get(&self, kept: Option<&Password>) -> Option<&SecretString> {
        self.fetched.get(kept?)
    }
}

pub(super) fn first_line(bytes: &[u8]) -> String {
    decode(bytes).lines().take(1).collect()
}

async fn printed_by(words: &[String], folder: Option<&Path>) -> Result<String, String> {
    let run = async {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(folder.unwrap_or(Path::new(".")));
        let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut printed = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(LONGEST).read_to_end(&mut printed).await?;
        }
        std::io::Result::Ok((child.wait().await?, printed))
    };
    match tokio::time::timeout(COMMAND_DEADLINE, run).await {
        Ok(Ok((status, printed))) if status.success() => Ok(first_line(&printed)),
        Ok(Ok((status, _))) => Err(format!("it ended with {status}")),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!(
            "it did not finish in {} s",
            COMMAND_DEADLINE.as_secs()
        )),
    }
}
