//! The settings for connecting to one host: the inventory's, completed from the user's OpenSSH
//! configuration.

use std::path::PathBuf;

use super::openssh;
use crate::config::access::{Address, SshAccess, SshConfig};
use crate::config::source::expand_home;

/// The port that SSH uses unless another is given.
pub const SSH_PORT: u16 = 22;
const USER_KNOWN_HOSTS: &str = "~/.ssh/known_hosts";

/// The OpenSSH options that bringup honours, as they apply to one host.
#[derive(Debug)]
pub struct HostSettings {
    /// `HostName`: the name or address to connect to.
    pub host: String,
    /// `Port`.
    pub port: u16,
    /// `User`.
    pub user: String,
    /// `IdentityFile`: the user's private keys.
    pub identities: Vec<PathBuf>,
    /// `CertificateFile`: certificates for those keys.
    pub certificates: Vec<PathBuf>,
    /// `IdentitiesOnly`: whether the agent's other keys are left untried.
    pub identities_only: bool,
    /// `IdentityAgent`, or else `$SSH_AUTH_SOCK`: the agent's socket.
    pub agent: Option<PathBuf>,
    /// `UserKnownHostsFile` and `GlobalKnownHostsFile`.
    pub known_hosts: Vec<PathBuf>,
    /// `HostKeyAlias`: the name under which the host's key is looked up.
    pub host_key_alias: Option<String>,
    /// `StrictHostKeyChecking`: whether a host that has not been seen before is refused.
    pub strict_host_key_checking: bool,
    /// `ProxyJump` or `ProxyCommand`.
    pub proxy: Proxy,
}

/// What the OpenSSH configuration puts between this machine and a host.
#[derive(Debug)]
pub enum Proxy {
    /// Nothing: the host is reached directly.
    None,
    /// `ProxyJump`: these jump hosts, nearest first.
    JumpHosts(Vec<SshAccess>),
    /// `ProxyCommand`: this shell command, with its `%` tokens filled in.
    Command(String),
}

impl HostSettings {
    /// Works out the settings for `access`. This may run `ssh -G`.
    pub async fn load(access: &SshAccess) -> Result<Self, String> {
        let mut settings = Self::from_inventory(access);
        if access.config == SshConfig::None {
            return Ok(settings);
        }
        settings.agent = std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from);
        if access.config == SshConfig::Usual {
            let known_hosts = expand_home(USER_KNOWN_HOSTS.as_ref());
            settings.known_hosts.push(known_hosts);
        }
        for line in openssh::options_for(access).await?.lines() {
            if let Some((keyword, value)) = line.split_once(' ') {
                settings.apply_option(keyword, value, access)?;
            }
        }
        Ok(settings)
    }

    /// The host and port to connect to.
    pub fn address(&self) -> Address {
        Address {
            host: self.host.clone(),
            port: Some(self.port),
        }
    }

    /// The settings without any OpenSSH configuration.
    fn from_inventory(access: &SshAccess) -> Self {
        let user = match &access.user {
            Some(user) => user.clone(),
            None => std::env::var("USER").unwrap_or_else(|_| "root".into()),
        };
        Self {
            host: access.address.host.clone(),
            port: access.address.port.unwrap_or(SSH_PORT),
            user,
            identities: Vec::new(),
            certificates: Vec::new(),
            identities_only: false,
            agent: None,
            known_hosts: Vec::new(),
            host_key_alias: None,
            strict_host_key_checking: false,
            proxy: Proxy::None,
        }
    }

    /// Applies one line of the output of `ssh -G`. ssh prints the user, host and port before any
    /// option that may refer to them, so `%` tokens can be filled in at once.
    fn apply_option(
        &mut self,
        keyword: &str,
        value: &str,
        access: &SshAccess,
    ) -> Result<(), String> {
        if value == "none" {
            if keyword == "identityagent" {
                self.agent = None;
            }
            return Ok(());
        }
        let is_on = matches!(value, "yes" | "true");
        match keyword {
            "hostname" => self.host = value.into(),
            "user" => self.user = value.into(),
            "port" => {
                self.port = value
                    .parse()
                    .map_err(|_| format!("`ssh -G` gives the port as `{value}`"))?;
            }
            "identityfile" => self.identities.push(self.expand_path(value, access)),
            "certificatefile" => self.certificates.push(self.expand_path(value, access)),
            "identitiesonly" => self.identities_only = is_on,
            // This value names the environment variable, which has been read already.
            "identityagent" if value == "SSH_AUTH_SOCK" => {}
            "identityagent" => self.agent = Some(self.expand_path(value, access)),
            "userknownhostsfile" | "globalknownhostsfile" => {
                for path in value.split(' ') {
                    self.known_hosts.push(expand_home(path.as_ref()));
                }
            }
            "hostkeyalias" => self.host_key_alias = Some(value.into()),
            "stricthostkeychecking" => self.strict_host_key_checking = is_on,
            "proxyjump" => self.proxy = Proxy::JumpHosts(parse_jump_hosts(value, &access.config)?),
            "proxycommand" => {
                self.proxy = Proxy::Command(self.expand_tokens(value, access, shell_quote));
            }
            _ => {}
        }
        Ok(())
    }

    /// A path from the configuration, with its `%` tokens and its `~` filled in.
    fn expand_path(&self, path: &str, access: &SshAccess) -> PathBuf {
        let path = self.expand_tokens(path, access, str::to_owned);
        expand_home(path.as_ref())
    }

    /// Fills in ssh's tokens, such as `%h` for the host, passing each name through `quote`. A token
    /// that is not known here is left as it is.
    fn expand_tokens(
        &self,
        template: &str,
        access: &SshAccess,
        quote: impl Fn(&str) -> String,
    ) -> String {
        let mut expanded = String::new();
        let mut characters = template.chars();
        while let Some(character) = characters.next() {
            if character != '%' {
                expanded.push(character);
                continue;
            }
            match characters.next() {
                Some('h') => expanded += &quote(&self.host),
                Some('n') => expanded += &quote(&access.address.host),
                Some('p') => expanded += &self.port.to_string(),
                Some('r') => expanded += &quote(&self.user),
                Some('d') => expanded.push('~'),
                Some('%') | None => expanded.push('%'),
                Some(unknown) => expanded.extend(['%', unknown]),
            }
        }
        expanded
    }
}

/// Parses the value of `ProxyJump`. Each jump host is looked up in the same configuration.
fn parse_jump_hosts(value: &str, config: &SshConfig) -> Result<Vec<SshAccess>, String> {
    value
        .split(',')
        .map(|jump_host| SshAccess::parse(&without_ipv4_brackets(jump_host), config.clone()))
        .collect()
}

/// ssh prints any numeric jump host in brackets, but our addresses have them only for IPv6.
fn without_ipv4_brackets(jump_host: &str) -> String {
    let is_ipv6 = jump_host.matches(':').count() > 1;
    if is_ipv6 {
        jump_host.into()
    } else {
        jump_host.replace(['[', ']'], "")
    }
}

/// `word` as one word of a shell command. A word that cannot be quoted becomes an empty one.
fn shell_quote(word: &str) -> String {
    match shlex::try_quote(word) {
        Ok(quoted) => quoted.into(),
        Err(_) => "''".into(),
    }
}
