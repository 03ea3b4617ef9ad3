"""Rows in and out by Arrow's PyCapsule protocol."""

import gc
import itertools
import os
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bergy

MANY = 200_000
INSTANT = datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC)
LIBRARIES = {
    "pyarrow": pa.table,
    "polars": pl.DataFrame,
    "pandas": pd.DataFrame.from_arrow,
    "duckdb": lambda result: duckdb.connect().from_arrow(result),
}


def reader(batches, **columns):
    return pa.RecordBatchReader.from_batches(pa.schema(columns or {"id": pa.int64()}), batches)


def ids(start, count):
    return pa.record_batch({"id": pa.arange(start, start + count)})


@pytest.mark.parametrize("library", LIBRARIES)
def test_through_each_library_and_back(lake, library):
    lake.sql(f"""
        CREATE TABLE shop.a AS SELECT range AS id, 'name ' || range AS name, range / 4 AS ratio,
            (range / 8)::DECIMAL(12, 3) AS price, to_timestamp(range) AS at, [range, 1] AS pair, {{'x': range}} AS point
        FROM range({MANY})
    """)
    copy = lake.create_table("shop.b", lake.table("shop.a").scan(limit=0))
    assert copy.append(LIBRARIES[library](lake.table("shop.a").scan())) == MANY
    assert lake.sql("SELECT count(*) FROM (FROM shop.a EXCEPT ALL FROM shop.b)").value() == 0


@pytest.mark.parametrize(
    ("arrow_type", "value", "iceberg_type"),
    [
        (pa.null(), None, None),
        (pa.int8(), -128, "int"),
        (pa.uint32(), 2**32 - 1, "long"),
        (pa.uint64(), 2**64 - 1, "decimal(20, 0)"),
        (pa.float16(), 0.5, "float"),
        (pa.decimal32(5, 2), Decimal("1.25"), "decimal(5, 2)"),
        (pa.decimal256(38, 2), Decimal("1.25"), "decimal(38, 2)"),
        (pa.date64(), date(1969, 7, 20), "date"),
        (pa.time32("s"), time(1, 2, 3), "time"),
        (pa.time64("ns"), time(1, 2, 3, 4), "time"),
        (pa.timestamp("s", "Asia/Tokyo"), INSTANT, "timestamptz"),
        (pa.timestamp("ns"), INSTANT.replace(tzinfo=None), "timestamp_ns"),
        (pa.timestamp("ns", "UTC"), INSTANT, "timestamptz_ns"),
        (pa.large_string(), "é", "string"),
        (pa.string_view(), "longer than twelve bytes", "string"),
        (pa.binary_view(), b"\xff", "binary"),
        (pa.dictionary(pa.int8(), pa.large_string()), "a", "string"),
        (pa.uuid(), uuid.UUID(int=2**127 + 5), "uuid"),
        (pa.json_(), '{"a": 1}', "string"),
        (pa.large_list(pa.string_view()), ["a", None], "list<string>"),
        (pa.list_(pa.int16(), 2), [1, 2], "list<int>"),
        (pa.map_(pa.large_string(), pa.int8()), {"a": 1}, "map<string, int>"),
        (pa.struct({"a": pa.list_(pa.uint8())}), {"a": [1]}, None),
    ],
    ids=str,
)
def test_each_of_arrows_types(lake, arrow_type, value, iceberg_type):
    given = value.bytes if isinstance(value, uuid.UUID) else value
    sliced = pa.table({"v": pa.array([given, None, given, None], arrow_type)}).slice(1, 2)
    result = lake.sql("FROM ?", [sliced])
    assert list(result.rows()) == [(None,), (value,)]
    assert iceberg_type in (None, result.columns[0].type)
    result.to_arrow().validate(full=True)


def test_what_polars_and_pandas_add(lake):
    category = pl.Series(["b", None, "a"] * 30_000, dtype=pl.Categorical)
    frame = pl.DataFrame({"c": category, "l": [["x"], None, []] * 30_000}).with_columns(
        s=pl.struct("c"), cs=pl.concat_list("c", "c"), n=None
    )
    assert lake.sql("FROM ?", [frame]).to_dicts() == frame.to_dicts()
    filtered = pd.DataFrame({"id": [1, 2, 3, 4]}).iloc[[0, 2, 3]]
    assert lake.create_table("shop.t", filtered).scan().to_dicts() == [{"id": 1}, {"id": 3}, {"id": 4}]
    assert lake.sql("SELECT unnest([9007199254740993, NULL]) AS id").to_pandas()["id"][0] == 9007199254740993


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_nanoseconds_go_into_a_column_of_microseconds(lake, zone):
    lake.sql("CREATE TABLE shop.t (at TIMESTAMPTZ)")
    lake.table("shop.t").append(pa.table({"at": pa.array([INSTANT], pa.timestamp("ns", zone))}))
    assert lake.table("shop.t").scan().value() == INSTANT


