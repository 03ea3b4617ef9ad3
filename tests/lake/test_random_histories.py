"""Erasure, backups, clones and relocation, on random histories. HISTORY_SEEDS=100:400 runs other seeds."""

import os
import shutil

import pytest

from lake.branching import on_hadoop
from lake.copying import (
    assert_whole,
    at,
    elsewhere,
    erase,
    history_queries,
    less_secrets,
    of_table,
    read,
    rows_query,
)
from lake.decoding import traces
from lake.random_history import RandomHistory
from support.tables import COMPACT, EXPIRE, offered_undo, results

SEEDS = range(*map(int, os.environ.get("HISTORY_SEEDS", "0:4").split(":")))
LINEAGE = "SELECT snapshot_id, parent_id, committed_at, operation FROM db.t.snapshots ORDER BY 1;"
REFS = "FROM db.t.refs ORDER BY 1;"


def random_history(bergy, seed):
    bergy = on_hadoop(bergy) if seed % 5 == 3 else bergy
    return bergy, RandomHistory(bergy, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_erased_rows_leave_no_trace_and_the_history_goes_on_working(bergy, seed):
    bergy, history = random_history(bergy, seed)
    on_main, on_side = ([history.row(history.new_id(secret)) for secret in (False, True)] for _ in range(2))
    history.flush(f"""INSERT INTO db.t VALUES {on_main[0]}, {on_main[1]}; ALTER TABLE db.t CREATE BRANCH side;
        INSERT INTO db.t.branch_side VALUES {on_side[0]}, {on_side[1]}""")
    today, both = rows_query("db.t"), f"id IN ({on_main[0][0]}, {on_main[1][0]})"
    script = f"{today} UPDATE db.t SET v = 7 WHERE {both}; SELECT snapshot_id FROM db.t.refs WHERE name = 'main'"
    [rows, *_, [(update,)]] = results(bergy, script)
    deletion = offered_undo(bergy.run("sql", "-c", f"DELETE FROM db.t WHERE {both}").stderr)
    before = read(bergy, [*history_queries(bergy, version=history.version), LINEAGE, REFS])
    assert traces(bergy.folder)

    erase(bergy, where=history.condition())

    assert traces(bergy.folder) == []
    facts = {query: before.pop(query) for query in (LINEAGE, REFS)}
    assert_whole(bergy, less_secrets(before) | facts)
    steps = f"""CALL system.undo('{deletion}', 'db.t'); CALL system.revert_snapshot('db.t', {update}); {today}
        CALL system.merge_branch('db.t', 'side'); {today} CALL system.rewind('db.t', '{history.past}'); {today}"""
    _, _, reverted, _, merged, _, rewound = results(bergy, steps)
    assert reverted == less_secrets(rows)
    assert merged == sorted([*reverted, on_side[0]])
    assert rewound == less_secrets(history.past_rows)
    assert traces(bergy.folder) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_each_kind_of_copy_reads_as_the_original_did(bergy, seed):
    bergy, history = random_history(bergy, seed + 6)
    history.flush()
    queries = history_queries(bergy, version=history.version)
    before = read(bergy, [*queries, LINEAGE])
    source = history.random.choice(queries)
    version = source.split(" VERSION AS OF ")[1].split()[0]
    depth = history.random.choice(["SHALLOW", "SHALLOW", "DEEP"])
    bergy.sql(f"CALL system.backup_create('backup'); CREATE TABLE db.c {depth} CLONE db.t VERSION AS OF {version}")
    # A clone of a snapshot has that snapshot's columns, just as a read of it has.
    cloned = {rows_query("db.c", history.version): before[source]}

    moved = at(bergy, bergy.warehouse.rename(bergy.folder / "moved"))
    moved.run("relocate")
    assert_whole(moved, before | cloned)
    assert traces(moved.warehouse / "db", str(bergy.warehouse)) == []
    moved.sql(COMPACT + EXPIRE + of_table(EXPIRE, "db.c"))
    assert_whole(moved, cloned)

    shutil.rmtree(moved.warehouse)
    restored = elsewhere(bergy)
    restored.run("backup", "restore", "backup")
    assert_whole(restored, before)

    erase(restored, "--backup", "backup", where=history.condition())
    assert traces(bergy.folder) == []
    third, lineage = elsewhere(bergy, "third"), before.pop(LINEAGE)
    third.run("backup", "restore", "backup")
    assert_whole(third, less_secrets(before) | {LINEAGE: lineage})
