"""The commands on a table that repeated short runs have thinned. The library's side is in upkeep/."""

from datetime import UTC, datetime

from support.folders import drop, drop_ids, ingest
from support.tables import edit_metadata, offered_undo

SMALL_WINDOW = "TBLPROPERTIES ('bergy.upkeep.keep-commits' = '4', 'bergy.upkeep.grace-period-ms' = '0')"


def load(bergy, numbers):
    for number in numbers:
        drop_ids(bergy, [number])
        assert "warning" not in ingest(bergy)


def ids(bergy, setting=""):
    return [row["id"] for row in bergy.sql(f"{setting} SELECT id FROM db.t ORDER BY id")]


def test_commands_work_across_the_gaps(bergy):
    bergy.sql(f"CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT) {SMALL_WINDOW}")
    load(bergy, range(6))
    bergy.sql("DELETE FROM db.t WHERE id < 3")
    [bad] = bergy.rows("history", "--limit", "1")
    load(bergy, range(6, 10))
    then = datetime.now(UTC).isoformat()
    load(bergy, range(10, 24))
    assert bergy.value("SELECT count(*) FROM db.t.snapshots") <= 11

    assert "lost 3 of 6 rows" in bergy.run("status", status=4).stdout
    assert "upkeep" in {row["kind"] for row in bergy.rows("history")}
    assert bergy.rows("check", "db.t", "--deep") == []
    assert len(bergy.rows("diff", "db.t", "bergy-thinned")) == 18
    blamed = {row["id"]: row["_commit_snapshot_id"] for row in bergy.rows("blame", "db.t")}
    assert blamed[23]
    assert blamed[8] is None
    assert "no branch" not in bergy.run("why", "db.t").stdout
    past = bergy.run("sql", "-c", f"SET as_of = '{then}'; SELECT 1 FROM db.t")
    assert "newest kept state" in past.stderr
    assert ids(bergy, f"SET as_of = '{then}';") == [3, 4, 5]

    bergy.run("maintain")
    bergy.run("undo", bad["operation_id"])
    assert ids(bergy) == list(range(24))
    bergy.run("status")
    assert "newest kept state" in bergy.run("rewind", "db", then).stdout
    assert ids(bergy) == [3, 4, 5]
    ingest(bergy)
    assert ids(bergy) == list(range(3, 24))


def test_the_rows_that_afresh_replaced_can_be_had_back(bergy):
    bergy.sql(f"CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT) {SMALL_WINDOW}")
    load(bergy, range(3))
    for path in (bergy.folder / "in").iterdir():
        path.unlink()
    afresh = offered_undo(ingest(bergy, "--afresh"))
    load(bergy, range(3, 14))
    assert bergy.value("SELECT count(*) FROM db.t.snapshots") <= 10
    bergy.run("undo", afresh)
    assert ids(bergy) == list(range(14))


def test_a_copy_between_the_commits_of_another_stream_can_be_undone(bergy):
    def rename_stream(table):
        for snapshot in table["snapshots"]:
            if snapshot["summary"].get("added-records") == "2":
                snapshot["summary"]["bergy.stream"] = "other"

    bergy.sql(f"CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT) {SMALL_WINDOW}")
    load(bergy, range(3))
    drop_ids(bergy, [100, 101])
    copied = offered_undo(ingest(bergy))
    edit_metadata(bergy, rename_stream)
    load(bergy, range(3, 14))
    assert bergy.value("SELECT count(*) FROM db.t.snapshots") <= 11
    bergy.run("undo", copied)
    assert ids(bergy) == list(range(14))


def test_the_table_of_rejects_is_looked_after_too(bergy):
    bergy.sql("CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT)")
    for number in range(18):
        drop(bergy, f"{number}.csv", "id\n1\nnone\n")
        ingest(bergy, "--rejects", "db.bad")
        if number == 0:
            bergy.sql(f"ALTER TABLE db.bad SET {SMALL_WINDOW}")
    assert bergy.value("SELECT count(*) FROM db.bad") == 18
    assert bergy.value("SELECT count(*) FROM db.bad.files") <= 3
    assert bergy.value("SELECT count(*) FROM db.bad.snapshots") <= 9


def test_a_wrong_setting_is_refused(bergy):
    bergy.sql("CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT)")
    refusal = bergy.fails("ALTER TABLE db.t SET TBLPROPERTIES ('bergy.upkeep.keep-commits' = '0')")
    assert "bergy.upkeep.keep-commits" in refusal.stderr
