"""A clone shares its source's files, and each of the two survives what is done to the other."""

import shutil

import pytest

from lake.branching import OnCatalog, changing_nothing, ids_of
from lake.copying import (
    ORPHANS,
    assert_whole,
    of_table,
    on_each_catalog,
    people,
    read_history,
    rows_query,
    table_metadata,
)
from lake.decoding import traces
from server.running import Server
from support.tables import (
    COMPACT,
    EXPIRE,
    age,
    appends,
    create,
    data_files,
    edit_metadata,
    files_in,
    in_each_mode,
    let_days_pass,
    metadata,
    moment,
    operation,
    results,
    upsert,
)

SOURCE = create() + appends([1, 2])
CLONE = "CREATE TABLE db.c CLONE db.t;"
CLEAR_OUT = "INSERT OVERWRITE db.t VALUES (7, 0);" + EXPIRE + ORPHANS
ROWS = {rows_query("db.c"): [(1, 0), (2, 0)]}


def pins(bergy, name="t"):
    return {ref: entry for ref, entry in metadata(bergy, name)["refs"].items() if ref.startswith("bergy-pin-")}


@in_each_mode
def test_a_clone_copies_no_data_file_and_keeps_partitioning_order_and_deletes(bergy, mode):
    bergy.sql(f"""{create(mode, "id BIGINT NOT NULL, v BIGINT NOT NULL", by="v")}
        ALTER TABLE db.t SET IDENTIFIER FIELDS id, v; ALTER TABLE db.t WRITE ORDERED BY id DESC;
        INSERT INTO db.t VALUES (1, 0), (2, 0), (3, 0), (4, 1); DELETE FROM db.t WHERE id = 2""")
    upsert(bergy, (3, 0), (5, 1))
    files = data_files(bergy)
    queries = [rows_query(name, mode["format-version"]) for name in ("db.t", "db.c")]
    source, clone = results(bergy, CLONE + "".join(queries))[-2:]
    assert (clone, [row[0] for row in clone]) == (source, [1, 3, 4, 5])
    assert data_files(bergy) == files
    for key in ("partition-specs", "default-spec-id", "sort-orders", "default-sort-order-id", "schemas"):
        assert metadata(bergy, "c")[key] == metadata(bergy)[key]
    assert traces(bergy.warehouse / "db/c", "db/t/metadata") == []


@on_each_catalog
def test_each_survives_the_expiry_the_orphan_removal_and_the_purge_of_the_other(bergy, catalog):
    bergy = catalog(bergy)
    bergy.env["BERGY_GRACE_PERIOD"] = "0s"
    bergy.sql(f"{SOURCE} {CLONE} CREATE TABLE db.d CLONE db.t; CREATE TABLE db.e CLONE db.t")
    age(bergy.warehouse / "db")
    bergy.sql(of_table(COMPACT + CLEAR_OUT, "db.d") + "DROP TABLE db.e PURGE")
    assert ids_of(bergy, "db.t", "db.d") == [[1, 2], [7]]
    bergy.sql(CLEAR_OUT)
    assert_whole(bergy, ROWS | {rows_query("db.t"): [(7, 0)]})
    bergy.sql("DROP TABLE db.t PURGE; CALL system.maintain()")
    bergy.run("free-space", "db.t", "--purged", status=None)
    assert_whole(bergy, ROWS)


def test_other_engines_are_held_off_by_a_tag_that_never_ages_and_by_gc_enabled(bergy):
    said = bergy.run("sql", "-c", SOURCE + CLONE).stderr
    assert "another engine's purge" in said
    assert "DEEP CLONE" in said
    head = metadata(bergy)["current-snapshot-id"]
    assert list(pins(bergy).values()) == [{"type": "tag", "snapshot-id": head, "max-ref-age-ms": 2**63 - 1}]
    assert metadata(bergy, "c")["properties"]["gc.enabled"] == "false"
    bergy.sql("ALTER TABLE db.t SET TBLPROPERTIES ('history.expire.max-ref-age-ms' = '1')")
    let_days_pass(bergy, 3650)
    bergy.sql(CLEAR_OUT)
    assert_whole(bergy, ROWS)


