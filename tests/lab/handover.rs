//! Cabling as real lldpd, smpquery and ibnetdiscover see it, and the exports as their own programs read them.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::sh;
use crate::sshd::{self, Sshd};
use crate::support::{Daemon, Site, is_problem, items, reserve_port, text, wait_until};

const UNPACKED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/unpacked");

fn problems(report: &Value) -> Vec<&str> {
    items(&report["devices"][0]["findings"])
        .filter(|it| is_problem(it))
        .map(|it| text(&it["message"]))
        .collect()
}

/// One host, n1, which has these ports and this plan.
fn host(site: &Site, ports: &str, plan: &str) -> Sshd {
    sh(site, "chmod 755 host/bin/*");
    let sshd = Sshd::start(site, "");
    let access = format!(
        "{{address: '127.0.0.1:{}', user: ops, identity: key, config: none}}",
        sshd.port
    );
    let device = format!("{{name: n1, baseline: ./pins.yaml, ssh: {access}}}");
    site.write(
        "inventory.yaml",
        format!("schema: 1\ncabling: plan.csv\nracks: {{r: {{devices: [{device}]}}}}\n"),
    )
    .write(
        "pins.yaml",
        format!("schema: 1\nnetwork: {{ports: {{{ports}}}}}\n"),
    )
    .write("plan.csv", format!("Host,Port,Switch,Switch Port\n{plan}"));
    sshd
}

