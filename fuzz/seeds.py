"""Writes the fuzzer's first inputs: the examples, a simulated run's evidence, and the captures if they are there."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
LONGEST = 60_000
FILES = {
    "inventory": "inventories/*.yaml",
    "baseline": "inventories/baselines/*",
    "playbook": "playbooks/*",
    "catalogue": "inventories/firmware/catalogue.yaml",
    "image": "images/*.yaml",
    "import": "inventories/sheets/delivery.csv",
    "plan": "inventories/sheets/cabling.csv",
    "leases": "inventories/sheets/*.leases",
}
CAPTURES = {"import": "inventory/*.*", "plan": "inventory/*.*", "tool": "node/*/*"}
PROBES = {"nvidia-smi": "nvidia-smi-xml", "kernel-log": "dmesg", "lspci-details": "lspci", "lldp": "lldp"}
WORDS = ["a-n[01-04,07]", ">= 580.65, < 590\n580.105.08", "ops@[2001:db8::1]:22", "18..27 kW", "1 0 temp=60_C\n"]


def simulated(binary: str) -> Iterator[tuple[str, bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        for site, targets in [("gb200-pilot", ["a-n01", "a-sw1", "a-ps1"]), ("dgx-h100-pilot", ["a-n01"])]:
            line = [binary, "-i", str(ROOT / f"inventories/{site}.yaml"), "preflight", *targets]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)
        for path in Path(folder).glob(".bringup/sim/runs/*/evidence/*"):
            records = json.loads(path.read_text())["records"]
            if path.name.endswith(".bmc.json"):
                bodies = {link: record["reply"]["http"]["body"] for link, record in records.items()}
                yield "bmc", json.dumps(bodies, separators=(",", ":")).encode()
            else:
                probes = [f"{name}\n{record['stdout']}".encode() for name, record in records.items()]
                yield from (("host", probe) for probe in [*probes, b"\f".join(probes)])


def seeds(binary: str) -> Iterator[tuple[str, bytes]]:
    yield from simulated(binary)
    yield from (("words", text.encode()) for text in WORDS)
    yield from ((kind, path.read_bytes()) for kind, pattern in FILES.items() for path in ROOT.glob(pattern))
    yield from (("record", path.read_bytes()[:4096]) for path in ROOT.glob("tests/fixtures/*/record.tar"))
    if corpus := os.environ.get("BRINGUP_CORPUS"):
        for kind, pattern in CAPTURES.items():
            yield from ((kind, path.read_bytes()) for path in Path(corpus).glob(pattern) if path.is_file())
        for probe, folder in PROBES.items():
            yield from (
                ("host", f"{probe}\n".encode() + it.read_bytes()) for it in Path(corpus, "node", folder).iterdir()
            )


if __name__ == "__main__":
    for kind, body in seeds(sys.argv[1]):
        seed = f"{kind}\n".encode() + body[:LONGEST]
        folder = Path(sys.argv[2], kind)
        folder.mkdir(exist_ok=True)
        (folder / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)
