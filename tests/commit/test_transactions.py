"""BEGIN, COMMIT and ROLLBACK."""

import pytest

from support.tables import MODES, appends, create, files_in, held, ids, in_each_mode, metadata, pairs, results

EDITS = "BEGIN; INSERT INTO db.t VALUES (3, 0), (4, 0); UPDATE db.t SET v = id; DELETE FROM db.t WHERE id IN (1, 3);"


@in_each_mode
def test_statements_read_their_own_writes_and_commit_once(bergy, mode):
    bergy.sql(create(mode) + appends([1, 2]))
    versions = len(metadata(bergy)["metadata-log"])
    assert results(bergy, EDITS + "FROM db.t ORDER BY id; COMMIT") == [[(2, 2), (4, 4)]]
    assert pairs(bergy) == [(2, 2), (4, 4)]
    assert len(metadata(bergy)["metadata-log"]) == versions + 1


def test_others_see_nothing_before_the_commit(bergy):
    bergy.sql(create() + appends([1, 2]))
    with held(bergy, EDITS + "COMMIT"):
        assert pairs(bergy) == [(1, 0), (2, 0)]
    assert pairs(bergy) == [(2, 2), (4, 4)]


@pytest.mark.parametrize(
    "ending", ["ROLLBACK", "SELECT error('no'); COMMIT", "INSERT INTO db.u VALUES (1, 0); ROLLBACK", ""]
)
def test_a_transaction_that_does_not_commit_leaves_no_file(bergy, ending):
    bergy.sql(create(MODES["vectors"]) + appends([1, 2]) + create(name="db.u"))
    before = files_in(bergy.warehouse)
    done = bergy.run("sql", "-c", EDITS + ending, status=None)
    assert (done.returncode == 0) == ending.endswith("ROLLBACK")
    assert files_in(bergy.warehouse) == before


def test_a_new_column_commits_with_its_values(bergy):
    bergy.sql(create() + appends([1]) + "BEGIN; ALTER TABLE db.t ADD COLUMN w INT; UPDATE db.t SET w = 7; COMMIT")
    assert bergy.sql("FROM db.t") == [{"id": 1, "v": 0, "w": 7}]


@in_each_mode
def test_a_conflict_names_the_rival_and_undoes_every_statement(bergy, mode):
    bergy.sql(create(mode) + appends([1, 2]))
    with held(bergy, f"BEGIN; UPDATE db.t SET v = id; {appends([3])} COMMIT", status=3) as loser:
        rival = bergy.sql("UPDATE db.t SET v = 9 WHERE id = 2; FROM db.t.snapshots ORDER BY committed_at")[-1]
    for fact in (str(rival["snapshot_id"]), rival["operation"], str(bergy.warehouse)):
        assert fact in loser.stderr
    assert pairs(bergy) == [(1, 0), (2, 9)]


@in_each_mode
def test_a_rival_that_touches_other_rows_is_no_conflict(bergy, mode):
    bergy.sql(create(mode) + appends([1, 2]))
    with held(bergy, f"BEGIN; {appends([3, 4])} DELETE FROM db.t WHERE id IN (1, 3); COMMIT"):
        bergy.sql(appends([100]))
    assert ids(bergy) == [2, 4, 100]


def test_row_ids_stay_unique_when_a_rival_takes_those_of_a_transaction(bergy):
    bergy.sql(create({"format-version": 3}) + appends([1]))
    with held(bergy, f"BEGIN; {appends([3, 4])} UPDATE db.t SET v = 1 WHERE id = 3; COMMIT", status=None) as writer:
        bergy.sql(appends([100, 101]))
    rows = {0: 5, 3: 3}[writer.status]
    assert results(bergy, "SELECT count(*), count(DISTINCT _row_id) FROM db.t") == [[(rows, rows)]]
