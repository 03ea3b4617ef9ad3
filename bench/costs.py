"""Measures the time and peak memory of large operations, at a usual size and at ten times that."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

BIN = Path(__file__).resolve().parent.parent / "build/bin"
BERGY = os.environ.get("BERGY", BIN / "bergy")
ROWS = "SELECT range AS id, range % {parts} AS part, hash(range) % 1000000 AS amount, md5(range::VARCHAR) AS note"
CREATE = "CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT, part INT, amount BIGINT, note STRING) "


def run(warehouse: Path, sql: str, *flags: str) -> tuple[float, int]:
    """Gives the seconds and the peak resident MiB of one process."""
    start = time.monotonic()
    command = [BERGY, "--warehouse", warehouse, *flags, "sql", "-c", sql]
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            raise SystemExit(f"{sql}\n{output.read().decode()}")
    return time.monotonic() - start, usage.ru_maxrss // 1024


def show(what: str, cost: tuple[float, int]) -> None:
    print(f"| {what} | {cost[0]:.1f} s | {cost[1]} MiB |", flush=True)


def compaction(warehouse: Path, scale: int) -> None:
    rows = 2_000_000 * scale
    small_files = "PARTITIONED BY (part) TBLPROPERTIES ('write.target-file-size-bytes' = '1000000');"
    run(warehouse, f"{CREATE} {small_files} INSERT INTO db.t {ROWS.format(parts=2)} FROM range({rows})")
    run(warehouse, "ALTER TABLE db.t UNSET TBLPROPERTIES ('write.target-file-size-bytes')")
    show(f"Binpack, {rows:,} rows", run(warehouse, "CALL system.rewrite_data_files('db.t')"))
    sort = "CALL system.rewrite_data_files('db.t', 'sort', 'amount', map('rewrite-all', 'true'))"
    show(f"Sort, {rows:,} rows, `--memory-limit 256MB`", run(warehouse, sort, "--memory-limit", "256MB"))


def partitions(warehouse: Path, scale: int) -> None:
    rows = 1_000_000 * scale
    run(warehouse, f"{CREATE} PARTITIONED BY (part)")
    insert = f"INSERT INTO db.t {ROWS.format(parts=2000)} FROM range({rows})"
    cost = run(warehouse, insert, "--memory-limit", "256MB")
    show(f"INSERT into 2,000 partitions, {rows:,} rows, `--memory-limit 256MB`", cost)


def expiry(warehouse: Path, scale: int) -> None:
    files = 100_000 * scale
    run(warehouse, CREATE)
    data = warehouse / "db/t/data"
    data.mkdir(exist_ok=True)
    subprocess.run([BIN / "many_files", warehouse, str(files)], check=True)
    run(warehouse, "CREATE OR REPLACE TABLE db.t (id BIGINT); INSERT INTO db.t VALUES (1)")
    cost = run(
        warehouse, "CALL system.expire_snapshots('db.t', older_than => TIMESTAMP '2200-01-01', grace_period => '0s')"
    )
    if len(os.listdir(data)) != 1:
        raise SystemExit("the expiry did not leave exactly the one live file")
    show(f"Expiry that deletes {files:,} files", cost)


def main() -> None:
    jobs: dict[str, Callable[[Path, int], None]] = {job.__name__: job for job in (compaction, partitions, expiry)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=jobs)
    only = parser.parse_args().only
    for job in [jobs[only]] if only else jobs.values():
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                job(Path(folder), scale)


if __name__ == "__main__":
    main()
