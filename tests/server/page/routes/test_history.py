"""A table's history, its losses, and the counts that the chart draws."""

import re
from pathlib import Path

import pytest

from server.page.stories import accident, edit_metadata, long_history, ref, upserted

MERGE_ON_READ = "TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'format-version' = '{}')"


def marks(api):
    return [(loss["before"], loss["after"], loss["missing"]) for loss in api.ask("history")["losses"]]


def counts(api):
    return [snapshot["rows"] for snapshot in reversed(api.snapshots().values())]


@pytest.mark.parametrize("clauses", ["", MERGE_ON_READ.format(2), MERGE_ON_READ.format(3)])
def test_a_bad_delete_stands_out_however_it_was_written(bergy, serve, clauses):
    story = accident(bergy, clauses=clauses)
    api = serve()
    snapshots = api.snapshots()
    assert list(snapshots) == list(reversed(story))
    assert [snapshots[name]["rows"] for name in story] == [5, 10, 6, 7]
    assert not snapshots[story.later]["estimated"]
    loss = {"id": story.bad, "previous": story.good, "time": snapshots[story.bad]["time"]}
    assert api.ask("history")["losses"] == [loss | {"before": 10, "after": 6, "missing": 4}]


def test_a_replace_is_a_loss(bergy, serve):
    bergy.sql(
        """CREATE NAMESPACE shop; CREATE TABLE shop.orders AS FROM range(500);
        CREATE OR REPLACE TABLE shop.orders AS FROM range(100)"""
    )
    assert marks(serve()) == [(500, 100, 400)]


def test_upserts_and_their_maintenance_are_no_loss_but_a_delete_after_them_is(bergy, serve):
    upserted(bergy)
    api = serve()
    bergy.run("convert-equality-deletes", "shop.orders")
    bergy.run("compact", "shop.orders", "--options", "rewrite-all=true")
    assert (marks(api), set(counts(api))) == ([], {100})
    bergy.sql("DELETE FROM shop.orders WHERE id >= 10")
    assert marks(api) == [(100, 10, 90)]


def test_a_reload_in_one_transaction_is_no_loss(bergy, serve):
    bergy.sql(
        """CREATE NAMESPACE shop; CREATE TABLE shop.orders AS FROM range(100);
        BEGIN; DELETE FROM shop.orders; INSERT INTO shop.orders FROM range(100); COMMIT"""
    )
    assert marks(serve()) == []


def test_a_loss_stays_and_says_how_many_rows_are_missing(bergy, serve):
    bergy.sql("CREATE NAMESPACE shop; CREATE TABLE shop.orders AS FROM range(1000) AS r(id)")
    parent = ref(bergy)
    bergy.sql("DELETE FROM shop.orders WHERE id >= 100")
    bad, api = ref(bergy), serve()
    bergy.run("revert", "shop.orders", bad, "--where", "id = 100")
    bergy.sql("DELETE FROM shop.orders WHERE id < 11")
    assert marks(api) == [(101, 90, 11), (1000, 100, 899)]
    bergy.run("expire", "shop.orders", "--snapshot-ids", parent)
    [alert] = [alert for alert in api.alerts() if alert["snapshot"] == bad]
    assert "899 still missing" in alert["text"]


def test_a_damaged_table_shows_its_history_and_the_command_that_checks_it(bergy, serve):
    story = accident(bergy, clauses=MERGE_ON_READ.format(2))
    for manifest in (bergy.warehouse / "shop/orders/metadata").glob("*.avro"):
        manifest.unlink()
    api = serve()
    assert list(api.snapshots()) == list(reversed(story))
    for alerts in (api.alerts(), api.ask("status")["alerts"]):
        assert (alerts[0]["kind"], alerts[0]["words"]) == ("unreadable", ["check", "shop.orders"])


def test_deletes_that_outlive_a_compaction_are_no_loss(bergy, serve):
    accident(bergy, clauses=MERGE_ON_READ.format(2))
    bergy.run("compact", "shop.orders", "--options", "rewrite-all=true")

    def leave_deletes_behind(metadata):  # as Spark's compaction does
        metadata["snapshots"][-1]["summary"] |= {"total-position-deletes": "4", "total-delete-files": "2"}

    edit_metadata(bergy, "shop.orders", leave_deletes_behind)
    api = serve()
    assert (counts(api)[-1], marks(api)) == (7, [(10, 6, 4)])


def test_a_loss_is_an_alert_only_while_it_stands(bergy, serve):
    story = accident(bergy)
    api = serve()
    bergy.run("revert", "shop.orders", story.bad)
    revert = ref(bergy)
    assert api.alerts() == []
    assert api.snapshots()[revert]["reverts"] == story.bad
    bergy.run("revert", "shop.orders", revert)
    assert [alert["snapshot"] for alert in api.alerts()] == [story.bad]
    bergy.run("rollback", "shop.orders", story.good)
    assert api.alerts() == []
    assert api.snapshots()[story.bad]["status"] == "abandoned"


def test_a_snapshot_without_a_summary_is_counted(bergy, serve):
    story = accident(bergy, clauses="TBLPROPERTIES ('format-version' = '1')")
    edit_metadata(bergy, "shop.orders", lambda metadata: metadata["snapshots"][1].pop("summary"))
    snapshots = serve().snapshots()
    assert [snapshots[name].get("rows") for name in story] == [5, 10, 6, 7]


def test_what_keeps_each_snapshot_is_what_the_command_says(bergy, serve):
    story = accident(bergy)
    bergy.sql(f"ALTER TABLE shop.orders CREATE TAG good AS OF VERSION {story.good} RETAIN 30 DAYS")
    api = serve()
    snapshots = api.snapshots()
    for row in bergy.rows("why", "shop.orders"):
        assert "; ".join(snapshots[str(row["snapshot_id"])]["kept_because"]) == row["kept_because"]
    month_on = snapshots[story.good]["time"] + 30 * 86_400_000
    assert snapshots[story.good]["expires"] == month_on
    assert "expires" not in snapshots[story.later]
    assert {"name": "good", "type": "tag", "id": story.good, "expires": month_on} in api.ask("history")["refs"]


def test_the_version_changes_with_every_commit(bergy, serve):
    accident(bergy)
    api = serve()
    before = api.ask("history")["version"]
    assert api.ask("version") == {"version": before}
    bergy.sql("ALTER TABLE shop.orders SET TBLPROPERTIES ('owner' = 'night shift')")
    after = api.ask("history")
    assert after["version"] == api.ask("version")["version"] != before
    assert after["layout"]["properties"]["owner"] == "night shift"


def test_ten_thousand_snapshots_come_with_exact_ids(bergy, serve):
    ids = long_history(bergy, "shop.orders", 10_000, bad=7000)
    history = serve().ask("history")
    assert [snapshot["id"] for snapshot in history["snapshots"]] == ids[::-1]
    assert history["snapshots"][0]["parent"] == "9223372036854775806"
    assert [loss["id"] for loss in history["losses"]] == [ids[7000]]


def test_a_quiet_history_and_a_rollback_load_neither_arrow_nor_duckdb(bergy, serve):
    bergy.sql("CREATE NAMESPACE shop; CREATE TABLE shop.orders AS SELECT 1 AS id")
    good = ref(bergy)
    bergy.sql("INSERT INTO shop.orders VALUES (2)")
    api = serve()
    loaded = Path(f"/proc/{api.server.process.pid}/maps")
    api.ask("history")
    api.act(action="rollback", snapshot=good)
    assert not re.findall("libarrow|libduckdb", loaded.read_text())
    api.ask("rows", snapshot=good)
    assert "libarrow" in loaded.read_text()
