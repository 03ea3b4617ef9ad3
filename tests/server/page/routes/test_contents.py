"""Files, rows, diffs, a row's history, and health."""

import os

from server.page.api import paste
from server.page.stories import AWKWARD, accident, edit_metadata, keyed, literal, quoted, ref


def changes(diff):
    return sorted((change["type"], *change["cells"]) for change in diff["changes"])


def test_cells_are_exact_text(bergy, serve):
    bergy.sql(
        """CREATE NAMESPACE shop;
        CREATE TABLE shop.orders (n BIGINT, d DECIMAL(38, 2), f DOUBLE, s STRING, b BINARY, l ARRAY<INT>, v VARIANT)
          TBLPROPERTIES ('format-version' = '3');
        INSERT INTO shop.orders VALUES
          (9223372036854775807, 123456789012345678901234567890.10, 'NaN', repeat('é', 600), 'a', [1, NULL], 7::VARIANT),
          (NULL, NULL, NULL, 'NULL', NULL, NULL, NULL)"""
    )
    sample = serve().ask("rows", snapshot=ref(bergy))
    assert sample["rows"] == [
        ["9223372036854775807", "123456789012345678901234567890.10", "NaN", "é" * 500 + "…", "61", "[1, NULL]", "7"],
        [None, None, None, "NULL", None, None, None],
    ]
    assert sample["is_all"]


def test_a_sample_has_the_snapshots_own_columns_and_no_deleted_row(bergy, serve):
    story = accident(bergy, clauses="TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')")
    bergy.sql("ALTER TABLE shop.orders DROP COLUMN amount")
    api = serve()
    sample = api.ask("rows", snapshot=story.bad)
    assert [column["name"] for column in sample["columns"]] == ["id", "region", "amount"]
    assert sorted(row[0] for row in sample["rows"]) == ["2", "3", "4", "7", "8", "9"]
    [warning] = api.ask("diff", to=story.bad)["warnings"]
    assert warning.endswith("neither compared nor copied: amount")


def test_files_come_in_pages_and_a_sample_is_bounded(bergy, serve):
    bergy.sql(
        """CREATE NAMESPACE shop; CREATE TABLE shop.orders (id BIGINT) PARTITIONED BY (id);
        INSERT INTO shop.orders FROM range(130); DELETE FROM shop.orders WHERE id = 7"""
    )
    api, head = serve(), ref(bergy)
    pages = [api.ask("files", snapshot=head, offset=offset) for offset in (0, 100, 200)]
    assert [(page["total"], len(page["files"])) for page in pages] == [(129, 100), (129, 29), (129, 0)]
    assert {file["partition"] for page in pages for file in page["files"]} == {f"id={i}" for i in range(130) if i != 7}
    [removed] = api.ask("files", snapshot=head, changed="true")["files"]
    assert (removed["partition"], removed["live"]) == ("id=7", False)
    sample = api.ask("rows", snapshot=head)
    assert (len(sample["rows"]), sample["is_all"]) == (100, False)


def test_a_diff_of_one_commit_or_of_two_snapshots(bergy, serve):
    story = accident(bergy, clauses="PARTITIONED BY (region)")
    api = serve()
    deleted = [("DELETE", str(i), "south", f"{i * 1.5:.2f}") for i in (0, 1, 5, 6)]
    assert changes(api.ask("diff", to=story.bad)) == deleted
    assert api.ask("diff", to=story.first)["inserted"] == 5
    span = {"from": story.good, "to": story.later}
    diff = api.ask("diff", **span)
    assert changes(diff) == [*deleted, ("INSERT", "10", "west", "99.00")]
    assert "(5 rows)" in paste(bergy, diff["command"])
    assert api.ask("diff-by-partition", **span)["partitions"] == [
        {"partition": "region=south", "inserted": 0, "deleted": 4, "updated": 0},
        {"partition": "region=west", "inserted": 1, "deleted": 0, "updated": 0},
    ]


def test_a_diff_counts_all_and_shows_some_of_each_kind(bergy, serve):
    story = accident(bergy)
    bergy.sql(
        """INSERT INTO shop.orders SELECT i, 'east', 0 FROM range(100, 5100) AS r(i);
        UPDATE shop.orders SET amount = 1 WHERE id = 2; DELETE FROM shop.orders WHERE id = 3"""
    )
    diff = serve().ask("diff", to=ref(bergy), key="id", **{"from": story.later})
    assert (diff["inserted"], diff["deleted"], diff["updated"]) == (5000, 1, 1)
    assert len(diff["changes"]) == 103
    assert [change for change in changes(diff) if change[0] != "INSERT"] == [
        ("DELETE", "3", "north", "4.50"),
        ("UPDATE_AFTER", "2", "north", "1.00"),
        ("UPDATE_BEFORE", "2", "north", "3.00"),
    ]


