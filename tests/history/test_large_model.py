"""Random histories of many rows of every type, in the least memory. A revert that goes directly must equal one that
goes through a tally, and both must equal what SQL makes of the snapshots."""

import json
import random

import pytest

from support.seeds import for_each_seed
from support.tables import COMPACT, MODES, create, results

LAYOUTS = {
    **MODES,
    "v3-copy-on-write": {"format-version": 3},
    "orc": {**MODES["position-deletes"], "write.format.default": "orc"},
    "avro": {**MODES["vectors"], "write.format.default": "avro"},
}
FLOATS = "['NaN', '-0.0', '0.0', '-inf', '1.5', NULL][k % 6 + 1]"
# The type of each column, and its value in the row with the number k.
COLUMNS = {
    "id": ("BIGINT NOT NULL", "k"),
    "p": ("INT", "nullif(k % 3, 2)"),
    "f": ("FLOAT", f"{FLOATS}::FLOAT"),
    "d": ("DOUBLE", f"{FLOATS}::DOUBLE"),
    "b": ("BOOLEAN", "[true, false, NULL][k % 3 + 1]"),
    "m": ("DECIMAL(12, 2)", "(k - 5000)::DECIMAL(12, 2)"),
    "u": ("UUID", "md5(k::STRING)::UUID"),
    "ts": ("TIMESTAMP", "TIMESTAMP '1970-01-02' - to_minutes(k)"),
    "s": ("STRING", "['', 'é', NULL, 'z'][k % 4 + 1] || repeat(md5(k::STRING), k % 17)"),
    "x": ("BINARY", "unhex(md5(k::STRING))"),
    "n": (
        "STRUCT<a: DOUBLE, l: ARRAY<STRING>>",
        f"CASE WHEN k % 7 > 0 THEN {{'a': {FLOATS}::DOUBLE, 'l': [NULL, k::STRING][:k % 3]}} END",
    ),
    "kv": ("MAP<STRING, INT>", "CASE WHEN k % 5 > 0 THEN map {'k': nullif(k % 4, 0)::INT} END"),
}
# SQL takes the two zeros for equal, and so is told their signs.
ROW = f"hash({', '.join(COLUMNS)}, [signbit(z) AND z = 0 FOR z IN [f, d, n.a]]) AS r"
CONDITIONS = ["hash(id) % 2 = 0", "id % 11 = 3", "id BETWEEN 3000 AND 9000", "id = 4242", "isnan(d)", "id % 6 = 1"]
UPDATES = ["d = -d", "s = 'same'", "p = 1", "n = NULL", "kv = map {'k': 1}", "b = NOT b"]


def rows(ref):
    return f"(SELECT {ROW} FROM db.t VERSION AS OF '{ref}')"


def minus(a, b):
    return f"({a} EXCEPT ALL {b})"


def digest(query):
    return f"SELECT count(*), coalesce(sum(r), 0)::STRING FROM {query};"


