"""`bergy history`, the journal behind it, and the commands that take a whole namespace."""

import getpass
import json
import re

import pytest

from support.tables import (
    COMPACT,
    age,
    appends,
    create,
    ids,
    in_catalog,
    in_each_mode,
    let_days_pass,
    metadata,
    metadata_file,
    moment,
    operation,
    snapshots,
    table_folder,
)


def listed(bergy, field, *arguments):
    return [row[field] for row in bergy.rows("history", *arguments)]


def commit_as_another_engine(bergy, edit):
    content, old = metadata(bergy), metadata_file(bergy)
    edit(content)
    new = old.with_name(f"9{old.name}")
    new.write_text(json.dumps(content))
    in_catalog(bergy, "UPDATE iceberg_tables SET metadata_location = ? WHERE table_name = 't'", str(new))


def test_every_kind_of_operation_is_listed_newest_first_under_the_id_that_it_printed(bergy):
    bergy.sql("CREATE NAMESPACE db")
    statements = [
        ("create", "CREATE TABLE db.t (id BIGINT, v BIGINT)"),
        ("write", "INSERT INTO db.t VALUES (1, 0)"),
        ("schema", "ALTER TABLE db.t ADD COLUMN w INT"),
        ("properties", "ALTER TABLE db.t SET TBLPROPERTIES ('a' = 'b')"),
        ("ref", "ALTER TABLE db.t CREATE TAG good"),
        ("maintenance", COMPACT),
        ("replace", "CREATE OR REPLACE TABLE db.t AS SELECT 1 AS id"),
        ("rename", "ALTER TABLE db.t RENAME TO u"),
        ("create", "CREATE VIEW db.v AS SELECT 1 AS one"),
        ("replace", "CREATE OR REPLACE VIEW db.v AS SELECT 2 AS two"),
        ("drop", "DROP TABLE db.u"),
        ("undrop", "UNDROP TABLE db.u"),
        ("undo", "CALL system.undo()"),
    ]
    made = [(operation(bergy, sql), kind) for kind, sql in statements]
    rows = bergy.rows("history", "--limit", len(made))
    assert [(row["operation_id"], row["kind"]) for row in reversed(rows)] == made
    assert list(rows[0])[:7] == ["operation_id", "at", "who", "label", "kind", "tables", "description"]
    assert {row["who"].split("@")[0] for row in rows} == {getpass.getuser()}
    assert [row["undone_by"] for row in rows[:3]] == [None, made[-1][0], None]


@in_each_mode
def test_it_counts_the_rows_gained_and_lost(bergy, mode):
    bergy.sql(create(mode) + appends([1, 2, 3, 4, 5]) + "DELETE FROM db.t WHERE id < 3;" + COMPACT + "DROP TABLE db.t")
    rows = bergy.rows("history", "db.t")
    assert [(row["rows_gained"], row["rows_lost"]) for row in rows] == [(0, 3), (0, 0), (0, 2), (5, 0), (0, 0)]


def test_a_transaction_and_a_statement_on_many_tables_are_one_operation_each(bergy):
    bergy.sql(create() + create(name="db.u") + "BEGIN;" + appends([1]) + "DELETE FROM db.t WHERE id = 1; COMMIT")
    bergy.sql("DROP NAMESPACE db CASCADE")
    cascade, transaction, creation = bergy.rows("history", "--limit", 3)
    assert cascade["tables"] == ["db.t", "db.u", "db"]
    assert transaction["description"].startswith(
        "BEGIN; INSERT INTO db.t VALUES (?, ?); DELETE FROM db.t WHERE id = ?;"
    )
    assert creation["kind"] == "create"


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO db.t VALUES (1, 'secret'), (2, $$secret$$), (31337, E'secret')",
        "INSERT INTO db.t /* secret */ SELECT 31337, 'x' -- secret",
        "UPDATE db.t SET v = 'secret' WHERE id <> 31337",
        "ALTER TABLE db.t SET TBLPROPERTIES ('key' = 'secret')",
        'ALTER TABLE db.t SET TBLPROPERTIES ("key" = "secret")',
        'ALTER TABLE db.t ALTER COLUMN v COMMENT "secret"',
        "CREATE VIEW db.v AS SELECT 'secret' AS s",
        "INSERT INTO db.t SELECT 1, X'31337a'::STRING",
        "ALTER TABLE db.t SET TBLPROPERTIES (k secret)",
    ],
)
def test_no_literal_is_recorded(bergy, sql):
    bergy.sql(create(columns="id BIGINT, v STRING") + "INSERT INTO db.t VALUES (0, '')")
    bergy.sql(sql)
    recorded = str(in_catalog(bergy, "SELECT stamp FROM bergy_journal")) + listed(bergy, "description")[0]
    assert sql.split()[0] in listed(bergy, "description")[0]
    assert "secret" not in recorded
    assert "31337" not in recorded


