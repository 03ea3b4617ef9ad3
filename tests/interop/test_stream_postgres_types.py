"""Each of PostgreSQL's common types arrives exactly, by the copy and by the WAL, whatever the server's settings."""

import json
import math
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from interop.peers import PyIceberg
from interop.postgres_source import Database, Follower

TEXT = 'tab\t line\n\r back\\slash \\N "é" \b\f\v 🙂'
ID = "123e4567-e89b-12d3-a456-426614174000"

# For each type: Iceberg's, and then what is stored with what it must read as.
TYPES = {
    "bool": ("boolean", {"t": True, "f": False}),
    "smallint": ("int", {"-32768": -32768}),
    "bigint": ("long", {"-9223372036854775808": -(2**63), "9223372036854775807": 2**63 - 1}),
    "oid": ("long", {"4294967295": 2**32 - 1}),
    "real": (
        "float",
        {"1.0000001": struct.unpack("f", struct.pack("f", 1.0000001))[0], "-inf": -math.inf, "1e-45": 2.0**-149},
    ),
    "float8": ("double", {"0.30000000000000004": 0.1 + 0.2, "NaN": math.nan, "5e-324": 5e-324, "-0": -0.0}),
    "numeric(38, 3)": (
        "decimal(38, 3)",
        {"-" + "9" * 35 + ".999": Decimal("-" + "9" * 35 + ".999"), "0": Decimal("0.000")},
    ),
    "numeric(3, -2)": ("decimal(5, 0)", {"12345": Decimal(12300)}),
    "numeric(2, 4)": ("decimal(4, 4)", {"0.0012": Decimal("0.0012")}),
    "numeric(50, 0)": ("string", {"1" * 50: "1" * 50}),
    "numeric": ("string", {"1.500": "1.500", "NaN": "NaN", "-inf": "-Infinity"}),
    "money": ("decimal(19, 2)", {"-92233720368547758.08": Decimal("-92233720368547758.08")}),
    "text": ("string", {TEXT: TEXT, "": "", "\\N": "\\N"}),
    "char(4)": ("string", {"ab": "ab  "}),
    "bytea": ("binary", {"\\x00ff5c": b"\0\xff\\", "": b""}),
    "uuid": ("uuid", {ID: UUID(ID)}),
    "date": ("date", {"0001-02-03": date(1, 2, 3), "2025-03-04": date(2025, 3, 4)}),
    "time": ("time", {"23:59:59.999999": time(23, 59, 59, 999999), "00:00": time()}),
    "timetz": ("string", {"10:00+05:30": "10:00:00+05:30"}),
    "timestamp": ("timestamp", {"1969-12-31 23:59:59.5": datetime(1969, 12, 31, 23, 59, 59, 500000)}),
    "timestamptz": ("timestamptz", {"1850-01-01 12:00:00.000001+02": datetime(1850, 1, 1, 10, 0, 0, 1, UTC)}),
    "interval": ("string", {"1 year -2 days 3.5 seconds": "1 year -2 days +00:00:03.5"}),
    "json": ("string", {'{"b":  1.10, "a": "\\n"}': '{"b":  1.10, "a": "\\n"}'}),
    "jsonb": ("string", {'{"b":1.10,"a":null}': '{"a": null, "b": 1.10}'}),
    "inet": ("string", {"10.0.0.1/8": "10.0.0.1/8"}),
    "int4range": ("string", {"[1,3]": "[1,4)"}),
    "mood": ("string", {"glad": "glad"}),
    "price": ("decimal(6, 2)", {"1.5": Decimal("1.50")}),
    "int[]": ("list<int>", {"{1,NULL,-3}": [1, None, -3], "{}": []}),
    "text[]": ("list<string>", {r'{"NULL",NULL,"","a,\"b\\}",c}': ["NULL", None, "", 'a,"b\\}', "c"]}),
    "bytea[]": ("list<binary>", {r'{"\\x01"}': [b"\1"]}),
    "timestamptz[]": ("list<timestamptz>", {'{"2025-01-01 00:00+00"}': [datetime(2025, 1, 1, tzinfo=UTC)]}),
    "price[]": ("list<decimal(6, 2)>", {"{2}": [Decimal("2.00")]}),
    "int[][]": ("string", {"{{1},{2}}": "{{1},{2}}"}),
    "box[]": ("string", {"{(1,1),(0,0);(2,2),(0,0)}": "{(1,1),(0,0);(2,2),(0,0)}"}),
}
ODD_SETTINGS = {
    "DateStyle": "SQL, DMY",
    "TimeZone": "Asia/Kathmandu",
    "IntervalStyle": "sql_standard",
    "extra_float_digits": "-5",
    "bytea_output": "escape",
    "standard_conforming_strings": "off",
    "idle_in_transaction_session_timeout": "1",
}


