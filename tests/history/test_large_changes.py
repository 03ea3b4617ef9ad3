"""Diff and revert of more rows than are sorted or held in memory, against what SQL makes of the two snapshots."""

import json
import random

import pytest

from support.footers import reverse_row_groups
from support.seeds import for_each_seed
from support.tables import COMPACT, MODES, create, data_files, results

ROWS = 90_000
LAYOUTS = {**MODES, "v3-copy-on-write": {"format-version": 3}}
COLUMNS = "id BIGINT NOT NULL, p INT, f DOUBLE, s STRING, n STRUCT<a: INT, l: ARRAY<STRING>>"
CELLS = """k, k % 3, CASE k % 5 WHEN 0 THEN 'NaN'::DOUBLE WHEN 1 THEN NULL ELSE k / 4 END,
    nullif(md5(k::STRING), md5('7')),
    CASE WHEN k % 7 > 0 THEN {'a': (k % 2)::INT, 'l': [NULL, k::STRING][:k % 3]} END"""
CONDITIONS = ["hash(id) % 2 = 0", "id BETWEEN 9000 AND 49000", "id % 3 > 0"]
CHANGES = ["DELETE FROM db.t", "UPDATE db.t SET s = s || '!'", "UPDATE db.t SET p = (p + 1) % 3"]
LATER = [
    COMPACT,
    "CALL system.rewrite_data_files('db.t', 'sort', 's', map('rewrite-all', 'true'));",
    "ALTER TABLE db.t ADD COLUMN late INT; ALTER TABLE db.t ALTER COLUMN p TYPE BIGINT;",
    "ALTER TABLE db.t ADD PARTITION FIELD bucket(2, id);" + COMPACT,
]
GOOD, BAD = "db.t VERSION AS OF 'good'", "db.t VERSION AS OF 'bad'"
REVERT = "CALL system.revert_snapshot('db.t', (SELECT snapshot_id FROM db.t.refs WHERE name = 'bad'){});"


def sums(query):
    return f"SELECT count(*), sum(hash(id, p::INT, f, s, n))::STRING FROM ({query});"


def limited(bergy, limit, script):
    lines = bergy.run("--format", "json", "--memory-limit", limit, "sql", "-c", script).stdout.splitlines()
    return [[tuple(row.values()) for row in json.loads(line)] for line in lines]


def without(rows, others):
    return f"SELECT * FROM {rows} EXCEPT ALL SELECT * FROM {others}"


def accident(layout, change, distinct=ROWS, by=None):
    small_files = {"write.target-file-size-bytes": 1_500_000}
    return f"""{create(LAYOUTS[layout] | small_files, COLUMNS, by)}
        INSERT INTO db.t SELECT {CELLS} FROM (SELECT range % {distinct} AS k FROM range({ROWS}));
        ALTER TABLE db.t CREATE TAG good; {change}; ALTER TABLE db.t CREATE TAG bad;"""


@for_each_seed
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("change", CHANGES, ids=["delete", "update", "move"])
def test_a_large_change_is_found_and_undone(bergy, layout, change, seed):
    chance = random.Random(f"{layout} {change} {seed}")
    where = chance.choice(CONDITIONS)
    bergy.sql(accident(layout, f"{change} WHERE {where}", chance.choice([ROWS, 50_000]), chance.choice([None, "p"])))
    went, came = results(bergy, sums(without(GOOD, BAD)) + sums(without(BAD, GOOD)))
    assert went[0][0] > 20_000

    limit = chance.choice(["48MB", "1GB"])
    gone = f"id % 100 = 0 AND NOT ({where})"
    bergy.sql(chance.choice(["", *LATER]) + "INSERT INTO db.t (id) VALUES (9001); DELETE FROM db.t WHERE p IS NULL;")
    diff = "SELECT * FROM table_diff('db.t', 'good', 'main') WHERE _change_type = '{}'"
    assert limited(bergy, limit, sums(diff.format("DELETE")) + sums(diff.format("INSERT"))) == [went, came]

    bergy.sql(chance.choice(["", COMPACT]) + f"DELETE FROM db.t WHERE {gone}; INSERT INTO db.t (id) VALUES (9002)")
    has_lineage = LAYOUTS[layout]["format-version"] == 3
    marks = "_row_id, _last_updated_sequence_number" if has_lineage else "s"
    lineage = f"SELECT sum(hash(id, {marks}))::STRING FROM db.t WHERE NOT ({where}) AND p IS NOT NULL;"
    before, [(_, restored, removed)], after = limited(bergy, limit, lineage + REVERT.format("") + lineage)
    assert (restored, removed) == (went[0][0], came[0][0])
    assert after == before
    now, expected, later = results(
        bergy,
        sums("FROM db.t WHERE p IS NOT NULL")
        + sums(f"FROM {GOOD} WHERE NOT ({gone})")
        + "SELECT id FROM db.t WHERE p IS NULL",
    )
    assert (now, later) == (expected, [(9002,)])


