"""rewrite_data_files: what it picks, what it leaves, and how it fares beside writers."""

import json
import os

import pytest

from support.tables import (
    COMPACT,
    EXPIRE,
    MODES,
    appends,
    column,
    create,
    files_in,
    held,
    ids,
    in_each_mode,
    local,
    pairs,
    results,
    run_at_once,
    snapshots,
    start,
    upsert,
    with_delete_files,
)

KEYED = {"columns": "id BIGINT NOT NULL, v BIGINT"}
SET_KEY = "ALTER TABLE db.t SET IDENTIFIER FIELDS id;"
FILES = "SELECT content, record_count FROM db.t.files ORDER BY ALL;"
TWO_PARTITIONS = "INSERT INTO db.t VALUES (1, 0), (2, 0), (11, 1), (12, 1); INSERT INTO db.t VALUES (3, 0), (13, 1);"


def compact(arguments="", **options):
    settings = {"rewrite-all": "true"} | {key.replace("_", "-"): value for key, value in options.items()}
    pairs = ", ".join(f"'{key}', '{value}'" for key, value in settings.items())
    return f"CALL system.rewrite_data_files('db.t', options => map({pairs}){', ' if arguments else ''}{arguments});"


def test_small_files_are_packed_once_there_are_enough(bergy):
    call = "CALL system.rewrite_data_files('db.t');"
    outputs = results(bergy, create() + appends([1], [2], [3], [4]) + call + appends([5]) + call + call + FILES)
    assert [row[:2] for [row] in outputs] == [(0, 0), (5, 1), (0, 0), (0, 5)]
    assert len(snapshots(bergy)) == 6


def test_trinos_optimize_takes_a_condition(bergy):
    script = create(by="v") + TWO_PARTITIONS + "ALTER TABLE db.t EXECUTE optimize WHERE v = 1;" + FILES
    assert results(bergy, script)[-1] == [(0, 1), (0, 2), (0, 3)]


def test_where_picks_files_and_drops_no_rows(bergy):
    bergy.sql(create() + appends([1, 2], [3, 4], [5]))
    assert bergy.sql(compact("where => 'id IN (2, 3)'"))[0]["rewritten_data_files_count"] == 2
    assert ids(bergy) == [1, 2, 3, 4, 5]


def test_a_branch_is_compacted_alone(bergy):
    bergy.sql(create() + appends([1], [2]) + "ALTER TABLE db.t CREATE BRANCH b;" + appends([3], name="db.t.branch_b"))
    count = "SELECT count(DISTINCT _file), count(*) FROM db.t{};"
    script = compact("branch => 'b'") + count.format("") + count.format(".branch_b")
    assert results(bergy, script)[1:] == [[(2, 2)], [(1, 3)]]


def test_sorting_orders_rows_across_files(bergy):
    bergy.sql(create() + "INSERT INTO db.t VALUES (1, 5), (2, NULL); INSERT INTO db.t VALUES (3, 9), (4, 5)")
    bergy.sql(compact("strategy => 'sort', sort_order => 'v DESC NULLS FIRST, id DESC'"))
    assert column(bergy, "SELECT id FROM db.t ORDER BY _pos") == [2, 3, 4, 1]


@pytest.mark.parametrize("curve", ["zorder", "hilbert"])
def test_a_curve_lets_either_column_prune(bergy, curve):
    bergy.sql(create() + "INSERT INTO db.t SELECT n % 256, n // 256 FROM range(65536) r(n) ORDER BY hash(n)")
    bergy.sql(compact(f"strategy => 'sort', sort_order => '{curve}(id, v)'", target_file_size_bytes=2000))
    total = bergy.value("SELECT count(*) FROM db.t.files")
    for condition in ("id = 7", "v = 7"):
        assert bergy.rows("plan", "db.t", "--where", condition, "--summary")[0]["data_files"] <= total / 2
    assert bergy.value("SELECT count(DISTINCT (id, v)) FROM db.t") == 65536


@pytest.mark.parametrize("axes", ["xy", "xyz"])
def test_each_step_of_a_hilbert_curve_goes_to_a_neighbour(bergy, axes):
    grid = ", ".join(f"range(8) {axis}s({axis})" for axis in axes)
    bergy.sql(f"CREATE NAMESPACE db; CREATE TABLE db.t AS FROM {grid}")
    bergy.sql(compact(f"sort_order => 'hilbert({', '.join(axes)})'", rewrite_all="true"))
    step = " + ".join(f"abs({axis} - lag({axis}) OVER (ORDER BY _pos))" for axis in axes)
    assert column(bergy, f"SELECT {step} FROM db.t ORDER BY _pos") == [None] + [1] * (8 ** len(axes) - 1)


def test_partial_progress_commits_groups_apart(bergy):
    bergy.sql(create(by="v") + TWO_PARTITIONS + compact(**{"partial-progress.enabled": "true"}))
    assert len(snapshots(bergy)) == 4
    assert ids(bergy) == [1, 2, 3, 11, 12, 13]


