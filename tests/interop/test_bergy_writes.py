"""Other engines read what bergy wrote."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from interop.peers import READERS, DuckDB, Java, PyIceberg, Spark, assert_read_by, canonical, read_metadata

KEY = "f79c3e09-677c-4bbd-a479-3f349cb785e7"

# For each column, its type and then its values, as pairs of a literal and what it means.
PRIMITIVES = {
    "flag": ("BOOLEAN", ("true", True), ("false", False)),
    "i": ("INT", ("2147483647", 2**31 - 1), ("-2147483648", -(2**31))),
    "l": ("BIGINT", ("9223372036854775807", 2**63 - 1), ("-9223372036854775807", 1 - 2**63)),
    "f": ("FLOAT", ("1.5", 1.5), ("CAST('NaN' AS FLOAT)", float("nan"))),
    "d": ("DOUBLE", ("0.1", 0.1), ("CAST('-Infinity' AS DOUBLE)", float("-inf"))),
    "d9": ("DECIMAL(9, 2)", ("9999999.99", Decimal("9999999.99")), ("-0.01", Decimal("-0.01"))),
    "d18": ("DECIMAL(18, 3)", ("123456789012345.678", Decimal("123456789012345.678")), ("-1.28", Decimal("-1.28"))),
    "d38": ("DECIMAL(38, 10)", ("9" * 28 + ".5", Decimal("9" * 28 + ".5")), ("-0.0000000001", Decimal("-1e-10"))),
    "dt": ("DATE", ("DATE '2024-02-29'", date(2024, 2, 29)), ("DATE '1931-12-31'", date(1931, 12, 31))),
    "tz": (
        "TIMESTAMP",
        ("TIMESTAMP '2024-02-29 23:59:59.999999'", datetime(2024, 2, 29, 23, 59, 59, 999999, UTC)),
        ("TIMESTAMP '1950-03-04 05:06:07'", datetime(1950, 3, 4, 5, 6, 7, 0, UTC)),
    ),
    "ntz": (
        "TIMESTAMP_NTZ",
        ("TIMESTAMP '2031-07-08 01:02:03.000004'", datetime(2031, 7, 8, 1, 2, 3, 4)),
        ("TIMESTAMP '1969-12-31 23:59:58.5'", datetime(1969, 12, 31, 23, 59, 58, 500000)),
    ),
    "s": ("STRING", ("'héllo 雪, longer than a bound'", "héllo 雪, longer than a bound"), ("''", "")),
    "bin": ("BINARY", ("unhex('00ff10')", b"\x00\xff\x10"), ("unhex('')", b"")),
}
NESTED = {
    "spot": (
        "STRUCT<x: INT, label: STRING>",
        ("{'x': 3, 'label': 'a'}", {"x": 3, "label": "a"}),
        ("{'x': NULL, 'label': 'b'}", {"x": None, "label": "b"}),
    ),
    "tags": ("ARRAY<STRING>", ("['wet', NULL]", ["wet", None]), ("[]", [])),
    "counts": ("MAP<STRING, INT>", ("MAP {'owl': 2, 'elk': NULL}", {"owl": 2, "elk": None}), ("MAP {}", {})),
    "deep": (
        "MAP<INT, ARRAY<STRUCT<n: BIGINT>>>",
        ("MAP {1: [{'n': 5}, NULL]}", {1: [{"n": 5}, None]}),
        ("MAP {2: []}", {2: []}),
    ),
}
FIXED_WIDTH = {
    "u": ("UUID", (f"'{KEY}'", UUID(KEY)), (f"'{UUID(int=1)}'", UUID(int=1))),
    "fx": ("FIXED(3)", ("unhex('00ff10')", b"\x00\xff\x10"), ("unhex('616263')", b"abc")),
}
TIMES = {"t": ("TIME", ("TIME '23:59:59.999999'", time(23, 59, 59, 999999)), ("TIME '00:00:00'", time(0)))}


def create(bergy, columns, clauses):
    """Makes db.t with a row for each of the columns' two values and one of nulls. Gives those rows."""
    declarations = ", ".join(f"{name} {column[0]}" for name, column in columns.items())
    cells = [{name: (*column, ("NULL", None))[id] for name, column in columns.items()} for id in (1, 2, 3)]
    values = ", ".join(f"({id}, {', '.join(sql for sql, _ in row.values())})" for id, row in enumerate(cells))
    bergy.sql(f"CREATE TABLE db.t (id INT, {declarations}) USING iceberg {clauses}; INSERT INTO db.t VALUES {values}")
    return [{"id": id} | {name: value for name, (_, value) in row.items()} for id, row in enumerate(cells)]