@pytest.mark.parametrize("limit", ["48MB", "1GB"])
def test_many_updates_are_paired_by_their_identifiers(bergy, limit):
    """The ids below 10,000 are there twice, and so make no update."""
    change = "UPDATE db.t SET p = p + 3 WHERE id % 2 = 0; DELETE FROM db.t WHERE id % 10 = 1;"
    bergy.sql(accident("copy-on-write", change + "INSERT INTO db.t (id) VALUES (-1)", distinct=ROWS - 10_000))
    rows = bergy.rows(
        *("--memory-limit", limit, "sql", "-c"),
        "SELECT id, _change_type AS type FROM table_diff('db.t', 'good', 'bad', identifier_columns => ['id'])",
    )
    ids = {kind: [] for kind in ("UPDATE_BEFORE", "UPDATE_AFTER", "DELETE", "INSERT")}
    for i, row in enumerate(rows):
        ids[row["type"]].append(row["id"])
        assert row["type"] != "UPDATE_BEFORE" or rows[i + 1] == {"id": row["id"], "type": "UPDATE_AFTER"}
    twice = 2 * [*range(0, 10_000, 2)]
    assert sorted(ids["UPDATE_BEFORE"]) == sorted(ids["UPDATE_AFTER"]) == [*range(10_000, 80_000, 2)]
    assert sorted(ids["DELETE"]) == sorted([*twice, *range(1, 80_000, 10), *range(1, 10_000, 10)])
    assert sorted(ids["INSERT"]) == sorted([-1, *twice])


def test_one_row_that_is_back_among_many_is_noticed(bergy):
    reload = f"INSERT INTO db.t SELECT * FROM {GOOD} WHERE id = 4242"
    bergy.sql(accident("copy-on-write", "DELETE FROM db.t WHERE id % 2 = 0") + reload)
    assert "brought back 1 row that it removed\n  id=4242," in bergy.fails(REVERT.format("")).stderr
    bergy.sql(REVERT.format(", on_conflict => 'skip'"))
    now, expected = results(bergy, sums("FROM db.t") + sums(f"FROM {GOOD}"))
    assert now == expected
    assert len(data_files(bergy)) == bergy.value("SELECT count(DISTINCT file_path) FROM db.t.all_data_files")


@pytest.mark.parametrize("layout", ["copy-on-write", "vectors"])
def test_a_large_change_is_merged_into_rows_that_have_moved(bergy, layout):
    change = "UPDATE db.t.branch_side SET s = s || '!' WHERE id % 3 > 0;"
    bergy.sql(accident(layout, "ALTER TABLE db.t CREATE BRANCH side", distinct=50_000))
    bergy.sql(change + "DELETE FROM db.t WHERE id % 300 = 0;" + LATER[1])
    merge = "CALL system.merge_branch('db.t', 'side', 'main');"
    *_, now, expected = limited(
        bergy, "32MB", merge + sums("FROM db.t") + sums("FROM db.t.branch_side WHERE id % 300 > 0")
    )
    assert now == expected


@pytest.mark.parametrize("backwards", [False, True], ids=["in-order", "footer-backwards"])
def test_rows_are_found_by_position_in_any_row_group(bergy, backwards):
    properties = MODES["vectors"] | {
        "write.parquet.row-group-size-bytes": 2 << 20,
        "write.parquet.compression-codec": "uncompressed",
    }
    wide = "repeat(md5(range::STRING), 30)"
    bergy.sql(create(properties, "id BIGINT, s STRING") + f"INSERT INTO db.t SELECT range, {wide} FROM range(40000)")
    for path in data_files(bergy) if backwards else []:
        reverse_row_groups(path)
    for ids in ([39_999], [0, 20_000], [1, 9_000, 9_001, 39_000]):
        delete = f"ALTER TABLE db.t CREATE OR REPLACE TAG good; DELETE FROM db.t WHERE id IN {ids};"
        shown = [f"SELECT id FROM table_{form}('db.t', 'good', 'main') ORDER BY id;" for form in ("diff", "changes")]
        assert results(bergy, delete + "".join(shown)) == 2 * [[(n,) for n in ids]]
    restored = "ALTER TABLE db.t CREATE TAG bad;" + REVERT.format("") + "SELECT count(*), sum(id)::BIGINT FROM db.t"
    assert results(bergy, restored)[-1] == [(39_997, sum(range(39_999)) - 20_000)]
