"""DuckLake's side of the benchmark, with its catalog in a DuckDB file. Usage: run_ducklake FOLDER OP [ARG...]"""

import json
import sys
import time

import duckdb

from bench.processes import installed
from bench.tables import Rows, narrow_batch, values

# The snapshots that make the catalog, and then the table. The options are no snapshot.
FIRST_SNAPSHOT = 1
OPTIONS = ["CALL set_option('parquet_compression', 'zstd')", "CALL set_option('parquet_compression_level', 3)"]


def inserts(commits: str) -> list[str]:
    return [f"INSERT INTO t {values(narrow_batch(n))}" for n in range(int(commits))]


def statements(operation: str, *arguments: str) -> list[str]:
    match operation:
        case "create":
            return [*OPTIONS, "CREATE TABLE t (id BIGINT, part INT, name VARCHAR, amount DOUBLE)", *inserts(*arguments)]
        case "copy":
            files = [f"FROM read_parquet('{path}', hive_partitioning = false)" for path in arguments]
            create = [f"CREATE TABLE t AS {files[0]} LIMIT 0", "ALTER TABLE t SET PARTITIONED BY (part)"]
            return [*OPTIONS, "BEGIN", *create, *(f"INSERT INTO t {file}" for file in files), "COMMIT"]
        case "commit":
            return inserts(*arguments)
        case "rollback":  # it has no such statement, so the old rows are written again
            return [f"CREATE OR REPLACE TABLE t AS FROM t AT (VERSION => {FIRST_SNAPSHOT + int(arguments[0])})"]
        case _:
            actions = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
            return [f"MERGE INTO t USING read_parquet('{arguments[0]}') s ON t.id = s.id {actions}"]


def describe(db: duckdb.DuckDBPyConnection) -> Rows:
    from bench.readers import checksum  # here, so that no timed run waits for it

    [[snapshot]] = db.execute("FROM current_snapshot()").fetchall()
    return [[snapshot - FIRST_SNAPSHOT, *checksum(db, "t")]]


def main(folder: str, operation: str, *arguments: str) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
    db.execute(f"LOAD '{next(installed('formats').rglob('ducklake.duckdb_extension'))}'")
    db.execute("SET enable_progress_bar = false")
    start = time.perf_counter()
    db.execute(f"ATTACH 'ducklake:{folder}/catalog.db' AS lake (DATA_PATH '{folder}/data'); USE lake")
    rows = describe(db) if operation == "describe" else []
    for statement in statements(operation, *arguments) if not rows else []:
        db.execute(statement)
    print("RESULT", json.dumps({"seconds": time.perf_counter() - start, "rows": rows}))
    db.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
