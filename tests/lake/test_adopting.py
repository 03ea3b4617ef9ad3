"""`bergy relocate` adopts a warehouse that was moved or copied."""

import re
import shutil

from lake.branching import OnCatalog, changing_nothing, ids_of
from lake.copying import ORPHANS, assert_whole, at, on_each_catalog, people, read_history, rows_query
from lake.decoding import traces
from server.running import Server
from support.inspection import files_under
from support.tables import COMPACT, EXPIRE, appends, create, files_in, metadata_file, moment, operation, snapshots

INSERT = "INSERT INTO db.t VALUES (8, 'new', 0);"


def move(bergy, name="moved"):
    return at(bergy, bergy.warehouse.rename(bergy.folder / name))


@on_each_catalog
def test_a_moved_warehouse_gives_the_hint_and_then_works(bergy, catalog):
    bergy = catalog(bergy)
    bergy.sql(people() + "ANALYZE db.t")
    before = read_history(bergy)
    moved = move(bergy)
    assert re.search(r"bergy --(warehouse|config) \S+ relocate", moved.fails(INSERT).stderr)
    files = files_in(moved.warehouse)
    assert moved.rows("relocate", "--dry-run") == [{"table": "db.t", "action": "adopt it"}]
    assert files_in(moved.warehouse) == files
    assert moved.rows("relocate") == [{"table": "db.t", "action": "adopt it"}]
    assert_whole(moved, before)
    assert moved.rows("relocate") == []
    moved.sql(INSERT + COMPACT + EXPIRE + ORPHANS)
    assert ids_of(moved, "db.t") == [[1, 3, 8, 9000]]
    assert traces(moved.warehouse / "db", str(bergy.warehouse)) == []
    assert not bergy.warehouse.exists()


@on_each_catalog
def test_adopting_a_copy_touches_nothing_of_the_original(bergy, catalog):
    bergy = catalog(bergy)
    bergy.env["BERGY_GRACE_PERIOD"] = "0s"
    bergy.sql(people("vectors") + "CREATE TABLE db.c CLONE db.t")
    files = {path: path.read_bytes() for path in bergy.warehouse.rglob("*") if path.is_file()}
    copied = at(bergy, shutil.copytree(bergy.warehouse, bergy.folder / "warehouse2"))
    copied.run("relocate")
    copied.sql(f"{INSERT} {COMPACT} {EXPIRE} {ORPHANS} DROP TABLE db.c PURGE; DROP TABLE db.t PURGE")
    assert {path: path.read_bytes() for path in bergy.warehouse.rglob("*") if path.is_file()} == files


def test_views_holds_dropped_tables_and_the_history_come_along(bergy):
    bergy.sql(f"""{create()} {appends([1])} CREATE VIEW db.v AS FROM db.t;
        {create(name="db.u")} {appends([11], name="db.u")} DROP TABLE db.u PURGE""")
    [held], then = snapshots(bergy), moment()
    bergy.sql("INSERT OVERWRITE db.t VALUES (2, 0); CALL system.expire_snapshots('db.t', now())")
    added = operation(bergy, appends([3]))
    moved = move(bergy)
    moved.run("relocate")
    moved = move(moved, "once more")
    moved.run("relocate")
    assert moved.value(f"SET as_of = '{then}'; SELECT id FROM db.t") == 1
    moved.sql(f"""CALL system.undo('{added}'); UNDROP TABLE db.u; CALL system.restore_snapshot('db.t', {held}, 'back');
        CREATE OR REPLACE VIEW db.v AS SELECT id + 100 AS id FROM db.t""")
    expected = {"db.v": [(102,)], "db.u": [(11, 0)], "db.t.tag_back": [(1, 0)]}
    assert_whole(moved, {rows_query(source): rows for source, rows in expected.items()})


def test_a_copy_that_lacks_a_file_is_adopted_once_it_has_it(bergy):
    bergy.sql(people())
    before = read_history(bergy)
    moved = move(bergy)
    manifest = min((moved.warehouse / "db/t/metadata").glob("snap-*.avro"))
    aside = manifest.rename(bergy.folder / "aside")
    assert "copy what is missing" in moved.run("relocate", status=1).stderr
    aside.rename(manifest)
    moved.run("relocate")
    assert_whole(moved, before)


@on_each_catalog
def test_a_killed_run_is_finished_by_the_next(bergy, stopper, catalog):
    bergy = catalog(bergy)
    bergy.sql(people() + "CREATE TABLE db.c CLONE db.t")
    before = read_history(bergy) | read_history(bergy, "db.c")
    moved = move(bergy)
    for _ in stopper.kills(moved, "relocate", count=3):
        moved.run("relocate")
        assert_whole(moved, before)
        moved.sql("ALTER TABLE db.t CREATE TAG x; ALTER TABLE db.c CREATE TAG x")


def test_a_client_of_the_server_is_told_what_to_do_instead(bergy):
    bergy.sql(create())
    with Server(bergy) as server, changing_nothing(bergy):
        assert "register_table" in OnCatalog(bergy.folder, uri=server.url).run("relocate", status=1).stderr


def test_a_copy_leaves_alone_the_folders_that_it_shares_with_the_original(bergy):
    bergy.env["BERGY_GRACE_PERIOD"] = "0s"
    outside = bergy.folder / "outside"
    bergy.sql(
        create({"write.data.path": outside / "rows"}) + appends([1]) + create(name="db.u") + appends([2], name="db.u")
    )
    (bergy.warehouse / "db/u").symlink_to((bergy.warehouse / "db/u").rename(outside / "u"))
    before = files_under(outside)
    copied = at(bergy, shutil.copytree(bergy.warehouse, bergy.folder / "copy", symlinks=True))
    copied.run("relocate", status=None)
    for table in ("db.t", "db.u"):
        copied.run("sql", "-c", f"DROP TABLE {table} PURGE; CALL system.maintain()", status=None)
    assert files_under(outside) == before


def test_a_table_that_was_registered_again_at_an_earlier_version_stays_whole(bergy):
    bergy.sql(create() + appends([1]))
    earlier = metadata_file(bergy)
    bergy.sql(f"{appends([5])} DROP TABLE db.t; CALL system.register_table('db.t', '{earlier}'); {appends([2])}")
    moved = move(bergy)
    moved.run("relocate")
    assert_whole(moved, {rows_query("db.t"): [(1, 0), (2, 0)]})
