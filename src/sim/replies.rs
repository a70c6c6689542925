//! What a simulated host says to each command. No command is ever run.

use super::values::Values;

#[derive(Clone, Default)]
pub struct Reply {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub status: u32,
    pub hangs: bool,
}

pub struct Replies {
    /// The baseline's own commands, which must match whole.
    exact: Vec<(String, Reply)>,
    by_fragment: Vec<(String, Reply)>,
    allows_sudo: bool,
}

impl Replies {
    pub fn new(rendered: &str, values: &Values) -> Self {
        let mut by_fragment: Vec<(String, Reply)> = Vec::new();
        for line in rendered.lines().filter(|line| !line.is_empty()) {
            if let Some(fragment) = line.strip_prefix("$ ") {
                by_fragment.push((fragment.into(), Reply::default()));
            } else if let Some((_, reply)) = by_fragment.last_mut() {
                reply.add(line);
            }
        }
        let exact = values
            .get("host.commands")
            .as_object()
            .into_iter()
            .flatten()
            .map(|(command, reply)| {
                let stdout = format!("{}\n", reply["prints"].as_str().unwrap_or("")).into();
                (
                    command.clone(),
                    Reply {
                        stdout,
                        status: u32::from(reply["status"] != 0),
                        ..Reply::default()
                    },
                )
            });
        Self {
            exact: exact.collect(),
            by_fragment,
            allows_sudo: !values.is("host.sudo", false),
        }
    }

    pub fn to(&self, command: &str) -> Reply {
        let failure = |status, stderr: &str| Reply {
            status,
            stderr: stderr.into(),
            ..Reply::default()
        };
        let exact = self.exact.iter().find(|(known, _)| known == command);
        match exact.or_else(|| {
            self.by_fragment
                .iter()
                .find(|(fragment, _)| command.contains(fragment))
        }) {
            None => failure(127, "sh: not found\n"),
            Some(_) if command.contains("$SUDO") && !self.allows_sudo => {
                failure(1, "sudo: a password is required\n")
            }
            Some((_, reply)) => reply.clone(),
        }
    }
}

impl Reply {
    fn add(&mut self, line: &str) {
        if let Some(status) = line
            .strip_prefix("! exit ")
            .and_then(|status| status.parse().ok())
        {
            self.status = status;
        } else if let Some(text) = line.strip_prefix("! stderr ") {
            self.stderr.extend([text, "\n"]);
        } else if line == "! hang" {
            self.hangs = true;
        } else {
            self.stdout.extend([line, "\n"].concat().into_bytes());
        }
    }
}
