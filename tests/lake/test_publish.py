"""`bergy publish` lands every table of a branch in one commit, or none."""

import pytest

from lake.branching import (
    APPEND_TO_BOTH,
    APPENDED,
    AT_FIRST,
    BALANCES,
    TWO_TABLES,
    branch_names,
    changing_nothing,
    ids_of,
    names,
    on_branch,
    on_hadoop,
)
from support.tables import COMPACT, appends, create, data_files, held, metadata, offered_undo, results

PAIRED = "SELECT id FROM db.t WHERE id + 10 NOT IN (SELECT id FROM db.u)"


def diverge(bergy, branch="", main=""):
    """The branch `fix` gets one more row in each table, and then each side runs its script."""
    bergy.sql(f"{TWO_TABLES} SET spark.wap.branch = fix; {APPEND_TO_BOTH} {branch}; RESET spark.wap.branch; {main}")


def publish(bergy, *arguments):
    return {row["table"]: row["method"] for row in bergy.rows("publish", "fix", *arguments)}


def refusal(bergy, *arguments, status):
    with changing_nothing(bergy):
        return bergy.run("publish", "fix", *arguments, status=status).stderr


def test_a_fast_forward_moves_main_to_the_branch_and_writes_no_row(bergy):
    diverge(bergy)
    heads = [metadata(bergy, name)["refs"]["fix"]["snapshot-id"] for name in "tu"]
    files = data_files(bergy)
    assert publish(bergy) == {"db.t": "fast-forward", "db.u": "fast-forward"}
    assert [metadata(bergy, name)["current-snapshot-id"] for name in "tu"] == heads
    assert (ids_of(bergy), data_files(bergy), branch_names(bergy)) == (APPENDED, files, [])


def test_a_table_that_both_sides_changed_is_merged_by_rows(bergy):
    diverge(
        bergy,
        branch="UPDATE db.t SET v = 1 WHERE id = 1",
        main="UPDATE db.t SET v = 2 WHERE id = 2;" + appends([4]) + COMPACT,
    )
    assert publish(bergy) == {"db.t": "rows", "db.u": "fast-forward"}
    assert results(bergy, BALANCES) == [[(1, 1), (2, 2), (3, 0), (4, 0), (11, 0), (12, 0), (13, 0)]]


def test_a_replace_on_the_branch_keeps_what_main_has_appended(bergy):
    diverge(bergy, branch="CREATE OR REPLACE TABLE db.t AS SELECT id * 100 AS id, v FROM db.t", main=appends([4]))
    publish(bergy)
    assert ids_of(bergy) == [[4, 100, 200, 300], [11, 12, 13]]


def test_one_conflict_publishes_nothing_and_shows_the_row(bergy):
    bergy.sql(f"""{TWO_TABLES} {appends([424242], name="db.u")}
        SET spark.wap.branch = fix; {appends([3])} UPDATE db.u SET v = 1 WHERE id = 424242;
        RESET spark.wap.branch; UPDATE db.u SET v = 2 WHERE id = 424242""")
    message = refusal(bergy, status=3)
    assert "db.u" in message
    assert "424242" in message


@pytest.mark.parametrize("replace", ["CREATE OR REPLACE TABLE db.t AS", "INSERT OVERWRITE db.t"])
def test_two_branches_that_each_replaced_a_table_conflict(bergy, replace):
    jobs = (
        f"SET spark.wap.branch = {name}; {replace} SELECT range AS id, 0::BIGINT AS v FROM range(3);" for name in "ab"
    )
    bergy.sql(create() + appends([1]) + "".join(jobs))
    bergy.run("publish", "a")
    with changing_nothing(bergy):
        bergy.run("publish", "b", status=3)


def test_a_view_that_main_has_created_meanwhile_is_a_conflict(bergy):
    diverge(bergy, branch="CREATE VIEW db.v AS SELECT 2 AS id", main="CREATE VIEW db.v AS SELECT 3 AS id")
    hint = refusal(bergy, status=3).split("run  bergy ")[1]
    bergy.run(*hint.split())
    publish(bergy)
    assert ids_of(bergy, "db.t", "db.u", "db.v") == [*APPENDED, [3]]


def test_what_main_was_rolled_back_from_is_not_brought_back(bergy):
    bergy.sql(f"{TWO_TABLES} {appends([666])} SET spark.wap.branch = fix; {APPEND_TO_BOTH}")
    bergy.run("rollback", "db.t", metadata(bergy)["snapshots"][0]["snapshot-id"])
    assert "rolled back" in refusal(bergy, status=3)


def test_checks_join_the_tables_and_views_as_they_would_be_published(bergy):
    diverge(
        bergy,
        branch="CREATE VIEW db.v AS FROM db.t",
        main=appends([4]) + appends([14], name="db.u") + "CREATE TABLE db.wanted AS SELECT 4 AS n",
    )
    whole = "SELECT count(*) = (FROM db.wanted) FROM db.v JOIN db.u ON u.id = v.id + 10"
    publish(bergy, "--check", PAIRED, "--check", whole)
    assert ids_of(bergy) == [[1, 2, 3, 4], [11, 12, 13, 14]]


