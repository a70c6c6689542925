"""Preflight of 1,000 and of 10,000 simulated DGX H100, over both protocols, against `sim serve` in another process."""

import json
import re
import socket
from pathlib import Path

from measure import BRINGUP, Cost, Targets, show, simulator, timed

RACK_SIZE = 8
# The seconds that bringup waits for a machine that does not take a connection.
TIMEOUT = 10.0
SERVED = f"{BRINGUP} -i served.yaml"


def write_site(devices: int) -> None:
    """Writes an inventory of this many nodes, `n00000` and up."""
    racks = {}
    for first in range(0, devices, RACK_SIZE):
        size = min(RACK_SIZE, devices - first)
        # The simulator replaces the addresses.
        addresses = {"bmc": {"address": f"192.0.2.[1-{size}]"}, "ssh": {"address": f"198.51.100.[1-{size}]"}}
        names = f"n[{first:05}-{first + size - 1:05}]"
        racks[f"r{first // RACK_SIZE:04}"] = {"devices": [{"name": names, **addresses}]}
    site = {"schema": 1, "simulator": {}, "defaults": {"baseline": "dgx-h100"}, "racks": racks}
    Path("inventory.yaml").write_text(json.dumps(site, indent=1))


def with_the_last_dead(devices: int, targets: str) -> Cost:
    """Times a preflight in which the inventory's last `devices` answer neither on their BMC nor on SSH.

    The end of the inventory is the worst place for dead devices, since nothing else overlaps their timeouts.
    """
    with socket.create_server(("0.0.0.0", 0), backlog=0) as listener:
        port = listener.getsockname()[1]
        # Each dead BMC and host has a loopback address of its own, and all lead to the listener.
        dead = (f"127.2.{number // 250}.{number % 250 + 1}:{port}" for number in range(2 * devices))
        lines = Path("served.yaml").read_text().splitlines(keepends=True)
        last = [index for index, line in enumerate(lines) if '"name"' in line][-devices:]
        for index in last:
            lines[index] = re.sub(r"127\.[\d.]+:\d+", lambda _: next(dead), lines[index])
        Path("dead.yaml").write_text("".join(lines))
        # Once its backlog is full, the kernel drops each SYN, as for a machine with no power.
        with socket.create_connection(("127.0.0.1", port)):
            cost = timed(f"{BRINGUP} -i dead.yaml preflight {targets} --state dead", exits=(3,))
    if Path("last.err").read_text().count("no answer in") != 2 * len(last):
        raise SystemExit("other devices than the dead ones timed out")
    return cost


def run(folder: Path, targets: Targets) -> None:
    """Measures how time and memory grow with the fleet, and what dead devices add."""
    write_site(1_000)
    with simulator(""):
        small = show("1,000 devices", timed(f"{SERVED} preflight all --state small"))
        show("again, with their keys and parts on record", timed(f"{SERVED} preflight all --state small"))
    write_site(10_000)
    with simulator("") as tally:
        large = show("10,000 devices", timed(f"{SERVED} preflight all"))
        page = show("their HTML report", timed(f"{SERVED} report last --format html -o report.html"))
        drift = show("their drift, read afresh", timed(f"{SERVED} drift all"))
        # Two whole runs differ by more than a timeout, so the dead tenth follows fewer of the living.
        living = show("200 of them", timed(f"{SERVED} preflight 'n[00000-00199]' --state living"))
        dead = show("those, and 1,000 that are dead", with_the_last_dead(1_000, "'n[00000-00199,09000-09999]'"))

    page_megabytes = (folder / "report.html").stat().st_size / 1e6
    print(f"  the page is {page_megabytes:.1f} MB; {tally['open_sessions']} sessions left open")
    growth = large.wall / small.wall
    targets.judge(growth <= 12, f"{growth:.1f} times as long as 1,000, of 12 allowed")
    print(f"  {1000 * large.cpu / 10_000:.1f} ms of CPU for each device")
    most = max(cost.mebibytes for cost in [large, page, drift, dead])
    targets.judge(most < 1024, f"at most {most:.0f} MiB, of 1,024 allowed")
    added = dead.wall - living.wall
    targets.judge(added < 2 * TIMEOUT, f"the dead add {added:.0f} s; a timeout is {TIMEOUT:.0f} s")