def test_variants_and_uuids_survive_a_copy(lake):
    lake.sql("""
        CREATE TABLE shop.a (v VARIANT, u ARRAY<UUID>) TBLPROPERTIES ('format-version' = '3');
        INSERT INTO shop.a VALUES (parse_json('{"n": [1, "x"]}'), [uuid()])
    """)
    original = lake.table("shop.a")
    copy = lake.create_table("shop.b", original.scan().to_arrow(), properties={"format-version": 3})
    assert copy.columns == original.columns
    assert copy.scan().one() == original.scan().one()
    assert copy.scan(columns="v").value() == {"n": [1, "x"]}


def test_a_type_that_iceberg_lacks_is_refused(lake):
    with pytest.raises(bergy.Unsupported, match=r"the column took: .* duration\[s\]"):
        lake.create_table("shop.t", pa.table({"took": pa.array([1], pa.duration("s"))}))


def test_rows_out_are_not_copied(lake):
    result = lake.sql("SELECT range AS id FROM range(1000)")
    first, second = (pa.table(result)["id"].chunk(0).buffers()[1] for _ in range(2))
    assert first.address == second.address


def test_an_endless_result_streams(lake):
    stream = pa.RecordBatchReader.from_stream(lake.sql("SELECT range AS id FROM range(1e15::BIGINT)"))
    found = pa.Table.from_batches(itertools.islice(stream, 5))["id"]
    assert found.equals(pa.chunked_array([pa.arange(0, len(found))]))


def test_rows_in_stream_and_are_let_go(lake):
    held = []

    def batches():
        for start in range(0, 20_000_000, 100_000):
            held.append(pa.total_allocated_bytes())
            yield ids(start, 100_000)

    gc.collect()
    assert lake.sql("SELECT count(id) FROM ?", [reader(batches())]).value() == 20_000_000
    assert max(held) - held[0] < 80e6  # of 160 MB
    assert held[-1] - held[0] < 10e6
    assert pa.total_allocated_bytes() <= held[0]


def test_a_stream_that_fails_commits_nothing(orders):
    def batches():
        yield ids(10, MANY)
        raise RuntimeError("the source went away")

    with pytest.raises(bergy.InvalidInput, match="the source went away"):
        orders.append(reader(batches()))
    assert len(orders.snapshots) == 1


@pytest.mark.parametrize("count", [10, 9_000_000])
def test_a_stream_that_loses_a_race_is_written_whole_or_not_at_all(lake, rival, orders, count):
    def batches():
        rival.sql("INSERT INTO shop.orders VALUES (4, 'west', 0)")
        yield ids(100, count)

    def write():
        lake.sql("INSERT OVERWRITE shop.orders BY NAME FROM ? WHERE id < 110", [reader(batches())])

    if count == 10:
        write()
    else:
        with pytest.raises(bergy.Unsupported, match="stream that was read already"):
            write()
    assert sorted(orders.scan(columns="id").rows()) == [(n,) for n in (range(100, 110) if count == 10 else range(1, 5))]


def test_rows_in_memory_can_be_used_twice(lake):
    table = pa.table(ids(0, 9_000_000))
    assert lake.sql("SELECT (SELECT min(id) FROM $t) + (SELECT max(id) FROM $t)", {"t": table}).value() == 8_999_999


def test_results_stream_side_by_side_and_outlive_their_connection(lake):
    lake.sql(
        "SET TIME ZONE 'Asia/Tokyo'; SET VARIABLE v = 5; CREATE MACRO twice(x) AS 2 * x; SET default_order = ?",
        ["DESC"],
    )
    results = [lake.sql("SELECT range + ? AS id FROM range(?)", [start, MANY]) for start in (0, 7)]
    state = "SELECT twice(getvariable('v')), hour(to_timestamp(0)), (FROM range(3) ORDER BY 1 LIMIT 1)"
    assert next(lake.sql(state).rows()) == (10, 9, 2)
    lake.close()
    assert [result.to_polars()["id"].max() for result in results] == [MANY - 1, MANY + 6]


