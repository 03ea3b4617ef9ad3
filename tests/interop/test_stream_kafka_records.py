"""What JSON records, tombstones and Debezium's events become in a table."""

import base64
from decimal import Decimal

import pytest

from support.tables import create, ids, metadata, pairs, results

UNAVAILABLE = "__debezium_unavailable_value"
DEBEZIUM = ["--envelope", "debezium"]
REJECTS = ["--rejects", "db.bad"]


def types(bergy):
    stored = metadata(bergy)
    [schema] = [schema for schema in stored["schemas"] if schema["schema-id"] == stored["current-schema-id"]]
    return {f["name"]: f["type"] if isinstance(f["type"], str) else f["type"]["type"] for f in schema["fields"]}


def assert_causes(bergy, topic, expected):
    """`expected` has words of the cause for each offset that is rejected."""
    found = dict(results(bergy, "SELECT position, cause FROM db.bad")[-1])
    assert set(found) == {f"{topic.name}/0@{offset}" for offset in expected}
    for offset, words in expected.items():
        assert words in found[f"{topic.name}/0@{offset}"]


def test_records_become_what_load_makes_of_them(bergy, kafka):
    lines = [
        '{"id": 1, "x": 0.1, "s": "a\\u00e9\\n", "at": "2025-06-02T10:00:00.000001+02:00", "on": "2025-06-02", '
        '"ok": true, "big": 123456789012345678901234567890, "tags": ["a"], "who": {"name": "ada", "age": 36}}',
        ' { "x" : 1e-3 , "\\u0069d" : -9223372036854775808 , "S" : 12.50 , "ok" : false , "big" : 5 , "who": null } ',
        '{"id": 3, "x": 7, "s": null, "tags": [], "who": {"age": 1}, "nothing": null}',
    ]
    topic = kafka.topic()
    topic.send(*lines)
    topic.ingest(bergy)
    bergy.run("load", "db.loaded", "--input-format", "jsonl", stdin="\n".join(lines))
    assert types(bergy) == {
        "id": "long",
        "x": "double",
        "s": "string",
        "at": "timestamptz",
        "on": "date",
        "ok": "boolean",
        "big": "decimal(38, 0)",
        "tags": "list",
        "who": "struct",
        "nothing": "string",
    }
    assert bergy.sql("SELECT * FROM db.t ORDER BY id") == bergy.sql("SELECT * FROM db.loaded ORDER BY id")
    assert ids(bergy) == [-(2**63), 1, 3]


BAD_RECORDS = [
    ('{"id": 1.5}', "would be rounded"),
    ('{"id": 9223372036854775808}', "out of range"),
    ('{"id": 1, "n": 2147483648}', "column n"),
    ('{"id": 1, "n": ""}', "cannot be read as int"),
    ('{"id": 1, "who": {"ages": [1, " "]}}', "cannot be read as int"),
    ('{"id": 1, "price": 1.005}', "would be rounded"),
    ('{"id": 1, "x": 9007199254740993}', "would lose digits"),
    ('{"id": 1, "x": 1e-999}', "out of range"),
    ('{"id": 1, "at": "2025-06-02T10:00:00.0000001"}', "finer than a microsecond"),
    ('{"id": 1, "at": 1748858400}', "Unix time"),
    ('{"n": 1}', "a value is required"),
    ('{"id": null}', "a value is required"),
    ('{"id": 1, "ID": 2}', "comes twice"),
    ('{"id": 1, "new": 2}', "--evolve-schema"),
    ('{"id": 1} {"id": 2}', "invalid JSON"),
    ('{"id": 01}', "invalid JSON"),
    ('{"id": 1, "n": nul}', "invalid JSON"),
    ('{"id": 1, "s": [1,}', "invalid JSON"),
    ('{"id": 1', "invalid JSON"),
    (b'{"id": 1, "s": "\xff"}', "invalid JSON"),
    ("", "invalid JSON"),
    ('[{"id": 1}]', "not a JSON object"),
    (b"\0\0\0\0\x07\x02", "Avro"),
    (None, "tombstone"),
]


