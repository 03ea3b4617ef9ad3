"""Measures status, blame and row-history, by the clock and by processor time. Arguments choose `status` or `blame`."""

import os
import sys
import tempfile
from pathlib import Path

from bench.copies import CREATE, ROWS, SNAPSHOTS, Cost, bergy, insert, report

TABLES, RUNS = 1000, 5
UPDATES = 10


def status(folder: Path) -> None:
    """`branches` loads every table, on as many threads as `status`, and opens no other file."""
    create = "CREATE TABLE {} PARTITIONED BY (part) TBLPROPERTIES ('write.delete.mode' = 'merge-on-read') AS"
    stages = [
        ("1 file", f"{create} SELECT range AS id, 0 AS part FROM range(100);", 100),
        ("10 files", "INSERT INTO {} SELECT range, 1 + range % 9 FROM range(100, 1000);", 1000),
        ("10 files and a delete file", "DELETE FROM {} WHERE id = 5;", 999),
    ]
    bergy(folder, "sql", script="CREATE NAMESPACE db")
    for shape, statement, rows in stages:
        bergy(folder, "sql", script="".join(statement.format(f"db.t{n}") for n in range(TABLES)))
        os.sync()
        ours, loads = [], []
        for _ in range(RUNS):
            cost, tables = bergy(folder, "status")
            if [(table["rows"], table["alerts"]) for table in tables] != [(rows, None)] * TABLES:
                raise SystemExit(f"the status of tables of {shape} is wrong")
            ours.append(cost)
            loads.append(bergy(folder, "branches")[0])
        report(f"`status` of {TABLES:,} tables of {shape}", ours, "Loading them", loads, "3")


def blame(folder: Path) -> None:
    """Both rows are of the first commit. Row 1 never changes, so blame has to go back through every snapshot."""
    each = ROWS // SNAPSHOTS
    script = f"{CREATE} TBLPROPERTIES ('format-version' = '3');"
    for n in range(SNAPSHOTS - UPDATES):
        script += insert(n * each, each)
        script += "UPDATE db.t SET part = part + 1 WHERE id = 2;" if n % (SNAPSHOTS // UPDATES) == 50 else ""
    bergy(folder, "sql", script=script)
    still, changed = bergy(folder, "sql", script="SELECT email FROM db.t WHERE id IN (1, 2) ORDER BY id")[1]
    jobs = {
        "`blame` of an id": (["blame", "db.t", "--where", "id = 1"], 1),
        "`blame` of a hash": (["blame", "db.t", "--where", f"email = '{still['email']}'"], 1),
    }
    for key, where, column in [("an id", "id = 2", "id"), ("a hash", f"email = '{changed['email']}'", "email")]:
        command, rows = ["row-history", "db.t", "--where", where], 1 + 2 * UPDATES
        jobs[f"`row-history` of {key}, as the identifier"] = ([*command, "--identifier-columns", column], rows)
        jobs[f"`row-history` of {key}, by row ids"] = (command, rows)
    os.sync()
    for job, (command, expected) in jobs.items():
        ours: list[Cost] = []
        reads = []
        for _ in range(RUNS):
            cost, found = bergy(folder, *command)
            if len(found) != expected:
                raise SystemExit(f"{job} gave {len(found)} rows, and not {expected}")
            ours.append(cost)
            reads.append(bergy(folder, "sql", script="SELECT max(COLUMNS(*)) FROM db.t")[0])
        report(job, ours, "A full read", reads, "3")


def main() -> None:
    jobs = {job.__name__: job for job in (status, blame)}
    for name in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as folder:
            jobs[name](Path(folder))


if __name__ == "__main__":
    main()
