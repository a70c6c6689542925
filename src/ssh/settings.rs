//! What the user's OpenSSH configuration says of an address.
//!
//! `ssh -G` does the reading, so `Match`, `Include` and the rest mean just what they mean to ssh.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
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
const USER_KNOWN_HOSTS: &str = "~/.ssh/known_hosts";
/// Reading a file takes no time, but `Match exec` may run anything.
const DEADLINE: Duration = Duration::from_secs(30);
static PROCESSES: Semaphore = Semaphore::const_new(16);

#[derive(Debug)]
pub struct Settings {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub identities: Vec<PathBuf>,
    pub certificates: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    pub known_hosts: Vec<PathBuf>,
    pub host_key_alias: Option<String>,
    pub strict: bool,
    pub proxy: Proxy,
}

#[derive(Debug)]
pub enum Proxy {
    None,
    /// Nearest first.
    Jumps(Vec<SshAccess>),
    Command(String),
}

impl Settings {
    pub async fn of(access: &SshAccess) -> Result<Self, String> {
        let mut settings = Self::plain(access);
        if access.config == SshConfig::None {
            return Ok(settings);
        }
        settings.agent = std::env::var_os("SSH_AUTH_SOCK").map(Into::into);
        if access.config == SshConfig::Usual {
            settings
                .known_hosts
                .push(expand_home(USER_KNOWN_HOSTS.as_ref()));
        }
        let printed = resolved_once(access).await?;
        let defaults = "identityfile ~/.ssh/id_ed25519\nidentityfile ~/.ssh/id_ecdsa\nidentityfile ~/.ssh/id_rsa";
        for (key, value) in printed
            .as_deref()
            .unwrap_or(defaults)
            .lines()
            .filter_map(|line| line.split_once(' '))
        {
            settings.set(key, value, access)?;
        }
        Ok(settings)
    }

    /// Whether there is a configuration of the user's own that could name a jump host.
    pub fn is_customised(config: &SshConfig) -> bool {
        match config {
            SshConfig::Usual => expand_home(USER_CONFIG.as_ref()).exists(),
            SshConfig::File(_) => true,
            SshConfig::None => false,
        }
    }

    pub fn address(&self) -> Address {
        Address {
            host: self.host.clone(),
            port: Some(self.port),
        }
    }

    fn plain(access: &SshAccess) -> Self {
        Self {
            host: access.address.host.clone(),
            port: access.address.port.unwrap_or(22),
            user: access
                .user
                .clone()
                .or(std::env::var("USER").ok())
                .unwrap_or_else(|| "root".into()),
            identities: Vec::new(),
            certificates: Vec::new(),
            identities_only: false,
            agent: None,
            known_hosts: Vec::new(),
            host_key_alias: None,
            strict: false,
            proxy: Proxy::None,
        }
    }

    /// ssh prints the user, host and port before anything that may refer to them.
    fn set(&mut self, key: &str, value: &str, access: &SshAccess) -> Result<(), String> {
        let is_on = matches!(value, "yes" | "true");
        match (key, value) {
            ("identityagent", "none") => self.agent = None,
            (_, "none") | ("identityagent", "SSH_AUTH_SOCK") => {}
            ("hostname", _) => self.host = value.into(),
            ("user", _) => self.user = value.into(),
            ("port", _) => {
                self.port = value
                    .parse()
                    .map_err(|_| format!("`ssh -G` gives the port as `{value}`"))?
            }
            ("identityfile", _) => self.identities.push(self.path(value, access)),
            ("certificatefile", _) => self.certificates.push(self.path(value, access)),
            ("identitiesonly", _) => self.identities_only = is_on,
            ("identityagent", _) => self.agent = Some(self.path(value, access)),
            ("userknownhostsfile" | "globalknownhostsfile", _) => {
                self.known_hosts
                    .extend(value.split(' ').map(|path| expand_home(path.as_ref())));
            }
            ("hostkeyalias", _) => self.host_key_alias = Some(value.into()),
            ("stricthostkeychecking", _) => self.strict = is_on,
            ("proxyjump", _) => {
                let hops = value
                    .split(',')
                    .map(|hop| SshAccess::parse(&unbracketed(hop), access.config.clone()));
                self.proxy = Proxy::Jumps(hops.collect::<Result<_, _>>()?);
            }
            ("proxycommand", _) => {
                let quoted = |word: &str| {
                    shlex::try_quote(word)
                        .map(Into::into)
                        .unwrap_or(String::from("''"))
                };
                self.proxy = Proxy::Command(self.expand(value, access, quoted));
            }
            _ => {}
        }
        Ok(())
    }