def properties(version, file_format, mode="copy-on-write"):
    modes = ", ".join(f"'write.{verb}.mode' = '{mode}'" for verb in ("delete", "update", "merge"))
    return f"TBLPROPERTIES ('format-version' = '{version}', 'write.format.default' = '{file_format}', {modes})"


def assert_written_as(bergy, version, file_format):
    assert read_metadata(bergy.warehouse, "db.t")["format-version"] == version
    assert bergy.value("SELECT DISTINCT file_format FROM db.t.data_files") == file_format.upper()


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("file_format", READERS)
@pytest.mark.parametrize("columns", [PRIMITIVES, NESTED, FIXED_WIDTH], ids=["primitive", "nested", "fixed"])
def test_types(bergy, columns, file_format, version):
    rows = create(bergy, columns, properties(version, file_format))
    assert_written_as(bergy, version, file_format)
    # PyIceberg fails on ORC's UUIDs, and on its timestamps in version 3, in Spark's files too.
    spark_only = file_format == "orc" and (columns is FIXED_WIDTH or (columns is PRIMITIVES and version == 3))
    assert_read_by([Spark] if spark_only else READERS[file_format], bergy.warehouse, "db.t", rows)


@pytest.mark.parametrize("file_format", READERS)
def test_time_which_spark_lacks(bergy, file_format):
    rows = create(bergy, TIMES, properties(2, file_format))
    assert_read_by([PyIceberg, DuckDB] if file_format == "parquet" else [Java], bergy.warehouse, "db.t", rows)


# Filters that match the first and the second row, in the subset of SQL that all three engines parse.
LOOKUPS = {
    "flag": ["flag = true", "flag = false"],
    "i": ["i = 2147483647", "i < -2147483647"],
    "l": ["l = 9223372036854775807", "l = -9223372036854775807"],
    "d9": ["d9 = 9999999.99", "d9 = -0.01"],
    "dt": ["dt = '2024-02-29'", "dt = '1931-12-31'"],
    "tz": ["tz = '2024-02-29T23:59:59.999999+00:00'", "tz = '1950-03-04T05:06:07+00:00'"],
    "ntz": ["ntz = '2031-07-08T01:02:03.000004'", "ntz = '1969-12-31T23:59:58.500'"],
    "s": ["s = 'héllo 雪, longer than a bound'", "s = ''"],
}
TRANSFORMS = [
    *(("{}", column) for column in LOOKUPS),
    *(("bucket(16, {})", column) for column in ("i", "l", "d9", "dt", "tz", "ntz", "s")),
    *(("truncate(7, {})", column) for column in ("d9", "s")),
    # The width divides the least values, whose truncation would otherwise overflow.
    ("truncate(8, {})", "i"),
    ("truncate(7, {})", "l"),
    *((f"{unit}({{}})", column) for unit in ("years", "months", "days") for column in ("dt", "tz", "ntz")),
    *(("hours({})", column) for column in ("tz", "ntz")),
]
# DuckDB loses the second row, which is negative or before 1970, under these transforms, in Spark's tables too.
WRONG_IN_DUCKDB = {"truncate(7, d9)", "months(tz)", "months(ntz)", "days(tz)", "days(ntz)"}


@pytest.mark.parametrize(("transform", "column"), TRANSFORMS, ids=[t.format(c) for t, c in TRANSFORMS])
def test_readers_find_each_row_in_its_partition(bergy, transform, column):
    """A reader prunes by its own transform, so it loses a row that bergy put in another partition."""
    rows = create(bergy, {column: PRIMITIVES[column]}, f"PARTITIONED BY ({transform.format(column)})")
    for row, where in zip(rows, [*LOOKUPS[column], f"{column} IS NULL"], strict=True):
        duckdb_errs = row is rows[1] and transform.format(column) in WRONG_IN_DUCKDB
        assert_read_by([Spark, PyIceberg] if duckdb_errs else READERS["parquet"], bergy.warehouse, "db.t", [row], where)


@pytest.mark.parametrize("transform", ["bin", "bucket(16, bin)", "truncate(2, bin)"])
def test_binary_partitions(bergy, transform):
    rows = create(bergy, {"bin": PRIMITIVES["bin"]}, f"PARTITIONED BY ({transform})")
    assert_read_by([Spark], bergy.warehouse, "db.t", rows[:1], "bin = X'00ff10'")
    assert_read_by(READERS["parquet"], bergy.warehouse, "db.t", rows)