def test_a_table_is_cloned_at_a_snapshot_a_ref_or_a_time(bergy):
    [first] = bergy.sql(SOURCE + "ALTER TABLE db.t CREATE TAG old; SELECT snapshot_id FROM db.t.snapshots")
    then = moment()
    bergy.sql(f"""{appends([3])} CREATE TABLE db.a CLONE db.t VERSION AS OF {first["snapshot_id"]};
        CREATE TABLE db.b SHALLOW CLONE db.t VERSION AS OF 'old'; CREATE TABLE db.c CLONE db.t TIMESTAMP AS OF '{then}';
        CREATE TABLE db.d CLONE db.t; {appends([4], name="db.a")}""")
    assert ids_of(bergy, "db.a", "db.b", "db.c", "db.d", "db.t") == [[1, 2, 4], [1, 2], [1, 2], [1, 2, 3], [1, 2, 3]]


def test_the_views_of_a_cloned_namespace_read_its_tables(bergy):
    bergy.sql(f"""{SOURCE} CREATE NAMESPACE other; CREATE TABLE other.t AS SELECT 50 AS id; {create(name="db.empty")}
        CREATE VIEW db.v AS SELECT id FROM db.t UNION ALL SELECT id FROM other.t;
        CREATE VIEW db.w AS SELECT id FROM lake.db.v; USE db; CREATE VIEW short AS SELECT t.id FROM t""")
    files = data_files(bergy)
    bergy.sql("CREATE NAMESPACE dev CLONE db")
    assert data_files(bergy) == files
    bergy.sql(appends([3]) + appends([4], name="dev.t"))
    found = ids_of(bergy, "dev.v", "dev.w", "dev.short", "dev.empty", "db.w")
    assert found == [[1, 2, 4, 50], [1, 2, 4, 50], [1, 2, 4], [], [1, 2, 3, 50]]


@on_each_catalog
def test_a_namespace_is_cloned_as_it_was(bergy, catalog):
    bergy = catalog(bergy)
    bergy.sql(SOURCE + create(name="db.gone") + appends([5], name="db.gone"))
    then = moment()
    bergy.sql(f"""{appends([3])} DROP TABLE db.gone PURGE; {create(name="db.later")}
        CREATE NAMESPACE dev CLONE db TIMESTAMP AS OF '{then}'""")
    assert results(bergy, "SHOW TABLES IN dev") == [[("dev", "gone"), ("dev", "t")]]
    assert ids_of(bergy, "dev.t", "dev.gone") == [[1, 2], [5]]


def test_undo_and_rewind_leave_the_pin_alone(bergy):
    bergy.sql(SOURCE)
    then = moment()
    made = operation(bergy, CLONE)
    pin = pins(bergy)
    bergy.sql(f"{appends([3])} CALL system.rewind('db.t', '{then}')")
    assert pins(bergy) == pin
    bergy.run("undo", made)
    assert pins(bergy) == pin
    bergy.sql(CLEAR_OUT + "UNDROP TABLE db.c")
    assert_whole(bergy, ROWS)


def test_the_pin_is_released_only_when_the_clone_can_no_longer_be_undropped(bergy):
    bergy.sql(SOURCE + CLONE)
    shared = data_files(bergy)
    bergy.sql(f"DROP TABLE db.c PURGE; {CLEAR_OUT} CALL system.maintain(); UNDROP TABLE db.c")
    assert_whole(bergy, ROWS)
    bergy.sql("DROP TABLE db.c PURGE")
    let_days_pass(bergy, 4)
    bergy.sql("CALL system.maintain();" + EXPIRE)
    bergy.fails("UNDROP TABLE db.c")
    assert (pins(bergy), shared & data_files(bergy)) == ({}, set())


def test_the_pin_follows_renames_and_is_not_dropped_by_hand(bergy):
    bergy.sql(f"{SOURCE} {CLONE} ALTER TABLE db.c RENAME TO db.d; {CLEAR_OUT} ALTER TABLE db.d RENAME TO db.c")
    [pin] = pins(bergy)
    assert "db.c" in bergy.fails(f"ALTER TABLE db.t DROP TAG `{pin}`").stderr
    bergy.sql("CREATE OR REPLACE TABLE db.t AS SELECT 1 AS a;" + EXPIRE + ORPHANS)
    assert_whole(bergy, ROWS)


