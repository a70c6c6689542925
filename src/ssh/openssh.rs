//! Asks OpenSSH what the user's configuration says of a host, by running `ssh -G`.
//!
//! ssh itself does the reading, so `Match`, `Include` and the rest mean just what they mean to ssh.
//! It prints one option to a line: a keyword in lower case, a space, and the value.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::sync::{Mutex, Semaphore};

use super::uniform::is_uniform;
use crate::config::access::{Address, SshAccess, SshConfig};
use crate::config::source::expand_home;
use crate::model::text::excerpt;

const USER_CONFIG: &str = "~/.ssh/config";
const SYSTEM_CONFIG: &str = "/etc/ssh/ssh_config";

/// The options that are assumed if ssh is not installed and the user has no configuration.
const OPTIONS_WITHOUT_SSH: &str = "identityfile ~/.ssh/id_ed25519\n\
                                   identityfile ~/.ssh/id_ecdsa\n\
                                   identityfile ~/.ssh/id_rsa";

/// How long ssh may take. Reading a file takes no time, but `Match exec` may run anything.
const SSH_TIMEOUT: Duration = Duration::from_secs(30);

/// Limits how many ssh processes run at once.
static SSH_PROCESSES: Semaphore = Semaphore::const_new(16);

/// The options of each configuration that is the same for every host. None marks a configuration
/// that has been examined and is not.
static UNIFORM_OPTIONS: LazyLock<Mutex<HashMap<CacheKey, Option<String>>>> =
    LazyLock::new(Mutex::default);

/// Everything that the options of a uniform configuration depend on, apart from the host and port.
#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    config: SshConfig,
    user: Option<String>,
}

/// Whether the user has a configuration of their own, which could name a jump host.
pub fn has_user_config(config: &SshConfig) -> bool {
    match config {
        SshConfig::Usual => expand_home(USER_CONFIG.as_ref()).exists(),
        SshConfig::File(_) => true,
        SshConfig::None => false,
    }
}

/// The options that `ssh -G` prints for `access`. Starting ssh costs more than all our other work
/// for a host, so a configuration that is the same for every host is read only once.
pub async fn options_for(access: &SshAccess) -> Result<String, String> {
    match uniform_options(access).await? {
        Some(options) => Ok(with_address(&options, &access.address)),
        None => run_ssh(access).await,
    }
}

/// The options for any host at all, if the configuration is the same for every host.
async fn uniform_options(access: &SshAccess) -> Result<Option<String>, String> {
    let key = CacheKey {
        config: access.config.clone(),
        user: access.user.clone(),
    };
    // The lock is held while ssh runs, so that other hosts wait for its answer.
    let mut cache = UNIFORM_OPTIONS.lock().await;
    if let Some(options) = cache.get(&key) {
        return Ok(options.clone());
    }
    let mut options = None;
    if is_uniform_config(&access.config) {
        let mut any_host = access.clone();
        any_host.address = Address {
            host: "host.invalid".into(),
            port: None,
        };
        options = Some(run_ssh(&any_host).await?);
    }
    cache.insert(key, options.clone());
    Ok(options)
}

fn is_uniform_config(config: &SshConfig) -> bool {
    match config {
        SshConfig::File(path) => is_uniform(path),
        SshConfig::Usual | SshConfig::None => {
            is_uniform(&expand_home(USER_CONFIG.as_ref())) && is_uniform(SYSTEM_CONFIG.as_ref())
        }
    }
}

/// Turns the options for any host into those that ssh would have printed for `address`.
fn with_address(options: &str, address: &Address) -> String {
    let mut lines = Vec::new();
    for line in options.lines() {
        if line.starts_with("hostname ") {
            lines.push(format!("hostname {}", address.host.to_lowercase()));
        } else if line.starts_with("port ")
            && let Some(port) = address.port
        {
            lines.push(format!("port {port}"));
        } else {
            lines.push(line.to_owned());
        }
    }
    lines.join("\n")
}

/// Runs `ssh -G` for `access`, and returns what it prints.
async fn run_ssh(access: &SshAccess) -> Result<String, String> {
    let _permit = SSH_PROCESSES.acquire().await;
    let usual_config =
        write_usual_config().map_err(|error| format!("cannot write a temporary file: {error}"))?;
    let config_file = match &access.config {
        SshConfig::File(path) => path,
        SshConfig::Usual | SshConfig::None => usual_config.path(),
    };
    let running = ssh_command(access, config_file).output();
    let Ok(result) = tokio::time::timeout(SSH_TIMEOUT, running).await else {
        let seconds = SSH_TIMEOUT.as_secs();
        return Err(format!("`ssh -G` did not finish in {seconds} s"));
    };
    match result {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Ok(output) => {
            let stderr = excerpt(&String::from_utf8_lossy(&output.stderr));
            Err(format!("`ssh -G` failed: {stderr}"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound && !has_user_config(&access.config) => {
            Ok(OPTIONS_WITHOUT_SSH.into())
        }
        Err(error) => Err(format!(
            "ssh is needed to read the SSH configuration ({error}); or set `ssh.config: none`"
        )),
    }
}

fn ssh_command(access: &SshAccess, config_file: &Path) -> Command {
    let mut command = Command::new("ssh");
    command.arg("-G").arg("-F").arg(config_file);
    if let Some(user) = &access.user {
        command.args(["-l", user]);
    }
    if let Some(port) = access.address.port {
        command.args(["-p", &port.to_string()]);
    }
    command.args(["--", &access.address.host]);
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// Writes a configuration that includes the two files which ssh reads by default. It is needed
/// because we find the user's file through `$HOME`, which ssh ignores.
fn write_usual_config() -> io::Result<NamedTempFile> {
    let user_config = expand_home(USER_CONFIG.as_ref());
    let mut file = NamedTempFile::new()?;
    writeln!(file, "Include \"{}\"", user_config.display())?;
    writeln!(file, "Include {SYSTEM_CONFIG}")?;
    Ok(file)
}