class History:
    def __init__(self, bergy, layout, seed):
        self.bergy, self.random = bergy, random.Random(f"{layout} {seed}")
        self.tags, self.reverted = 0, set()
        properties = LAYOUTS[layout] | {"write.target-file-size-bytes": 300_000}
        types = ", ".join(f"{name} {sql_type}" for name, (sql_type, _) in COLUMNS.items())
        bergy.sql(create(properties, types, self.random.choice([None, "p"])) + self.insert(0, 16_000))
        self.commit(self.insert(8_000, 12_000))

    @staticmethod
    def insert(begin, end):
        cells = ", ".join(cell for _, cell in COLUMNS.values())
        return f"INSERT INTO db.t SELECT {cells} FROM range({begin}, {end}) r(k);"

    def commit(self, script):
        self.tags += 1
        self.bergy.sql(f"{script} ALTER TABLE db.t CREATE TAG s{self.tags}")

    def write(self):
        where, begin = self.random.choice(CONDITIONS), self.random.randrange(30_000)
        update = f"UPDATE db.t SET {self.random.choice(UPDATES)} WHERE {where};"
        self.commit(self.random.choice([f"DELETE FROM db.t WHERE {where};", update, self.insert(begin, begin + 3000)]))

    def upsert(self):
        """By equality deletes."""
        ids = self.random.sample(range(20_000), 500)
        lines = ",".join(COLUMNS) + "\n" + "".join(f"{n}{',' * (len(COLUMNS) - 1)}\n" for n in ids)
        self.bergy.sql("ALTER TABLE db.t SET IDENTIFIER FIELDS id")
        self.bergy.run("load", "db.t", "--mode", "upsert", "--equality-deletes", stdin=lines)
        self.commit("ALTER TABLE db.t DROP IDENTIFIER FIELDS id;")

    def move_rows(self):
        sort = "CALL system.rewrite_data_files('db.t', 'sort', 'x', map('rewrite-all', 'true'));"
        field = f"ALTER TABLE db.t ADD PARTITION FIELD truncate({20_000 + self.tags}, id);"
        self.commit(self.random.choice([COMPACT, sort, field + COMPACT]))

    def limited(self, script):
        done = self.bergy.run("--format", "json", "--memory-limit", "32MB", "sql", "-c", script, status=None)
        return done, [[tuple(row.values()) for row in json.loads(line)] for line in done.stdout.splitlines()]

    def diff(self):
        a, b = (f"s{self.random.randint(1, self.tags)}" for _ in range(2))
        key = self.random.choice(["", ", identifier_columns => ['id']"])
        side = f"(SELECT {ROW} FROM table_diff('db.t', '{a}', '{b}'{key}) WHERE _change_type IN {{}})"
        done, found = self.limited(
            digest(side.format(("DELETE", "UPDATE_BEFORE"))) + digest(side.format(("INSERT", "UPDATE_AFTER")))
        )
        expected = results(self.bergy, digest(minus(rows(a), rows(b))) + digest(minus(rows(b), rows(a))))
        assert found == expected, done.stderr

    def revert(self):
        bad = self.random.choice([n for n in range(2, self.tags + 1) if n not in self.reverted][-3:])
        before, after, now = rows(f"s{bad - 1}"), rows(f"s{bad}"), rows("main")
        went, came = minus(before, after), minus(after, before)
        back = f"({went} INTERSECT {minus(now, after)})"
        [[(missing, _)], [(reloaded, _)], [(changed, _)], expected] = results(
            self.bergy,
            digest(minus(came, now))
            + digest(back)
            + digest(f"({went} UNION ALL {came})")
            + digest(f"({minus(now, came)} UNION ALL {went})")
            + "ALTER TABLE db.t CREATE OR REPLACE BRANCH tallied",
        )
        if not changed:
            return
        call = f"CALL system.revert_snapshot('db.t', (SELECT snapshot_id FROM db.t.refs WHERE name = 's{bad}'){{}});"
        for branch, options in (("tallied", ", branch => 'tallied', where => 'id >= 0'"), ("main", "")):
            done, _ = self.limited(call.format(options))
            assert done.returncode == (3 if missing or reloaded else 0), done.stderr
            assert not missing or f"deleted or changed {missing:,} row" in done.stderr
            if done.returncode == 0:
                assert results(self.bergy, digest(rows(branch))) == [expected]
        if done.returncode == 0:
            assert self.bergy.fails(call.format("")).status == 3
            self.reverted.add(bad)
            self.commit("")


@for_each_seed
@pytest.mark.parametrize("layout", LAYOUTS)
def test_diff_and_revert_equal_sql(bergy, layout, seed):
    history = History(bergy, layout, seed)
    for _ in range(3):
        history.write()
        for later in history.random.sample(
            [history.write, history.upsert, history.move_rows], history.random.randrange(3)
        ):
            later()
        history.diff()
        history.revert()
    assert bergy.sql("CALL system.check_table('db.t', deep => true)") == []