def test_check_reports_what_another_engine_has_done_to_the_source(bergy):
    bergy.sql(SOURCE + CLONE)
    [pin] = pins(bergy)
    edit_metadata(bergy, lambda content: content["refs"].pop(pin))
    assert "has lost the tag" in bergy.run("check", "db.c", status=None).stdout
    [shared] = data_files(bergy)
    shutil.rmtree(bergy.warehouse / "db/t/data")
    assert shared.name in bergy.run("check", "db.c", status=4).stdout


@pytest.mark.parametrize("files", ["copy", "link"])
def test_a_clone_that_copies_or_links_needs_nothing_of_its_source(bergy, files):
    [rows] = results(bergy, people() + rows_query("db.t"))
    assert "purge" not in bergy.run("clone", "db.c", "db.t", "--files", files).stderr
    [data] = bergy.sql("SELECT file_path FROM db.c.data_files")
    assert (bergy.folder / data["file_path"]).stat().st_nlink == (2 if files == "link" else 1)
    assert pins(bergy) == {}
    bergy.run("unregister-table", "db.t")
    shutil.rmtree(bergy.warehouse / "db/t")
    assert_whole(bergy, {rows_query("db.c"): rows})


def test_why_shows_what_a_clone_holds(bergy):
    bergy.sql(SOURCE + CLONE)
    [shared] = data_files(bergy)
    bergy.sql(CLEAR_OUT)
    assert bergy.rows("why", "db.t")[0]["kept_because"].startswith("clone db.c")
    [held] = [row for row in bergy.rows("why", "db.t", "--storage") if row["use"] == "clone db.c"]
    assert (held["files"], held["bytes"]) == (1, shared.stat().st_size)


@on_each_catalog
def test_a_detached_clone_keeps_its_history_and_frees_its_source(bergy, catalog):
    bergy = catalog(bergy)
    bergy.sql(people() + CLONE + "DELETE FROM db.c WHERE id = 1; INSERT INTO db.c VALUES (8, 'new', 0)")
    before = read_history(bergy, "db.c")
    assert bergy.rows("detach-clone", "db.c")[0]["files"] > 0
    assert set(table_metadata(bergy)["refs"]) == {"main", "first", "side"}
    assert table_metadata(bergy, "db.c")["properties"].get("gc.enabled") != "false"
    bergy.sql("DROP TABLE db.t PURGE")
    shutil.rmtree(bergy.warehouse / "db/t")
    assert_whole(bergy, before)


def test_a_clone_of_a_clone_outlives_both(bergy):
    bergy.env["BERGY_GRACE_PERIOD"] = "0s"
    bergy.sql(f"{SOURCE} CREATE TABLE db.b CLONE db.t; {appends([3], name='db.b')} CREATE TABLE db.c CLONE db.b")
    assert "db.c" in bergy.fails("CALL system.detach_clone('db.b')").stderr
    bergy.sql(f"""{of_table(CLEAR_OUT, "db.b")} DROP TABLE db.b PURGE; CALL system.maintain();
        {CLEAR_OUT} DROP TABLE db.t PURGE; CALL system.maintain()""")
    assert_whole(bergy, {rows_query("db.c"): [(1, 0), (2, 0), (3, 0)]})


def test_what_cannot_be_cloned_changes_nothing(bergy):
    bergy.sql(SOURCE + CLONE)
    refused = {
        CLONE: "already exists",
        "CREATE NAMESPACE db CLONE db": "already exists",
        "CREATE TABLE db.d CLONE db.absent": "absent",
        "CREATE TABLE db.d CLONE db.t VERSION AS OF 'nowhere'": "nowhere",
        "CALL system.clone('db.d', 'db.t', files => 'move')": "share",
        "CALL system.detach_clone('db.t')": "is no clone",
    }
    with changing_nothing(bergy):
        for statement, cause in refused.items():
            assert cause in bergy.fails(statement).stderr
        bergy.run("clone", "db.d", "db.t", "--dry-run")


def test_a_client_of_the_server_clones_too(bergy):
    bergy.sql(SOURCE)
    files = data_files(bergy)
    with Server(bergy) as server:
        client = OnCatalog(bergy.folder, uri=server.url)
        client.sql(CLONE)
        assert data_files(bergy) == files
        client.sql(CLEAR_OUT)
        assert_whole(client, ROWS)
        before = files_in(bergy.warehouse)
        assert "DEEP CLONE" in client.fails("CALL system.detach_clone('db.c')").stderr
        assert files_in(bergy.warehouse) == before
