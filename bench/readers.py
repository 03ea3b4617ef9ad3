"""Reads a table back, for the checks: its files with PyIceberg, and its rows with DuckDB or PyIceberg."""

import threading
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection
from pyiceberg.table import StaticTable

from bench.checks import Seen, Span
from bench.drivers.run_duckdb import connect
from bench.tables import SORT_KEY, metadata_location, plain
from bench.workloads import CORES

PATIENCE_SECONDS = 600


def checksum(db: DuckDBPyConnection, relation: str) -> list[int]:
    """The number of rows, and a hash of every column that does not depend on their order."""
    timer = threading.Timer(PATIENCE_SECONDS, db.interrupt)
    timer.start()
    try:
        [row] = db.execute(f"SELECT count(*), sum(hash(r)) FROM (SELECT * FROM {relation}) r").fetchall()
    finally:
        timer.cancel()
    return list(row)


def describe(warehouse: Path, properties: dict[str, str]) -> tuple[StaticTable, Seen]:
    table = StaticTable.from_metadata(metadata_location(warehouse), properties)
    current = table.current_snapshot()
    manifests = current.manifests(table.io)
    files = [entry.data_file for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)]
    data = [file for file in files if file.content == 0]
    return table, Seen(
        current=current.snapshot_id,
        snapshots=[snapshot.snapshot_id for snapshot in sorted(table.snapshots(), key=lambda s: s.sequence_number)],
        manifests=[plain(current.manifest_list), *(plain(manifest.manifest_path) for manifest in manifests)],
        data=[plain(file.file_path) for file in data],
        delete_files=len(files) - len(data),
        records=sum(file.record_count for file in data),
        data_bytes=sum(file.file_size_in_bytes for file in data),
    )


def observe(warehouse: Path, properties: dict[str, str], old_files: set[str], writer: str) -> Seen:
    table, seen = describe(warehouse, properties)
    with connect(CORES, properties.get("s3.endpoint")) as db:
        if writer == "duckdb":  # nobody marks their own work
            db.register("t", table.scan().to_arrow_batch_reader())
            seen.checksum = checksum(db, "t")
        else:
            seen.checksum = checksum(db, f"iceberg_scan('{metadata_location(warehouse)}')")
        if new := [path for path in seen.data if path not in old_files]:
            codecs = db.execute("SELECT DISTINCT compression FROM parquet_metadata(?)", [new]).fetchall()
            seen.codecs = [codec for [codec] in codecs]
    return seen


def span(path: str) -> Span:
    rows = pq.ParquetFile(path).read(["part", SORT_KEY])
    keys = rows[SORT_KEY]
    descents = pc.sum(pc.greater(keys[:-1], keys[1:])).as_py()
    return Span(rows["part"][0].as_py(), pc.min(keys).as_py(), pc.max(keys).as_py(), not descents)
