"""Random histories. Blame, row_history and diff --where must equal what reading every snapshot shows."""

import json
import random
from collections import Counter
from itertools import groupby, pairwise

import pytest

from support.seeds import for_each_seed
from support.tables import COMPACT, MODES, create

LAYOUTS = {
    **{f"identifiers-{name}": (mode, "id") for name, mode in MODES.items()},
    "row-ids-vectors": (MODES["vectors"], "_row_id"),
    "row-ids-copy-on-write": ({"format-version": 3}, "_row_id"),
    "nothing-position-deletes": (MODES["position-deletes"], None),
}
HEAD = "SELECT snapshot_id FROM db.t.refs WHERE name = 'main';"
KEYS = 12


class Writer:
    """Makes a history, and reads all of main after each step. It knows a column by a number, as Iceberg does."""

    def __init__(self, bergy, mode, key, chance):
        self.bergy, self.key, self.chance = bergy, key, chance
        self.columns, self.numbers = {0: "id", 1: "p", 2: "a", 3: "b"}, 4
        self.script = create(mode, f"id INT {'PRIMARY KEY' if key == 'id' else ''}, p INT, a INT, b INT", by="p")
        self.unread, self.states, self.heads = [], {}, []
        self.insert()
        self.read()

    def read(self):
        self.script += f"{HEAD} SELECT *{', _row_id' if self.key == '_row_id' else ''} FROM db.t;"
        self.unread.append({name: number for number, name in self.columns.items()} | {"_row_id": "_row_id"})

    def flush(self):
        output = self.bergy.run("--format", "json", "sql", stdin=self.script).stdout.splitlines()
        results = [json.loads(line) for line in output]
        heads = [place for place, rows in enumerate(results) if rows and list(rows[0]) == ["snapshot_id"]]
        for place, numbers in zip(heads, self.unread, strict=True):
            self.heads.append(results[place][0]["snapshot_id"])
            rows = [{numbers[name]: cell for name, cell in row.items()} for row in results[place + 1]]
            self.states.setdefault(self.heads[-1], rows)
        self.script, self.unread = "", []

    def cell(self):
        return self.chance.choice(["NULL", "0", "1", "2"])

    def new_rows(self):
        return [[str(key), *(self.cell() for _ in range(len(self.columns) - 1))] for key in self.some_keys()]

    def source(self):
        rows = ", ".join(f"({', '.join(f'{cell}::INT' for cell in row)})" for row in self.new_rows())
        return f"(VALUES {rows}) s({', '.join(self.columns.values())})"

    def some_keys(self):
        return tuple(self.chance.sample(range(KEYS), 4))

    def some_column(self, first=1):
        return self.chance.choice(list(self.columns)[first:])

    def insert(self):
        new = "WHERE id NOT IN (SELECT id FROM db.t)" if self.key == "id" else ""
        self.script += f"INSERT INTO db.t SELECT * FROM {self.source()} {new};"

    def update(self):
        column = self.columns[self.some_column()]
        self.script += f"UPDATE db.t SET {column} = {self.cell()} WHERE id IN {self.some_keys()};"

    def delete(self):
        self.script += f"DELETE FROM db.t WHERE id IN {self.some_keys()[:2]};"

    def merge(self):
        self.script += f"""MERGE INTO db.t USING {self.source()} ON t.id = s.id WHEN MATCHED AND s.p = 0 THEN DELETE
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;"""

    def overwrite(self):
        self.script += f"INSERT OVERWRITE db.t FROM db.t WHERE id <> {self.chance.randrange(KEYS)};"

    def upsert(self):
        if self.key == "id":
            self.flush()
            lines = "".join(
                ",".join(row).replace("NULL", "1") + "\n" for row in [self.columns.values(), *self.new_rows()]
            )
            self.bergy.run("load", "db.t", "--mode", "upsert", "--equality-deletes", stdin=lines)

    def compact(self):
        self.script += self.chance.choice([COMPACT, "CALL system.convert_equality_deletes('db.t');"])

    def rename_column(self):
        number = self.some_column(2)
        self.script += f"ALTER TABLE db.t RENAME COLUMN {self.columns[number]} TO {self.columns[number]}x;"
        self.columns[number] += "x"

    def add_column(self):
        """It takes the name of a dropped or renamed one, if it can."""
        name = next(name for name in "abcdefghjklmn" if not any(old.startswith(name) for old in self.columns.values()))
        self.script += f"ALTER TABLE db.t ADD COLUMN {name} INT;"
        self.columns[self.numbers] = name
        self.numbers += 1

    def drop_column(self):
        if len(self.columns) > 3:
            self.script += f"ALTER TABLE db.t DROP COLUMN {self.columns.pop(self.some_column(2))};"

    def move_main(self):
        """Back, or forward again to what a rollback abandoned."""
        self.flush()
        self.script += f"CALL system.set_current_snapshot('db.t', {self.chance.choice(list(self.states)[-4:])});"

    def step(self):
        writes = {self.insert: 4, self.update: 5, self.delete: 2, self.merge: 3, self.overwrite: 1, self.upsert: 2}
        others = {self.compact: 3, self.rename_column: 1, self.add_column: 1, self.drop_column: 1, self.move_main: 1.5}
        steps = writes | others
        self.chance.choices(list(steps), list(steps.values()))[0]()
        self.read()


