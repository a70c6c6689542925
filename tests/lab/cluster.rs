//! Several nodes, each a real sshd with its own host name and `/tmp`. They share a home, as nodes often do.

use std::fs;

use crate::sh;
use crate::sshd::{self, Sshd};
use crate::support::{Daemon, Site, reserve_port, wait_until};

pub struct Cluster {
    pub nodes: Vec<Sshd>,
    pub site: Site,
    /// What the user's `authorized_keys` held at the start.
    keys: String,
}

impl Cluster {
    pub fn new(size: usize) -> Self {
        let site = sshd::site();
        let root = site.path("").display().to_string();
        site.write("host/bin/gpu_burn", include_str!("stand-ins/gpu_burn"))
            .write("host/bin/ib_write_bw", include_str!("stand-ins/perftest"))
            .write("host/bin/ib_write_lat", include_str!("stand-ins/perftest"))
            .write(
                "host/bin/journalctl",
                "#!/bin/sh\necho 'Linux version 6.8'\n",
            )
            .write("host/home/.bashrc", "")
            // Without one, Slurm's client waits for it.
            .write("slurm.conf", "")
            .write(
                "host/hosts",
                "127.0.0.1 localhost\n127.0.1.1 n1\n127.0.1.2 n2\n127.0.1.3 n3\n127.0.1.4 n4\n",
            )
            .write(
                "all_reduce_perf.c",
                include_str!("stand-ins/all_reduce_perf.c"),
            )
            .write(
                "pins.yaml",
                "schema: 1\ngpu: {count: 2}\nnetwork: {ports: {mlx5_0: rail 0}}\n",
            );
        let keys = format!("# mine\0\0\n{}", site.read("key.pub"));
        site.write("host/home/.ssh/authorized_keys", &keys);
        sh(
            &site,
            "mpicc -o host/bin/all_reduce_perf all_reduce_perf.c; chmod 755 host/bin/*; mkdir data; chown -R 4242 host/home data",
        );

        let settings =
            format!("AuthorizedKeysFile .ssh/authorized_keys\nSetEnv SLURM_CONF={root}slurm.conf");
        let start = |n| {
            // The site may itself be under /tmp, and must stay in sight.
            let prologue = format!(
                "hostname n{n}; mount --bind host/hosts /etc/hosts; mkdir -pm 1777 tmp{n}; mkdir -p tmp{n}/{name}
                mount --bind . tmp{n}/{name}; mount --rbind tmp{n} /tmp",
                name = site.path("").file_name().unwrap().display()
            );
            Sshd::start_after(&site, &settings, &prologue)
        };
        let nodes: Vec<Sshd> = (1..=size).map(start).collect();
        let devices = (1..).zip(&nodes).map(|(n, node)| {
            format!(
                "{{name: n{n}, ssh: {{address: '127.0.0.1:{}'}}}}",
                node.port
            )
        });
        let devices = devices.collect::<Vec<_>>().join(", ");
        let defaults = "{baseline: ./pins.yaml, ssh: {user: ops, identity: key, config: none}}";
        site.write(
            "inventory.yaml",
            format!("schema: 1\ndefaults: {defaults}\nracks: {{r: {{devices: [{devices}]}}}}\n"),
        );
        Self { nodes, site, keys }
    }

    pub fn playbook(&self, text: &str) -> &Site {
        self.site.write(
            "playbooks/lab.yaml",
            format!(
                "schema: 1\n{}\n",
                text.replace("DATA", &self.site.path("data").display().to_string())
            ),
        )
    }

    /// The user's processes on any node, other than logins.
    pub fn processes(&self) -> String {
        let home = self.site.path("host/home");
        let is_ours = |environment: Vec<u8>| {
            String::from_utf8_lossy(&environment).contains(&format!("HOME={}\0", home.display()))
        };
        let all = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path());
        let ours = all.filter(|process| fs::read(process.join("environ")).is_ok_and(is_ours));
        ours.filter_map(|process| fs::read_to_string(process.join("cmdline")).ok())
            .map(|line| line.replace('\0', " ") + "\n")
            .collect()
    }

    /// Files, keys and processes that bringup has left behind.
    pub fn traces(&self) -> String {
        let files = sh(
            &self.site,
            "find tmp* -maxdepth 1 -name 'bringup*'; find data host/home/.ssh -mindepth 1 ! -name authorized_keys 2>&1 || true",
        );
        files
            + &self
                .site
                .read("host/home/.ssh/authorized_keys")
                .replace(&self.keys, "")
            + &self.processes()
    }

    #[track_caller]
    pub fn wait_until_clean(&self) {
        wait_until("the nodes to be clean", || self.traces().is_empty());
        assert_eq!(self.site.read("host/home/.ssh/authorized_keys"), self.keys);
    }

    pub fn start_slurm(&self) -> Vec<Daemon> {
        let (site, root) = (&self.site, self.site.path("").display().to_string());
        let nodes: String = (1..=self.nodes.len())
            .map(|n| {
                format!(
                    "NodeName=n{n} NodeAddr=127.0.0.1 Port={} CPUs=2 Gres=gpu:2\n",
                    reserve_port()
                )
            })
            .collect();
        let config = format!(
            "ClusterName=lab\nSlurmctldHost=n1(127.0.0.1)\nSlurmctldPort={}\nSlurmUser=root\nAuthInfo=socket={root}munge.socket\n\
             StateSaveLocation={root}slurm\nSlurmdSpoolDir={root}slurm/%n\nSlurmctldPidFile={root}slurm/ctld.pid\n\
             SlurmdPidFile={root}slurm/%n.pid\nSlurmdParameters=config_overrides\nProctrackType=proctrack/pgid\n\
             TaskPlugin=task/none\nSelectType=select/cons_tres\nGresTypes=gpu\nMailProg=/bin/true\n{nodes}\
             PartitionName=all Nodes=ALL\n",
            reserve_port()
        );
        site.write("slurm.conf", config)
            .write("gres.conf", format!("Name=gpu File={root}gpu[0-1]\n"));
        sh(
            site,
            "mkdir slurm; mknod gpu0 c 1 3; mknod gpu1 c 1 5; head -c 128 /dev/urandom > munge.key; chmod 600 munge.key",
        );
        let munged = format!(
            "exec munged -Ff --socket={root}munge.socket --key-file=munge.key --pid-file=munge.pid --seed-file=munge.seed"
        );
        let mut daemons = vec![Daemon::start(&mut self.nodes[0].enter(site, &munged))];
        wait_until("munge", || site.path("munge.socket").exists());
        let slurm = |node: &Sshd, command: &str| {
            node.enter(
                site,
                &format!("export SLURM_CONF={root}slurm.conf; {command}"),
            )
        };
        daemons.push(Daemon::start(&mut slurm(
            &self.nodes[0],
            "exec slurmctld -D",
        )));
        daemons.extend(
            self.nodes
                .iter()
                .map(|node| Daemon::start(&mut slurm(node, "exec slurmd -D -N $(uname -n)"))),
        );
        let is_idle = format!(
            "[ $(sinfo -h -t idle -o '%t %D' | grep -cx 'idle {}') = 1 ]",
            self.nodes.len()
        );
        wait_until("Slurm's nodes", || {
            slurm(&self.nodes[0], &is_idle)
                .output()
                .unwrap()
                .status
                .success()
        });
        daemons
    }
}