def test_a_bad_record_stops_the_stream_after_those_before_it(bergy, kafka):
    columns = "id BIGINT NOT NULL, n INT, price DECIMAL(9, 2), x DOUBLE, at TIMESTAMP_NTZ, s STRING"
    bergy.sql(create(columns=columns + ", who STRUCT<ages: ARRAY<INT>>"))
    topic = kafka.topic()
    topic.send({"id": 10}, *(record for record, _ in BAD_RECORDS), {"id": 11, "price": 1.5})
    for _ in range(2):
        errors = topic.ingest(bergy, status=1).stderr
        assert f"{topic.name}/0@1: column id" in errors
        assert "--rejects" in errors
        assert ids(bergy) == [10]
    topic.ingest(bergy, *REJECTS)
    assert bergy.sql("SELECT id, price FROM db.t ORDER BY id") == [
        {"id": 10, "price": None},
        {"id": 11, "price": Decimal("1.50")},
    ]
    assert_causes(bergy, topic, {offset: cause for offset, (_, cause) in enumerate(BAD_RECORDS, 1)})


def test_a_bad_record_late_in_a_large_batch(bergy, kafka):
    topic = kafka.topic()
    topic.send(*({"id": n} for n in range(30_000)), "oops", {"id": -1})
    assert f"{topic.name}/0@30000" in topic.ingest(bergy, status=1).stderr
    assert results(bergy, "SELECT count(*), count(DISTINCT id), min(id) FROM db.t") == [[(30_000, 30_000, 0)]]


def test_bad_records_make_no_table(bergy, kafka):
    topic = kafka.topic()
    topic.send(b"\0\0\0\0\x07\x02", "{}", None, '{"a":' * 200 + "1" + "}" * 200)
    assert "schema registry" in topic.ingest(bergy, status=1).stderr
    assert bergy.sql("SHOW TABLES IN db") == []
    topic.ingest(bergy, *REJECTS)
    assert_causes(bergy, topic, {0: "Avro", 1: "no field", 2: "tombstone", 3: "too deeply"})


def test_evolving(bergy, kafka):
    bergy.sql(create(columns="id INT, who STRUCT<name: STRING>"))
    topic = kafka.topic()
    topic.send({"id": 1, "later": None}, {"id": 2**40, "who": {"age": 36}}, {"id": 3, "new": 1}, {"id": 4, "new": 1.5})
    topic.ingest(bergy, "--evolve-schema")
    assert types(bergy) == {"id": "long", "who": "struct", "new": "double"}
    assert results(bergy, "SELECT id, who.age, new FROM db.t ORDER BY id") == [
        [(1, None, None), (3, None, 1), (4, None, 1.5), (2**40, 36, None)]
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_upserts_and_tombstones(bergy, kafka, version):
    bergy.sql(create({"format-version": version}))
    topic = kafka.topic()
    topic.send(*({"id": n, "v": 0} for n in range(1, 7)))
    topic.ingest(bergy, "--key", "id")
    changes = [(None, {"id": 1, "v": 1}), ("2", None), ({"id": 3}, None), ("4", {"v": 4}), ("5", {"id": 5})]
    changes += [("6", None), ("6", {"id": 6, "v": 6}), ("99", None)]
    changes += [(None, None), ("x", None), (None, {"v": 1}), ({"other": 1}, None)]
    topic.send_pairs(changes)
    topic.ingest(bergy, "--key", "id", *REJECTS)
    assert pairs(bergy) == [(1, 1), (4, 4), (5, None), (6, 6)]
    assert_causes(bergy, topic, {14: "no value for the key", 15: "in its key", 16: "no value", 17: "no value"})


def test_keys_of_text_and_of_several_columns(bergy, kafka):
    topic = kafka.topic()
    topic.send(*({"name": name} for name in ("a", "b", "007", "7")))
    topic.send_pairs([("a", None), ('"b"', None), ("007", None)])
    topic.ingest(bergy, "--key", "name")
    assert bergy.sql("SELECT * FROM db.t") == [{"name": "7"}]

    topic = kafka.topic()
    topic.send_pairs([({"a": 1, "b": 1}, {"v": 1}), ({"a": 1, "b": 2}, {"v": 2}), ({"b": 1, "a": 1}, None)])
    bergy.run("ingest", topic.address, "--into", "db.u", "--once", "--key", "a,b")
    assert bergy.sql("SELECT * FROM db.u") == [{"v": 2, "a": 1, "b": 2}]


def field(name, kind, logical=None, **more):
    return {"type": kind, "optional": True, "field": name, **({"name": logical} if logical else {}), **more}


def event(op, before=None, after=None, fields=None):
    """The key and the value of a record, with schemas if it has `fields`."""
    value = {"before": before, "after": after, "source": {"lsn": 1}, "op": op, "ts_ms": 1748858400000}
    key = {"id": (after or before)["id"]} if after or before else None
    if not fields:
        return key, value
    parts = [field(name, "struct", "shop.orders.Value", fields=fields) for name in ("before", "after")]
    return (
        key and {"schema": {"type": "struct", "fields": fields[:1]}, "payload": key},
        {"schema": {"type": "struct", "fields": [*parts, field("op", "string")]}, "payload": value},
    )


def unscaled(number):
    return base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, "big", signed=True)).decode()