def test_the_user_and_the_host_can_be_left_out(bergy):
    bergy.env["BERGY_RECORD_USER"] = "false"
    bergy.sql(create() + appends([1]))
    assert set(listed(bergy, "who")) == {None}
    assert not {"user", "host"} & set(metadata(bergy)["snapshots"][0]["summary"])
    assert "BERGY_RECORD_USER" in bergy.run("undo", status=1).stderr


def test_a_setting_wins_over_the_label_of_the_process(bergy):
    bergy.env["BERGY_LABEL"] = "nightly"
    bergy.sql(create() + "SET label = 'it''s a fix';" + appends([1]) + "RESET label;" + appends([2]))
    assert listed(bergy, "label", "--limit", 3) == ["nightly", "it's a fix", "nightly"]
    assert listed(bergy, "kind", "--label", "it's a fix") == ["write"]
    assert "at most 255 bytes" in bergy.fails(f"SET label = '{'x' * 256}'").stderr


def test_a_table_is_followed_through_its_renames(bergy):
    bergy.sql(create() + create(name="db.other") + appends([1]) + "ALTER TABLE db.t RENAME TO u")
    assert listed(bergy, "kind", "db.u") == ["rename", "write", "create"]
    assert listed(bergy, "kind", "db.other") == ["create"]


def test_since_takes_a_timestamp_or_an_age_and_a_page_says_that_there_is_more(bergy):
    bergy.sql(create() + "".join(f"ALTER TABLE db.t SET TBLPROPERTIES ('n' = '{n}');" for n in range(230)))
    let_days_pass(bergy, 1)
    then = moment()
    bergy.sql(appends([1]))
    assert listed(bergy, "kind", "--since", "2h") == listed(bergy, "kind", "--since", then) == ["write"]
    everything = listed(bergy, "operation_id", "--since", "2d")
    assert len(set(everything)) == len(everything) == 233
    assert listed(bergy, "operation_id") == everything[:50]
    page = bergy.run("history")
    assert "for older operations" in page.stdout + page.stderr


def test_another_engines_changes_are_recorded_and_undone(bergy):
    bergy.sql(create() + appends([1]))
    commit_as_another_engine(bergy, lambda content: content["properties"].update(owner="spark"))
    in_catalog(bergy, "UPDATE iceberg_tables SET table_name = 'u'")
    in_catalog(bergy, "DELETE FROM iceberg_tables")
    rows = bergy.rows("history", "--limit", 3)
    assert [(row["kind"], row["who"]) for row in rows] == [("drop", None), ("rename", None), ("properties", None)]
    for row in rows:
        bergy.run("undo", row["operation_id"])
    assert ids(bergy) == [1]
    assert "owner" not in metadata(bergy)["properties"]


def test_a_journal_of_a_later_version_is_refused(bergy):
    bergy.sql(create())
    in_catalog(bergy, "UPDATE bergy_journal_start SET version = 2")
    assert "upgrade bergy" in bergy.run("history", status=1).stderr


@pytest.mark.parametrize(
    "part", ["TABLE bergy_journal", "TABLE bergy_journal_start", "TRIGGER bergy_iceberg_tables_UPDATE"]
)
def test_a_journal_that_has_lost_a_part_starts_anew(bergy, part):
    bergy.sql(create())
    then = moment()
    bergy.sql(appends([1]))
    in_catalog(bergy, f"DROP {part}")
    assert listed(bergy, "kind") == ["write", "create"]
    bergy.sql(appends([2]))
    assert listed(bergy, "kind") == ["write", "write", "create"]
    bergy.run("rewind", then)
    assert ids(bergy) == []


