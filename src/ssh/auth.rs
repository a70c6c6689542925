//! Logs in to an SSH server: first with the key and the password that the inventory gives, and
//! then with the agent and the user's own keys.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{
    Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, load_openssh_certificate,
    load_public_key, load_secret_key,
};
use russh::{Error, MethodKind};
use secrecy::{ExposeSecret, SecretString};
use tokio::net::UnixStream;

use super::host_key::HostKeyVerifier;
use super::settings::HostSettings;
use crate::model::text::list;

/// One login on a connection whose host key has been accepted.
///
/// Each `try_` method returns whether the server let us in. An error from one means that the
/// connection is no longer usable, so nothing more is tried.
pub struct SshAuthenticator<'a> {
    handle: &'a mut Handle<HostKeyVerifier>,
    settings: &'a HostSettings,
    /// What has been tried so far, in words, for the message of a failed login.
    tried: Vec<String>,
}

impl<'a> SshAuthenticator<'a> {
    /// Prepares to log in on `handle` as the user that `settings` name.
    pub fn new(handle: &'a mut Handle<HostKeyVerifier>, settings: &'a HostSettings) -> Self {
        Self {
            handle,
            settings,
            tried: Vec::new(),
        }
    }

    /// Logs in. `identity` and `password` are the key file and the password that the inventory
    /// gives. The error says everything that was tried.
    pub async fn log_in(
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
        if let Some(path) = identity
            && self.try_key_file(path).await?
        {
            return Ok(true);
        }
        if let Some(password) = password
            && self.try_password(password).await?
        {
            return Ok(true);
        }
        if self.try_agent(identity).await? {
            return Ok(true);
        }
        for path in &self.settings.identities {
            if path.exists() && self.try_key_file(path).await? {
                return Ok(true);
            }
        }
        if !self.tried.is_empty() {
            return Ok(false);
        }
        // There was nothing to offer, but the server may not ask for anything.
        let result = self.handle.authenticate_none(&self.settings.user).await?;
        Ok(result.success())
    }

    /// Offers the private key in the file at `path`: first with its certificates, and then alone.
    async fn try_key_file(&mut self, path: &Path) -> Result<bool, Error> {
        let name = path.display();
        let key = match load_secret_key(path, None) {
            Ok(key) => Arc::new(key),
            Err(russh::keys::Error::KeyIsEncrypted) => {
                self.record_try(format!("{name} (locked; add it to the agent)"));
                return Ok(false);
            }
            Err(error) => {
                self.record_try(format!("{name} (unreadable: {error})"));
                return Ok(false);
            }
        };
        let hash = self.signature_hash(key.algorithm()).await?;
        if self.try_certificates(path, &key, hash).await? {
            return Ok(true);
        }
        self.record_try(name.to_string());
        let signer = PrivateKeyWithHashAlg::new(key, hash);
        let user = &self.settings.user;
        let result = self.handle.authenticate_publickey(user, signer).await?;
        Ok(result.success())
    }