#[test]
#[ignore = "needs the lab"]
fn infiniband_shows_a_swap_a_missing_link_and_a_narrow_one() {
    let (site, mut net) = (sshd::site(), String::new());
    // Rails 0 and 1 are crossed, 2 is unplugged, and 3 has one lane, on a fabric of its own.
    let cables = [
        Some(("leaf1", "")),
        Some(("leaf0", "")),
        None,
        Some(("leaf3", " w=1")),
    ];
    for (rail, cable) in cables.iter().enumerate() {
        let (state, physical) = if cable.is_some() {
            ("4: ACTIVE", "5: LinkUp")
        } else {
            ("1: DOWN", "2: Polling")
        };
        let guid = format!("0000:0000:00ab:{rail}000");
        let files = [
            ("node_guid", &*guid),
            ("ports/1/state", state),
            ("ports/1/phys_state", physical),
            ("ports/1/link_layer", "InfiniBand"),
            ("ports/1/rate", "10 Gb/sec"),
        ];
        files.iter().for_each(|(file, text)| {
            _ = site.write(
                &format!("host/class/infiniband/mlx5_{rail}/{file}"),
                format!("{text}\n"),
            )
        });
        let Some((leaf, width)) = cable else { continue };
        let uplink = ["[8] \"leaf0\"[8]\n", "[8] \"leaf1\"[8]\n"]
            .get(rail)
            .unwrap_or(&"");
        net += &format!(
            "caguid=0xab{rail}000\nHca 1 \"mlx5_{rail}\"\n[1] \"{leaf}\"[5]{width}\n\nSwitch 8 \"{leaf}\"\n[5] \"mlx5_{rail}\"[1]{width}\n{uplink}\n"
        );
    }
    // ibsim gives a program one adapter, which SIM_HOST names.
    let wrap = |tool: &str, first: &str| {
        let rest = format!(
            "cd \"$HOME\"; export SIM_HOST=$2; shift 2; exec ibsim-run /usr/sbin/{tool} \"$@\""
        );
        site.write(
            &format!("host/bin/{tool}"),
            format!("#!/bin/sh\n{first}; {rest}\n"),
        );
    };
    wrap("ibnetdiscover", r#"echo "$2" >>"$HOME/sweeps""#);
    wrap("smpquery", r#"[ ! -e "$HOME/refused" ] || exit 1"#);
    site.write("net", net);
    sh(&site, "chown 4242 host/home");
    let mut ibsim = Command::new("sh");
    let _ibsim = Daemon::start(
        ibsim
            .args(["-c", "exec stdbuf -oL ibsim -n -s net >ibsim.log"])
            .current_dir(site.path("")),
    );
    wait_until("ibsim", || {
        std::fs::read_to_string(site.path("ibsim.log")).is_ok_and(|log| log.contains("ready"))
    });

    let plan: String = (0..4)
        .map(|rail| format!("n1,rail {rail},leaf{rail},5\n"))
        .collect();
    let _sshd = host(
        &site,
        "mlx5_0: rail 0, mlx5_1: rail 1, mlx5_2: rail 2, mlx5_3: rail 3",
        &plan,
    );
    let expected = [
        "n1 rail 0 is on leaf1:5, the plan says leaf0:5; swapped with n1 rail 1",
        "n1 rail 1 is on leaf0:5, the plan says leaf1:5; swapped with n1 rail 0",
        "n1 rail 2 has no link, the plan says leaf2:5",
        "n1 rail 3 is 1x wide to leaf3:5",
    ];
    assert_eq!(
        problems(&site.json("preflight n1 --only cabling", 1)),
        expected
    );
    assert!(!site.path("host/home/sweeps").exists());
    site.write("host/home/refused", "");
    assert_eq!(
        problems(&site.json("preflight n1 --only cabling", 1)),
        expected
    );
    assert_eq!(site.read("host/home/sweeps"), "mlx5_0\nmlx5_3\n");
}

#[test]
#[ignore = "needs the lab"]
fn lldpd_shows_a_swap_a_missing_link_and_a_slow_one() {
    let site = sshd::site();
    let root = site.path("").display().to_string();
    site.write(
        "lldpd.passwd",
        "root:x:0:0::/:/bin/sh\n_lldpd:x:4243:4243::/:/bin/false\n",
    )
    .write("lldpd.group", "root:x:0:\nadm:x:4:\n_lldpd:x:4243:\n")
    .write(
        "host/bin/lldpctl",
        format!(
            "#!/bin/sh\nLD_LIBRARY_PATH={root}lib exec {root}lldpctl -u {root}n1.socket \"$@\"\n"
        ),
    );
    sh(
        &site,
        &format!(
            "cp -L {UNPACKED}/usr/sbin/lldpcli lldpctl; chmod 755 lldpctl; mkdir lib; cp -L {UNPACKED}/usr/lib/*/liblldpctl.so.? lib"
        ),
    );
    // Ports 1 and 2 are crossed, and 3 is unplugged. The switch's ends are in a namespace of their own.
    let daemon = |name: &str, before: &str| {
        site.write(&format!("{name}.conf"), format!("configure system hostname {name}.example\nconfigure lldp portidsubtype ifname\nconfigure lldp tx-interval 1\n"));
        // lldpd drops root, and with it the signal of --kill-child, so a shell stays as its parent.
        let script = format!(
            "{before}; mount --bind lldpd.passwd /etc/passwd; mount --bind lldpd.group /etc/group; mount -t tmpfs run /run
            LD_LIBRARY_PATH={root}lib {UNPACKED}/usr/sbin/lldpd -d -L {UNPACKED}/usr/sbin/lldpcli -u {root}{name}.socket -O {root}{name}.conf 2>{name}.log & wait"
        );
        Daemon::start(
            Command::new("unshare")
                .args([
                    "--net",
                    "--mount",
                    "--pid",
                    "--kill-child",
                    "sh",
                    "-ec",
                    &script,
                ])
                .current_dir(&root)
                .stdout(Stdio::null()),
        )
    };
    let wait = |last: &str| {
        format!("touch {last}.waits; until ip link show {last} >/dev/null 2>&1; do sleep 0.1; done")
    };
    let [switch, node] = [("tor", "swp"), ("n1", "eth")].map(|(name, kind)| {
        daemon(
            name,
            &format!(
                "{}; for n in 1 2 4; do ip link set {kind}$n up; done",
                wait(&format!("{kind}4"))
            ),
        )
    });
    wait_until("the namespaces", || {
        site.path("swp4.waits").exists() && site.path("eth4.waits").exists()
    });
    for (near, far) in [(1, 2), (2, 1), (4, 4)] {
        sh(
            &site,
            &format!(
                "ip link add eth{near} netns {} type veth peer name swp{far} netns {}",
                node.id(),
                switch.id()
            ),
        );
    }
    wait_until("LLDP", || {
        sh(&site, "sh host/bin/lldpctl -f keyvalue 2>&1 || true")
            .matches(".port.ifname=swp")
            .count()
            == 3
    });
    sh(&site, "chmod 666 n1.socket");
    for (number, state) in [(1, "up"), (2, "up"), (3, "down"), (4, "up")] {
        let files = [("operstate", state), ("type", "1"), ("speed", "10000")];
        files.iter().for_each(|(file, text)| {
            _ = site.write(
                &format!("host/class/net/eth{number}/{file}"),
                format!("{text}\n"),
            )
        });
    }
    let _sshd = host(&site, "", "");
    site.write("plan.csv", "A Device,A Port,B Device,B Port,Speed\ntor,1,n1,eth1,10G\ntor,2,n1,eth2,10G\ntor,3,n1,eth3,10G\ntor,4,n1,eth4,25G\n");
    assert_eq!(
        problems(&site.json("preflight n1 --only cabling", 1)),
        [
            "n1 eth1 is on tor.example:swp2, the plan says tor:1; swapped with n1 eth2",
            "n1 eth2 is on tor.example:swp1, the plan says tor:2; swapped with n1 eth1",
            "n1 eth3 has no link, the plan says tor:3",
            "n1 eth4 runs at 10 Gb/s to tor.example:swp4, the plan says 25 Gb/s",
        ]
    );
}

#[test]
#[ignore = "needs the lab"]
fn slurmctld_ansible_and_promtool_accept_the_exports() {
    let site = Site::new();
    let devices = "[{name: 'n[1-3]', groups: [gpu-nodes], serial: ['{{ 7 * 7 }}', S2, S3], bmc: {address: '192.0.2.[1-3]'}, ssh: {address: '127.0.0.[1-3]'}}]";
    site.write(
        "inventory.yaml",
        format!(
            "schema: 1\nsimulator: {{}}\ndefaults: {{baseline: dgx-h100}}\nracks: {{rack-a: {{devices: {devices}}}}}\n"
        ),
    );
    site.run("preflight n1 n2 --fault n2:old-driver").expect(1);
    ["slurm", "ansible", "prometheus", "kubernetes"]
        .iter()
        .for_each(|kind| _ = site.run(&format!("export {kind} -o ./")).expect(0));

    let listed: Value = serde_json::from_str(&sh(&site, "LC_ALL=C.UTF-8 HOME=. ANSIBLE_INVENTORY_UNPARSED_FAILED=1 ansible-inventory -i hosts.yaml --list </dev/null 2>warnings | cat")).unwrap();
    assert_eq!(
        serde_json::json!([
            listed["bringup_ready"]["hosts"],
            listed["bringup_drained"]["hosts"],
            site.read("warnings")
        ]),
        serde_json::json!([["n1"], ["n2", "n3"], ""])
    );
    assert_eq!(
        listed["_meta"]["hostvars"]["n1"]["serial_number"]["__ansible_unsafe"],
        "{{ 7 * 7 }}"
    );

    site.write(
        "prometheus.yml",
        "scrape_configs: [{job_name: nodes, file_sd_configs: [{files: [targets.yaml]}]}]\n",
    );
    let said = sh(
        &site,
        &format!(
            "PATH=$PATH:{UNPACKED}/usr/bin; shellcheck nodes.sh drain.sh; promtool check metrics <bringup.prom; promtool check config prometheus.yml"
        ),
    );
    assert!(
        said.contains("SUCCESS") && !said.contains("WARNING"),
        "{said}"
    );

    let root = site.path("").display().to_string();
    let config = format!(
        "ClusterName=lab\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={}\nSlurmUser=root\nAuthInfo=socket={root}munge.socket\n\
         StateSaveLocation={root}state\nSlurmctldPidFile={root}ctld.pid\nSelectType=select/cons_tres\nMailProg=/bin/true\nInclude nodes.conf\n",
        reserve_port()
    );
    sh(
        site.write("slurm.conf", config),
        "mkdir state; head -c 128 /dev/urandom >munge.key; chmod 600 munge.key",
    );
    let start = |script: &str| {
        Daemon::start(
            Command::new("unshare")
                .args(["-u", "sh", "-ec", script])
                .current_dir(&root)
                .env("SLURM_CONF", site.path("slurm.conf")),
        )
    };
    let _munge = start(
        "exec munged -Ff --socket=$PWD/munge.socket --key-file=munge.key --pid-file=munge.pid --seed-file=munge.seed",
    );
    wait_until("munge", || site.path("munge.socket").exists());
    let _controller = start("hostname localhost; exec slurmctld -D >ctld.log 2>&1");
    let slurm = |command: &str| {
        sh(
            &site,
            &format!("export SLURM_CONF=$PWD/slurm.conf; {command}"),
        )
    };
    wait_until("slurmctld", || {
        slurm("scontrol ping 2>&1 || true").contains("is UP")
    });
    let nodes = slurm("sinfo -hN -o '%N %c %G %E'");
    assert!(
        nodes.starts_with("n1 224 gpu:h100:8 none\nn2 224 gpu:h100:8 bringup: fail in run "),
        "{nodes}"
    );
    assert_eq!(slurm("sh drain.sh; sinfo -h -t drain -o %N"), "n[2-3]\n");
    assert!(
        slurm("scontrol show topology")
            .contains("SwitchName=leaf0 Level=0 LinkSpeed=1 Nodes=n[1-3]")
    );
}
