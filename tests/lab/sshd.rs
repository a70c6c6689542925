//! A real OpenSSH server on loopback.
//!
//! It runs in a mount namespace with its own users, sudoers, `/sys/class` and `/usr/local/bin`, so
//! the machine is left as it was.

use std::process::Command;

use crate::support::{Daemon, Site, reserve_port};
use crate::{sh, wait_for_port};

pub const PASSWORD: &str = "lab pass'word";

pub struct Sshd {
    pub port: u16,
    /// Runs in its namespaces before it starts.
    prologue: String,
    daemon: Option<Daemon>,
}

/// A site with the user's key in `key`, and the files of a host under `host/`.
pub fn site() -> Site {
    let site = Site::new();
    let home = site.path("host/home");
    site.write("password", PASSWORD)
        .write(
            "host/passwd",
            format!(
                "root:x:0:0::/root:/bin/sh\nsshd:x:99:99::/:/bin/false\nops:x:4242:4242::{}:/bin/bash\n",
                home.display()
            ),
        )
        .write("host/home/.bashrc", "printf 'Welcome'; echo 'to the lab' >&2\n")
        .write("host/sudoers", "")
        .write("host/class/dmi/id/product_name", "Lab Server\n")
        .write("host/class/dmi/id/bios_version", "1.10\n")
        .write("host/class/dmi/id/product_serial", "LAB1\n")
        .write("host/class/dmi/id/board_serial", "LAB1-B\n")
        .write("host/bin/nvidia-smi", include_str!("stand-ins/nvidia-smi"));
    sh(
        &site,
        r#"printf 'root:*:20000::::::\nops:%s:20000::::::\n' "$(openssl passwd -6 -in password)" > host/shadow
        chmod 755 . host/bin/*; chmod 400 host/class/dmi/id/*_serial; chmod 440 host/sudoers
        ssh-keygen -qt ed25519 -N '' -f key; ssh-keygen -qt ed25519 -N '' -f host/key; cp key.pub host/authorized"#,
    );
    site
}

impl Sshd {
    /// `settings` come first, and so override the rest. It logs to `PORT.log`.
    pub fn start(site: &Site, settings: &str) -> Self {
        Self::start_after(site, settings, "")
    }

    pub fn start_after(site: &Site, settings: &str, prologue: &str) -> Self {
        let mut sshd = Self {
            port: reserve_port(),
            prologue: prologue.into(),
            daemon: None,
        };
        sshd.restart(site, settings);
        sshd
    }

    pub fn restart(&mut self, site: &Site, settings: &str) {
        self.daemon = None;
        let (root, port) = (site.path("").display().to_string(), self.port);
        let config = format!(
            "{settings}\nListenAddress 127.0.0.1:{port}\nHostKey {root}host/key\nAuthorizedKeysFile {root}host/authorized\n\
             PidFile none\nStrictModes no\nUsePAM no\nLogLevel DEBUG\n"
        );
        site.write(&format!("{port}.conf"), config);
        let script = format!(
            "for file in passwd shadow sudoers; do mount --bind host/$file /etc/$file; done
            mount --bind host/class /sys/class; mount --bind host/bin /usr/local/bin
            {}
            exec /usr/sbin/sshd -D -f {root}{port}.conf -E {root}{port}.log",
            self.prologue
        );
        self.daemon = Some(Daemon::start(
            Command::new("unshare")
                .args(["-mu", "sh", "-ec", &script])
                .current_dir(root),
        ));
        wait_for_port(port);
    }

    /// A command that runs on this host, as root.
    pub fn enter(&self, site: &Site, script: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args([
            "-m",
            "-u",
            "--root",
            "--wd",
            "-t",
            &self.daemon.as_ref().unwrap().id().to_string(),
            "sh",
            "-ec",
        ]);
        command
            .arg(format!(
                "cd {}; exec 2>>daemons.log; {script}",
                site.path("").display()
            ))
            .stdout(std::process::Stdio::null());
        command
    }

    /// Ends the processes that our sshd has made for its sessions. One may end by itself meanwhile.
    pub fn drop_connections(&self, site: &Site) {
        let listener = self.daemon.as_ref().unwrap().id();
        sh(
            site,
            &format!(
                "for session in $(pgrep -P {listener}); do kill -KILL $(pgrep -P $session) $session || true; done"
            ),
        );
    }

    pub fn log(&self, site: &Site) -> String {
        site.read(&format!("{}.log", self.port))
    }
}
