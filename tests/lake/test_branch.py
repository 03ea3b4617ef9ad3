"""A branch of the lake: an unchanged job reads and writes it, and main shows none of that."""

import pytest

from lake.branching import (
    APPEND_TO_BOTH,
    APPENDED,
    AT_FIRST,
    TWO_TABLES,
    branch_names,
    changing_nothing,
    ids_of,
    names,
    on_branch,
)
from support.tables import appends, metadata, results

NEW_THINGS = """CREATE TABLE db.made AS SELECT id + 20 AS id FROM db.t;
    CREATE VIEW db.fresh AS SELECT max(id) AS id FROM db.made; CREATE OR REPLACE VIEW db.v AS SELECT 8 AS id;"""


@pytest.fixture
def fix(bergy):
    return on_branch(bergy)


def prepare(bergy, branch="", main=""):
    """Both tables and a view, after which the branch `fix` and then main run their scripts."""
    bergy.sql(f"""{TWO_TABLES} CREATE VIEW db.v AS SELECT 7 AS id;
        SET spark.wap.branch = fix; {branch}; RESET spark.wap.branch; {main}""")


def test_the_variable_and_the_setting_name_the_same_branch(bergy, fix):
    prepare(bergy)
    fix.sql(appends([3]))
    bergy.sql(
        "CREATE VIEW db.w AS FROM db.t; SET spark.wap.branch = fix; INSERT INTO db.u SELECT max(id) + 10, 0 FROM db.w"
    )
    assert ids_of(bergy, "db.t", "db.u", "db.t.branch_fix", "db.u.branch_fix") == AT_FIRST + APPENDED


def test_every_kind_of_write_goes_to_the_branch(bergy, fix):
    prepare(bergy)
    fix.run("load", "db.t", stdin="id,v\n3,0\n")
    fix.run("load", "db.loaded", stdin="id\n5\n")
    fix.sql("""UPDATE db.t SET id = 4 WHERE id = 1; DELETE FROM db.t WHERE id = 2; TRUNCATE TABLE db.u;
        BEGIN; MERGE INTO db.u USING db.t s USING (id) WHEN NOT MATCHED THEN INSERT *;
        INSERT OVERWRITE db.t SELECT id * 2, v FROM db.u; COMMIT""")
    sources = [f"db.{name}{branch}" for branch in ("", ".branch_fix") for name in ("t", "u", "loaded")]
    assert ids_of(bergy, *sources) == [*AT_FIRST, [], [6, 8], [3, 4], [5]]


def test_a_table_follows_main_until_the_branch_writes_it(bergy, fix):
    prepare(bergy, branch=appends([4]), main=APPEND_TO_BOTH)
    with changing_nothing(bergy):
        assert ids_of(fix) == [[1, 2, 4], [11, 12, 13]]


def test_a_replace_with_the_same_columns_is_an_overwrite_with_a_parent(bergy):
    prepare(bergy, branch="CREATE OR REPLACE TABLE db.t AS SELECT id * 10 AS id, v FROM db.t")
    table = metadata(bergy)
    first, second = table["snapshots"]
    assert (second["parent-snapshot-id"], second["summary"]["operation"]) == (first["snapshot-id"], "overwrite")
    assert table["refs"]["fix"]["snapshot-id"] == second["snapshot-id"]
    assert ids_of(bergy, "db.t", "db.t.branch_fix") == [[1, 2], [10, 20]]


def test_a_partitioned_table_is_replaced_only_by_one_that_is_partitioned_alike(bergy, fix):
    replace = "CREATE OR REPLACE TABLE db.p {} AS FROM db.{}"
    prepare(bergy, main=replace.format("PARTITIONED BY (id)", "t"))
    with changing_nothing(bergy):
        assert "partitioning" in fix.fails(replace.format("", "u")).stderr
    fix.sql(replace.format("PARTITIONED BY (id)", "u"))
    assert ids_of(bergy, "db.p", "db.p.branch_fix") == AT_FIRST


def test_new_rows_and_views_are_held_back_until_they_are_published(bergy, fix):
    prepare(bergy, branch=NEW_THINGS)
    assert ids_of(fix, "db.made", "db.fresh", "db.v") == [[21, 22], [22], [8]]
    assert "fresh" in fix.run("sql", "-c", "SHOW VIEWS IN db").stdout
    assert names(bergy) == ["made", "t", "u", "v"]
    assert ids_of(bergy, "db.made", "db.v") == [[], [7]]
    assert metadata(bergy, "made")["properties"]["bergy.created-on-branch"] == "fix"
    bergy.run("publish", "fix")
    assert ids_of(bergy, "db.made", "db.fresh", "db.v") == [[21, 22], [22], [8]]
    assert "bergy.created-on-branch" not in metadata(bergy, "made").get("properties", {})


def test_a_rollback_takes_back_a_view_that_would_have_been_held(bergy, fix):
    prepare(bergy)
    with changing_nothing(bergy):
        fix.sql(f"BEGIN; {NEW_THINGS} ROLLBACK")
    fix.sql(f"BEGIN; {NEW_THINGS} COMMIT")
    assert (ids_of(fix, "db.fresh", "db.v"), ids_of(bergy, "db.made", "db.v")) == ([[22], [8]], [[], [7]])


def test_what_the_branch_created_is_its_own_to_change_and_to_drop(bergy, fix):
    prepare(bergy)
    fix.sql("""CREATE TABLE db.work AS FROM db.t; ALTER TABLE db.work ADD COLUMN w INT;
        CREATE OR REPLACE TABLE db.work AS SELECT 'x' AS id; ALTER TABLE db.work RENAME TO db.done;
        CREATE TABLE db.scratch AS FROM db.u; DROP TABLE db.scratch;
        CREATE VIEW db.passing AS SELECT 1 AS id; DROP VIEW db.passing""")
    bergy.run("publish", "fix")
    assert (names(bergy), ids_of(bergy, "db.done")) == (["done", "t", "u", "v"], [["x"]])