@pytest.mark.parametrize(
    "arguments",
    [
        "options => map('rewrite-al', 'true')",
        "options => map('target-file-size-bytes', '0')",
        "strategy => 'shuffle'",
        "strategy => 'sort'",
        "strategy => 'sort', sort_order => 'missing'",
        "where => 'missing = 1'",
        "branch => 'missing'",
    ],
)
def test_bad_arguments_are_refused(bergy, arguments):
    bergy.sql(create() + appends([1]))
    assert bergy.fails(f"CALL system.rewrite_data_files('db.t', {arguments})").status == 1


@with_delete_files
def test_all_kinds_of_delete_are_applied_and_then_dropped(bergy, mode):
    bergy.sql(create(mode, **KEYED) + SET_KEY + appends([1, 2, 3]) + "DELETE FROM db.t WHERE id = 1")
    upsert(bergy, (2, 1), (2, 2))
    assert results(bergy, COMPACT + FILES)[-1] == [(0, 2)]
    assert pairs(bergy) == [(2, 2), (3, 0)]


def test_an_equality_delete_stays_while_any_older_file_needs_it(bergy):
    bergy.sql(create(by="v", **KEYED) + SET_KEY + TWO_PARTITIONS)
    upsert(bergy, (1, 0), (11, 0))
    bergy.sql(compact("where => 'v = 0'"))
    assert ids(bergy) == [1, 2, 3, 11, 12, 13]


def test_a_puffin_file_stays_while_one_of_its_vectors_lives(bergy):
    shared = MODES["vectors"] | {"write.delete.granularity": "partition"}
    bergy.sql(create(shared, by="v") + TWO_PARTITIONS + "DELETE FROM db.t WHERE id IN (1, 11)")
    first, second = column(bergy, "SELECT file_path FROM db.t.delete_files")
    assert first == second
    bergy.sql(compact("where => 'v = 0'") + EXPIRE)
    assert column(bergy, "SELECT partition FROM db.t.delete_files") == [{"v": 1}]
    assert ids(bergy) == [2, 3, 12, 13]
    bergy.sql(COMPACT + EXPIRE)
    assert not local(first).exists()


@with_delete_files
@pytest.mark.parametrize("arguments", ["", "strategy => 'sort', sort_order => 'hash DESC'"], ids=["binpack", "sort"])
def test_deletes_that_arrive_meanwhile_are_carried_over(bergy, mode, arguments):
    rows = "INSERT INTO db.t SELECT n, 0, md5(n::STRING) FROM range({}, {}) r(n);"
    fill = rows.format(0, 2000) + rows.format(2000, 4000) + "DELETE FROM db.t WHERE id % 7 = 0;"
    bergy.sql(create(mode, "id BIGINT, v BIGINT, hash STRING") + fill)
    with held(bergy, compact(arguments, target_file_size_bytes=30000)):
        written = files_in(bergy.warehouse)
        bergy.sql("DELETE FROM db.t WHERE id % 5 = 0; UPDATE db.t SET v = 1 WHERE id % 3 = 0")
    assert pairs(bergy) == [(n, int(n % 3 == 0)) for n in range(4000) if n % 7 and n % 5]
    added = "SELECT data_file.file_path FROM db.t.entries WHERE status = 1 AND data_file.content = 0 AND snapshot_id = "
    outputs = {local(path) for path in column(bergy, added + str(snapshots(bergy)[-1]))}
    assert len(outputs) > 1
    assert outputs <= written.keys()
    stale = "FROM db.t.delete_files WHERE referenced_data_file NOT IN (SELECT file_path FROM db.t.data_files)"
    assert bergy.sql(stale) == []


@with_delete_files
def test_deletes_are_carried_over_into_a_new_partitioning(bergy, mode):
    bergy.sql(create(mode) + TWO_PARTITIONS + "ALTER TABLE db.t ADD PARTITION FIELD v")
    with held(bergy, COMPACT):
        bergy.sql("DELETE FROM db.t WHERE id IN (2, 11)")
    assert ids(bergy) == [1, 3, 12, 13]


@pytest.mark.parametrize(
    "rival", ["UPDATE db.t SET id = 4 WHERE id = 1", compact("where => 'v = 0'")], ids=["update", "compaction"]
)
def test_only_the_group_that_a_rival_replaced_is_redone(bergy, rival):
    bergy.sql(create(by="v") + TWO_PARTITIONS)
    with held(bergy, COMPACT):
        written = files_in(bergy.warehouse)
        bergy.sql(rival)
        expected = pairs(bergy)
    assert pairs(bergy) == expected
    paths = column(bergy, "SELECT file_path FROM db.t.files ORDER BY partition.v")
    assert [local(path) in written for path in paths] == [False, True]
    reached = {local(path) for path in column(bergy, "SELECT file_path FROM db.t.all_files")}
    assert set(bergy.warehouse.rglob("*.parquet")) == reached