    /// Offers each certificate for `key` that is configured, or that is beside the key's file.
    async fn try_certificates(
        &mut self,
        key_path: &Path,
        key: &Arc<PrivateKey>,
        hash: Option<HashAlg>,
    ) -> Result<bool, Error> {
        let beside_key = with_suffix(key_path, "-cert.pub");
        for path in self.settings.certificates.iter().chain([&beside_key]) {
            let Ok(certificate) = load_openssh_certificate(path) else {
                continue;
            };
            if certificate.public_key() != key.public_key().key_data() {
                continue;
            }
            let signer = PrivateKeyWithHashAlg::new(key.clone(), hash);
            let result = self
                .handle
                .authenticate_openssh_cert(&self.settings.user, signer, certificate)
                .await?;
            if result.success() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Offers the keys that the agent holds. Those that the inventory or the configuration names
    /// come first, because a server disconnects after six failed tries.
    async fn try_agent(&mut self, inventory_identity: Option<&Path>) -> Result<bool, Error> {
        let Some(socket) = &self.settings.agent else {
            return Ok(false);
        };
        let Ok(mut agent) = AgentClient::connect_uds(socket).await else {
            return Ok(false);
        };
        let Ok(mut identities) = agent.request_identities().await else {
            return Ok(false);
        };

        let named_keys = self.named_public_keys(inventory_identity);
        let is_named = |identity: &AgentIdentity| {
            let agent_key = public_key_of(identity);
            named_keys.iter().any(|key| key.key_data() == agent_key)
        };
        if self.settings.identities_only {
            identities.retain(is_named);
        }
        identities.sort_by_key(|identity| !is_named(identity));

        if !identities.is_empty() {
            self.record_try("the agent");
        }
        for identity in identities {
            if self.try_agent_identity(&mut agent, identity).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The public keys of the key files that the inventory and the configuration name. A name may
    /// be that of a private key with a `.pub` file beside it, or that of the public key itself.
    fn named_public_keys(&self, inventory_identity: Option<&Path>) -> Vec<PublicKey> {
        let configured = self.settings.identities.iter().map(PathBuf::as_path);
        let mut keys = Vec::new();
        for path in inventory_identity.into_iter().chain(configured) {
            for candidate in [&with_suffix(path, ".pub"), path] {
                if let Ok(key) = load_public_key(candidate) {
                    keys.push(key);
                }
            }
        }
        keys
    }

    async fn try_agent_identity(
        &mut self,
        agent: &mut AgentClient<UnixStream>,
        identity: AgentIdentity,
    ) -> Result<bool, Error> {
        let user = &self.settings.user;
        let algorithm = public_key_of(&identity).algorithm();
        let hash = self.signature_hash(algorithm).await?;
        let result = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                self.handle
                    .authenticate_publickey_with(user, key, hash, agent)
                    .await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                self.handle
                    .authenticate_certificate_with(user, certificate, hash, agent)
                    .await
            }
        };
        let result = result.map_err(|error| io::Error::other(error.to_string()))?;
        Ok(result.success())
    }

    /// Sends the password once, by whichever of the two methods for passwords the server offers.
    async fn try_password(&mut self, password: &SecretString) -> Result<bool, Error> {
        let user = &self.settings.user;
        // Asking to log in with nothing makes the server list its methods.
        let methods = match self.handle.authenticate_none(user).await? {
            AuthResult::Success => return Ok(true),
            AuthResult::Failure {
                remaining_methods, ..
            } => remaining_methods,
        };
        if methods.contains(&MethodKind::Password) {
            self.record_try("the password");
            let password = password.expose_secret();
            let result = self.handle.authenticate_password(user, password).await?;
            Ok(result.success())
        } else if methods.contains(&MethodKind::KeyboardInteractive) {
            self.record_try("the password");
            self.try_keyboard_interactive(password).await
        } else {
            self.record_try("no password, as the host takes none");
            Ok(false)
        }
    }

    /// Answers the server's first prompt with the password. A second prompt, or one whose answer
    /// would be shown on screen, asks for something else, and so ends the login.
    async fn try_keyboard_interactive(&mut self, password: &SecretString) -> Result<bool, Error> {
        let mut has_sent_password = false;
        let mut response = self
            .handle
            .authenticate_keyboard_interactive_start(&self.settings.user, None)
            .await?;
        while let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = &response {
            let mut answers = Vec::new();
            for prompt in prompts {
                if has_sent_password || prompt.echo {
                    return Err(io::Error::other("the host asked for more than a password").into());
                }
                answers.push(password.expose_secret().to_owned());
                has_sent_password = true;
            }
            response = self
                .handle
                .authenticate_keyboard_interactive_respond(answers)
                .await?;
        }
        Ok(matches!(response, KeyboardInteractiveAuthResponse::Success))
    }

    /// The hash to sign with. Only RSA keys have a choice, which depends on the server.
    async fn signature_hash(&self, algorithm: Algorithm) -> Result<Option<HashAlg>, Error> {
        if !algorithm.is_rsa() {
            return Ok(None);
        }
        Ok(self.handle.best_supported_rsa_hash().await?.flatten())
    }

    fn record_try(&mut self, what: impl Into<String>) {
        let what = what.into();
        tracing::debug!(with = what, "trying to log in over SSH");
        self.tried.push(what);
    }
}

fn public_key_of(identity: &AgentIdentity) -> &KeyData {
    match identity {
        AgentIdentity::PublicKey { key, .. } => key.key_data(),
        AgentIdentity::Certificate { certificate, .. } => certificate.public_key(),
    }
}

/// `path` with `suffix` added to its last component.
fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
