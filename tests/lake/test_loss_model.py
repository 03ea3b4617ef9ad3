"""Random writes and maintenance. The losses that `status` reports must be those that a reader of main counted."""

import random

import pytest

from lake.alerts import Watch
from support.seeds import for_each_seed
from support.tables import COMPACT, MODES, column, create, upsert

KEYS, COLUMNS = 200, "id BIGINT PRIMARY KEY, v BIGINT"
IDS = "SELECT id FROM db.t"


def some_keys(chance):
    """From a hundredth of them to most, and often about a tenth."""
    size = chance.choice([2, 8, 15, 20, 25, 60, 170])
    first = chance.randrange(KEYS - size)
    return range(first, first + size)


def scripts(keys):
    """Readers see each as one change."""
    where = f"id BETWEEN {keys[0]} AND {keys[-1]}"
    rows = f"SELECT range AS id, 1::BIGINT AS v FROM range({keys.start}, {keys.stop})"
    others = f"SELECT range AS id, 2::BIGINT AS v FROM range({KEYS}) WHERE NOT {where}"
    merge = f"MERGE INTO db.t USING ({rows}) s ON t.id = s.id"
    return [
        f"DELETE FROM db.t WHERE {where};",
        f"DELETE FROM db.t WHERE {where} AND id % 2 = 0;",
        f"UPDATE db.t SET v = v + 1 WHERE {where};",
        f"INSERT INTO db.t {rows} WHERE range NOT IN (SELECT id FROM db.t);",
        f"INSERT OVERWRITE db.t {others};",
        f"{merge} WHEN MATCHED THEN UPDATE SET v = 3 WHEN NOT MATCHED THEN INSERT *;",
        f"{merge} WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *;",
        f"BEGIN; DELETE FROM db.t WHERE {where}; INSERT INTO db.t {rows}; COMMIT;",
        f"BEGIN; DELETE FROM db.t; INSERT INTO db.t {others}; COMMIT;",
        f"BEGIN; DELETE FROM db.t WHERE {where} AND id % 2 = 0; DELETE FROM db.t WHERE {where}; COMMIT;",
        f"BEGIN; CREATE OR REPLACE TABLE db.t ({COLUMNS}); INSERT INTO db.t {others}; COMMIT;",
        f"ALTER TABLE db.t CREATE OR REPLACE BRANCH side; DELETE FROM db.t.branch_side WHERE {where};",
        f"""ALTER TABLE db.t CREATE OR REPLACE BRANCH side; DELETE FROM db.t.branch_side; INSERT INTO db.t.branch_side
            {others}; CALL system.fast_forward('db.t', 'main', 'side');""",
        COMPACT,
        "CALL system.convert_equality_deletes('db.t');",
        "CALL system.rewrite_manifests('db.t');",
        "CALL system.maintain('db.t');",
    ]


@for_each_seed
@pytest.mark.parametrize("mode", MODES)
def test_the_losses_are_those_that_a_reader_counted(bergy, mode, seed):
    chance, watch = random.Random(f"{mode} {seed}"), Watch(bergy)
    script = create(MODES[mode], COLUMNS) + f"INSERT INTO db.t SELECT *, 0 FROM range({KEYS});"
    watch.look(script, column(bergy, script + IDS))
    for _ in range(30):
        keys = some_keys(chance)
        if chance.random() < 0.2:
            upsert(bergy, *((key, 4) for key in keys))
            watch.look(f"upsert {keys}", column(bergy, IDS))
        else:
            script = chance.choice(scripts(keys))
            watch.look(script, column(bergy, script + IDS))
    assert any(watch.losses())
