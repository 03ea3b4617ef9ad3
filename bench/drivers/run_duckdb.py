"""DuckDB's side of the benchmark. Usage: run_duckdb SQL_FILE [REST_PORT]"""

import json
import os
import sys
import sysconfig
import time
from pathlib import Path

import duckdb


def connect(threads: int, s3_endpoint: str | None = None) -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    db = duckdb.connect(config={**offline, "threads": threads, "preserve_insertion_order": False})
    for name in ("avro", "httpfs", "iceberg"):
        wheel = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{name}")
        db.execute(f"LOAD '{next(wheel.rglob('*.duckdb_extension'))}'")
    db.execute("SET enable_progress_bar = false")
    if s3_endpoint:
        key, secret = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        place = f"ENDPOINT '{s3_endpoint.removeprefix('http://')}', USE_SSL false, URL_STYLE 'path'"
        db.execute(f"CREATE SECRET (TYPE s3, KEY_ID '{key}', SECRET '{secret}', {place})")
    return db


def main(sql_file: str, port: str = "") -> None:
    properties = dict(word.split("=", 1) for word in os.environ["LAKE_PROPERTIES"].split())
    db = connect(int(os.environ["LAKE_WORKERS"]), properties.get("s3.endpoint"))
    if port:
        db.execute(f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT 'http://127.0.0.1:{port}', AUTHORIZATION_TYPE 'none')")
    start = time.perf_counter()
    results = [db.execute(sql).fetchall() for sql in Path(sql_file).read_text().splitlines()]
    print("RESULT", json.dumps({"seconds": time.perf_counter() - start, "rows": results[-1]}, default=str))


if __name__ == "__main__":
    main(*sys.argv[1:])
