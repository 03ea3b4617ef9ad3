"""A stream's position goes with its rows through merges, cherry-picks and undos."""

import pytest

from support.folders import drop_ids, ingest
from support.tables import EXPIRE, edit_metadata, ids, operation

COPY = "COPY INTO db.t FROM 'in'"


@pytest.fixture(autouse=True)
def first_file(bergy):
    drop_ids(bergy, [1])
    ingest(bergy)


def on_branch(bergy, script):
    bergy.sql(f"SET spark.wap.branch = 'b'; {script}")


@pytest.mark.parametrize("also", ["", "; DELETE FROM db.t WHERE id = 1"], ids=["by files", "by rows"])
@pytest.mark.parametrize("merge", [("merge", "db.t", "--source", "b"), ("publish", "b")])
def test_what_was_loaded_on_a_merged_branch_is_not_loaded_again(bergy, also, merge):
    drop_ids(bergy, [2])
    on_branch(bergy, COPY + also)
    bergy.sql("INSERT INTO db.t VALUES (100)")
    bergy.run(*merge)
    drop_ids(bergy, [3])
    ingest(bergy)
    assert ids(bergy) == ([2, 3, 100] if also else [1, 2, 3, 100])


def test_a_merge_keeps_the_position_of_the_target(bergy):
    on_branch(bergy, "INSERT INTO db.t VALUES (100)")
    drop_ids(bergy, [2])
    ingest(bergy)
    bergy.run("merge", "db.t", "--source", "b")
    ingest(bergy)
    assert ids(bergy) == [1, 2, 100]


def test_a_file_that_both_sides_loaded_is_not_merged(bergy):
    drop_ids(bergy, [2])
    on_branch(bergy, COPY)
    ingest(bergy)
    assert "stands at another position" in bergy.run("merge", "db.t", "--source", "b", status=3).stderr
    assert ids(bergy) == [1, 2]


def test_commits_of_a_stream_are_picked_only_in_their_order(bergy):
    picks = []
    for n in (2, 3):
        drop_ids(bergy, [n])
        on_branch(bergy, COPY)
        head = bergy.value("SELECT snapshot_id FROM db.t.refs WHERE name = 'b'")
        picks.append(f"CALL system.cherrypick_snapshot('db.t', {head})")
    bergy.sql("INSERT INTO db.t VALUES (100)")
    assert "stands at another position" in bergy.fails(picks[1]).stderr
    bergy.sql("; ".join(picks))
    ingest(bergy)
    assert ids(bergy) == [1, 2, 3, 100]


@pytest.mark.parametrize("redone", [False, True])
def test_an_undo_by_rows_takes_the_position_along(bergy, redone):
    drop_ids(bergy, [2])
    copied = operation(bergy, COPY)
    bergy.sql("INSERT INTO db.t VALUES (100)")
    undone = operation(bergy, f"CALL system.undo('{copied}')")
    assert ids(bergy) == [1, 100]
    if redone:
        bergy.sql("INSERT INTO db.t VALUES (101)")
        bergy.run("undo", undone)
    ingest(bergy)
    assert ids(bergy) == [1, 2, 100] + [101] * redone


def as_by_another_engine(bergy, behind=0):
    def edit(table):
        table["snapshots"][-1]["summary"].pop("bergy.positions", None)
        table["snapshots"][-1]["timestamp-ms"] -= behind

    edit_metadata(bergy, edit)


@pytest.mark.parametrize("foreign", [False, True])
@pytest.mark.parametrize("later", ["", f"INSERT INTO db.t VALUES (100); {EXPIRE}"], ids=["at once", "after an expiry"])
def test_a_table_that_is_replaced_by_a_query_keeps_its_position(bergy, foreign, later):
    drop_ids(bergy, range(2, 20))
    ingest(bergy)
    bergy.sql("CREATE OR REPLACE TABLE db.t PARTITIONED BY (bucket(2, id)) AS SELECT * FROM db.t WHERE id > 1")
    if foreign:
        as_by_another_engine(bergy)
    if later:
        bergy.sql(later)
    drop_ids(bergy, [20])
    ingest(bergy)
    assert ids(bergy) == [*range(2, 21), *([100] if later else [])]


@pytest.mark.parametrize("foreign", [False, True])
def test_a_table_that_is_replaced_by_an_empty_one_starts_anew(bergy, foreign):
    bergy.sql("CREATE OR REPLACE TABLE db.t (id BIGINT); INSERT INTO db.t VALUES (100)")
    if foreign:
        as_by_another_engine(bergy)
    ingest(bergy)
    assert ids(bergy) == [1, 100]


def test_a_writer_whose_clock_is_behind_does_not_hide_the_position(bergy):
    bergy.sql("INSERT INTO db.t VALUES (100)")
    as_by_another_engine(bergy, behind=50_000)
    ingest(bergy)
    assert ids(bergy) == [1, 100]


def test_a_revert_takes_rows_out_for_good(bergy):
    drop_ids(bergy, [2])
    ingest(bergy)
    bergy.run("revert", "db.t", bergy.value("SELECT snapshot_id FROM db.t.refs WHERE name = 'main'"))
    ingest(bergy)
    assert ids(bergy) == [1]