def test_a_large_diff_says_what_it_would_read_and_waits(bergy, serve):
    bergy.sql(
        """CREATE NAMESPACE shop;
        CREATE TABLE shop.orders (text STRING) TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed');
        INSERT INTO shop.orders SELECT i || repeat('x', 100000) FROM range(2700) AS r(i)"""
    )
    api, head = serve(), ref(bergy)
    cost = api.ask("diff", to=head)
    assert cost["large"]
    assert cost["bytes"] == bergy.value("SELECT sum(file_size_in_bytes) FROM shop.orders.files")
    assert "changes" not in cost
    assert api.ask("diff", to=head, large="true")["inserted"] == 2700


def test_a_commit_whose_parent_has_expired_is_not_guessed_at(bergy, serve):
    story = accident(bergy)
    bergy.run("expire", "shop.orders", "--snapshot-ids", story.good)
    assert "its parent has expired" in serve().ask("diff", to=story.bad, status=404)["message"]


def test_health_agrees_with_the_metadata_tables(bergy, serve):
    story = accident(bergy, clauses="TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')")

    def replace_the_first_long_ago(metadata):
        for entry in metadata["snapshots"][:2] + metadata["snapshot-log"][:2]:
            entry["timestamp-ms"] = 0

    edit_metadata(bergy, "shop.orders", replace_the_first_long_ago)
    api = serve()
    health = api.ask("file-sizes")
    totals = "SELECT count(*) AS files, sum(record_count) AS records, sum(file_size_in_bytes) AS bytes FROM "
    assert [health["data"]] == bergy.sql(totals + "shop.orders.data_files")
    assert [health["position_deletes"]] == bergy.sql(totals + "shop.orders.delete_files")
    assert health["by_size"] == [3, 0, 0, 0, 0, 0, 0]
    assert api.snapshots()[story.first]["kept_because"] == []
    status = api.ask("status")
    assert "expire_snapshots" in [due["step"] for due in status["due"]]
    planned = bergy.rows("maintain", "shop.orders", "--dry-run")
    assert status["due"] == [{"step": row["step"], "reason": row["reason"]} for row in planned]
    assert "expire_snapshots" in paste(bergy, status["maintain_command"])
    assert ref(bergy) == story.later
    assert status["storage"] == bergy.rows("why", "shop.orders", "--storage")


def test_orphans_are_an_alert_with_their_command(bergy, serve):
    bergy.sql("CREATE NAMESPACE shop; CREATE TABLE shop.orders AS SELECT 1 AS id")
    stray = bergy.warehouse / "shop/orders/data/stray.parquet"
    stray.write_bytes(bytes(5_000_000))
    os.utime(stray, (0, 0))
    [alert] = serve().ask("status")["alerts"]
    assert alert["kind"] == "orphans"
    assert f"bergy --warehouse {bergy.warehouse} remove-orphan-files shop.orders" in alert["command"]


def test_a_row_leads_to_its_history(bergy, serve):
    bad = keyed(bergy)
    history = serve().ask("row-history", {"key": {"id": "1"}})
    assert [(row[1], row[-1]) for row in history["rows"]] == [
        ("good", "INSERT"),
        ("good", "UPDATE_BEFORE"),
        ("bad", "UPDATE_AFTER"),
        ("bad", "UPDATE_BEFORE"),
        ("later", "UPDATE_AFTER"),
    ]
    assert (history["rows"][2][2], history["rows"][4][-3]) == (bad, "by-hand")


def test_a_rows_key_is_never_sql(bergy, serve):
    name = 'a "$1" ? b'
    bergy.sql(
        f"""CREATE NAMESPACE shop; CREATE TABLE shop.orders ({quoted(name)} STRING, day DATE);
        INSERT INTO shop.orders VALUES ({literal(AWKWARD)}, '2026-01-02'), (NULL, '2026-01-03'), ('x', NULL)"""
    )
    api = serve()
    for key, found in [
        ({name: AWKWARD, "day": "2026-01-02"}, [[AWKWARD, "2026-01-02"]]),
        ({name: None}, [[None, "2026-01-03"]]),
        ({name: "x' OR true --"}, []),
    ]:
        assert [row[:2] for row in api.ask("row-history", {"key": key})["rows"]] == found
