"""Erasing rows from a history of Spark's, in catalogs that can swap in a rewritten one and in one that cannot."""

import pytest

from interop import histories
from interop.histories import PLANTED, erase, holding_planted, read_history, without_planted, write_history
from real_servers import launch
from real_servers.lakes import KINDS, kinds
from real_servers.proxy import BEFORE, PASS


def files_of(lake):
    return {path: lake.files.read(path) for path in lake.files.under(lake.location())}


def in_postgres():
    tables = launch.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {name: repr(launch.execute(f'SELECT t::text FROM "{name}" t')).encode() for (name,) in tables}


@pytest.mark.parametrize(("kind", "version"), [("postgres", 3), ("hive2", 2), ("glue", 2)])
def test_history_is_kept_less_the_rows(open_lake, kind, version):
    lake = open_lake(kind)
    table = f"{lake.db}.t"
    spark = (lake.served() if kind == "postgres" else lake).spark()  # it has no driver for PostgreSQL
    write_history(spark, table, version)
    expected = without_planted(read_history(spark, table, version))
    histories.require_planted(files_of(lake))

    [done] = erase(lake, table)
    assert done["current_rows"] == 2
    assert ("old versions of objects" in (done["not_reached"] or "")) == (lake.store == "s3")
    assert holding_planted(files_of(lake) | (in_postgres() if kind == "postgres" else {})) == []
    assert read_history(spark, table, version) == expected
    loaded = lake.pyiceberg().load_table(table)
    assert histories.read_history_by_pyiceberg(loaded) == histories.without_lineage(expected)
    spark.sql("DELETE FROM t WHERE id = 7")
    assert lake.value("SELECT id FROM t") == 5
    lake.run("check", table, "--deep")


@kinds("rest")
@pytest.mark.parametrize("version", [2, 3])
def test_rest_is_refused_unless_the_history_is_given_up(lake, version):
    table, spark = f"{lake.db}.t", lake.spark()
    write_history(spark, table, version)
    before, files = without_planted(read_history(spark, table, version)), files_of(lake)
    assert "--give-up-history" in lake.run("erase", table, "--where", PLANTED, "--confirm", status=1).stderr
    assert files_of(lake) == files

    [done] = erase(lake, table, "--give-up-history")
    after, refs = read_history(spark, table, version), {"main", "audit", "side"}
    assert {ref: after[ref] for ref in refs} == {ref: before[ref] for ref in refs}
    assert (after.keys() & before.keys(), len(after)) == (refs, 2 * len(refs))
    assert "earlier metadata files" in done["not_reached"]
    left = holding_planted(files_of(lake))
    assert [path for path in left if not path.endswith(".metadata.json") or path == lake.metadata_location()] == []
    lake.run("check", table, "--deep")


@pytest.mark.parametrize("way", ["glue", "served"])
@pytest.mark.parametrize(("write", "version"), [("append", 2), ("update", 2), ("update", 3)])
def test_commit_that_is_on_its_way_during_an_erasure_fails_or_is_right(open_lake, way, write, version):
    lake = open_lake("sqlite" if way == "served" else way)
    client, proxy = (lake.served() if way == "served" else lake).behind_proxy()
    table, spark, erased = f"{lake.db}.t", client.spark(), []
    histories.begin_history(spark, table, version)
    proxy.inject(KINDS[client.kind].commit, BEFORE, PASS, meanwhile=lambda: erased.extend(erase(lake, table)))
    histories.require_failure_or_right_rows(lake, spark, table, write)
    assert [done["current_rows"] for done in erased] == [2]
    assert holding_planted(files_of(lake)) == []
