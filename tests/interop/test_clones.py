"""A source and its clone under other engines' maintenance."""

import pytest

from interop.histories import REWRITE_ALL
from interop.peers import PyIceberg, Spark, assert_read_by, local
from scenarios.run import Refused
from support.tables import MODES, age, appends, column, create, ids

CHECK_FAILED = 4
EXPIRE = "CALL lake.system.expire_snapshots('{}', TIMESTAMP '2999-01-01')"
REMOVE_ORPHANS = "CALL lake.system.remove_orphan_files('{}')"


def make_clone(bergy, mode, files):
    bergy.sql(create(MODES[mode]) + appends([1, 2, 3], [4, 5]) + "DELETE FROM db.t WHERE id = 2")
    bergy.run("clone", "db.c", "db.t", "--files", files)


def require_whole(bergy, expected):
    for table, numbers in expected.items():
        assert ids(bergy, table) == numbers
        assert_read_by([Spark, PyIceberg], bergy.warehouse, table, [{"id": n, "v": 0} for n in numbers])
    bergy.run("check", "--deep")


def compact(spark, table):
    [done] = spark.sql(f"CALL lake.system.rewrite_data_files('{table}', {REWRITE_ALL})")
    assert done["rewritten_data_files_count"] == 3


def clean(bergy, spark, table):
    [expired] = spark.sql(EXPIRE.format(table))
    assert expired["deleted_data_files_count"] > 0
    stray = bergy.warehouse / table.replace(".", "/") / "data/stray.parquet"
    stray.write_text("stray")
    age(bergy.warehouse)
    spark.sql(REMOVE_ORPHANS.format(table))
    assert not stray.exists()


@pytest.mark.parametrize(
    ("mode", "files"), [("position-deletes", "share"), ("vectors", "share"), ("position-deletes", "link")]
)
def test_spark_compacts_expires_and_removes_the_orphans_of_both(bergy, spark, mode, files):
    make_clone(bergy, mode, files)
    spark.sql("INSERT INTO lake.db.t VALUES (6, 0)", "INSERT INTO lake.db.c VALUES (7, 0)")
    expected = {"db.t": [1, 3, 4, 5, 6], "db.c": [1, 3, 4, 5, 7]}
    compact(spark, "db.t")
    clean(bergy, spark, "db.t")
    require_whole(bergy, expected)

    compact(spark, "db.c")
    if files == "share":
        for cleaning in (EXPIRE, REMOVE_ORPHANS):
            with pytest.raises(Refused, match="GC is disabled"):
                spark.sql(cleaning.format("db.c"))
        bergy.run("detach-clone", "db.c")
    clean(bergy, spark, "db.c")
    require_whole(bergy, expected)


@pytest.mark.parametrize(("purged", "other"), [("db.t", "db.c"), ("db.c", "db.t")])
def test_check_reports_the_shared_files_that_pyiceberg_has_purged(bergy, purged, other):
    make_clone(bergy, "position-deletes", "share")
    shared = set(map(local, column(bergy, "SELECT file_path FROM db.c.files")))
    PyIceberg(bergy.warehouse).catalog().purge_table(purged)
    assert not any(path.exists() for path in shared)
    said = bergy.run("--format", "csv", "check", other, status=CHECK_FAILED).stdout
    assert [path for path in shared if path.name not in said] == []


@pytest.mark.parametrize("files", ["copy", "link"])
def test_a_clone_with_its_own_files_outlives_pyicebergs_purge(bergy, files):
    make_clone(bergy, "position-deletes", files)
    PyIceberg(bergy.warehouse).catalog().purge_table("db.t")
    assert ids(bergy, "db.c") == [1, 3, 4, 5]
    bergy.run("check", "--deep")
