//! Signs and verifies in OpenSSH's signature format, and reads its lists of allowed signers.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use russh::keys::ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::config::source::read_limited;
use crate::model::text::glob;

/// Goes into each signature, so that one on a record cannot pass for one on anything else.
const NAMESPACE: &str = "bringup-record";
const LARGEST_KEY_FILE: u64 = 1 << 20;

/// The public half of the key in a file, which needs no passphrase. None if the file is in a form
/// that only ssh-keygen reads.
pub fn public_key(key_file: &Path) -> Result<Option<PublicKey>, String> {
    let key_text = read_limited(key_file, LARGEST_KEY_FILE).map_err(|error| error.to_string())?;
    if let Ok(private) = PrivateKey::from_openssh(&key_text) {
        return Ok(Some(private.public_key().clone()));
    }
    Ok(PublicKey::from_openssh(String::from_utf8_lossy(&key_text).trim()).ok())
}

/// Signs `message` with the key in a file, and returns the signature as PEM text.
///
/// A key that has a passphrase, or is in the agent or on a token, is left to ssh-keygen, which
/// knows how to ask for it.
pub fn sign(key_file: &Path, message: &[u8]) -> Result<Vec<u8>, String> {
    let key_text = read_limited(key_file, LARGEST_KEY_FILE).map_err(|error| error.to_string())?;
    let signed_here = PrivateKey::from_openssh(&key_text)
        .ok()
        .and_then(|key| key.sign(NAMESPACE, HashAlg::Sha512, message).ok());
    let signature = match signed_here {
        Some(signature) => signature,
        None => sign_with_ssh_keygen(key_file, message)?,
    };
    let pem = signature
        .to_pem(LineEnding::LF)
        .map_err(|error| error.to_string())?;
    Ok(pem.into_bytes())
}

fn sign_with_ssh_keygen(key_file: &Path, message: &[u8]) -> Result<SshSig, String> {
    let output = run_ssh_keygen(key_file, message)
        .map_err(|error| format!("it needs ssh-keygen, which cannot be run: {error}"))?;
    SshSig::from_pem(output.stdout).map_err(|_| "ssh-keygen did not sign with it".into())
}

fn run_ssh_keygen(key_file: &Path, message: &[u8]) -> io::Result<Output> {
    let mut child = Command::new("ssh-keygen")
        .args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"])
        .arg(key_file)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // If ssh-keygen has already given up, its missing output reports that.
        _ = input.write_all(message);
    }
    child.wait_with_output()
}

/// Checks a signature on `message`, and returns the key that made it.
pub fn verify(signature: &[u8], message: &[u8]) -> Result<PublicKey, String> {
    let parsed = parse_exactly(signature).ok_or("the signature is damaged")?;
    let key = PublicKey::from(parsed.public_key().clone());
    key.verify(NAMESPACE, message, &parsed)
        .map_err(|_| "the signature does not fit the manifest")?;
    Ok(key)
}

/// Accepts only the text that bringup itself would write, so that no byte of a record can change.
fn parse_exactly(signature: &[u8]) -> Option<SshSig> {
    let parsed = SshSig::from_pem(signature).ok()?;
    let rewritten = parsed.to_pem(LineEnding::LF).ok()?;
    (rewritten.as_bytes() == signature).then_some(parsed)
}

/// The key's fingerprint, as `ssh-keygen -l` prints it.
pub fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// Whose key a list of signers says that it is.
pub struct KeyOwner {
    pub name: String,
    /// Whether the name is a principal of an `allowed_signers` file, and not only a key's comment.
    pub is_principal: bool,
}

/// Who the key belongs to, according to an `allowed_signers` file or a list of public keys.
pub fn owner(signers: &str, key: &PublicKey) -> Option<KeyOwner> {
    let mut lines = signers
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines.find_map(|line| owner_in_line(line, key))
}

/// A line is `[PRINCIPAL [OPTIONS]] KEY-TYPE KEY [COMMENT]`.
fn owner_in_line(line: &str, key: &PublicKey) -> Option<KeyOwner> {
    let words =
        shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(Into::into).collect());
    let (key_start, listed) = words.windows(2).enumerate().find_map(|(index, pair)| {
        let listed = PublicKey::from_openssh(&pair.join(" ")).ok()?;
        Some((index, listed))
    })?;
    let before_key = &words[..key_start];
    let mut options = before_key.iter().skip(1);
    if listed.key_data() != key.key_data() || !options.all(|option| allows_records(option)) {
        return None;
    }
    let principal = before_key.first();
    let comment = words.get(key_start + 2);
    let name = principal.or(comment).map_or("a listed key", String::as_str);
    Some(KeyOwner {
        name: name.into(),
        is_principal: principal.is_some(),
    })
}

/// Only a plain `namespaces` option is understood. A line with any other vouches for nobody.
fn allows_records(option: &str) -> bool {
    let Some(patterns) = option.strip_prefix("namespaces=") else {
        return false;
    };
    if patterns.contains(['!', '=']) || patterns.contains("cert-authority") {
        return false;
    }
    patterns.split(',').any(|pattern| glob(pattern, NAMESPACE))
}
