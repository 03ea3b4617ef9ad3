"""Measures cloning, backing up and erasing, by the clock and by processor time. Arguments choose among the three."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

BERGY = Path(os.environ.get("BERGY") or Path(__file__).resolve().parent.parent / "build/bin/bergy")
ROWS, SNAPSHOTS = 10_000_000, 1000
CREATE = "CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT, part BIGINT, email STRING)"


class Cost(NamedTuple):
    clock: float
    processor: float


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(*command: str | Path, script: str = "") -> tuple[Cost, str]:
    start, used = time.monotonic(), processor_seconds()
    done = subprocess.run(command, input=script, text=True, check=False, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Cost(time.monotonic() - start, processor_seconds() - used), done.stdout


def bergy(warehouse: Path, *arguments: str | Path, script: str = "") -> tuple[Cost, Any]:
    """Also gives the rows of the last result."""
    cost, output = timed(BERGY, "--warehouse", warehouse, "--format", "json", *arguments, script=script)
    return cost, json.loads(output.splitlines()[-1]) if output else []


def insert(first: int, count: int, files: int = 1) -> str:
    return f"INSERT INTO db.t SELECT range, range % {files}, md5(range::STRING) FROM range({first}, {first + count});"


def fill(warehouse: Path, rows: int, files: int) -> Path:
    bergy(warehouse, "sql", script=f"{CREATE} PARTITIONED BY (part); {insert(0, rows, files)}")
    return warehouse


def require_rows(warehouse: Path, table: str, expected: int) -> None:
    [row] = bergy(warehouse, "sql", script=f"SELECT count(*) AS n FROM {table} WHERE id % 2 < 2")[1]
    if row["n"] != expected:
        raise SystemExit(f"{table} has {row['n']} rows, and not {expected}")


def report(job: str, ours: list[Cost], against: str, theirs: list[Cost], target: str) -> None:
    cells = [job, against]
    for index in range(len(Cost._fields)):
        one, other = (statistics.median(cost[index] for cost in costs) for costs in (ours, theirs))
        cells += [f"{one:.3f} s, {other:.3f} s", f"{one / other:.2f}"]
    print(f"| {' | '.join(cells)} | {target} |", flush=True)


def clone(folder: Path) -> None:
    costs: dict[int, list[Cost]] = {ROWS: [], ROWS // 1000: []}
    warehouses = {rows: fill(folder / str(rows), rows, 100) for rows in costs}
    os.sync()
    for run in range(9):
        for rows, warehouse in warehouses.items():
            costs[rows].append(bergy(warehouse, "clone", f"db.c{run}", "db.t")[0])
    for rows, warehouse in warehouses.items():
        require_rows(warehouse, "db.c0", rows)
    report(f"Clone {ROWS:,} rows", costs[ROWS], f"{ROWS // 1000:,} rows", costs[ROWS // 1000], "About 1")


def back_up(folder: Path, start: int, files: int) -> None:
    warehouse, place, copy = fill(folder / "warehouse", start, files), folder / "backup", folder / "copy"
    copies, firsts, seconds, rows = [], [], [], start
    for _ in range(5):
        for old in (place, copy):
            shutil.rmtree(old, ignore_errors=True)
        os.sync()  # so that no job pays for what was written before it
        copies.append(timed("sh", "-c", 'cp -r "$0" "$1" && sync -f "$1"', warehouse, copy)[0])
        firsts.append(bergy(warehouse, "backup", "create", place)[0])
        bergy(warehouse, "sql", script=insert(rows, start // 100, files // 100))
        rows += start // 100
        os.sync()
        seconds.append(bergy(warehouse, "backup", "create", place)[0])
    bergy(folder / "restored", "backup", "restore", place)
    require_rows(folder / "restored", "db.t", rows)
    size = f"{sum(path.stat().st_size for path in copy.rglob('*.parquet')) / 1e6:,.0f} MB in {files:,} files"
    report(f"First backup, {size}", firsts, "`cp -r` and `sync`", copies, "1.5")
    report(f"Backup after 1% more, {size}", seconds, "The first", firsts, "0.1")


def backup(folder: Path) -> None:
    for rows, files in [(ROWS, 100), (ROWS, 2000), (10 * ROWS, 100)]:
        back_up(folder / "lake", rows, files)
        shutil.rmtree(folder / "lake")


def erase(folder: Path) -> None:
    """The keys are of the first commit, so every snapshot has them. They are hashes, so bounds rule out no file."""
    each = ROWS // SNAPSHOTS
    bergy(folder, "sql", script=f"{CREATE};" + "".join(insert(n * each, each) for n in range(SNAPSHOTS)))
    keys = bergy(folder, "sql", script="SELECT email FROM db.t WHERE id < 3")[1]
    scans, checks, erasures = [], [], []
    for key in keys:
        os.sync()
        scans.append(bergy(folder, "sql", script="SELECT max(COLUMNS(*)) FROM db.t")[0])
        checks.append(bergy(folder, "check", "db.t", "--deep")[0])
        erasures.append(bergy(folder, "erase", "db.t", "--where", f"email = '{key['email']}'", "--confirm")[0])
    history = bergy(folder, "sql", script="SELECT snapshot_id FROM db.t.snapshots ORDER BY committed_at")[1]
    if len(history) != SNAPSHOTS:
        raise SystemExit(f"{len(history)} snapshots are left")
    require_rows(folder, "db.t", ROWS - len(keys))
    require_rows(folder, f"db.t VERSION AS OF {history[0]['snapshot_id']}", each - len(keys))
    job = f"Erase one key from {SNAPSHOTS:,} snapshots"
    report(job, erasures, "`check --deep`", checks, "3")
    report(job, erasures, "A scan of the data files", scans, "3")


def main() -> None:
    jobs = {job.__name__: job for job in (clone, backup, erase)}
    for name in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as folder:
            jobs[name](Path(folder))


if __name__ == "__main__":
    main()
