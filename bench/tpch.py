"""TPC-H: DuckDB's extension gives the rows, the queries and the reference answers, and PyIceberg writes the tables."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pyiceberg.catalog.sql import SqlCatalog

from bench.drivers.run_duckdb import connect
from bench.processes import installed
from bench.tables import Answers, Rows
from bench.workloads import CORES

TABLES = ("lineitem", "orders", "partsupp", "part", "customer", "supplier", "nation", "region")
PROPERTIES = {"write.parquet.compression-codec": "zstd", "write.parquet.compression-level": "3"}


def cell(text: str) -> int | float | str | None:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return None if text in ("", "NULL") else text


def generate(db: DuckDBPyConnection, scale_factor: float, steps: int, step: int) -> dict[str, pa.Table]:
    part = f", children = {steps}, step = {step}" if steps > 1 else ""
    db.execute(f"SET preserve_insertion_order = true; CALL dbgen(sf = {scale_factor}{part})")
    return {name: db.execute(f"FROM {name}").to_arrow_table() for name in TABLES}


def append(catalog: SqlCatalog, tables: dict[str, pa.Table]) -> None:
    for name, rows in tables.items():
        table = catalog.create_table_if_not_exists(f"demo.{name}", rows.schema, properties=PROPERTIES)
        if rows.num_rows:
            table.append(rows)


def write_tables(db: DuckDBPyConnection, warehouse: Path, scale_factor: float) -> None:
    """One commit for each unit of scale, which is written while the next is generated."""
    catalog = SqlCatalog("lake", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=f"file://{warehouse}")
    catalog.create_namespace("demo")
    steps = math.ceil(scale_factor)
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(append, catalog, {})
        for step in range(steps):
            tables = generate(db, scale_factor, steps, step)
            db.execute("".join(f"DROP TABLE {name};" for name in TABLES))
            writing.result()
            writing = writer.submit(append, catalog, tables)
        writing.result()


def answer(db: DuckDBPyConnection, number: int, sql: str, scale_factor: float) -> Rows:
    """The reference answer. The extension has none above scale 1, so there it comes from plain reads of Parquet."""
    find = f"SELECT answer FROM tpch_answers() WHERE query_nr = {number} AND scale_factor = {scale_factor}"
    for [text] in db.execute(find).fetchall():
        return [list(map(cell, line.split("|"))) for line in text.splitlines()[1:]]
    return [[v if isinstance(v, str | None) else cell(str(v)) for v in row] for row in db.execute(sql).fetchall()]


def build(warehouse: Path, scale_factor: float) -> Answers:
    right: Answers = {}
    with connect(CORES) as db:
        db.execute(f"LOAD '{next(installed('tpch').rglob('*.duckdb_extension'))}'")
        write_tables(db, warehouse, scale_factor)
        for name in TABLES:
            db.execute(f"CREATE VIEW {name} AS FROM read_parquet('{warehouse}/demo/{name}/data/*.parquet')")
        for number, sql in db.execute("SELECT query_nr, query FROM tpch_queries() ORDER BY 1").fetchall():
            rows = answer(db, number, sql, scale_factor)
            right[str(number)] = {"sql": " ".join(sql.split()).rstrip(";"), "rows": rows}
    return right
