"""TPC-H: DuckDB's extension gives the rows, the queries and the reference answers, and PyIceberg writes the tables."""

import re
from contextlib import suppress
from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog

from bench.drivers.run_duckdb import connect
from bench.processes import installed
from bench.tables import Answers
from bench.workloads import CORES

TABLES = ("lineitem", "orders", "customer")
QUERIES = (1, 3, 6)
PROPERTIES = {"write.parquet.compression-codec": "zstd", "write.parquet.compression-level": "3"}


def cell(text: str) -> int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def build(warehouse: Path, scale_factor: float) -> Answers:
    catalog = SqlCatalog("lake", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=f"file://{warehouse}")
    catalog.create_namespace("demo")
    right: Answers = {}
    with connect(CORES) as db:
        db.execute(f"LOAD '{next(installed('tpch').rglob('*.duckdb_extension'))}'")
        db.execute(f"SET preserve_insertion_order = true; CALL dbgen(sf = {scale_factor})")
        for name in TABLES:
            rows = db.execute(f"FROM {name}").to_arrow_table()
            catalog.create_table(f"demo.{name}", rows.schema, properties=PROPERTIES).append(rows)
        for number in QUERIES:
            find = "SELECT query, answer FROM tpch_queries() JOIN tpch_answers() USING (query_nr)"
            [[sql, answer]] = db.execute(
                f"{find} WHERE query_nr = {number} AND scale_factor = {scale_factor}"
            ).fetchall()
            template = re.sub(rf"\b({'|'.join(TABLES)})\b", r"{\1}", " ".join(sql.split()).rstrip(";"))
            lines = answer.strip().splitlines()[1:]
            right[f"q{number}"] = {"sql": template, "rows": [list(map(cell, line.split("|"))) for line in lines]}
    return right