def spelled(value):
    """Tells NaN, the two zeros and a decimal's scale."""
    if isinstance(value, list):
        return list(map(spelled, value))
    return value.isoformat() if isinstance(value, datetime) else repr(value)


@pytest.mark.parametrize("identity", ["ADD PRIMARY KEY (id)", "REPLICA IDENTITY FULL"])
def test_each_type(follower, source, bergy, identity):
    def insert(first):
        for row in range(4):
            texts = [[*values][row] if row < len(values) else None for _, values in TYPES.values()]
            cells = ", ".join("NULL" if text is None else f"$q${text}$q$" for text in texts)
            source("SET IntervalStyle = postgres", f"INSERT INTO t VALUES ({first + row}, {cells})")

    columns = ", ".join(f"c{number} {declared}" for number, declared in enumerate(TYPES))
    source("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN amount AS numeric(6, 2); CREATE DOMAIN price AS amount")
    source(f"CREATE TABLE t (id int, {columns}); ALTER TABLE t {identity}")
    source(*(f"ALTER DATABASE {source.name} SET {name} = '{value}'" for name, value in ODD_SETTINGS.items()))
    insert(0)
    bergy.run(*follower.arguments("--once"))
    insert(4)
    bergy.run(*follower.arguments("--once"))

    peer = PyIceberg(bergy.warehouse)
    fields = peer.catalog().load_table("db.t").schema().fields[1:]
    assert [str(field.field_type) for field in fields] == [wanted for wanted, _ in TYPES.values()]
    rows = sorted(peer.read("db.t"), key=lambda row: row["id"])
    for number, (declared, (_, values)) in enumerate(TYPES.items()):
        wanted = [*values.values(), None, None, None][:4] * 2
        assert spelled([row[f"c{number}"] for row in rows]) == spelled(wanted), declared
    source("DELETE FROM t WHERE id <> 7")
    bergy.run(*follower.arguments("--once"))
    assert bergy.sql("SELECT id FROM db.t") == [{"id": 7}]


def test_distant_years(follower, source, bergy):
    source("CREATE TABLE t (d date PRIMARY KEY, ts timestamptz)")
    for day in ("0044-03-15 BC", "0001-02-29 BC", "12345-01-01"):
        source(f"INSERT INTO t VALUES ('{day}', '{day} 12:30:00.25+00')")
        bergy.run(*follower.arguments("--once"))
    ours = bergy.sql("SELECT d - DATE '1970-01-01' AS days, epoch_us(ts) AS micros FROM db.t ORDER BY d")
    theirs = source("SELECT d - DATE '1970-01-01', (extract(epoch FROM ts) * 1000000)::int8 FROM t ORDER BY d")
    assert [tuple(row.values()) for row in ours] == theirs


def test_another_encoding(bergy):
    with Database("ENCODING 'LATIN1' TEMPLATE template0") as source:
        source("""CREATE TABLE t (id int PRIMARY KEY, "größe" text); INSERT INTO t VALUES (1, 'été')""")
        Follower(bergy, source).once()
        source("INSERT INTO t VALUES (2, 'señor')")
        Follower(bergy, source).once()


@pytest.mark.parametrize(
    ("declared", "text"),
    [
        ("timestamptz", "infinity"),
        ("date", "-infinity"),
        ("timestamp", "294276-01-01 00:00:00"),
        ("time", "24:00:00"),
        ("numeric(5, 2)", "NaN"),
        ("int[]", "{{1},{2}}"),
        ("int[]", "[0:0]={1}"),
    ],
)
def test_a_value_that_iceberg_lacks_stops_the_first_copy(follower, source, declared, text):
    source(f"CREATE TABLE t (id int PRIMARY KEY, v {declared}); INSERT INTO t VALUES (1, '{text}')")
    assert f"""the row {{"id":"1"}}: its column v has the value '{text}'""" in follower.stops()
    assert source.slots() == source.publications() == []


def test_the_ways_past_such_a_value(follower, source, bergy):
    source("CREATE TABLE t (id int PRIMARY KEY, v date)")
    follower.once()
    source("INSERT INTO t VALUES (1, 'infinity'), (2, '2025-01-01')")
    assert "--rejects" in follower.stops()
    bergy.run(*follower.arguments("--once", "--rejects", "db.rejects"))
    assert bergy.sql("FROM db.t ORDER BY id") == [{"id": 1, "v": None}, {"id": 2, "v": "2025-01-01"}]
    assert json.loads(bergy.value("SELECT decode(record) FROM db.rejects")) == {"id": "1", "v": "infinity"}
    bergy.sql("ALTER TABLE db.t DROP COLUMN v; ALTER TABLE db.t ADD COLUMN v STRING")
    follower.once()
    source("UPDATE t SET v = '-infinity' WHERE id = 2")
    follower.once()
