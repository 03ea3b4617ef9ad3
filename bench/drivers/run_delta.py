"""Delta's side of the benchmark, by the package deltalake. Usage: run_delta FOLDER OP [ARG...]"""

import json
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, WriterProperties, write_deltalake

from bench.tables import Rows, narrow_batch

NARROW = pa.schema({"id": pa.int64(), "part": pa.int32(), "name": pa.string(), "amount": pa.float64()})
ZSTD = WriterProperties(compression="ZSTD", compression_level=3)


def commit(table: DeltaTable, commits: int) -> None:
    for n in range(commits):
        rows = pa.table(list(zip(*narrow_batch(n), strict=True)), schema=NARROW)
        write_deltalake(table, rows, mode="append", writer_properties=ZSTD)


def copy(folder: str, paths: tuple[str, ...]) -> None:
    table = DeltaTable.create(folder, pq.read_schema(paths[0]), partition_by=["part"])
    for path in paths:
        write_deltalake(table, pq.ParquetFile(path).read(), mode="append", writer_properties=ZSTD)
    table.create_checkpoint()


def describe(table: DeltaTable) -> Rows:
    # Here, so that no timed run waits for them.
    import duckdb

    from bench.readers import checksum

    db = duckdb.connect()
    db.register("t", table.to_pyarrow_dataset())
    return [[table.version(), *checksum(db, "t")]]


def operate(folder: str, operation: str, *arguments: str) -> Rows:
    match operation:
        case "create":
            commit(DeltaTable.create(folder, NARROW), int(arguments[0]))
        case "copy":
            copy(folder, arguments)
        case "commit":
            commit(DeltaTable(folder), int(arguments[0]))
        case "rollback":
            DeltaTable(folder).restore(int(arguments[0]))
        case "merge":
            source = pq.ParquetFile(arguments[0]).read()
            merge = DeltaTable(folder).merge(source, "t.id = s.id", "s", "t", writer_properties=ZSTD)
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
        case _:
            return describe(DeltaTable(folder))
    return []


if __name__ == "__main__":
    start = time.perf_counter()
    result = operate(*sys.argv[1:])
    print("RESULT", json.dumps({"seconds": time.perf_counter() - start, "rows": result}))
