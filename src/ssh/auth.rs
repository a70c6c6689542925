//! Logging in: first with what the inventory gives, then with the agent and the user's own keys.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Interactive};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{
    Algorithm, HashAlg, PrivateKeyWithHashAlg, load_openssh_certificate, load_public_key,
    load_secret_key,
};
use russh::{Error, MethodKind};
use secrecy::{ExposeSecret, SecretString};

use super::host_key::Verifier;
use super::settings::Settings;
use crate::model::text::list;

pub struct Login<'a> {
    handle: &'a mut Handle<Verifier>,
    settings: &'a Settings,
    tried: Vec<String>,
}

impl<'a> Login<'a> {
    pub fn new(handle: &'a mut Handle<Verifier>, settings: &'a Settings) -> Self {
        Self {
            handle,
            settings,
            tried: Vec::new(),
        }
    }

    /// The error says what was tried.
    pub async fn run(
        mut self,
        identity: Option<&Path>,
        password: Option<&SecretString>,
    ) -> Result<(), String> {
        let ending = match self.try_everything(identity, password).await {
            Ok(true) => return Ok(()),
            Ok(false) => String::new(),
            Err(error) => format!("; then {error}"),
        };
        let tried = if self.tried.is_empty() {
            "no key or password to try".into()
        } else {
            format!("tried {}", list(&self.tried))
        };
        Err(format!("as {}, {tried}{ending}", self.settings.user))
    }

    async fn try_everything(
        &mut self,
        identity: Option<&Path>,
        password: Option<&SecretString>,
    ) -> Result<bool, Error> {
        let settings = self.settings;
        if let Some(path) = identity
            && self.with_file(path).await?
        {
            return Ok(true);
        }
        if let Some(password) = password
            && self.with_password(password).await?
        {
            return Ok(true);
        }
        let files: Vec<&Path> = identity
            .into_iter()
            .chain(settings.identities.iter().map(PathBuf::as_path))
            .collect();
        if self.with_agent(&files).await? {
            return Ok(true);
        }
        for path in settings.identities.iter().filter(|path| path.exists()) {
            if self.with_file(path).await? {
                return Ok(true);
            }
        }
        Ok(self.tried.is_empty()
            && self
                .handle
                .authenticate_none(&settings.user)
                .await?
                .success())
    }

    async fn with_file(&mut self, path: &Path) -> Result<bool, Error> {
        let key = match load_secret_key(path, None) {
            Ok(key) => Arc::new(key),
            Err(russh::keys::Error::KeyIsEncrypted) => {
                return self.note(path, " (locked; add it to the agent)");
            }
            Err(error) => return self.note(path, &format!(" (unreadable: {error})")),
        };
        let (user, hash) = (&self.settings.user, self.hash_for(key.algorithm()).await?);
        let signer = || PrivateKeyWithHashAlg::new(key.clone(), hash);
        let beside = with_suffix(path, "-cert.pub");
        for path in self.settings.certificates.iter().chain([&beside]) {
            if let Ok(certificate) = load_openssh_certificate(path)
                && certificate.public_key() == key.public_key().key_data()
                && self
                    .handle
                    .authenticate_openssh_cert(user, signer(), certificate)
                    .await?
                    .success()
            {
                return Ok(true);
            }
        }
        self.note(path, "")?;
        Ok(self
            .handle
            .authenticate_publickey(user, signer())
            .await?
            .success())
    }

    fn note(&mut self, path: &Path, remark: &str) -> Result<bool, Error> {
        self.tried.push(format!("{}{remark}", path.display()));
        Ok(false)
    }

    /// Keys that are named come first: a server hangs up after six tries.
    async fn with_agent(&mut self, named: &[&Path]) -> Result<bool, Error> {
        let Some(socket) = &self.settings.agent else {
            return Ok(false);
        };
        let Ok(mut agent) = AgentClient::connect_uds(socket).await else {
            return Ok(false);
        };
        let Ok(mut held) = agent.request_identities().await else {
            return Ok(false);
        };
        let paths = named
            .iter()
            .flat_map(|path| [with_suffix(path, ".pub"), path.to_path_buf()]);
        let named: Vec<_> = paths
            .filter_map(|path| load_public_key(path).ok())
            .collect();
        let is_named =
            |identity: &AgentIdentity| named.iter().any(|key| key.key_data() == key_of(identity));
        held.retain(|identity| !self.settings.identities_only || is_named(identity));
        held.sort_by_key(|identity| !is_named(identity));
        self.tried
            .extend((!held.is_empty()).then(|| "the agent".into()));
        for identity in held {
            let (user, hash) = (
                &self.settings.user,
                self.hash_for(key_of(&identity).algorithm()).await?,
            );
            let result = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    self.handle
                        .authenticate_publickey_with(user, key, hash, &mut agent)
                        .await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    self.handle
                        .authenticate_certificate_with(user, certificate, hash, &mut agent)
                        .await
                }
            };
            if result
                .map_err(|error| std::io::Error::other(error.to_string()))?
                .success()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Sends it once, by whichever of the two methods the server offers.
    async fn with_password(&mut self, password: &SecretString) -> Result<bool, Error> {
        let (user, password) = (&self.settings.user, password.expose_secret());
        let AuthResult::Failure {
            remaining_methods: offered,
            ..
        } = self.handle.authenticate_none(user).await?
        else {
            return Ok(true);
        };
        if offered.contains(&MethodKind::Password) {
            self.tried.push("the password".into());
            return Ok(self
                .handle
                .authenticate_password(user, password)
                .await?
                .success());
        }
        if !offered.contains(&MethodKind::KeyboardInteractive) {
            self.tried
                .push("no password, as the host takes none".into());
            return Ok(false);
        }
        self.tried.push("the password".into());
        let mut unsent = Some(password.to_owned());
        let mut response = self
            .handle
            .authenticate_keyboard_interactive_start(user, None)
            .await?;
        while let Interactive::InfoRequest { prompts, .. } = &response {
            let answers: Option<Vec<String>> = prompts
                .iter()
                .map(|prompt| unsent.take().filter(|_| !prompt.echo))
                .collect();
            let answers = answers
                .ok_or_else(|| std::io::Error::other("the host asked for more than a password"))?;
            response = self
                .handle
                .authenticate_keyboard_interactive_respond(answers)
                .await?;
        }
        Ok(matches!(response, Interactive::Success))
    }

    async fn hash_for(&self, algorithm: Algorithm) -> Result<Option<HashAlg>, Error> {
        Ok(if algorithm.is_rsa() {
            self.handle.best_supported_rsa_hash().await?.flatten()
        } else {
            None
        })
    }
}

fn key_of(identity: &AgentIdentity) -> &KeyData {
    match identity {
        AgentIdentity::PublicKey { key, .. } => key.key_data(),
        AgentIdentity::Certificate { certificate, .. } => certificate.public_key(),
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