def test_the_command_prints_two_lines_for_each_operation(bergy):
    bergy.sql(create() + "SET label = 'a job';" + appends([1, 2]))
    headline, description = bergy.run("history", "--limit", 1).stdout.splitlines()
    assert re.fullmatch(r"[0-9a-f]{12}  .* UTC  write  db.t  \+2 rows  by \S+  label 'a job'", headline)
    assert description == f"    INSERT INTO db.t VALUES (?, ?), ... -- append {snapshots(bergy)[0]}"


def test_reading_the_history_creates_nothing(bergy):
    assert bergy.rows("history") == bergy.sql("SHOW DROPPED TABLES") == []
    assert "choose another with --warehouse" in bergy.run("rewind", "2h", status=1).stderr
    assert not bergy.warehouse.exists()


def test_a_name_that_never_was_is_not_taken_for_a_quiet_table(bergy):
    bergy.sql(create(name="db.orders"))
    assert "did you mean db.orders" in bergy.run("history", "db.ordres", status=1).stderr


def metadata_files(bergy):
    return set((table_folder(bergy) / "metadata").glob("*.metadata.json"))


def short_log(bergy):
    bergy.sql(create({"write.metadata.previous-versions-max": 2}) + appends(*([n] for n in range(8))))


def test_maintain_keeps_the_history_of_the_retention_and_no_more(bergy):
    short_log(bergy)
    let_days_pass(bergy, 6)
    bergy.sql(appends([8], [9], [10], [11]))
    let_days_pass(bergy, 4)
    before = metadata_files(bergy)
    assert "trim_history" in [row["step"] for row in bergy.rows("maintain", "--dry-run")]
    assert metadata_files(bergy) == before
    bergy.run("maintain")
    assert sorted(int(path.name[:5]) for path in before & metadata_files(bergy)) == [8, 9, 10, 11, 12]
    assert listed(bergy, "kind", "db.t") == ["maintenance"] + ["write"] * 4
    assert bergy.value("SET as_of = '119h'; SELECT count(*) FROM db.t") == 8
    assert "reaches back only to" in bergy.fails("SET as_of = '11d'; FROM db.t").stderr
    assert "reaches back only to" in bergy.run("rewind", "11d", status=1).stderr
    assert bergy.rows("maintain") == []
    bergy.run("rewind", "119h")
    assert ids(bergy) == list(range(8))


def test_maintain_keeps_the_files_of_the_log_and_a_dropped_tables_last(bergy):
    short_log(bergy)
    early = min(metadata_files(bergy))
    bergy.sql(f"CALL system.register_table('db.trial', '{early}'); DROP TABLE db.trial")
    let_days_pass(bergy, 30)
    bergy.run("maintain")
    logged = {entry["metadata-file"] for entry in metadata(bergy)["metadata-log"]}
    assert {str(path) for path in metadata_files(bergy)} >= {*logged, str(early)}
    assert len(metadata_files(bergy)) < 8
    assert [row["name"] for row in bergy.sql("SHOW DROPPED TABLES")] == ["trial"]


def test_an_operation_of_which_a_part_was_trimmed_is_not_undone_in_part(bergy):
    bergy.sql(create({"history.expire.max-snapshot-age-ms": 30 * 86_400_000}) + create(name="db.u"))
    then = moment()
    bergy.sql(appends([1]) + appends([1], name="db.u"))
    rewind = operation(bergy, f"CALL system.rewind('{then}')")
    bergy.sql(appends([2], name="db.u"))
    let_days_pass(bergy, 10)
    bergy.run("maintain")
    assert "older than its table's retention" in bergy.run("undo", rewind, status=1).stderr


def test_orphan_removal_keeps_the_metadata_files_of_the_history(bergy):
    short_log(bergy)
    age(bergy.warehouse, 4)
    assert bergy.rows("remove-orphans", "db.t") == []
    age(bergy.warehouse, 6)
    assert len(bergy.rows("remove-orphans", "db.t")) == 6


def test_log_check_and_why_take_a_namespace_or_nothing(bergy):
    bergy.sql(create() + create(name="db.u") + appends([1]) + appends([1], name="db.u"))
    bergy.sql("CREATE NAMESPACE far; CREATE TABLE far.t AS SELECT 1 AS id")
    for command in ("log", "why"):
        assert [row["table"] for row in bergy.rows(command, "db")] == ["db.t", "db.u"]
        assert [row["table"] for row in bergy.rows(command)] == ["db.t", "db.u", "far.t"]
    assert bergy.rows("check") == []
    next(table_folder(bergy, "u").rglob("*.parquet")).unlink()
    damaged = bergy.run("--format", "json", "check", status=4)
    assert [row["table"] for row in json.loads(damaged.stdout)] == ["db.u"]
    assert "far.t is whole" in damaged.stderr


