"""A lake of Spark's on MinIO and PostgreSQL is backed up to another MinIO, and then destroyed."""

from contextlib import ExitStack

import pytest

from interop.histories import read_history, write_history
from real_servers import launch
from real_servers.lakes import Lake, store_settings
from real_servers.launch import BUCKET, PORTS, Launch, Servers
from scenarios.run import Spark

VERSIONS = [2, 3]
STORE = [f"--store-options={key}={value}" for key, value in store_settings("s3", PORTS["s3"]).items()]


class Backup:
    def __init__(self, lake):
        """Has Spark write a table of each version, and backs up after each."""
        self.db, self.place, self.histories = lake.db, f"s3://{BUCKET}/backup_of_{lake.db}", {}
        spark = lake.served().spark()  # it has no driver for PostgreSQL
        for version in VERSIONS:
            write_history(spark, f"lake.{lake.db}.v{version}", version)
            self.histories[version] = read_history(spark, f"lake.{lake.db}.v{version}", version)
            lake.run("backup", "create", self.place, *STORE)

    def require_in(self, spark, db):
        for version, history in self.histories.items():
            table = f"lake.{db}.v{version}"
            assert read_history(spark, table, version) == history
            spark.sql(f"DELETE FROM {table} WHERE id = 7")
            assert sorted(row.id for row in spark.table(table).collect()) == [2, 5, 6]


@pytest.fixture(scope="module")
def backup(servers, tmp_path_factory):
    with ExitStack() as stack:
        lake = Lake(servers, tmp_path_factory.mktemp("doomed"), "postgres")
        doomed = stack.enter_context(Servers())
        for kind in ("s3", "postgres"):
            launch.RECIPES[kind](Launch(kind, doomed, f"{kind}-doomed"))
            lake.ports[kind] = PORTS[f"{kind}-doomed"]
        made = Backup(stack.enter_context(lake))
    assert not any([doomed.folder.exists(), *(launch.listens(PORTS[f"{kind}-doomed"]) for kind in ("s3", "postgres"))])
    return made


def test_restoring_to_a_local_folder(backup, bergy):
    bergy.run("backup", "verify", backup.place, *STORE)
    bergy.run("backup", "restore", backup.place, *STORE)
    bergy.run("check", "--deep")
    backup.require_in(Spark(bergy.warehouse).session, backup.db)  # which has no way to S3


@pytest.mark.parametrize("kind", ["rest", "hive2"])
def test_restoring_into_another_catalog(backup, open_lake, kind):
    lake = open_lake(kind)
    for table in (f"v{version}" for version in VERSIONS):
        lake.run("backup", "restore", backup.place, f"{backup.db}.{table}", "--new-name", f"{lake.db}.{table}", *STORE)
    lake.run("check", lake.db, "--deep")
    backup.require_in(lake.spark(), lake.db)
