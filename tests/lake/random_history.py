"""A table's history, made from a seed. Some of its rows are secret: all their texts have that word."""

import random
import re

from lake.copying import FIRST_SECRET, rows_query
from support.tables import COMPACT, EXPIRE, MODES, create, moment, results

HOLD = "CALL system.expire_snapshots('db.t', older_than => now() + INTERVAL 1 HOUR, retain_last => 2);"
FORMATS = ["parquet", "orc", "avro"]
VERSIONS = [*MODES.values(), {"format-version": 3}]


class RandomHistory:
    """`past` is a time since which nothing has expired for good, and `past_rows` is what main had then."""

    def __init__(self, bergy, seed):
        self.bergy, self.random, self.script = bergy, random.Random(seed), ""
        self.properties = VERSIONS[seed % 4] | {"write.format.default": FORMATS[seed % 3]}
        self.version = self.properties["format-version"]
        self.columns = {"id": "id", "name": "name", "region": "region", "v": "v", "note": "note"}
        self.names = ["name"]  # all that that column has had
        self.ids, self.branches, self.count = [], [], 0
        self.partitioning = self.random.choice([None, None, "region", "bucket(2, id)", "truncate(7, region)"])
        columns = "id INT NOT NULL, name STRING NOT NULL, region STRING NOT NULL, v INT, note STRING"
        self.script += create(self.properties, columns, self.partitioning)
        # Equality deletes need the partition's column in the key.
        keys = {self.random.choice(["id", "name"]), *re.findall("id|region", self.partitioning or "")}
        self.script += f"ALTER TABLE db.t SET IDENTIFIER FIELDS {', '.join(sorted(keys))};"
        self.insert()
        steps = [self.insert, self.delete, self.update] * 3 + [self.upsert, self.alter, self.ref] * 2
        steps += [self.maintain, self.maintain, self.hold]
        for step in self.random.choices([*steps, self.expire], k=7):
            step()
        self.past_rows = self.flush(rows_query("db.t"))[-1]
        self.past = moment()
        for step in self.random.choices(steps, k=5):
            step()

    def flush(self, more=""):
        script, self.script = self.script + more, ""
        print(script)
        return results(self.bergy, script) if script else []

    def row(self, key, v=0):
        """The secrets sort before or after all other names, so they are the bounds of their files."""
        name = f"{'Az'[key % 2]}SECRET{key}" if key >= FIRST_SECRET else f"plain{key}"
        region = name if key >= FIRST_SECRET and key % 3 == 0 else ["north", "south"][key % 5 == 0]
        cells = {"id": key, "name": name, "region": region, "v": v, "note": f"of {name}"}
        return tuple(cells[column] for column in self.columns)

    def new_id(self, secret):
        self.count += 1
        self.ids.append(self.count + FIRST_SECRET * secret)
        return self.ids[-1]

    def target(self):
        return self.random.choice(["db.t", "db.t", *(f"db.t.branch_{name}" for name in self.branches)])

    def some_ids(self):
        return tuple(self.random.sample(self.ids, 2))

    def insert(self):
        secrets = [not self.ids, False, *(self.random.random() < 0.4 for _ in range(self.random.randrange(4)))]
        rows = [self.row(self.new_id(secret)) for secret in secrets]
        self.random.shuffle(rows)
        self.script += f"INSERT INTO {self.target()} VALUES {', '.join(map(repr, rows))};"

    def delete(self):
        self.script += f"DELETE FROM {self.target()} WHERE id IN {self.some_ids()};"

    def update(self):
        self.script += f"UPDATE {self.target()} SET v = v + 1 WHERE id IN {self.some_ids()};"

    def upsert(self):
        self.flush()
        rows = [self.columns.values(), *(self.row(one, 100) for one in self.some_ids())]
        lines = "".join(",".join(map(str, row)) + "\n" for row in rows)
        print(f"upsert {lines!r}")
        self.bergy.run("load", "db.t", "--mode", "upsert", "--equality-deletes", stdin=lines)

    def alter(self):
        change = self.random.choice(["rename", "drop", "promote", "format"])
        if change == "rename":
            self.names.append(f"name{len(self.names)}")
            self.columns["name"] = self.names[-1]
            self.script += f"ALTER TABLE db.t RENAME COLUMN {self.names[-2]} TO {self.names[-1]};"
        elif change == "drop" and self.columns.pop("note", None):
            self.script += "ALTER TABLE db.t DROP COLUMN note;"
        elif change == "promote":
            self.script += "ALTER TABLE db.t ALTER COLUMN id TYPE BIGINT;"
        else:
            self.script += (
                f"ALTER TABLE db.t SET TBLPROPERTIES ('write.format.default' = '{self.random.choice(FORMATS)}');"
            )

    def ref(self):
        self.count += 1
        kind = self.random.choice(["TAG", "BRANCH"])
        self.branches += [f"ref{self.count}"] * (kind == "BRANCH")
        self.script += f"ALTER TABLE db.t CREATE {kind} ref{self.count};"

    def maintain(self):
        calls = [
            "rewrite_manifests",
            "rewrite_position_delete_files",
            "convert_equality_deletes",
            "compute_table_stats",
        ]
        calls += ["compute_partition_stats"] * bool(self.partitioning)
        self.script += self.random.choice([COMPACT] * 3 + [f"CALL system.{call}('db.t');" for call in calls])

    def hold(self):
        self.script += HOLD

    def expire(self):
        self.script += EXPIRE

    def condition(self):
        """One of the ways to name the secret rows."""
        secrets = ", ".join(repr(self.row(key)[1]) for key in self.ids if key >= FIRST_SECRET)
        name = self.random.choice(self.names)
        return self.random.choice([f"id >= {FIRST_SECRET}", f"{name} LIKE '%SECRET%'", f"{name} IN ({secrets})"])
