"""DuckDB's side of a session. Runs each line of a file, and prints its rows. Usage: duckdb_session SQL_FILE"""

import json
import os
import sys
from pathlib import Path

from bench.drivers.run_duckdb import connect


def main(sql_file: str) -> None:
    db = connect(int(os.environ["LAKE_WORKERS"]))
    db.execute("SET parquet_metadata_cache = true")
    for sql in Path(sql_file).read_text().splitlines():
        rows = [dict(enumerate(row)) for row in db.execute(sql).fetchall()]
        print(json.dumps(rows, default=str), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
