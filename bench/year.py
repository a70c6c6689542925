"""What a year of runs costs: the size and the noise of a daily drift, `runs prune`, and `status`.

Each is measured at one size and at ten times that size. `BRINGUP_YEAR_DEVICES` is the larger site for `status`, and
`BRINGUP_YEAR_RUNS` is its number of runs. The defaults are the sizes that the targets are set for.
"""

import json
import os
from pathlib import Path

from fleet import RACK_SIZE, SERVED, write_site
from measure import BRINGUP, Cost, Targets, show, simulator, timed

DEVICES = int(os.environ.get("BRINGUP_YEAR_DEVICES", "10000"))
RUNS = int(os.environ.get("BRINGUP_YEAR_RUNS", "200"))
KIB_FOR_EACH_NODE = 40
STATUS_SECONDS = 2.0
# `status` exits by whether every device is ready, which is not what is measured here.
ANY_VERDICT = (0, 1, 3)


def write_nodes(name: str, baseline: str, nodes: int) -> str:
    """Writes an inventory of simulated nodes in racks of four, and returns the command that uses it."""
    racks = {}
    for first in range(0, nodes, 4):
        names = f"n[{first:03}-{first + 3:03}]"
        bmc = {"address": f"192.0.2.[{first + 1}-{first + 4}]"}
        ssh = {"address": f"198.51.100.[{first + 1}-{first + 4}]"}
        racks[f"r{first // 4:02}"] = {"devices": [{"name": names, "bmc": bmc, "ssh": ssh}]}
    site = {"schema": 1, "simulator": {}, "defaults": {"baseline": baseline}, "racks": racks}
    site["catalogue"] = "examples/inventories/firmware/catalogue.yaml"
    Path(f"{name}.yaml").write_text(json.dumps(site, indent=1))
    return f"{BRINGUP} -i {name}.yaml --state {name}"


def saved_runs(state: str) -> list[Path]:
    """The folders of the simulated runs in a state folder, oldest first."""
    return sorted(Path(state, "sim", "runs").iterdir())


def kibibytes(folder: Path) -> tuple[float, float]:
    """The length of everything in a folder, and the disk blocks that it takes. Folders count too."""
    stats = [path.stat() for path in [folder, *folder.rglob("*")]]
    return sum(stat.st_size for stat in stats) / 1024, sum(stat.st_blocks for stat in stats) / 2


def printed() -> str:
    """All that the last command printed."""
    return Path("last.out").read_text() + Path("last.err").read_text()


def drift_size(targets: Targets) -> None:
    """Measures all the files of a drift run."""
    for baseline in ["dgx-h100", "gb200-compute"]:
        for nodes in [4, 40]:
            name = f"size-{baseline}-{nodes}"
            bringup = write_nodes(name, baseline, nodes)
            timed(f"{bringup} facts all", exits=ANY_VERDICT)
            timed(f"{bringup} drift all")
            length, blocks = (size / nodes for size in kibibytes(saved_runs(name)[-1]))
            targets.judge(
                max(length, blocks) < KIB_FOR_EACH_NODE,
                f"a drift of {nodes} {baseline}: {length:.1f} KiB for each node, {blocks:.1f} in blocks, "
                f"of {KIB_FOR_EACH_NODE} allowed",
            )


def quiet_drift(targets: Targets) -> None:
    """Updates the firmware and a BIOS setting of tagged nodes, and counts what three daily drifts print."""
    for nodes in [4, 40]:
        bringup = write_nodes(f"quiet-{nodes}", "dgx-h100", nodes)
        every_node = f"n[000-{nodes - 1:03}]"
        timed(f"{bringup} sim plant '{every_node}:runs=*-1.2' '{every_node}:bios-setting'")
        timed(f"{bringup} preflight all", exits=(1,))
        timed(f"{bringup} runs tag last accepted")
        timed(f"{bringup} firmware update all --yes")
        timed(f"{bringup} bios apply all --reboot --yes")
        noise = ""
        for _day in range(3):
            timed(f"{bringup} drift all --since accepted")
            noise += printed()
        targets.judge(not noise, f"three drifts of {nodes} updated nodes print {len(noise)} characters")
        timed(f"{bringup} drift all --since accepted --fault n001:old-bmc", exits=(1,))
        targets.judge("drift.firmware" in printed(), "and the next one reports a change that nobody intended")


def prune_days(days: int, targets: Targets) -> Cost:
    """Prunes this many daily drifts of eight nodes, with a preflight every 30 days."""
    name = f"prune-{days}"
    bringup = write_nodes(name, "dgx-h100", 8)
    timed(f"{bringup} preflight all")
    timed(f"{bringup} runs tag last accepted")
    for day in range(1, days + 1):
        if day % 30 == 0:
            timed(f"{bringup} preflight all")
        timed(f"{bringup} drift all --since accepted")
    timed(f"{bringup} export slurm")
    exported = printed()
    cost = show(f"prune {days} days of 8 nodes", timed(f"{bringup} runs prune --older-than 0s --yes"))
    left = len(saved_runs(name))
    timed(f"{bringup} export slurm")
    # The tagged run, the latest preflight and the latest drift are all that anything relies on.
    targets.judge(left <= 3 and printed() == exported, f"{left} runs are left, of 3 allowed, and export is the same")
    return cost


def status_of(devices: int, targets: Targets) -> None:
    """Saves a preflight of the whole site and then runs of single racks, and times `status`."""
    write_site(devices)
    bringup = f"{SERVED} --state status-{devices}"
    racks = devices // RACK_SIZE
    with simulator(""):
        timed(f"{bringup} preflight all")
        for number in range(RUNS - 2):
            command = "drift" if number % 2 else "preflight"
            timed(f"{bringup} {command} r{number * 7 % racks:04}")
        show(f"first status of {devices:,}", timed(f"{bringup} status", exits=ANY_VERDICT))
        timed(f"{bringup} preflight r0001")
    timed(f"{bringup} note r0002 --owner Facilities")
    costs = [show("after a run of one rack, and a note", timed(f"{bringup} status", exits=ANY_VERDICT))]
    costs.append(show("again", timed(f"{bringup} status", exits=ANY_VERDICT)))
    costs.append(show("as JSON", timed(f"{bringup} status --format json", exits=ANY_VERDICT)))
    listed = json.loads(Path("last.out").read_text())["devices"]
    if sum(device["ready"] for device in listed) != devices:
        raise SystemExit("status does not show every device as ready")
    slowest = max(cost.wall for cost in costs)
    runs = len(saved_runs(f"status-{devices}"))
    targets.judge(slowest < STATUS_SECONDS, f"{devices:,} devices, {runs} runs: {slowest:.2f} s, of 2 allowed")


def run(_folder: Path, targets: Targets) -> None:
    """Runs each measurement at both of its sizes."""
    timed(f"{BRINGUP} init examples")
    drift_size(targets)
    quiet_drift(targets)
    month = prune_days(RUNS * 18 // 100, targets)
    year = prune_days(RUNS * 18 // 10, targets)
    growth = year.wall / month.wall
    targets.judge(growth <= 12, f"ten times the runs take {growth:.1f} times as long to prune, of 12 allowed")
    status_of(DEVICES // 10, targets)
    status_of(DEVICES, targets)
