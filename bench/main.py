"""Runs the benchmarks that are named, or all. Exits 1 if a target is missed."""

import os
import sys
import tempfile
from pathlib import Path

import bmc
import burn_in
import fleet
import ssh
import year
from measure import Targets

BENCHMARKS = {"bmc": bmc.run, "ssh": ssh.run, "fleet": fleet.run, "burn_in": burn_in.run, "year": year.run}


def main() -> int:
    """Runs each benchmark in a temporary folder of its own, and returns the exit code."""
    names = sys.argv[1:] or list(BENCHMARKS)
    targets = Targets()
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"name any of: {', '.join(BENCHMARKS)}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.2f}")
    for name in names:
        print(f"\n== {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["HOME"] = folder
            BENCHMARKS[name](Path(folder), targets)
    print(f"\n{targets.missed} of {targets.judged} targets missed")
    return 1 if targets.missed else 0


if __name__ == "__main__":
    sys.exit(main())