def test_log_shows_changes_of_the_columns_and_takes_since(bergy):
    bergy.sql(create() + appends([1]) + "ALTER TABLE db.t RENAME COLUMN v TO w")
    then = moment()
    bergy.sql(appends([2]) + "ALTER TABLE db.t DROP COLUMN w")
    [newest] = bergy.rows("log", "db.t", "--since", then)
    assert newest["notes"] == ["since then: drop column w", "before it: rename column v to w"]


@pytest.mark.parametrize(
    "sql",
    [
        "CALL system.rollback_to_snapshot('db.t', 'good')",
        "CALL system.rollback_to_snapshot('db.t', 'good', false)",
        "CALL system.rollback_to_snapshot('db.t', 'GOOD', expected_snapshot_id => 'main')",
        "CALL system.set_current_snapshot('db.t', 'good')",
        "CALL system.revert_snapshot('db.t', 'main')",
        "ALTER TABLE db.t REPLACE BRANCH main AS OF VERSION 'good'",
    ],
)
def test_a_ref_stands_for_its_snapshot(bergy, sql):
    bergy.sql(create() + appends([1]) + "ALTER TABLE db.t CREATE TAG good;" + appends([2]) + sql)
    assert ids(bergy) == [1]


def test_a_ref_that_is_not_there_is_named(bergy):
    bergy.sql(create() + appends([1]) + "ALTER TABLE db.t CREATE TAG good")
    assert "did you mean good" in bergy.run("rollback", "db.t", "godo", status=1).stderr
    assert bergy.rows("ancestors-of", "db.t", "--snapshot-id", "good")[0]["snapshot_id"] == snapshots(bergy)[0]


def test_who_and_until_narrow_the_list(bergy):
    bergy.sql("CREATE NAMESPACE n; CREATE TABLE n.t AS SELECT 1 AS id")
    bergy.sql("INSERT INTO n.t VALUES (2)")
    newest, *older = bergy.rows("history")
    assert bergy.rows("history", "--until", older[0]["at"]) == older
    assert bergy.rows("history", "--until", older[0]["at"], "--limit", 1) == older[:1]
    assert bergy.rows("history", "--who", newest["who"][1:].upper()) == [newest, *older]
    assert bergy.rows("history", "--who", "nobody at all") == []


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_an_update_is_counted_and_so_is_its_undo(bergy, mode):
    bergy.sql(f"""CREATE NAMESPACE n; CREATE TABLE n.t TBLPROPERTIES ('write.update.mode' = '{mode}') AS
        SELECT range AS id, 0 AS v FROM range(10); UPDATE n.t SET v = 1 WHERE id < 3""")
    [update] = bergy.rows("history", "--limit", 1)
    assert (update["rows_gained"], update["rows_lost"], update["rows_updated"]) == (0, 0, 3)
    assert bergy.rows("undo", "--dry-run")[0]["action"].endswith(": 3 rows updated")
    bergy.sql("DELETE FROM n.t WHERE id > 5")
    assert bergy.rows("undo", "--dry-run")[0]["action"].endswith(": +4 rows")


def test_a_reverted_write_is_marked_until_the_revert_is_reverted(bergy):
    bergy.sql("CREATE NAMESPACE n; CREATE TABLE n.t AS FROM range(10); DELETE FROM n.t WHERE range < 5")

    def mark():
        return next(row["reverted_by"] for row in bergy.rows("history") if row["description"].startswith("DELETE"))

    [done] = bergy.rows("revert", "n.t", "main")
    assert mark() == done["current_snapshot_id"]
    bergy.run("revert", "n.t", "main")
    assert mark() is None


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_a_name_that_was_dropped_hints_at_undrop(bergy, kind):
    bergy.sql(f"CREATE NAMESPACE s; CREATE {kind} s.gone AS SELECT 1 AS a; DROP {kind} s.gone")
    assert f"UNDROP {kind} brings it back" in bergy.fails("FROM s.gone").stderr
    assert "UNDROP" not in bergy.fails("FROM s.never").stderr


def test_the_status_of_an_empty_warehouse_does_not_pass_for_health(bergy):
    assert "has no tables; choose another" in bergy.run("status").stderr
