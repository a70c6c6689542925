//! OpenSSH's signature format, and its list of allowed signers.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use russh::keys::ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::config::source::read_limited;
use crate::model::text::glob;

/// Keeps a signature on a record from passing for one on anything else.
pub const NAMESPACE: &str = "bringup-record";

/// A key that is locked, in the agent or on a token is left to ssh-keygen, which knows how to ask for it.
pub fn sign(key: &Path, message: &[u8]) -> Result<Vec<u8>, String> {
    let text = read_limited(key, 1 << 20).map_err(|error| error.to_string())?;
    let own = PrivateKey::from_openssh(&text)
        .ok()
        .and_then(|key| key.sign(NAMESPACE, HashAlg::Sha512, message).ok());
    let signature = own.map_or_else(|| by_ssh_keygen(key, message), Ok)?;
    signature
        .to_pem(LineEnding::LF)
        .map(String::into_bytes)
        .map_err(|error| error.to_string())
}

fn by_ssh_keygen(key: &Path, message: &[u8]) -> Result<SshSig, String> {
    let run = || {
        let mut command = Command::new("ssh-keygen");
        command
            .args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"])
            .arg(key)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn()?;
        child.stdin.take().map(|mut input| input.write_all(message));
        child.wait_with_output()
    };
    let output =
        run().map_err(|error| format!("it needs ssh-keygen, which cannot be run: {error}"))?;
    SshSig::from_pem(output.stdout).map_err(|_| "ssh-keygen did not sign with it".into())
}

/// The key that made the signature, if it is a good one.
pub fn verify(signature: &[u8], message: &[u8]) -> Result<PublicKey, String> {
    let parsed = SshSig::from_pem(signature).ok().filter(|parsed| {
        parsed
            .to_pem(LineEnding::LF)
            .is_ok_and(|text| text.as_bytes() == signature)
    });
    let parsed = parsed.ok_or("the signature is damaged")?;
    let key = PublicKey::from(parsed.public_key().clone());
    key.verify(NAMESPACE, message, &parsed)
        .map_err(|_| "the signature does not fit the manifest")?;
    Ok(key)
}

pub fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// Who the key belongs to, by an `allowed_signers` file or a list of public keys. A line with an
/// option other than `namespaces` vouches for nobody here.
pub fn owner(signers: &str, key: &PublicKey) -> Option<String> {
    signers
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .find_map(|line| {
            let words = shlex::split(line)
                .unwrap_or_else(|| line.split_whitespace().map(Into::into).collect());
            let (at, listed) = words.windows(2).enumerate().find_map(|(at, pair)| {
                Some((at, PublicKey::from_openssh(&pair.join(" ")).ok()?))
            })?;
            let allows = |option: &String| {
                let patterns = option
                    .strip_prefix("namespaces=")
                    .filter(|list| !list.contains(['!', '=']) && !list.contains("cert-authority"));
                patterns.is_some_and(|patterns| {
                    patterns.split(',').any(|pattern| glob(pattern, NAMESPACE))
                })
            };
            let is_allowed =
                listed.key_data() == key.key_data() && words[..at].iter().skip(1).all(allows);
            is_allowed.then(|| {
                words[..at]
                    .first()
                    .or(words.get(at + 2))
                    .cloned()
                    .unwrap_or_else(|| "a listed key".into())
            })
        })
}
