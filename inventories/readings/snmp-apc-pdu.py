#!/usr/bin/env python3
"""Reads an APC rack PDU over SNMP, and prints its readings for bringup. It only ever reads.

It needs Python 3.9 and net-snmp's tools (`snmp` on Debian, `net-snmp-utils` on Red Hat). In an inventory:

    - name: a-pdu[1-2]
      role: pdu
      feed: [A, B]
      readings:
        command: [./inventories/readings/snmp-apc-pdu.py]
        address: "192.0.2.[18-19]"
        secrets: {SNMP_COMMUNITY: {file: secrets/snmp-community}}

For SNMPv3, add `--user NAME` to the command, and give the secrets SNMP_AUTH_PASSWORD and SNMP_PRIV_PASSWORD.
To try it by hand, run: SNMP_COMMUNITY=... ./snmp-apc-pdu.py 192.0.2.18

The values come from the rPDU2 tables of APC's PowerNet MIB, which do not show whether a breaker has tripped. For
another maker's PDU, change the object identifiers and `readings`. `bringup schema readings` describes the output.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

RPDU2 = ".1.3.6.1.4.1.318.1.1.26"

# The tables, each with the columns that are used. Column 2 of every table says which PDU of a chain a row is for.
MODULE = 2
IDENTITY, FIRMWARE, MODEL, SERIAL = "2.1", 6, 8, 9
PROPERTIES, PHASE_COUNT, BANK_COUNT, PHASE_RATING = "4.2.1", 7, 8, 12
DEVICE_STATUS, POWER, SUPPLY_ALARM = "4.3.1", 5, 12
BANK_PROPERTIES, BREAKER_RATING = "8.2.1", 5
PHASE_STATUS, BANK_STATUS, NUMBER, LOAD_STATE, CURRENT, VOLTAGE = "6.3.1", "8.3.1", 3, 4, 5, 6

NOT_METERED = -1
NEAR_OVERLOAD, OVERLOAD = 3, 4
IN_ALARM = 2

Row = dict[int, str]
Json = dict[str, object]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("address", nargs="?", default=os.environ.get("BRINGUP_ADDRESS"), help="HOST or HOST:PORT")
    parser.add_argument("--module", type=int, default=1, help="which PDU of a chain behind one address (default: 1)")
    parser.add_argument("--v1", action="store_true", help="use SNMPv1, and not SNMPv2c")
    parser.add_argument("--user", help="use SNMPv3, as this user")
    parser.add_argument("--auth", default="SHA", help="SNMPv3's authentication protocol (default: SHA)")
    parser.add_argument("--priv", default="AES", help="SNMPv3's privacy protocol (default: AES)")
    options = parser.parse_args()
    if not options.address:
        sys.exit("no address was given; add `address` under `readings`")
    return options


def secret(variable: str) -> str:
    """The value of an environment variable, quoted for snmp.conf."""
    value = os.environ.get(variable)
    if not value:
        sys.exit(f"{variable} is not set; add it to `secrets` under `readings`")
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def login(options: argparse.Namespace) -> list[str]:
    """The lines of an snmp.conf that log in to the agent."""
    if not options.user:
        return [f"defVersion {'1' if options.v1 else '2c'}", f"defCommunity {secret('SNMP_COMMUNITY')}"]
    return [
        "defVersion 3",
        "defSecurityLevel authPriv",
        f"defSecurityName {options.user}",
        f"defAuthType {options.auth}",
        f"defAuthPassphrase {secret('SNMP_AUTH_PASSWORD')}",
        f"defPrivType {options.priv}",
        f"defPrivPassphrase {secret('SNMP_PRIV_PASSWORD')}",
    ]


def walk(options: argparse.Namespace, oid: str) -> str:
    """What the agent has under an object identifier, with a line for each value."""
    program = "snmpwalk" if options.v1 else "snmpbulkwalk"
    transport = "udp6" if options.address.startswith("[") else "udp"
    # Any user can see a command line, and a file could be left behind. So snmp.conf is a link to a file in memory.
    with tempfile.TemporaryDirectory() as folder, open(os.memfd_create("login"), "w", encoding="utf-8") as settings:
        print(*login(options), "noPersistentLoad yes", "noPersistentSave yes", sep="\n", file=settings, flush=True)
        os.symlink(f"/proc/self/fd/{settings.fileno()}", f"{folder}/snmp.conf")
        try:
            done = subprocess.run(
                [program, "-m", "", "-Onqea", "-t", "2", "-r", "1", f"{transport}:{options.address}", oid],
                pass_fds=[settings.fileno()],
                env={**os.environ, "SNMPCONFPATH": folder},
                capture_output=True,
                text=True,
                errors="replace",
                check=False,
            )
        except FileNotFoundError:
            sys.exit(f"{program} is not installed; install net-snmp's tools")
    if done.returncode != 0:
        sys.exit(done.stderr.strip() or f"{program} failed")
    return done.stdout


def read_table(options: argparse.Namespace, table: str, expected_rows: int) -> list[Row]:
    """The chosen PDU's rows of a table. A missing row is an error, since it could hide a fault."""
    prefix = f"{RPDU2}.{table}"
    rows: dict[str, Row] = {}
    for line in walk(options, prefix).splitlines():
        oid, _, value = line.partition(" ")
        if oid.startswith(prefix + "."):
            column, _, index = oid[len(prefix) + 1 :].partition(".")
            rows.setdefault(index, {}).setdefault(int(column), value.strip('"'))
    own = [row for row in rows.values() if row.get(MODULE) == str(options.module)]
    if len(own) != expected_rows:
        sys.exit(f"{prefix} has {len(own)} rows for PDU {options.module}, not {expected_rows}; is this an APC PDU?")
    return own