def test_a_failed_check_publishes_nothing_and_shows_its_rows(bergy):
    diverge(bergy, main=appends([424242, 737373]))
    holds, fails = "SELECT count(*) = 3 FROM db.u", "SELECT max(id) < 10 FROM db.t"
    message = refusal(bergy, "--check", PAIRED, "--check", holds, "--check", fails, status=4)
    for fact in ("2 rows", "424242", "737373", PAIRED, fails):
        assert fact in message
    assert holds not in message


def test_only_true_or_no_row_passes(bergy):
    diverge(bergy)
    undecided = ["SELECT NULL::BOOLEAN", "SELECT true WHERE false", "SELECT count(*) FROM db.t"]
    message = refusal(bergy, "--check", ";".join(undecided), status=4)
    assert all(check in message for check in undecided)
    for check in "SELECT id = 1 FROM db.t", "DELETE FROM db.t":
        assert refusal(bergy, "--check", check, status=1)


@pytest.mark.parametrize(("moved", "added", "status"), [("db.t", 5, 0), ("db.t", -5, 4), ("db.aside", -5, 4)])
def test_the_checks_run_again_if_a_table_that_they_read_moves(bergy, moved, added, status):
    diverge(bergy, main=create(name="db.aside"))
    with held(bergy, f"CALL system.publish('fix', check => 'FROM {moved} WHERE id < 0')", status=status):
        bergy.sql(appends([added], name=moved))
    t, u = APPENDED if status == 0 else AT_FIRST
    expected = [sorted([*t, added]), u, []] if moved == "db.t" else [t, u, [added]]
    assert ids_of(bergy, "db.t", "db.u", "db.aside") == expected


def test_a_conflict_that_arises_at_the_last_moment_publishes_nothing(bergy):
    diverge(bergy, branch="UPDATE db.u SET v = 1 WHERE id = 11")
    with held(bergy, "CALL system.publish('fix')", status=3):
        bergy.sql("DELETE FROM db.u WHERE id = 11")
    assert ids_of(bergy) == [[1, 2], [12]]


def test_a_write_that_reaches_the_branch_at_the_last_moment_is_not_lost(bergy):
    diverge(bergy)
    with held(bergy, "CALL system.publish('fix')"):
        assert ids_of(bergy) == AT_FIRST
        on_branch(bergy).sql(appends([4]))
    assert (ids_of(bergy), branch_names(bergy)) == ([[1, 2, 3, 4], [11, 12, 13]], [])


def test_two_publishers_of_one_branch_land_it_once(bergy):
    diverge(bergy, main=appends([4]))
    with held(bergy, "CALL system.publish('fix', if_exists => true)"):
        publish(bergy)
    assert ids_of(bergy) == [[1, 2, 3, 4], [11, 12, 13]]


def test_it_is_one_operation_and_an_undo_keeps_what_came_later(bergy):
    diverge(bergy, branch="CREATE TABLE db.made AS SELECT 5 AS id; CREATE VIEW db.v AS FROM db.made", main=appends([4]))
    operations = len(bergy.rows("history"))
    offered = offered_undo(bergy.run("publish", "fix").stderr)
    newest, *earlier = bergy.rows("history")
    assert (newest["operation_id"], len(earlier)) == (offered, operations)
    assert sorted(newest["tables"]) == ["db.made", "db.t", "db.u", "db.v"]
    bergy.sql(appends([14], name="db.u"))
    bergy.run("undo", offered)
    assert ids_of(bergy, "db.t", "db.u", "db.made") == [[1, 2, 4], [11, 12, 14], []]
    assert "v" not in names(bergy)


def test_a_dry_run_merges_and_checks_and_changes_nothing(bergy):
    diverge(
        bergy,
        branch="DELETE FROM db.t WHERE id = 1; CREATE VIEW db.v AS FROM db.t",
        main="DELETE FROM db.t WHERE id = 2",
    )
    with changing_nothing(bergy):
        planned = publish(bergy, "--dry-run", "--check", "SELECT list(id) = [3] FROM db.v")
    refusal(bergy, "--dry-run", "--check", "FROM db.t", status=4)
    assert planned == publish(bergy) == {"db.t": "rows", "db.u": "fast-forward", "db.v": "view"}


def test_a_branch_that_is_kept_is_published_again_without_doubling_a_row(bergy):
    diverge(bergy, main=appends([4]))
    publish(bergy, "--keep-branch")
    on_branch(bergy).sql(appends([5]))
    assert publish(bergy)["db.u"] == "nothing new"
    assert ids_of(bergy) == [[1, 2, 3, 4, 5], [11, 12, 13]]


def test_a_hadoop_catalog_publishes_only_one_table_at_a_time(bergy):
    hadoop = on_hadoop(bergy)
    hadoop.sql(f"{TWO_TABLES} SET spark.wap.branch = fix; {APPEND_TO_BOTH}")
    hint = hadoop.run("publish", "fix", status=1).stderr
    assert "publish fix db.t" in hint
    hadoop.run("publish", "fix", "db.t")
    assert ids_of(hadoop) == [[1, 2, 3], [11, 12]]