@pytest.mark.parametrize(
    "meanwhile",
    ["", "ALTER TABLE db.t SET TBLPROPERTIES ('commit.manifest.min-count-to-merge' = '1')"],
    ids=["plain", "merging manifests"],
)
def test_an_equality_delete_that_arrives_meanwhile_still_applies(bergy, meanwhile):
    bergy.sql(create(**KEYED) + SET_KEY + appends([1, 2, 3]) + meanwhile)
    with held(bergy, COMPACT):
        upsert(bergy, (2, 1), (4, 1))
    assert pairs(bergy) == [(1, 0), (2, 1), (3, 0), (4, 1)]
    entries = "SELECT data_file.content, data_file.record_count, sequence_number FROM db.t.entries WHERE status < 2"
    assert results(bergy, entries + " ORDER BY ALL") == [[(0, 2, 2), (0, 3, 1), (2, 2, 2)]]


def test_a_rollback_meanwhile_is_not_undone(bergy):
    bergy.sql(create(MODES["position-deletes"]) + appends([1, 2], [3]) + "DELETE FROM db.t WHERE id = 1")
    with held(bergy, COMPACT, status=None):
        bergy.sql(f"CALL system.rollback_to_snapshot('db.t', {snapshots(bergy)[1]})")
    assert ids(bergy) == [1, 2, 3]


@in_each_mode
def test_a_delete_and_an_expiry_meanwhile_lose_nothing(bergy, mode):
    bergy.sql(create(mode) + appends([1, 2], [3]))
    with held(bergy, COMPACT) as compaction:
        bergy.sql("DELETE FROM db.t WHERE id = 1;" + appends([4]) + EXPIRE)
    assert json.loads(compaction.stdout)[0]["rewritten_data_files_count"] >= 2
    assert ids(bergy) == [2, 3, 4]


@in_each_mode
def test_eight_deletes_race_four_compactions(bergy, mode):
    bergy.sql(create(mode, by="bucket(2, id)") + appends(*(range(n, n + 20) for n in range(0, 100, 20))))
    deletes = [f"DELETE FROM db.t WHERE id % 20 = {n}; DELETE FROM db.t WHERE id % 20 = {n + 8};" for n in range(8)]
    run_at_once(bergy, [COMPACT * 2] * 2 + deletes + [COMPACT * 2] * 2)
    assert ids(bergy) == [n for n in range(100) if n % 20 >= 16]


def test_a_column_that_is_added_and_filled_meanwhile_keeps_its_values(bergy):
    bergy.sql(create(MODES["vectors"]) + appends([1, 2], [3]))
    with held(bergy, COMPACT):
        bergy.sql("ALTER TABLE db.t ADD COLUMN w INT; UPDATE db.t SET w = 7 WHERE id = 1")
    assert results(bergy, "SELECT id, w, _row_id FROM db.t ORDER BY id") == [[(1, 7, 0), (2, None, 1), (3, None, 2)]]


def test_an_upgrade_meanwhile_gives_row_ids_that_the_compaction_keeps(bergy):
    bergy.sql(create(MODES["position-deletes"]) + appends([1, 2], [3]))
    lineage = "SELECT id, _row_id FROM db.t ORDER BY id"
    with held(bergy, COMPACT):
        upgrade = "ALTER TABLE db.t SET TBLPROPERTIES ('format-version' = '3');"
        before = results(bergy, f"{upgrade} DELETE FROM db.t WHERE id = 1; {lineage}")
    assert results(bergy, lineage) == before


def test_an_equality_delete_on_a_dropped_column_is_applied(bergy):
    bergy.sql(create(**KEYED) + SET_KEY + appends([1, 2]))
    upsert(bergy, (1, 1))
    bergy.sql("ALTER TABLE db.t DROP IDENTIFIER FIELDS id; ALTER TABLE db.t DROP COLUMN id;" + COMPACT)
    assert column(bergy, "SELECT v FROM db.t ORDER BY v") == [0, 1]


def test_one_bad_group_stops_everything_unless_progress_may_be_partial(bergy):
    bergy.sql(create(by="v") + TWO_PARTITIONS)
    local(bergy.value("SELECT min(file_path) FROM db.t.files WHERE partition.v = 1")).write_text("damaged")
    before = files_in(bergy.warehouse)
    bergy.fails(COMPACT)
    assert files_in(bergy.warehouse) == before
    bergy.fails(compact(**{"partial-progress.enabled": "true"}))
    assert column(bergy, "SELECT file_count FROM db.t.partitions ORDER BY partition.v") == [1, 2]


@with_delete_files
def test_a_lone_file_is_rewritten_once_enough_of_it_is_deleted(bergy, mode):
    call = "CALL system.rewrite_data_files('db.t');"
    delete = "DELETE FROM db.t WHERE id < {};"
    outputs = results(bergy, create(mode) + appends(range(10)) + delete.format(2) + call + delete.format(4) + call)
    assert [row[0] for [row] in outputs] == [0, 1]


def test_progress_shows_only_on_a_terminal(bergy):
    bergy.sql(create() + appends([1], [2]))
    assert "%" not in bergy.run("sql", "-c", COMPACT).stderr
    screen, terminal = os.openpty()
    assert start(bergy, "sql", "-c", COMPACT, stderr=terminal).wait() == 0
    os.write(terminal, b"end")  # so that reading cannot block
    assert b"rewriting [" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