class Reader:
    """Works out the answers from the rows of each state of main. A row is (cells in today's columns, its key)."""

    def __init__(self, writer):
        self.names, self.key = list(writer.columns.values()), writer.key
        snapshots = writer.bergy.sql("SELECT snapshot_id, parent_id FROM db.t.snapshots")
        parents = {row["snapshot_id"]: row["parent_id"] for row in snapshots}
        self.seen, self.line = [None, *writer.heads], writer.heads[-1:]
        while self.line[0] is not None:
            self.line.insert(0, parents[self.line[0]])
        self.states = {None: []}
        for commit in writer.states:
            self.states[commit] = [
                (tuple(map(row.get, writer.columns)), row.get({"id": 0}.get(self.key, self.key)))
                for row in writer.states[commit]
            ]

    def blame(self, matches):
        def cells(commit):
            return Counter(cells for cells, _ in self.states[commit] if matches(cells))

        left, found = cells(self.line[-1]), Counter()
        for parent, commit in reversed(list(pairwise(self.line))):
            came = (cells(commit) - cells(parent)) & left
            found.update((*row, commit) for row in came.elements())
            left -= came
        return found

    def changes(self, first, second, is_wanted):
        """Each as (cells, type, changed columns)."""
        before, after = Counter(self.states[first]), Counter(self.states[second])
        went, came = list((before - after).elements()), list((after - before).elements())
        new = {key: cells for cells, key in came if key is not None}
        old = {key: cells for cells, key in went if key in new}
        for kind, rows in [("DELETE", went), ("INSERT", came)]:
            yield from ((cells, kind, None) for cells, key in rows if key not in old and is_wanted(cells, key))
        for key, cells in old.items():
            if is_wanted(cells, key) or is_wanted(new[key], key):
                differing = [name for name, a, b in zip(self.names, cells, new[key], strict=True) if a != b]
                yield from [(cells, "UPDATE_BEFORE", None), (new[key], "UPDATE_AFTER", ", ".join(differing))]

    def history(self, matches):
        """Oldest first, as readers saw it: a rollback is a step too."""
        keys = {key for rows in self.states.values() for cells, key in rows if matches(cells)}

        def is_wanted(cells, key):
            return key in keys if self.key else matches(cells)

        return [
            (*cells, kind, differing, commit)
            for before, commit in pairwise(self.seen)
            for cells, kind, differing in self.changes(before, commit, is_wanted)
        ]


def conditions(chance, names):
    key, value, place = chance.randrange(KEYS), chance.randrange(3), chance.randrange(2, len(names))
    return {
        "true": lambda _: True,
        f"id = {key}": lambda cells: cells[0] == key,
        f"p = {value}": lambda cells: cells[1] == value,
        f"{names[place]} = {value}": lambda cells: cells[place] == value,
        f"{names[-1]} IS NULL": lambda cells: cells[-1] is None,
        f"id % 2 = 0 AND {names[place]} + 1 > 1": lambda cells: cells[0] % 2 == 0 and (cells[place] or 0) > 0,
    }


@for_each_seed
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_answers_are_those_of_reading_every_snapshot(bergy, layout, seed):
    chance = random.Random(f"{layout} {seed}")
    writer = Writer(bergy, *LAYOUTS[layout], chance)
    for _ in range(40):
        writer.step()
    writer.flush()
    reader = Reader(writer)

    def tally(rows, *more):
        return Counter(tuple(row[name] for name in [*reader.names, *more]) for row in rows)

    for where, matches in conditions(chance, reader.names).items():
        start = chance.choice(reader.line[1:])
        script = f"""CALL system.blame('db.t', '{where}'); CALL system.row_history('db.t', '{where}');
            CALL system.diff('db.t', {start}, where => '{where}')"""
        blamed, history, diff = map(json.loads, bergy.run("--format", "json", "sql", "-c", script).stdout.splitlines())
        assert tally(blamed, "_commit_snapshot_id") == reader.blame(matches), where
        expected = reader.history(matches)
        assert tally(history, "_change_type", "_changed_columns", "_commit_snapshot_id") == Counter(expected), where
        commits = [commit for commit, _ in groupby(row["_commit_snapshot_id"] for row in history)]
        assert commits == [commit for commit, _ in groupby(row[-1] for row in expected)], where
        if reader.key != "_row_id":
            changes = reader.changes(start, reader.line[-1], lambda cells, _, matches=matches: matches(cells))
            assert tally(diff, "_change_type") == Counter((*cells, kind) for cells, kind, _ in changes), where