    fn path(&self, written: &str, access: &SshAccess) -> PathBuf {
        expand_home(self.expand(written, access, str::to_owned).as_ref())
    }

    /// Fills in ssh's `%h` and its kin.
    fn expand(&self, template: &str, access: &SshAccess, quote: impl Fn(&str) -> String) -> String {
        let mut expanded = String::new();
        let mut characters = template.chars();
        while let Some(c) = characters.next() {
            match (c == '%').then(|| characters.next()).flatten() {
                Some('h') => expanded += &quote(&self.host),
                Some('n') => expanded += &quote(&access.address.host),
                Some('p') => expanded += &self.port.to_string(),
                Some('r') => expanded += &quote(&self.user),
                Some('d') => expanded.push('~'),
                Some(other) if other != '%' => expanded.extend(['%', other]),
                _ => expanded.push(c),
            }
        }
        expanded
    }
}

/// ssh prints any numeric jump host in brackets, which an address has only for IPv6.
fn unbracketed(hop: &str) -> String {
    if hop.matches(':').count() > 1 {
        hop.into()
    } else {
        hop.replace(['[', ']'], "")
    }
}

/// As [`resolved`]. It costs more than all else that we do for a host, so a uniform configuration is read only once.
async fn resolved_once(access: &SshAccess) -> Result<Option<String>, String> {
    type Printed = HashMap<(SshConfig, Option<String>), Option<Option<String>>>;
    static UNIFORM: LazyLock<Mutex<Printed>> = LazyLock::new(Mutex::default);
    let (mut known, key) = (
        UNIFORM.lock().await,
        (access.config.clone(), access.user.clone()),
    );
    if !known.contains_key(&key) {
        let files = match &access.config {
            SshConfig::File(path) => vec![path.clone()],
            _ => vec![expand_home(USER_CONFIG.as_ref()), SYSTEM_CONFIG.into()],
        };
        let any_host = SshAccess {
            address: Address {
                host: "host.invalid".into(),
                port: None,
            },
            ..access.clone()
        };
        let printed = if files.iter().all(|file| is_uniform(file)) {
            Some(resolved(&any_host).await?)
        } else {
            None
        };
        known.insert(key.clone(), printed);
    }
    let printed = known[&key].clone();
    drop(known);
    let Some(printed) = printed else {
        return resolved(access).await;
    };
    let own = |line: &str| match line.split_once(' ') {
        Some(("hostname", _)) => format!("hostname {}\n", access.address.host.to_lowercase()),
        Some(("port", usual)) => format!(
            "port {}\n",
            access
                .address
                .port
                .map_or(usual.into(), |own| own.to_string())
        ),
        _ => format!("{line}\n"),
    };
    Ok(printed.map(|printed| printed.lines().map(own).collect()))
}

/// What `ssh -G` prints. None if there is no ssh, and no configuration that needs one to read it.
async fn resolved(access: &SshAccess) -> Result<Option<String>, String> {
    let _turn = PROCESSES.acquire().await;
    let mut command = Command::new("ssh");
    let usual =
        usual_config().map_err(|error| format!("cannot write a temporary file: {error}"))?;
    let file: &Path = if let SshConfig::File(path) = &access.config {
        path
    } else {
        usual.path()
    };
    command.arg("-G").arg("-F").arg(file);
    if let Some(user) = &access.user {
        command.args(["-l", user]);
    }
    if let Some(port) = access.address.port {
        command.args(["-p", &port.to_string()]);
    }
    command
        .args(["--", &access.address.host])
        .stdin(Stdio::null())
        .kill_on_drop(true);
    match tokio::time::timeout(DEADLINE, command.output()).await {
        Ok(Ok(output)) if output.status.success() => {
            Ok(Some(String::from_utf8_lossy(&output.stdout).into()))
        }
        Ok(Ok(output)) => Err(format!(
            "`ssh -G` failed: {}",
            excerpt(&String::from_utf8_lossy(&output.stderr))
        )),
        Ok(Err(error))
            if error.kind() == ErrorKind::NotFound && !Settings::is_customised(&access.config) =>
        {
            Ok(None)
        }
        Ok(Err(error)) => Err(format!(
            "ssh is needed to read the SSH configuration ({error}); or set `ssh.config: none`"
        )),
        Err(_) => Err(format!(
            "`ssh -G` did not finish in {} s",
            DEADLINE.as_secs()
        )),
    }
}

/// The two files that ssh reads by itself, but by `$HOME`, which ssh ignores.
fn usual_config() -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    let own = expand_home(USER_CONFIG.as_ref());
    write!(
        file,
        "Include \"{}\"\nInclude {SYSTEM_CONFIG}\n",
        own.display()
    )?;
    Ok(file)
}
