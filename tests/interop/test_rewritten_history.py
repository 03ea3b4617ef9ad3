"""Other engines read and write a history of Spark's that bergy has erased rows from, or has relocated."""

import subprocess
from contextlib import ExitStack

import pytest

from interop import histories
from interop.histories import contents, erase, holding_planted, read_history, without_lineage, write_history
from interop.peers import PyIceberg, Spark
from server.running import Server


def require_history(warehouse, table, version, expected):
    assert read_history(Spark(warehouse).session, f"lake.{table}", version) == expected
    loaded = PyIceberg(warehouse).catalog().load_table(table)
    assert histories.read_history_by_pyiceberg(loaded) == without_lineage(expected)


@pytest.mark.parametrize("version", [2, 3])
def test_erased_history_reads_as_before_less_the_rows(bergy, spark, version):
    write_history(spark.session, "lake.db.t", version)
    spark.sql("CALL lake.system.compute_table_stats('db.t')")
    before = read_history(spark.session, "lake.db.t", version)
    histories.require_planted(contents(bergy.warehouse))

    erase(bergy, "db.t")
    assert holding_planted(contents(bergy.warehouse)) == []
    erased = histories.without_planted(before)
    require_history(bergy.warehouse, "db.t", version, erased)
    bergy.run("check", "--deep")

    spark.sql("INSERT INTO lake.db.t VALUES (8, 'flo', 'north')", "DELETE FROM lake.db.t WHERE id = 7")
    assert sorted(row["id"] for row in spark.read("db.t")) == [5, 8]
    if version == 3:
        used = {row[3] for rows in before.values() for row in rows}
        assert spark.sql("SELECT _row_id FROM lake.db.t WHERE id = 8")[0]["_row_id"] not in used


@pytest.mark.parametrize("version", [2, 3])
def test_relocated_warehouse_reads_as_before(bergy, spark, version):
    write_history(spark.session, "lake.db.t", version)
    before = read_history(spark.session, "lake.db.t", version)
    old, bergy.warehouse = bergy.warehouse, bergy.folder / "moved"
    old.rename(bergy.warehouse)
    bergy.run("relocate")
    require_history(bergy.warehouse, "db.t", version, before)

    Spark(bergy.warehouse).sql("UPDATE lake.db.t SET email = 'new' WHERE id = 5")
    assert bergy.value("SELECT email FROM db.t WHERE id = 5") == "new"
    bergy.run("check", "--deep")
    assert not old.exists()


@pytest.mark.parametrize("way", ["direct", "served"])
@pytest.mark.parametrize(("write", "version"), [("append", 3), ("update", 2), ("update", 3)])
def test_write_that_was_planned_before_an_erasure_fails_or_is_right(bergy, spark, way, write, version):
    session, done = spark.session, bergy.folder / "erased"
    command = bergy.command("erase", "db.t", "--where", histories.PLANTED, "--confirm")

    def erasing(_):
        """Spark's task calls this, so the write has been planned and has not been committed."""
        if not done.exists():
            subprocess.run(command, check=True, capture_output=True)
            done.touch()
        return "new"

    with ExitStack() as stack:
        if way == "served":
            session.conf.set("spark.sql.catalog.lake.type", "rest")
            session.conf.set("spark.sql.catalog.lake.uri", stack.enter_context(Server(bergy)).url)
            session.conf.unset("spark.sql.catalog.lake.warehouse")
        session.udf.register("erasing", erasing)
        session.sql("USE lake")
        histories.begin_history(session, "db.t", version)
        histories.require_failure_or_right_rows(bergy, session, "db.t", write, "erasing(id)")
    assert done.exists()
    erase(bergy, "db.t")  # a writer that failed may have left files since
    assert holding_planted(contents(bergy.warehouse)) == []