@pytest.mark.parametrize("has_schemas", [False, True])
def test_debezium_changes(bergy, kafka, has_schemas):
    fields = has_schemas and [field("id", "int32"), field("v", "int64"), field("doc", "string")]

    def change(op, before=None, after=None):
        return event(op, *(row and dict(zip(("id", "v", "doc"), row, strict=True)) for row in (before, after)), fields)

    def everything():
        return results(bergy, "SELECT * FROM db.t ORDER BY id")[-1]

    topic = kafka.topic()
    topic.send_pairs([change("r", after=(n, 0, f"doc{n}")) for n in range(1, 5)])
    topic.ingest(bergy, *DEBEZIUM)
    deletion = change("d", before=(2, 0, None))
    topic.send_pairs(
        [
            change("u", after=(1, 1, UNAVAILABLE)),
            deletion,
            (deletion[0], None),
            change("u", (3, 0, None), (30, 3, UNAVAILABLE)),
            (change("d", before=(4, 0, None))[0], None),
            change("c", after=(5, 0, "doc5")),
            change("c", after=(5, 0, "doc5")),
            change("u", after=(5, 5, UNAVAILABLE)),
        ]
    )
    topic.ingest(bergy, *DEBEZIUM)
    assert everything() == [(1, 1, "doc1"), (5, 5, "doc5"), (30, 3, "doc3")]
    topic.send_pairs([change("c", after=(6, 0, "")), change("t"), change("c", after=(7, 0, ""))])
    topic.send_pairs([change("c", after=(8, 0, UNAVAILABLE)), change("m"), (None, {"id": 9})])
    topic.ingest(bergy, *DEBEZIUM, *REJECTS)
    assert everything() == [(7, 0, "")]
    assert_causes(bergy, topic, {15: "REPLICA IDENTITY FULL", 16: "is unknown", 17: "no change event"})