def test_a_large_result_is_read_once_and_says_so(lake):
    result = lake.sql("FROM range(?)", [MANY])
    assert "at least" in repr(result)
    assert result.to_arrow().num_rows == MANY
    for read in (result.to_arrow, result.to_polars, result.to_dicts):
        with pytest.raises(bergy.InvalidInput, match="have been read already"):
            read()


def test_an_error_late_in_a_result_is_no_early_end(lake):
    query = "SELECT CASE WHEN range < 1000000 THEN range ELSE error('late') END FROM range(2000000)"
    stream = pa.RecordBatchReader.from_stream(lake.sql(query))
    for _ in range(2):
        with pytest.raises(OSError, match="late"):
            stream.read_all()
    with pytest.raises(bergy.InvalidInput, match="late"):
        lake.sql(query).to_arrow()


USE = {
    "pyarrow": "import pyarrow, pyarrow.parquet, pyarrow.fs; take = pyarrow.table; take({'a': [1]}).sort_by('a')",
    "polars": "import polars; take = polars.DataFrame; take({'a': [1]}).sort('a')",
    "pandas": "import pandas; take = pandas.DataFrame.from_arrow; pandas.DataFrame({'a': ['x']}).sort_values('a')",
    "duckdb": "import duckdb; take = duckdb.connect().from_arrow; duckdb.sql('SELECT 1').fetchall()",
    # As Ray and PyTorch do.
    "libstdc++": "import ctypes; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL); take = lambda rows: rows",
}
START = "import bergy; lake = bergy.connect(); lake.sql('CREATE NAMESPACE n')"
WORK = "lake.sql('CREATE TABLE n.t AS SELECT range AS id, range::VARCHAR AS s FROM range(100000)')"


@pytest.mark.parametrize("place", [0, 1, 2], ids=["before bergy", "before its Arrow", "after"])
@pytest.mark.parametrize("library", USE)
def test_loads_beside_each_library_in_any_order(output_of, library, place):
    steps = [START, WORK]
    steps.insert(place, USE[library])
    script = """
table = lake.table("n.t")
table.append(take(table.scan()))
try:
    lake.sql("SET TIME ZONE 'Europe/Paris'; SELECT 'x'::INT")
except bergy.InvalidInput:
    print(lake.sql("SELECT sum(s::BIGINT) FROM n.t").value())
"""
    assert output_of("\n".join(steps) + script) == "9999900000\n"


def test_no_library_is_needed(output_of):
    script = """
import sys
print(lake.create_table("n.t", [{"id": 1}]).scan().to_dicts(), "ray" in sys.modules)
try:
    lake.sql("SELECT 1").to_polars()
except bergy.Unsupported as error:
    print(error.hint)
"""
    alone = [os.path.dirname(os.path.dirname(bergy.__file__))]
    assert output_of(START + script, path=alone) == "[{'id': 1}] False\npip install polars\n"


def test_a_named_index_is_a_column_even_if_it_is_a_range(lake):
    frame = pd.DataFrame({"v": ["a", "b"]}, index=pd.RangeIndex(5, 7, name="id"))
    assert sorted(lake.create_table("shop.t", frame).scan(columns=["id", "v"]).rows()) == [(5, "a"), (6, "b")]


def test_a_batch_of_other_types_than_its_reader_declares_is_not_misread(lake):
    lake.sql("CREATE TABLE shop.t (n BIGINT)")
    batches = [pa.record_batch({"n": [1.0, 2.0]})]
    lake.table("shop.t").append(pa.RecordBatchReader.from_batches(pa.schema({"n": "int64"}), batches))
    assert sorted(lake.table("shop.t").scan().rows()) == [(1,), (2,)]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (pa.table({"s": pa.array([b"\xff"]).view(pa.string())}), "UTF8"),
        (pa.table([[1], [2]], names=["a", "a"]), "twice"),
        (pa.table({"": [1]}), "empty"),
        ([{"s": {"a": 1}}, {"s": {"A": 2}}], "twice"),
        (pd.DataFrame({"p": pd.period_range("2026-01", periods=2, freq="M")}), "period"),
    ],
)
def test_rows_that_would_be_stored_wrongly_are_refused(lake, rows, words):
    with pytest.raises(bergy.Error, match=words):
        lake.create_table("shop.t", rows)
    assert lake.sql("SHOW TABLES IN shop").to_dicts() == []
