"""What people do to a stream's table by hand, and how the stream and they get on."""

from support.folders import drop, drop_ids, ingest, row_count, running, until
from support.tables import ids


def test_a_run_without_the_key_still_upserts(bergy):
    bergy.sql("CREATE NAMESPACE IF NOT EXISTS db; CREATE TABLE db.t (id BIGINT, v STRING)")
    drop(bergy, "1.csv", "id,v\n1,a\n")
    ingest(bergy, "--key", "id")
    drop(bergy, "2.csv", "id,v\n1,b\n")
    ingest(bergy)
    drop(bergy, "3.csv", "id,v\n1,c\n")
    bergy.sql("COPY INTO db.t FROM 'in'")
    assert bergy.sql("FROM db.t") == [{"id": 1, "v": "c"}]

    bergy.sql("ALTER TABLE db.t UNSET TBLPROPERTIES ('bergy.stream-key')")
    drop(bergy, "4.csv", "id,v\n1,d\n")
    ingest(bergy)
    assert ids(bergy) == [1, 1]


def test_a_plain_undo_passes_over_a_running_stream(bergy):
    drop_ids(bergy, [1, 2])
    with running(bergy):
        until(lambda: row_count(bergy) == 2)
        bergy.sql("DELETE FROM db.t WHERE id = 1")
        drop_ids(bergy, [3])
        until(lambda: ids(bergy) == [2, 3])
        assert bergy.sql("CALL system.history()")[0]["kind"] == "stream"
        assert "DELETE FROM db.t" in bergy.run("undo").stderr
    assert ids(bergy) == [1, 2, 3]


def test_a_dry_run_says_what_afresh_would_remove(bergy):
    drop_ids(bergy, [1, 2])
    ingest(bergy)
    assert "would remove the 2 rows of db.t" in ingest(bergy, "--afresh", "--dry-run")
    assert "would remove" not in ingest(bergy, "--dry-run")
    assert ids(bergy) == [1, 2]


def test_a_copy_afresh_ends_the_alert_for_a_loss(bergy):
    drop_ids(bergy, range(10))
    ingest(bergy)
    bergy.sql("DELETE FROM db.t WHERE id < 5")
    assert "lost 5 of 10 rows" in bergy.run("status", status=4).stdout
    (bergy.folder / "in/3.csv").unlink()
    ingest(bergy, "--afresh")
    assert "still missing" not in bergy.run("status").stdout


def test_an_erasure_names_the_source(bergy):
    drop_ids(bergy, [1, 2])
    ingest(bergy)
    [done] = bergy.sql("CALL system.erase('db.t', 'id = 1', confirm => true)")
    assert "the source of its stream" in done["not_reached"]


def test_the_metrics_count_a_file_that_was_used_again(bergy):
    drop(bergy, "daily.csv", "id\n1\n")
    ingest(bergy)
    drop(bergy, "daily.csv", "id\n22\n")
    ingest(bergy, "--metrics-file", "metrics")
    assert 'changed_files_total{stream="files",into="db.t"} 1' in (bergy.folder / "metrics").read_text()


def test_a_stray_file_is_not_taken_for_new_columns(bergy):
    drop_ids(bergy, [1])
    ingest(bergy)
    drop(bergy, "README.txt", "Drop the exports here\n")
    assert "README.txt may be no data" in ingest(bergy, status=1)


def test_an_undo_knows_the_key_of_the_stream(bergy):
    bergy.sql("CREATE NAMESPACE IF NOT EXISTS db; CREATE TABLE db.t (id BIGINT, v STRING)")
    drop(bergy, "1.csv", "id,v\n1,old\n2,old\n")
    ingest(bergy, "--key", "id")
    bergy.sql("SET label = 'slip'; DELETE FROM db.t")
    drop(bergy, "2.csv", "id,v\n1,new\n")
    ingest(bergy)
    assert "in use again" in bergy.run("undo", "--label", "slip", status=3).stderr
    bergy.run("undo", "--label", "slip", "--on-conflict", "skip")
    assert bergy.sql("FROM db.t ORDER BY id") == [{"id": 1, "v": "new"}, {"id": 2, "v": "old"}]