def test_what_main_would_show_at_once_is_refused(bergy, fix):
    prepare(bergy)
    for change in [
        "ALTER TABLE db.t ADD COLUMN w INT",
        "ALTER TABLE db.t ADD PARTITION FIELD id",
        "ALTER TABLE db.t RENAME TO db.other",
        "CREATE OR REPLACE TABLE db.t AS SELECT *, 1 AS w FROM db.t",
        "INSERT INTO db.t.branch_main VALUES (3, 0)",
        "DROP TABLE db.t PURGE",
        "DROP VIEW db.v",
        "DROP NAMESPACE db CASCADE",
        "BEGIN; INSERT INTO db.u VALUES (13, 0); DROP TABLE db.t; COMMIT",
    ]:
        with changing_nothing(bergy):
            message = fix.fails(change).stderr
        assert "main would show" in message
        assert "allow_main_changes" in message


def test_the_user_can_allow_it(bergy, fix):
    prepare(bergy)
    fix.sql("SET allow_main_changes = true; ALTER TABLE db.t ADD COLUMN w INT; UPDATE db.t SET w = 7")
    on_branch(bergy, BERGY_ALLOW_MAIN_CHANGES="true").sql("DROP TABLE db.u")
    assert names(bergy) == ["t", "v"]
    assert results(bergy, "SELECT w FROM db.t; SELECT w FROM db.t.branch_fix") == [[(None,)] * 2, [(7,)] * 2]


def test_a_job_cannot_leave_the_branch_that_it_was_given(bergy, fix):
    prepare(bergy)
    assert "started on the branch fix" in fix.fails("SET spark.wap.branch = main").stderr
    fix.sql("RESET spark.wap.branch;" + APPEND_TO_BOTH)
    assert ids_of(bergy) == AT_FIRST


def test_an_empty_variable_is_not_taken_for_main(bergy):
    prepare(bergy)
    with changing_nothing(bergy):
        assert "BERGY_BRANCH is empty" in on_branch(bergy, "").fails(APPEND_TO_BOTH).stderr
    on_branch(bergy, "main").sql(APPEND_TO_BOTH)
    assert (ids_of(bergy), branch_names(bergy)) == (APPENDED, [])


def test_branches_are_listed_with_their_tables_and_views(bergy):
    prepare(
        bergy,
        branch=appends([3]) + NEW_THINGS,
        main="ALTER TABLE db.u CREATE BRANCH by_hand; ALTER TABLE db.u CREATE TAG no_branch",
    )
    assert [(row["branch"], row["tables"], row["views"], row["expires_at"]) for row in bergy.rows("branches")] == [
        ("by_hand", ["db.u"], [], None),
        ("fix", ["db.made", "db.t"], ["db.fresh", "db.v"], None),
    ]
    assert [row["branch"] for row in bergy.rows("branches", "db.u")] == ["by_hand"]


def test_a_diff_counts_what_the_branch_changed_and_not_what_main_did(bergy):
    prepare(bergy, branch=appends([3, 4]) + "DELETE FROM db.t WHERE id = 1;" + NEW_THINGS, main=APPEND_TO_BOTH)
    base = metadata(bergy)["snapshots"][0]["snapshot-id"]
    assert [tuple(row.values()) for row in bergy.rows("diff-branch", "fix")] == [
        ("db.made", "new table", 3, 0, 0, None, 0),
        ("db.t", "rows", 2, 1, 0, base, 1),
        ("db.fresh", "new view", *[None] * 5),
        ("db.v", "replaced view", *[None] * 5),
    ]


def test_dropping_a_branch_takes_all_that_it_made_and_nothing_else(bergy, fix):
    prepare(bergy, branch=APPEND_TO_BOTH + NEW_THINGS, main="SET spark.wap.branch = other;" + appends([9]))
    with changing_nothing(bergy):
        planned = bergy.rows("drop-branch", "fix", "--dry-run")
    assert bergy.rows("drop-branch", "fix") == planned
    assert [row["table"] for row in planned] == ["db.made", "db.t", "db.u", "db.fresh", "db.v"]
    assert (names(bergy), branch_names(bergy)) == (["t", "u", "v"], ["other"])
    assert ids_of(fix, "db.t", "db.u", "db.v", "db.t.branch_other") == [*AT_FIRST, [7], [1, 2, 9]]


def test_dropping_a_branch_keeps_its_new_table_if_main_has_written_there(bergy):
    prepare(bergy, branch="CREATE TABLE db.made AS SELECT 1 AS id", main="INSERT INTO db.made VALUES (2)")
    bergy.run("drop-branch", "fix")
    assert (ids_of(bergy, "db.made"), branch_names(bergy)) == ([[2]], [])


def test_an_undo_brings_back_the_rows_of_a_dropped_branch(bergy, fix):
    prepare(bergy, branch=APPEND_TO_BOTH + "CREATE TABLE db.made AS SELECT 5 AS id")
    bergy.run("drop-branch", "fix")
    bergy.run("undo")
    assert ids_of(fix, "db.t", "db.u", "db.made") == [*APPENDED, [5]]


def test_a_wrong_name_is_an_error_that_offers_the_right_one(bergy):
    prepare(bergy, main="ALTER TABLE db.t CREATE BRANCH nightly")
    for command in "publish", "diff-branch", "drop-branch":
        assert "nightly" in bergy.run(command, "nigthly", status=1).stderr
    assert "another branch" in bergy.run("drop-branch", "main", status=1).stderr
