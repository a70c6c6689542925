"""An SSH preflight of 64 real OpenSSH hosts, beside tools that only run its commands."""

import json
import os
import subprocess
import time
from pathlib import Path

from measure import BRINGUP, Cost, Targets, show, start, timed

HOSTS = [f"127.0.1.{number}" for number in range(1, 65)]
ROUNDS = 11
# Ansible is stopped once it has taken this many times as long as bringup.
ANSIBLE_CUT_OFF = 22
# The id of `ops`, the user that the clients log in as.
USER_ID = 4242


def start_sshd(folder: Path) -> subprocess.Popen[bytes]:
    """Starts one sshd that answers for all the hosts.

    It offers one key exchange, so every client uses the same. Its user exists in our mount namespace alone.
    """
    for key in ["key", "host-key"]:
        timed(f"ssh-keygen -qt ed25519 -N '' -f {key}")
    Path("home").mkdir()
    os.chown("home", USER_ID, USER_ID)
    folder.chmod(0o755)
    # ssh finds its user's folder here, and not in $HOME.
    users = [
        f"root:x:0:0::{folder}:/bin/sh",
        "sshd:x:99:99::/:/bin/false",
        f"ops:*:{USER_ID}:99::{folder}/home:/bin/bash",
    ]
    Path("passwd").write_text("\n".join(users) + "\n")
    timed("mount --bind passwd /etc/passwd")
    Path(".ssh").mkdir()
    Path(".ssh/id_ed25519").hardlink_to("key")
    Path(".ssh/known_hosts").write_text(f"127.0.1.* {Path('host-key.pub').read_text()}")
    Path("sshd.conf").write_text(
        f"ListenAddress 0.0.0.0:22\nHostKey {folder}/host-key\nAuthorizedKeysFile {folder}/key.pub\nPidFile none\n"
        "KexAlgorithms curve25519-sha256\nMaxStartups 512\nUsePAM no\nStrictModes no\n"
    )
    sshd = start(f"/usr/sbin/sshd -D -e -f {folder}/sshd.conf", "sshd")
    time.sleep(1)
    return sshd


def probes() -> list[str]:
    """The commands that bringup's last run sent to a host. Every host must have been read."""
    last_run = max(Path(".bringup/runs").iterdir())
    visits = [json.loads(path.read_text()) for path in last_run.glob("evidence/*")]
    if len(visits) != len(HOSTS) or any(visit["failure"] for visit in visits):
        raise SystemExit(f"not every host was read:\n{Path('last.err').read_text()}")
    return [record["command"] for record in visits[0]["records"].values()]


def write_inputs(commands: list[str]) -> None:
    """Writes the same commands for the other tools: a script, a list of hosts, and two Ansible plays."""
    prologue = "PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin LC_ALL=C; export PATH LC_ALL\n"
    subshells = "".join(f"(\n{command}\n)\n" for command in commands)
    Path("probes.sh").write_text(prologue + subshells + "echo FINISHED\n")
    Path("hosts").write_text("\n".join(HOSTS))
    for module in ["shell", "raw"]:
        scripts = (f"{{% raw %}}{prologue}{command}{{% endraw %}}" for command in commands)
        tasks = [{module: script, "failed_when": False} for script in scripts]
        Path(f"{module}.json").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))


def on_every_host(line: str) -> Cost:
    """Times a command that must run `probes.sh` to its end on every host."""
    cost = timed(line)
    if Path("last.out").read_text(errors="replace").count("FINISHED") != len(HOSTS):
        raise SystemExit(f"{line} did not finish on every host:\n{Path('last.err').read_text()[-2000:]}")
    return cost


def ansible(module: str, stop_after: float = 3600) -> Cost:
    """Times the play of `shell` or `raw` tasks, with pipelining and ControlPersist, and with no facts."""
    settings = "ANSIBLE_PIPELINING=1 ANSIBLE_SSH_ARGS='-o ControlMaster=auto -o ControlPersist=15s' LC_ALL=C.UTF-8"
    play = f"ansible-playbook -i hosts -u ops -f 64 -e ansible_python_interpreter=/usr/bin/python3 {module}.json"
    cost = timed(f"env {settings} timeout {stop_after:.0f} {play}", exits=(0, 124))
    # Wait for Ansible's control masters to end by themselves.
    time.sleep(16)
    return cost


def median_times(folder: Path) -> dict[str, float]:
    """Times bringup and the parallel shells in turn. Prints and returns the median seconds of each."""
    device = {"name": "n[01-64]", "ssh": {"address": "127.0.1.[1-64]", "user": "ops"}}
    Path("inventory.yaml").write_text(json.dumps({"schema": 1, "racks": {"lab": {"devices": [device]}}}))
    # These hosts have no GPU, so they cannot pass.
    preflight = f"{BRINGUP} preflight all --via ssh"
    timed(preflight, exits=(1, 3))
    commands = probes()
    write_inputs(commands)
    as_ops = f"setpriv --reuid {USER_ID} --regid 99 --clear-groups"
    peers = {
        "no SSH": f"xargs -a hosts -P 64 -n 1 {as_ops} sh probes.sh",
        "pdsh": f"pdsh -R ssh -f 64 -l ops -w ^hosts sh {folder}/probes.sh",
        "clush": f"clush -n -f 64 -l ops --hostfile hosts sh {folder}/probes.sh",
    }
    costs: dict[str, list[Cost]] = {name: [] for name in ["bringup", *peers]}
    for _ in range(ROUNDS):
        costs["bringup"].append(timed(preflight, exits=(1, 3)))
        probes()
        for name, line in peers.items():
            costs[name].append(on_every_host(line))
    print(f"{len(commands)} commands on {len(HOSTS)} hosts; the median of {ROUNDS} rounds")
    medians = {}
    for name, rounds in costs.items():
        rounds.sort(key=lambda cost: cost.wall)
        median = rounds[ROUNDS // 2]
        show(f"{name} ({rounds[0].wall:.2f} to {rounds[-1].wall:.2f} s)", median)
        medians[name] = median.wall
    return medians


def compare(folder: Path, targets: Targets) -> None:
    """Judges bringup's time against those of pdsh, clush and Ansible."""
    medians = median_times(folder)
    own = medians["bringup"]
    print(f"  bringup takes {own / medians['no SSH']:.2f} times as long as the commands with no SSH")
    for name in ["pdsh", "clush"]:
        targets.judge(own < medians[name], f"{medians[name] / own:.2f} times as fast as {name}")
    raw = show("Ansible, a `raw` task for each", ansible("raw"))
    print(f"  {raw.wall / own:.0f} times as fast as that, which runs no Python on the hosts")
    shell = ansible("shell", stop_after=ANSIBLE_CUT_OFF * own)
    begun = Path("last.out").read_text().count("TASK [")
    show(f"Ansible, `shell` tasks, up to {begun} of {len(probes())}", shell)
    targets.judge(shell.wall >= 20 * own, f"at least {shell.wall / own:.0f} times as fast as that, of 20 wanted")


def run(folder: Path, targets: Targets) -> None:
    """Runs the comparison, with the sshd up for its duration."""
    sshd = start_sshd(folder)
    try:
        compare(folder, targets)
    finally:
        sshd.terminate()
        sshd.wait()
        timed("umount /etc/passwd")