def metered(key: str, row: Row, column: int, scale: float = 1) -> Json:
    """One measurement. It is left out if this model does not meter it, and is null if the agent did not give it."""
    if column not in row:
        return {key: None}
    value = int(row[column])
    return {} if value == NOT_METERED else {key: round(value * scale, 1)}


def load_health(rows: list[Row]) -> Json:
    """What the PDU makes of the load in these rows, by the thresholds that are set in it."""
    states = {int(row[LOAD_STATE]) for row in rows}
    if OVERLOAD in states:
        return {"health": "critical", "message": "the PDU reports an overload"}
    if NEAR_OVERLOAD in states:
        return {"health": "warning", "message": "the PDU reports a load that is near its limit"}
    return {"health": "ok"}


def inlet(options: argparse.Namespace, properties: Row) -> Json:
    rows = read_table(options, PHASE_STATUS, int(properties[PHASE_COUNT]))
    phases = [
        {"name": f"L{row[NUMBER]}", **metered("volts", row, VOLTAGE), **metered("amps", row, CURRENT, 0.1)}
        for row in rows
    ]
    return {**metered("rated_amps", properties, PHASE_RATING), **load_health(rows), "phases": phases}


def branches(options: argparse.Namespace, count: int) -> list[Json]:
    properties = {row[NUMBER]: row for row in read_table(options, BANK_PROPERTIES, count)}
    return [
        {
            "name": f"B{row[NUMBER]}",
            **metered("rated_amps", properties[row[NUMBER]], BREAKER_RATING),
            **metered("amps", row, CURRENT, 0.1),
            **load_health([row]),
        }
        for row in read_table(options, BANK_STATUS, count)
    ]


def readings(options: argparse.Namespace) -> Json:
    [identity] = read_table(options, IDENTITY, 1)
    [properties] = read_table(options, PROPERTIES, 1)
    [status] = read_table(options, DEVICE_STATUS, 1)
    document: Json = {
        "manufacturer": "APC",
        "model": identity.get(MODEL),
        "serial": identity.get(SERIAL),
        "firmware": identity.get(FIRMWARE),
        **load_health([status]),
        **metered("watts", status, POWER, 10),
        "inlets": [inlet(options, properties)],
    }
    if int(status[SUPPLY_ALARM]) == IN_ALARM:
        document.update(health="critical", message="the PDU's own power supply is in alarm")
    bank_count = int(properties[BANK_COUNT])
    if bank_count > 0:
        document["branches"] = branches(options, bank_count)
    return document


if __name__ == "__main__":
    try:
        print(json.dumps(readings(parse_options()), indent=2))
    except (KeyError, ValueError) as error:
        sys.exit(f"the PDU's tables lack a value, or have an unexpected one: {error!r}")
