//! What a simulated host says to each probe, as its template in `bmc-mocks/hosts/` gives it.
//!
//! In a rendered template, `$ TEXT` begins the reply to any command that holds that text. The lines
//! after it are the command's output, except for `! exit N`, `! stderr TEXT` and `! hang`.

use crate::sim::values::Values;

/// What a command printed, and how it ended.
#[derive(Clone, Default)]
pub struct CommandReply {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub status: u32,
    /// The command never ends.
    pub hangs: bool,
}

impl CommandReply {
    /// A command that succeeds with this output.
    pub fn printing(stdout: String) -> Self {
        Self {
            stdout: stdout.into(),
            ..Self::default()
        }
    }

    /// A command that fails with this exit status and error.
    pub fn failing(status: u32, stderr: &str) -> Self {
        Self {
            status,
            stderr: stderr.into(),
            ..Self::default()
        }
    }

    fn add_template_line(&mut self, line: &str) {
        if let Some(status) = line.strip_prefix("! exit ")
            && let Ok(status) = status.parse()
        {
            self.status = status;
        } else if let Some(text) = line.strip_prefix("! stderr ") {
            self.stderr += &format!("{text}\n");
        } else if line == "! hang" {
            self.hangs = true;
        } else {
            self.stdout.extend(format!("{line}\n").bytes());
        }
    }
}

/// The replies of one host.
pub struct Replies {
    /// To the baseline's own commands, each of which must match whole.
    by_command: Vec<(String, CommandReply)>,
    /// To bringup's probes, each of which is known by a fragment of its command.
    by_fragment: Vec<(String, CommandReply)>,
    allows_sudo: bool,
}

impl Replies {
    /// Reads a rendered template, and adds the baseline's commands from the machine's values.
    pub fn new(rendered: &str, values: &Values) -> Self {
        let mut by_fragment: Vec<(String, CommandReply)> = Vec::new();
        for line in rendered.lines().filter(|line| !line.is_empty()) {
            if let Some(fragment) = line.strip_prefix("$ ") {
                by_fragment.push((fragment.into(), CommandReply::default()));
            } else if let Some((_, reply)) = by_fragment.last_mut() {
                reply.add_template_line(line);
            }
        }

        let mut by_command = Vec::new();
        for (command, result) in values.entries("host.commands") {
            let output = result["prints"].as_str().unwrap_or("");
            let mut reply = CommandReply::printing(format!("{output}\n"));
            reply.status = u32::from(result["status"] != 0);
            by_command.push((command.clone(), reply));
        }
        Self {
            by_command,
            by_fragment,
            allows_sudo: !values.is("host.sudo", false),
        }
    }

    /// The reply to a command. One that the host does not know is "not found".
    pub fn to(&self, command: &str) -> CommandReply {
        let exact = self.by_command.iter().find(|(known, _)| known == command);
        let by_fragment = || {
            self.by_fragment
                .iter()
                .find(|(fragment, _)| command.contains(fragment))
        };
        let Some((_, reply)) = exact.or_else(by_fragment) else {
            return CommandReply::failing(127, "sh: not found\n");
        };
        if command.contains("$SUDO") && !self.allows_sudo {
            return CommandReply::failing(1, "sudo: a password is required\n");
        }
        reply.clone()
    }
}
