"""Values are bound: they arrive exactly, and never as SQL."""

import math
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import bergy

HOSTILE = ["'); DROP TABLE shop.orders; --", "?", "$1", '"', "\\", "a\0b", "/*", "$$", "", "NULL", "(", "日本語 🦊"]


@pytest.mark.parametrize(
    ("value", "type_name"),
    [
        (None, None),
        (True, "boolean"),
        (-(2**63), "long"),
        (2**63, "decimal(19, 0)"),
        (0.1 + 0.2, "double"),
        (-math.inf, "double"),
        (Decimal("-0.0012"), "decimal(4, 4)"),
        (Decimal("12E+3"), "decimal(5, 0)"),
        (Decimal("9" * 38), "decimal(38, 0)"),
        (b"\x00\xff'", "binary"),
        (date(1, 1, 1), "date"),
        (time(23, 59, 59, 999999), "time"),
        (datetime(9999, 12, 31, 23, 59, 59, 999999), "timestamp"),
        (datetime(1899, 1, 1, tzinfo=timezone(timedelta(hours=9, minutes=18, seconds=59))), "timestamptz"),
        (UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6"), "uuid"),
        ([1, None, 3], "list<long>"),
        ([Decimal("0.25"), 100], "list<decimal(5, 2)>"),
        ([[], ["a"]], "list<list<string>>"),
        ({"a'b": 1, "c": {"d": [date(2025, 1, 2)]}}, None),
        ({1: "one", 2: None}, "map<long, string>"),
    ],
    ids=repr,
)
def test_a_value_comes_back_as_it_went(lake, value, type_name):
    result = lake.sql("SELECT ?", [value])
    assert result.value() == value
    assert type_name in (None, result.columns[0].type)


def test_doubles_and_decimals_are_exact(lake):
    chance = random.Random(7)
    doubles = [math.ldexp(chance.random(), chance.randint(-1000, 1000)) for _ in range(200)]
    decimals = [Decimal(chance.randint(-(10**18), 10**18)).scaleb(-chance.randint(0, 18)) for _ in range(200)]
    assert lake.sql("SELECT ? AS a, ? AS b", [doubles, decimals]).one() == {"a": doubles, "b": decimals}
    assert math.isnan(lake.sql("SELECT ?", [math.nan]).value())


def test_the_values_of_numpy_and_pandas(lake):
    values = [np.int32(4), np.float32(0.5), np.True_, np.array([1, 2]), pd.NaT, Path("a/b")]
    assert next(lake.sql("SELECT ?, ?, ?, ?, ?, ?", values).rows()) == (4, 0.5, True, [1, 2], None, "a/b")
    assert lake.sql("SELECT 2 IN ? AND ? IS NULL", [pd.Series([1, 2]), pd.NA]).value() is True
    nanos = pd.Timestamp("2025-01-01 00:00:00.000000007")
    assert lake.sql("SELECT epoch_ns(?)", [nanos]).value() == nanos.value


def test_text_stays_text_in_every_statement(lake, orders):
    for key, text in enumerate(HOSTILE, 10):
        lake.sql("INSERT INTO shop.orders VALUES (?, 'x', 0)", [key])
        assert lake.sql("UPDATE shop.orders SET region = $r WHERE id = $id", {"r": text, "id": key}).changed_rows == 1
        assert orders.scan(where="region = ?", params=[text], columns="id").value() == key
        assert orders.delete("region = ?", [text]) == 1
        lake.sql("ALTER TABLE shop.orders SET TBLPROPERTIES ('note' = ?)", [text])
        assert orders.properties["note"] == text
    assert orders.scan(columns="id").to_arrow().num_rows == 3


def test_a_placeholder_in_a_string_or_a_comment_is_none(lake):
    assert lake.sql("SELECT '?' || ? /* ? */ AS \"$x\" -- $y", ["!"]).one() == {"$x": "?!"}


def test_places_that_take_a_parameter(lake, orders):
    first = orders.current_snapshot
    lake.sql("DELETE FROM shop.orders WHERE id = ?; DELETE FROM shop.orders WHERE id = ?", [1, 2])
    assert lake.sql("SELECT count(*) FROM shop.orders VERSION AS OF ?", [first]).value() == 3
    assert lake.sql("SELECT $2 - $1 FROM range($2) LIMIT $1", [1, 5]).value() == 4
    assert lake.sql("SELECT DATE '2025-01-02' > ?", ["2025-01-01"]).value()
    lake.sql("CALL system.rollback_to_snapshot(?, snapshot_id => ?)", ["shop.orders", first.id])
    assert orders.current_snapshot == first
    lake.sql("SET TIME ZONE ?", ["Asia/Tokyo"])
    assert lake.sql("SELECT ?::TIMESTAMPTZ", [datetime(2025, 1, 1, 9)]).value() == datetime(2025, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(("where", "value"), [("region = ?", "north"), ("region IN ?", ["north", "east"])])
def test_a_parameter_prunes_files(lake, orders, where, value):
    for path in Path(orders.location).glob("data/region=south/*"):
        path.unlink()
    assert orders.scan(where=where, params=[value], columns="id").value() == 1
    with pytest.raises(bergy.Error, match="region=south"):
        orders.scan()


def test_in_a_list(lake, orders):
    count = "SELECT count(*) FROM shop.orders WHERE id {} ?"
    assert [lake.sql(count.format("IN"), [ids]).value() for ids in ([], [1, 3, 9], {2})] == [0, 2, 1]
    assert [lake.sql(count.format("NOT IN"), [ids]).value() for ids in ([], [1, 3, 9], [1, None])] == [3, 1, 0]


@pytest.mark.parametrize(
    ("sql", "params", "message"),
    [
        ("SELECT ?, ?", [1], r"no value is given for \? number 2"),
        ("SELECT $a", {"b": 1}, r"no value is given for \$a"),
        ("SELECT '?'", [1], "no placeholder for value number 1"),
        ("SELECT ?", "text", "must be a sequence or a mapping"),
        ("SELECT ?", [object()], r"cannot bind \$1: SQL has no type for a object"),
        ("SELECT ?", [[1, "a"]], "mixes values of the types long and string"),
        ("SELECT ?", [[2**53 + 1, 0.5]], "which no float holds exactly"),
        ("SELECT ?", [Decimal("NaN")], "no decimal of at most 38 digits"),
        ("SELECT ?", [10**38], "no decimal of at most 38 digits"),
        ("SELECT ?", [timedelta(1)], "to_seconds"),
    ],
)
def test_nothing_runs_if_the_parameters_do_not_fit(lake, orders, sql, params, message):
    with pytest.raises(bergy.InvalidInput, match=message):
        lake.sql("DELETE FROM shop.orders; " + sql, params)
    assert len(orders.snapshots) == 1


@pytest.mark.parametrize("sql", ["CREATE VIEW shop.v AS SELECT ? AS a", "CREATE OR REPLACE TEMP MACRO m() AS ?"])
def test_stored_sql_takes_no_parameter(lake, sql):
    with pytest.raises(bergy.Unsupported, match="cannot hold a parameter"):
        lake.sql(sql, [1])


def test_text_after_in_is_not_taken_for_a_list(orders):
    with pytest.raises(bergy.InvalidInput, match="must be a list"):
        orders.delete("region IN ?", ["northwest"])
    assert len(orders.scan().to_dicts()) == 3
