"""Measures publishing 100 tables against 100 single fast-forwards, by the clock and by processor time."""

import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BERGY = Path(os.environ.get("BERGY") or Path(__file__).resolve().parent.parent / "build/bin/bergy")
TABLES, RUNS, TARGET = 100, 7, 2
SIZES = [(1, 1), (100_000, 50)]  # the rows and files of a table, and of each commit on its branch


def sql(warehouse: Path, script: str) -> str:
    command: list[str | Path] = [BERGY, "--warehouse", warehouse, "--format", "json", "sql"]
    done = subprocess.run(command, input=script, text=True, check=False, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def on_each(statement: str) -> str:
    return "".join(statement.format(f"db.t{n}") for n in range(TABLES))


def fill(warehouse: Path, rows: int, files: int) -> None:
    """Each table gets a commit on main, and one after it on the branch `work`."""
    select = f"SELECT range AS id, range % {files} AS part FROM range({rows})"
    create = f"CREATE TABLE {{0}} PARTITIONED BY (part) AS {select};"
    sql(warehouse, "CREATE NAMESPACE db;" + on_each(create))
    sql(warehouse, "SET spark.wap.branch = 'work';" + on_each(f"INSERT INTO {{0}} {select};"))


def landing(warehouse: Path, script: str, rows: int) -> tuple[float, float]:
    """Gives the seconds by the clock and of the processor. Then it checks the result, and puts the catalog back."""
    saved = {path: path.read_bytes() for path in warehouse.glob("catalog.db*")}
    start, used = time.monotonic(), processor_seconds()
    sql(warehouse, script)
    cost = time.monotonic() - start, processor_seconds() - used
    counts = sql(warehouse, on_each("SELECT sum(record_count)::BIGINT AS n FROM {0}.files;"))
    if list(map(json.loads, counts.splitlines())) != [[{"n": 2 * rows}]] * TABLES:
        raise SystemExit("main does not have the rows of the branch in every table")
    for path in warehouse.glob("catalog.db*"):
        path.unlink()
    for path, content in saved.items():
        path.write_bytes(content)
    return cost


def main() -> None:
    scripts = "CALL system.publish('work')", on_each("CALL system.fast_forward('{0}', 'main', 'work');")
    for rows, files in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            warehouse = Path(folder)
            fill(warehouse, rows, files)
            # The two take turns, so that both meet the same state of the machine.
            runs = [[landing(warehouse, script, rows) for script in scripts] for _ in range(RUNS)]
        for index, measure in enumerate(("Clock", "Processor")):
            ours, theirs = (statistics.median(run[job][index] for run in runs) for job in (0, 1))
            cells = f"{2 * rows:,} rows in {2 * files} files", measure, f"{ours:.3f} s", f"{theirs:.3f} s"
            print(f"| {' | '.join(cells)} | {ours / theirs:.2f} | {TARGET} |", flush=True)


if __name__ == "__main__":
    main()
