"""What the benchmarks share: timing a command, running the simulator, and judging targets."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BRINGUP = shlex.quote(os.environ["BRINGUP_BINARY"])
# Every command has the same limits on open files, so that results compare between machines.
SOFT_FILE_LIMIT = 1024
HARD_FILE_LIMIT = 8192


@dataclass
class Cost:
    """What a command took: seconds on the clock, seconds of CPU, and its peak memory."""

    wall: float
    cpu: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.mebibytes:5.0f} MiB"


class Targets:
    """Counts the performance targets that were judged, and those that were missed."""

    def __init__(self) -> None:
        self.judged = 0
        self.missed = 0

    def judge(self, is_met: bool, what: str) -> None:
        """Counts one target, and prints whether it was met."""
        self.judged += 1
        if not is_met:
            self.missed += 1
        print(f"  {'met   ' if is_met else 'MISSED'}  {what}", flush=True)


def start(line: str, log: str) -> subprocess.Popen[bytes]:
    """Starts a shell command, whose output goes to the files `LOG.out` and `LOG.err`."""
    out_path = Path(f"{log}.out")
    err_path = Path(f"{log}.err")
    out_path.unlink(missing_ok=True)
    err_path.unlink(missing_ok=True)
    limited = f"ulimit -Sn {SOFT_FILE_LIMIT}; ulimit -Hn {HARD_FILE_LIMIT}; exec {line}"
    # The files are opened for appending, since many processes may write at once.
    with out_path.open("ab") as out, err_path.open("ab") as err:
        return subprocess.Popen(limited, shell=True, stdin=subprocess.DEVNULL, stdout=out, stderr=err)


def timed(line: str, exits: tuple[int, ...] = (0,)) -> Cost:
    """Runs and measures a shell command, which must end with one of `exits`.

    Its output is left in `last.out` and `last.err`. Its CPU time includes the children that it waited for.
    """
    began = time.monotonic()
    process = start(line, "last")
    _, status, usage = os.wait4(process.pid, 0)
    cost = Cost(wall=time.monotonic() - began, cpu=usage.ru_utime + usage.ru_stime, mebibytes=usage.ru_maxrss / 1024)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in exits:
        said = Path("last.out").read_text()[-2000:] + Path("last.err").read_text()[-2000:]
        raise SystemExit(f"{line} exited {process.returncode}:\n{said}")
    return cost


def show(label: str, cost: Cost) -> Cost:
    """Prints a cost as a row of the results, and returns it."""
    print(f"  {label:44}{cost}", flush=True)
    return cost


@contextmanager
def simulator(arguments: str) -> Iterator[dict[str, int]]:
    """Runs `sim serve`, which writes its inventory to `served.yaml`.

    The dictionary is empty until the block ends. It then holds the simulator's counts, such as `requests`.
    """
    tally: dict[str, int] = {}
    served = Path("served.yaml")
    served.unlink(missing_ok=True)
    process = start(f"{BRINGUP} sim serve {arguments} -o {served} --format json", "sim")
    try:
        while not served.exists():
            if process.poll() is not None:
                raise SystemExit(Path("sim.err").read_text())
            time.sleep(0.05)
        yield tally
    finally:
        process.terminate()
        process.wait()
    tally.update(json.loads(Path("sim.out").read_text())["tally"])