def test_void_partition_field_of_version_1(bergy):
    rows = create(bergy, {"i": PRIMITIVES["i"]}, f"PARTITIONED BY (id) {properties(1, 'parquet')}")
    bergy.sql("ALTER TABLE db.t DROP PARTITION FIELD id; INSERT INTO db.t VALUES (9, 9)")
    specs = read_metadata(bergy.warehouse, "db.t")["partition-specs"]
    assert [field["transform"] for spec in specs for field in spec["fields"]] == ["identity", "void"]
    assert_read_by(READERS["parquet"], bergy.warehouse, "db.t", [*rows, {"id": 9, "i": 9}])


MERGE = """
    MERGE INTO db.t t USING (SELECT * FROM (VALUES (3, 'a', 0), (4, 'b', 44), (9, 'c', 90)) v(id, region, n)) s
    ON t.id = s.id
    WHEN MATCHED AND s.n = 0 THEN DELETE
    WHEN MATCHED THEN UPDATE SET n = s.n
    WHEN NOT MATCHED THEN INSERT *"""
# Each statement, and how it changes the rows by id. Every one deletes from a file that already lost a row.
CHANGES = [
    ("DELETE FROM db.t WHERE id IN (1, 6)", {1: None, 6: None}),
    ("UPDATE db.t SET n = n + 1, region = 'b' WHERE id = 2", {2: ("b", 21)}),
    (MERGE, {3: None, 4: ("b", 44), 9: ("c", 90)}),
]


@pytest.mark.parametrize("file_format", READERS)
@pytest.mark.parametrize(
    ("version", "mode"),
    [(1, "copy-on-write"), (2, "copy-on-write"), (3, "copy-on-write"), (2, "merge-on-read"), (3, "merge-on-read")],
)
def test_row_changes(bergy, version, mode, file_format):
    model = {id: ("a" if id < 4 else "b", id * 10) for id in range(8)}
    bergy.sql(f"""
        CREATE TABLE db.t (id INT, region STRING, n INT) USING iceberg
            PARTITIONED BY (region) {properties(version, file_format, mode)};
        INSERT INTO db.t VALUES {", ".join(str((id, *row)) for id, row in model.items())}""")
    for statement, change in CHANGES:
        bergy.sql(statement)
        model |= change
        rows = [{"id": id, "region": row[0], "n": row[1]} for id, row in model.items() if row]
        assert_read_by(READERS[file_format], bergy.warehouse, "db.t", rows)
    assert_written_as(bergy, version, file_format)
    delete_formats = [] if mode == "copy-on-write" else ["PUFFIN" if version == 3 else file_format.upper()]
    found = Spark(bergy.warehouse).sql("SELECT DISTINCT file_format FROM lake.db.t.delete_files")
    assert [row["file_format"] for row in found] == delete_formats


def test_vectors_of_unequal_sizes(bergy):
    """DuckDB misreads these if they share a Puffin file."""
    bergy.sql(f"""
        CREATE TABLE db.t USING iceberg PARTITIONED BY (k) {properties(3, "parquet", "merge-on-read")}
            AS SELECT id, (id >= 1900)::INT AS k FROM range(2000) r(id);
        DELETE FROM db.t WHERE id % 3 = 0""")
    rows = [{"id": id, "k": int(id >= 1900)} for id in range(2000) if id % 3]
    assert_read_by(READERS["parquet"], bergy.warehouse, "db.t", rows)


def test_many_rows_in_sparks_vectorized_reader(bergy, spark):
    """Enough rows, of few and of many distinct values, for the writer to use each of its encodings."""
    bergy.sql("""
        CREATE TABLE db.t USING iceberg AS
        SELECT id, CAST(id % 7 AS INT) AS few, CAST(id AS DOUBLE) / 4 AS amount, 'row-' || id AS name,
               'kind-' || id % 5 AS kind, CASE WHEN id % 3 = 0 THEN CAST(id AS DECIMAL(12, 2)) END AS sparse
        FROM range(300000) r(id)""")
    ids = range(300000)
    found = spark.sql("""
        SELECT sum(id) AS id, sum(few) AS few, sum(amount) AS amount, sum(sparse) AS sparse,
               count_if(name = 'row-' || id AND kind = 'kind-' || (id % 5)) AS texts
        FROM lake.db.t""")
    sums = {"id": sum(ids), "few": sum(id % 7 for id in ids), "amount": sum(ids) / 4, "sparse": sum(ids[::3])}
    assert canonical(found) == canonical([sums | {"texts": len(ids)}])