def test_debezium_types(bergy, kafka):
    time, decimal = "io.debezium.time.", "org.apache.kafka.connect.data.Decimal"
    money = {"parameters": {"scale": "2", "connect.decimal.precision": "10"}}
    varying = {"fields": [field("scale", "int32"), field("value", "bytes")]}
    uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
    cases = [  # the field, its value, and the column's type and text
        (field("id", "int32"), 1, "int", "1"),
        (field("d", "int32", time + "Date"), -1, "date", "1969-12-31"),
        (field("ms", "int64", time + "Timestamp"), -1, "timestamp", "1969-12-31 23:59:59.999"),
        (field("us", "int64", time + "MicroTimestamp"), 1529507596945104, "timestamp", "2018-06-20 15:13:16.945104"),
        (
            field("z", "string", time + "ZonedTimestamp"),
            "2025-06-02T10:00:00+02:00",
            "timestamptz",
            "2025-06-02 08:00:00+00",
        ),
        (field("t", "int64", time + "MicroTime"), 3_600_000_001, "time", "01:00:00.000001"),
        (field("price", "bytes", decimal, **money), unscaled(-5), "decimal(10, 2)", "-0.05"),
        (
            field("n", "struct", "io.debezium.data.VariableScaleDecimal", **varying),
            {"scale": 3, "value": unscaled(128001)},
            "string",
            "128.001",
        ),
        (field("u", "string", "io.debezium.data.Uuid"), uuid, "uuid", uuid),
        (field("b", "bytes"), "YWJj", "binary", "abc"),
        (field("f", "float"), 0.5, "float", "0.5"),
        (
            field("days", "array", items={"type": "int32", "name": time + "Date"}),
            [0, None],
            "list",
            "[1970-01-01, NULL]",
        ),
        (field("m", "map", keys={"type": "int32"}, values={"type": "string"}), [[1, "a"]], "map", "{1=a}"),
        (field("unset", "int64"), None, "long", None),
    ]
    fields = [case[0] for case in cases]
    row = {own["field"]: value for own, value, _, _ in cases}
    as_bytes = UNAVAILABLE.encode()
    unchanged = {"b": base64.b64encode(as_bytes).decode(), "days": list(as_bytes), "m": {UNAVAILABLE: UNAVAILABLE}}
    bad = [
        {"us": 9223372036825200000},
        {"t": 86_400_000_000},
        {"price": unscaled(10**10)},
        {"b": "?"},
        {"z": "infinity"},
    ]
    topic = kafka.topic()
    topic.send_pairs([event("c", after=row, fields=fields), event("u", after=row | unchanged, fields=fields)])
    topic.send_pairs([event("u", after=row | values, fields=fields) for values in bad])
    topic.ingest(bergy, *DEBEZIUM, *REJECTS)
    assert types(bergy) == {own["field"]: kind for own, _, kind, _ in cases}
    texts = ", ".join(f"CAST({name} AS STRING) AS {name}" for name in row)
    assert bergy.sql(f"SELECT {texts} FROM db.t") == [{own["field"]: text for own, _, _, text in cases}]
    assert_causes(bergy, topic, {2: "infinite", 3: "within a day", 4: "out of range", 5: "Base64", 6: "column z"})

    wider = [field("id", "int64"), field("added", "int32", time + "Date")]
    topic.send_pairs([event("c", after={"id": 2**40, "added": 1}, fields=wider)])
    topic.ingest(bergy, *DEBEZIUM, "--evolve-schema")
    assert results(bergy, "SELECT id, added FROM db.t ORDER BY id") == [[(1, None), (2**40, "1970-01-02")]]


def test_what_debezium_does_not_tell_is_not_guessed(bergy, kafka):
    bergy.sql(create(columns="id INT, price DECIMAL(9, 2), at TIMESTAMP_NTZ"))
    topic = kafka.topic(2)
    values = [{"price": "12.34"}, {"price": "1234"}, {"at": 1748858400000}]
    topic.send_pairs([*(event("c", after={"id": 1} | more) for more in values), event("t")], 0)
    assert "have the key id" in topic.ingest(bergy, *DEBEZIUM, "--key", "price", status=1).stderr
    topic.ingest(bergy, *DEBEZIUM, *REJECTS)
    assert bergy.sql("SELECT id, price FROM db.t") == [{"id": 1, "price": Decimal("12.34")}]
    assert_causes(bergy, topic, {1: "may be Base64", 2: "column at", 3: "several partitions"})
