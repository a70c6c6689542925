//! Unix accounts that run bringup, each with its own user id, home and umask.
//!
//! The accounts exist only in a mount namespace that each command gets, so the machine's own files
//! stay as they are. The kernel, `id` and `sudo` treat them like any others.

use std::fs;

use super::support::{Ran, Site};
use super::{sh, unshared_shell};

/// The group of those who share the site.
pub const TEAM: u32 = 61_000;

/// One account. Its own group has the same number as its user id.
pub struct Account<'a> {
    site: &'a Site,
    pub name: &'static str,
    id: u32,
}

/// Makes two members of [`TEAM`], of whom the first may use sudo, and one outsider. Each has an SSH
/// key, and bringup is on their path.
pub fn create(site: &Site) -> [Account<'_>; 3] {
    let named = [("lead", 61_001), ("fitter", 61_002), ("customer", 61_003)];
    let accounts = named.map(|(name, id)| Account { site, name, id });

    let mut passwd = fs::read_to_string("/etc/passwd").unwrap();
    let mut group = fs::read_to_string("/etc/group").unwrap();
    group += &format!("deploy:x:{TEAM}:lead,fitter\n");
    for Account { name, id, .. } in &accounts {
        let home = site.path(name);
        passwd += &format!("{name}:*:{id}:{id}::{}:/bin/sh\n", home.display());
        group += &format!("{name}:x:{id}:\n");
        sh(
            site,
            &format!(
                "install -d -m 700 {name} {name}/.ssh
                 ssh-keygen -q -t ed25519 -N '' -C {name}@site.example -f {name}/.ssh/id_ed25519
                 install -m 644 {name}/.ssh/id_ed25519.pub {name}.pub
                 chown -R {id}:{id} {name}"
            ),
        );
    }
    site.write("etc/passwd", passwd).write("etc/group", group);
    site.write(
        "etc/sudoers",
        "Defaults !fqdn\nlead ALL=(ALL) NOPASSWD: ALL\n",
    );

    // The accounts may not be able to enter the folder in which the binary was built.
    let binary = site.command("").get_program().to_owned();
    sh(
        site,
        "chmod 755 .; chmod 644 etc/*; chmod 440 etc/sudoers; install -d -m 755 bin",
    );
    fs::copy(binary, site.path("bin/bringup")).unwrap();
    sh(site, "chmod 755 bin/bringup");
    accounts
}

impl Account<'_> {
    /// Runs a shell command in the account's home, with a umask that shuts everyone else out.
    pub fn run(&self, line: &str) -> Ran {
        let Self { site, name, id } = self;
        let script = format!(
            "for file in passwd group sudoers; do mount --bind etc/$file /etc/$file; done
             bin=$PWD/bin
             cd {name}
             umask 077
             exec setpriv --reuid {id} --regid {id} --init-groups \
                 env -i HOME=\"$PWD\" PATH=\"$bin:/usr/bin:/bin\" sh -c \"$LINE\" </dev/null"
        );
        Ran::of(unshared_shell(site, &["--mount"], &script).env("LINE", line))
    }

    /// Runs a command on a terminal, and answers its question with yes.
    pub fn run_and_agree(&self, line: &str) -> Ran {
        let quoted = shlex::try_quote(line).unwrap();
        self.run(&format!("echo yes | script -qec {quoted} /dev/null"))
    }
}
