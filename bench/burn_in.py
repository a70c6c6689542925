"""The built-in burn-in on some simulated DGX H100 and on ten times as many, against `sim serve` in another process.

BRINGUP_BURN_IN_NODES is the smaller number of nodes. It needs 12 MB of disk for each node of the larger.
"""

import os
import shutil
from pathlib import Path

from fleet import RACK_SIZE, SERVED, write_site
from measure import BRINGUP, Cost, Targets, show, simulator, timed

SMALLER = int(os.environ.get("BRINGUP_BURN_IN_NODES", "100"))
MOST_MEBIBYTES = 1024
# The node that fails its soak, so that the reports have evidence to show.
FAULTY = "n00001"
# The exit code of a command whose verdict is a failure.
FAILED = (1,)
STATE = Path("state")


def measure(nodes: int) -> dict[str, Cost]:
    """Runs a burn-in of this many nodes and every command that reads it, and leaves nothing large behind."""
    print(f"  {nodes:,} nodes, in racks of {RACK_SIZE}", flush=True)
    bringup = f"{SERVED} --state {STATE}"
    costs = {}

    def step(label: str, line: str, exits: tuple[int, ...] = (0,)) -> None:
        costs[label] = show(f"  {label}", timed(line, exits))

    write_site(nodes)
    with simulator(f"--fault {FAULTY}:late-throttle"):
        step("accept", f"{bringup} accept all --playbook burn-in --yes", FAILED)
    # A node that dropped out early would have left no samples to judge.
    last_stage = Path("last.err").read_text().split("preflight-after")[-1]
    if f"{nodes - 1} of {nodes} pass; {FAULTY} not run" not in last_stage:
        raise SystemExit(f"other nodes than {FAULTY} did not pass:\n{Path('last.out').read_text()[-2000:]}")
    saved = [path.stat().st_size for path in STATE.rglob("*") if path.is_file()]

    step("report", f"{bringup} report last --format html -o report.html", FAILED)
    step("sign", f"{bringup} sign last --key key -o record.tar", (0, 1))
    step("export", f"{bringup} export slurm all -o slurm/", (0, 1))
    step("bundle", f"{bringup} bundle {FAULTY} --run last -o bundle.tar.gz")
    # `verify` unpacks the record, which takes as much disk again.
    shutil.rmtree(STATE)
    step("verify", f"{BRINGUP} verify record.tar --signers key.pub")

    record_megabytes = Path("record.tar").stat().st_size / 1e6
    run_size = f"{sum(saved) / 1e6:,.0f} MB in {len(saved):,} files"
    print(f"    the run is {run_size}, and its record {record_megabytes:,.0f} MB")
    for name in ["report.html", "record.tar", "bundle.tar.gz"]:
        Path(name).unlink()
    return costs


def run(folder: Path, targets: Targets) -> None:
    """Measures how the memory of each command grows with the nodes."""
    # The folder for temporary files may be in memory.
    os.environ["TMPDIR"] = str(folder)
    timed("ssh-keygen -q -t ed25519 -N '' -f key")
    small = measure(SMALLER)
    large = measure(10 * SMALLER)
    del os.environ["TMPDIR"]

    for command in ["accept", "report", "sign", "verify", "export"]:
        most = max(small[command].mebibytes, large[command].mebibytes)
        targets.judge(most < MOST_MEBIBYTES, f"{command} takes {most:.0f} MiB, of {MOST_MEBIBYTES:,} allowed")
    for command in ["export", "bundle"]:
        growth = large[command].mebibytes / small[command].mebibytes
        targets.judge(growth <= 2, f"ten times the nodes take {command} {growth:.2f} times the memory, of 2 allowed")
