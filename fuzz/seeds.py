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
# A seed is cut to this many bytes.
LONGEST = 60_000
# For each kind of input, its examples in the repository.
FILES = {
    "inventory": "inventories/*.yaml",
    "baseline": "inventories/baselines/*",
    "playbook": "playbooks/*",
    "catalogue": "inventories/firmware/catalogue.yaml",
    "image": "images/*.yaml",
    "import": "inventories/sheets/delivery.csv",
    "plan": "inventories/sheets/cabling.csv",
    "leases": "inventories/sheets/*.leases",
    "readings": "inventories/readings/*.json",
}
# For each kind of input, its files in the corpus of captures.
CAPTURES = {"import": "inventory/*.*", "plan": "inventory/*.*", "tool": "node/*/*"}
# For each host command, the corpus's folder of its output.
PROBES = {"nvidia-smi": "nvidia-smi-xml", "kernel-log": "dmesg", "lspci-details": "lspci", "lldp": "lldp"}
# Short values: a range of names, version pins, an address, a limit and a soak sample.
WORDS = ["a-n[01-04,07]", ">= 580.65, < 590\n580.105.08", "ops@[2001:db8::1]:22", "18..27 kW", "1 0 temp=60_C\n"]


def simulated(binary: str) -> Iterator[tuple[str, bytes]]:
    """Seeds from the evidence of a simulated preflight of each kind of device."""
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
                for probe in probes:
                    yield "host", probe
                yield "host", b"\f".join(probes)


def examples() -> Iterator[tuple[str, bytes]]:
    """Seeds from the repository's own files."""
    for text in WORDS:
        yield "words", text.encode()
    for kind, pattern in FILES.items():
        for path in ROOT.glob(pattern):
            yield kind, path.read_bytes()
    for path in ROOT.glob("tests/fixtures/*/record.tar"):
        yield "record", path.read_bytes()[:4096]


def captured(corpus: Path) -> Iterator[tuple[str, bytes]]:
    """Seeds from the captures of real machines."""
    for kind, pattern in CAPTURES.items():
        for path in corpus.glob(pattern):
            if path.is_file():
                yield kind, path.read_bytes()
    for probe, folder in PROBES.items():
        for path in (corpus / "node" / folder).iterdir():
            yield "host", f"{probe}\n".encode() + path.read_bytes()


def main(binary: str, output: Path) -> None:
    """Writes each seed into the folder of its kind. Its first line tells the fuzzer which parser to use."""
    seeds = [*simulated(binary), *examples()]
    if corpus := os.environ.get("BRINGUP_CORPUS"):
        seeds.extend(captured(Path(corpus)))
    for kind, body in seeds:
        seed = f"{kind}\n".encode() + body[:LONGEST]
        folder = output / kind
        folder.mkdir(exist_ok=True)
        name = hashlib.sha256(seed).hexdigest()[:16]
        (folder / name).write_bytes(seed)


if __name__ == "__main__":
    main(binary=sys.argv[1], output=Path(sys.argv[2]))
