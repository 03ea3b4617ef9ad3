"""Other engines read a table that a stream has thinned, and their expiry takes no live file from it."""

import pytest

from interop.peers import READERS, Spark, assert_read_by, java
from support.folders import drop_ids, ingest

LOADS = 40
ROWS = [{"id": n} for n in range(-2000, LOADS)]


@pytest.fixture
def thinned(bergy):
    """The first two files are too large to be merged, so they stay live while their commits lie beyond a gap."""
    bergy.sql(
        """CREATE TABLE db.t (id BIGINT) TBLPROPERTIES ('bergy.upkeep.keep-commits' = '4',
            'bergy.upkeep.grace-period-ms' = '0', 'commit.manifest.min-count-to-merge' = '2');
        INSERT INTO db.t FROM range(-2000, -1000); INSERT INTO db.t FROM range(-1000, 0)"""
    )
    for number in range(LOADS):
        drop_ids(bergy, [number])
        ingest(bergy)
    assert bergy.value("SELECT count(*) FROM db.t.snapshots") < 15


@pytest.mark.usefixtures("thinned")
def test_engines_read_it_before_and_after_sparks_expiry(bergy, spark):
    assert_read_by(READERS, bergy.warehouse, "db.t", ROWS)
    spark.sql("CALL lake.system.expire_snapshots('db.t', TIMESTAMP '2999-01-01 00:00:00')")
    assert bergy.rows("check", "db.t", "--deep") == []
    assert_read_by([Spark], bergy.warehouse, "db.t", ROWS)


@pytest.mark.usefixtures("thinned")
@pytest.mark.parametrize("jars", ["OLD_ICEBERG_JARS", "ICEBERG_JARS"])
def test_javas_expiry_keeps_the_files_of_commits_beyond_a_gap(bergy, jars):
    java(bergy.warehouse, "db.t", program="JavaExpiry.java", jars=jars)
    assert bergy.rows("check", "db.t", "--deep") == []
    assert bergy.sql("SELECT id FROM db.t ORDER BY id") == ROWS
