"""A fixture's right answers, from formulas and plain reads of Parquet. No scan of an Iceberg table is involved."""

import math
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from duckdb import DuckDBPyConnection

from bench.drivers.run_duckdb import connect
from bench.readers import checksum, describe
from bench.tables import AGGREGATE, Answers, Rows, files_under, narrow_batch, values
from bench.workloads import CORES, WINDOW_COMMITS

SURVIVES = "id * id % 1000003 * 7919 % 1000003 % 100 > 5"  # the rows that "mor" does not delete


def planned(files: int, below: float = math.inf) -> Rows:
    records = [100_000 + i % 1000 for i in range(files) if i * 7919 % files * 1000 < below]
    return [[len(records), 0, sum(records), sum(records) * 30]]


def committed(db: DuckDBPyConnection, commits: int) -> list[int]:
    rows = values([row for n in range(commits) for row in narrow_batch(n)])
    db.execute(f"CREATE TABLE batches (id BIGINT, part INT, name VARCHAR, amount DOUBLE); INSERT INTO batches {rows}")
    return checksum(db, "batches")


def merged(db: DuckDBPyConnection, rows: int, source: Path) -> list[int]:
    """Writes the source of the MERGE too: one row in 200 is updated, and as many are inserted."""
    changed = "t.* REPLACE (id + shift AS id, qty + 1 AS qty, amount + 1 AS amount)"
    select = f"SELECT {changed} FROM t, (VALUES (0), ({rows})) v(shift) WHERE id % 200 = 11"
    db.execute(f"COPY ({select}) TO '{source}' (COMPRESSION zstd)")
    return checksum(db, f"(FROM t WHERE id % 200 <> 11 UNION ALL FROM read_parquet('{source}'))")


def answers(kind: str, size: int, warehouse: Path, properties: dict[str, str], local: Callable[[str], str]) -> Answers:
    """`local` gives the path at which a file of the table can be read."""
    if kind == "entries":
        return {"below": size * 10, "plan-all": planned(size), "plan-filter": planned(size, size * 10)}
    with connect(CORES) as db:
        if kind == "empty":
            return {"checksum": committed(db, size)}
        seen = describe(warehouse, properties)[1]
        right = asdict(seen)
        if kind == "history":
            return right | {"checksum": committed(db, size // 2)}
        if kind == "litter":
            return right | {"files": sorted(files_under(warehouse / "demo"))}
        # Hard links, of which "copies" has as many to each file, are read only once.
        distinct = list({os.stat(path).st_ino: path for path in map(local, seen.data)}.values())
        files = f"read_parquet({distinct}, hive_partitioning = false)"
        db.execute(f"CREATE VIEW t AS FROM {files} WHERE {SURVIVES if kind == 'mor' else 'true'}")
        right["checksum"] = [total * (len(seen.data) // len(distinct)) for total in checksum(db, "t")]
        if kind in ("wide", "mor"):
            right["aggregate"] = db.execute(AGGREGATE.format("t")).fetchall()
        if kind == "wide":
            right["merged"] = merged(db, size, warehouse.with_name("source.parquet"))
        if kind == "window":
            right["plan-all"] = [[len(seen.data), 0, seen.records, seen.data_bytes]]
            right["committed"] = [a + b for a, b in zip(right["checksum"], committed(db, WINDOW_COMMITS), strict=True)]
        return right
