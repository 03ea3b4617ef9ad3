"""`bergy backup`: what it holds, what it does not copy twice, and what a kill, a rival or damage does to it."""

import json
import shutil
import zlib

import pytest

from lake.branching import SUM, TRANSFER, TWO_TABLES, OnCatalog, changing_nothing, ids_of, names, on_hadoop
from lake.copying import assert_whole, elsewhere, of_table, people, read_history, rows_query, table_metadata
from lake.decoding import traces
from server.running import Server
from support.tables import (
    COMPACT,
    EXPIRE,
    age,
    appends,
    create,
    data_files,
    files_in,
    in_catalog,
    metadata_file,
    moment,
    results,
)

BACK_UP = "CALL system.backup_create('backup');"
VERIFY = "CALL system.backup_verify('backup');"
RESTORE = "CALL system.backup_restore('backup');"


def backup(bergy, action, *arguments):
    return bergy.rows("backup", action, "backup", *arguments)


def stored(bergy):
    return files_in(bergy.folder / "backup/files")


def stored_rows(bergy):
    return [path for path in stored(bergy) if path.read_bytes().startswith(b"PAR1")]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(("mode", "version"), [("position-deletes", 2), ("vectors", 3)])
def test_a_restore_needs_nothing_but_the_backup(bergy, mode, version):
    bergy.sql(f"""{people(mode, owner="ann")} ANALYZE db.t; CREATE VIEW db.v AS SELECT id FROM db.t;
        CREATE NAMESPACE empty COMMENT 'kept'; {BACK_UP}""")
    before, old = read_history(bergy, version=version), table_metadata(bergy)
    shutil.rmtree(bergy.warehouse)
    (bergy.folder / "backup").rename(bergy.folder / "carried away")
    other = elsewhere(bergy)
    other.run("backup", "restore", "carried away")
    shutil.rmtree(bergy.folder / "carried away")
    assert_whole(other, before)
    new = table_metadata(other)
    for key in ("refs", "snapshot-log", "schemas", "last-sequence-number"):
        assert new[key] == old[key]
    assert new["properties"]["owner"] == "ann"
    assert new["table-uuid"] != old["table-uuid"]
    assert traces(other.warehouse, str(bergy.warehouse)) == []
    assert in_catalog(other, "SELECT namespace FROM iceberg_namespace_properties WHERE property_value = 'kept'") == [
        ("empty",)
    ]
    other.sql("DELETE FROM db.t WHERE id = 1")
    assert ids_of(other, "db.v") == [[3, 9000]]


def test_a_backup_goes_from_hadoop_to_a_server_and_back(bergy):
    hadoop = on_hadoop(bergy)
    hadoop.sql(people() + BACK_UP)
    before = read_history(hadoop)
    shutil.rmtree(bergy.warehouse)
    with Server(elsewhere(bergy)) as server:
        client = OnCatalog(bergy.folder, uri=server.url)
        client.sql(RESTORE + "CALL system.backup_create('again')")
        assert_whole(client, before)
    shutil.rmtree(bergy.folder / "second")
    hadoop = on_hadoop(bergy)
    hadoop.run("backup", "restore", "again")
    assert_whole(hadoop, before)


def test_it_holds_a_table_a_namespace_or_the_catalog(bergy):
    bergy.sql(f"{TWO_TABLES} CREATE NAMESPACE far; CREATE VIEW far.v AS FROM db.t")
    for scope in (["db.u"], ["db"], []):
        backup(bergy, "create", *scope)
    assert [(row["name"], row["tables"], row["views"]) for row in backup(bergy, "list")] == [
        ("db.u", ["db.u"], []),
        ("db", ["db.t", "db.u"], []),
        (None, ["db.t", "db.u"], ["far.v"]),
    ]
    other = elsewhere(bergy)
    backup(other, "restore", "db.t")
    assert names(other) == ["t"]


def test_any_moment_can_be_restored(bergy):
    [first] = bergy.sql(create() + appends([1]) + BACK_UP)
    bergy.sql("INSERT OVERWRITE db.t VALUES (2, 0);" + EXPIRE + BACK_UP)
    then = moment()
    bergy.sql(appends([3]) + BACK_UP)
    backup(bergy, "restore", "db.t", "--backup-id", first["backup_id"], "--new-name", "db.a")
    backup(bergy, "restore", "db.t", "--as-of", then, "--new-name", "db.b")
    backup(bergy, "restore", "db", "--new-name", "newest")
    assert ids_of(bergy, "db.a", "db.b", "newest.t") == [[1], [2], [2, 3]]
    assert "no backup" in bergy.run("backup", "restore", "backup", "--as-of", "2001-01-01", status=1).stderr


def test_a_table_is_overwritten_only_when_asked_and_that_can_be_undone(bergy):
    bergy.sql(TWO_TABLES + BACK_UP + appends([13], name="db.u") + "DROP TABLE db.t")
    with changing_nothing(bergy):
        assert "--replace" in bergy.run("backup", "restore", "backup", status=1).stderr
        backup(bergy, "restore", "--replace", "--dry-run")
    backup(bergy, "restore", "--replace")
    assert ids_of(bergy) == [[1, 2], [11, 12]]
    bergy.run("undo")
    assert ids_of(bergy, "db.u") == [[11, 12, 13]]


def test_a_clone_is_restored_without_its_source(bergy):
    [rows, _] = results(
        bergy,
        f"""{people()} {rows_query("db.t")} CREATE TABLE db.c CLONE db.t;
        CALL system.backup_create('backup', 'db.c')""",
    )
    shutil.rmtree(bergy.warehouse)
    bergy.sql(RESTORE + of_table(COMPACT + EXPIRE, "db.c"))
    assert_whole(bergy, {rows_query("db.c"): rows})


def test_a_second_run_reads_and_copies_only_what_is_new(bergy):
    bergy.sql(create() + appends([1], [2]) + BACK_UP)
    old, copies = files_in(bergy.warehouse), stored(bergy)
    assert backup(bergy, "create")[0]["copied_files"] == 0
    assert stored(bergy) == copies
    bergy.sql(appends([3]))
    for path in old:
        path.unlink()  # so that a read of it would fail
    assert backup(bergy, "create")[0]["copied_files"] == 3  # the rows, their manifest and the list
    assert results(elsewhere(bergy), RESTORE + "SELECT sum(id) FROM db.t")[-1] == [(6,)]


def test_a_killed_backup_is_listed_only_if_it_is_whole_and_the_next_run_finishes_it(bergy, stopper):
    bergy.sql(people())
    before = read_history(bergy)
    for _ in stopper.kills(bergy, "backup", "create", "backup", count=3):
        listing = bergy.run("--format", "json", "backup", "list", "backup", status=None)
        if listing.returncode == 0 and json.loads(listing.stdout):
            elsewhere(bergy, "third").run("backup", "restore", "backup")
        backup(bergy, "create")
        assert_whole(other := elsewhere(bergy), {VERIFY: []})
        backup(other, "restore")
        assert_whole(other, before)


def test_a_run_that_failed_is_not_listed_and_what_it_copied_is_kept(bergy):
    bergy.sql(TWO_TABLES)
    [last] = (bergy.warehouse / "db/u").rglob("*.parquet")
    aside = last.rename(bergy.folder / "aside")
    assert "db.u" in bergy.run("backup", "create", "backup", status=1).stderr
    assert backup(bergy, "list") == []
    aside.rename(last)
    assert backup(bergy, "create")[0]["copied_files"] == 3


def test_beside_writers_and_expiry_it_holds_one_moment(bergy, stopper):
    bergy.sql(TWO_TABLES + TRANSFER)
    command = ("backup", "create", "backup")
    for step in stopper.steps(bergy, command, count=3):
        with stopper.paused(bergy, *command, step=step) as running:
            bergy.sql(TRANSFER + EXPIRE + of_table(EXPIRE, "db.u"))
        assert running.status == 0, running.stderr
        damage, _, total = results(elsewhere(bergy), VERIFY + RESTORE + SUM)
        assert (damage, total) == ([], [(0,)])


def test_a_killed_restore_shows_only_whole_tables_and_can_be_run_again(bergy, stopper):
    bergy.sql(TWO_TABLES + BACK_UP)
    other = elsewhere(bergy)
    other.sql("CREATE NAMESPACE db")
    for _ in stopper.kills(other, "backup", "restore", "backup", count=3):
        assert other.rows("check", "--deep") == []
        backup(other, "restore", "--replace")
        assert ids_of(other) == [[1, 2], [11, 12]]


def test_verify_notices_damage_to_any_file(bergy):
    bergy.sql(create() + appends([1]) + BACK_UP)
    assert backup(bergy, "verify") == []
    for path in files_in(bergy.folder / "backup"):
        content = path.read_bytes()
        flip_a_bit(path)
        assert bergy.run("backup", "verify", "backup", status=None).returncode in (1, 4), path
        path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [flip_a_bit, lambda path: path.write_bytes(b"PAR1"), lambda path: path.unlink()],
    ids=["bit", "cut", "gone"],
)
def test_a_damaged_file_is_never_restored_and_recheck_copies_it_anew(bergy, damage):
    bergy.sql(create() + appends([1]) + BACK_UP)
    [copy] = stored_rows(bergy)
    damage(copy)
    assert "db.t" in bergy.run("backup", "verify", "backup", status=4).stdout
    other = elsewhere(bergy)
    other.sql("CREATE NAMESPACE db")
    with changing_nothing(other):
        other.run("backup", "restore", "backup", status=1)
    assert backup(bergy, "create", "--recheck")[0]["copied_files"] == 1
    assert results(other, VERIFY + RESTORE + "FROM db.t")[::2] == [[], [(1, 0)]]


def test_prune_keeps_what_the_remaining_moments_need(bergy):
    bergy.sql(f"""{create()} {appends([1], [2])} {BACK_UP} DELETE FROM db.t WHERE id = 1; {EXPIRE} {BACK_UP}
        {appends([3])} {BACK_UP}""")
    age(bergy.folder / "backup/files")
    moments, files = backup(bergy, "list"), stored(bergy)
    backup(bergy, "prune", "--retain-last", 1, "--dry-run")
    assert stored(bergy) == files
    [pruned] = backup(bergy, "prune", "--retain-last", 2)
    assert (pruned["removed_backups"], backup(bergy, "list"), len(stored_rows(bergy))) == (1, moments[1:], 2)
    backup(bergy, "restore", "db.t", "--backup-id", moments[1]["backup_id"], "--new-name", "db.a")
    backup(bergy, "prune", "--older-than", "2999-01-01")
    assert (backup(bergy, "list"), backup(bergy, "verify")) == (moments[2:], [])
    backup(bergy, "restore", "db.t", "--new-name", "db.b")
    assert ids_of(bergy, "db.a", "db.b") == [[2], [2, 3]]


def test_a_killed_prune_leaves_the_newest_moment_whole(bergy, stopper):
    bergy.sql(f"{create()} {appends([1], [2])} {BACK_UP} DELETE FROM db.t WHERE id = 1; {EXPIRE} {BACK_UP}")
    age(bergy.folder / "backup/files")
    for _ in stopper.kills(bergy, "backup", "prune", "backup", "--retain-last", 1, count=3):
        assert backup(bergy, "verify") == []
        backup(bergy, "prune", "--retain-last", 1)
        assert (backup(bergy, "verify"), len(stored_rows(bergy))) == ([], 1)


def test_repair_fetches_missing_and_damaged_files(bergy):
    bergy.sql(people() + BACK_UP)
    before = read_history(bergy)
    damaged, *lost = sorted(data_files(bergy))
    damaged.write_bytes(damaged.read_bytes()[:-9])
    for path in [*lost, *(bergy.warehouse / "db/t/metadata").glob("*.avro")]:
        path.unlink()
    bergy.run("check", "db.t", status=4)
    bergy.run("repair", "db.t", "--backup", "backup")
    assert_whole(bergy, before)


def test_it_holds_no_credentials(bergy):
    keys = {"s3.secret-access-key": "SECRET1", "adls.sas-token.a": "SECRET2", "gcs.oauth2.token": "SECRET3"}
    bergy.sql(f"""CREATE NAMESPACE db WITH PROPERTIES ('jdbc.password' = 'SECRET4'); {create(keys)} {appends([1])}
        CREATE VIEW db.v TBLPROPERTIES ('token' = 'SECRET5') AS FROM db.t""")
    backup(bergy, "create", "--store-options", "s3.secret-access-key=SECRET6")
    assert traces(bergy.warehouse)
    assert traces(bergy.folder / "backup") == []


def test_its_records_have_a_version_and_a_later_one_is_refused(bergy):
    bergy.sql(create() + BACK_UP)
    for path in (bergy.folder / "backup").rglob("*.jsonl"):
        head, content = path.read_bytes().split(b"\n", 1)
        assert json.loads(head) == {"version": 1, "crc32": zlib.crc32(content)}
    marker = bergy.folder / "backup/bergy-backup.jsonl"
    marker.write_text(marker.read_text().replace('"version":1', '"version":2'))
    files = files_in(bergy.folder)
    for action in ("create", "list", "verify", "prune", "restore"):
        assert "upgrade bergy" in bergy.run("backup", action, "backup", status=1).stderr
    assert files_in(bergy.folder) == files


def test_a_place_that_is_no_backup_is_left_alone(bergy):
    bergy.sql(create() + appends([1]))
    (bergy.folder / "papers").mkdir()
    (bergy.folder / "papers/thesis").write_text("mine")
    files = files_in(bergy.folder)
    for action, place, cause in [
        ("create", "papers", "choose an empty folder"),
        ("create", "warehouse/db/t/inside", "lies in the folder of db.t"),
        ("prune", "papers", "there is no backup"),
        ("restore", "absent", "there is no backup"),
    ]:
        assert cause in bergy.run("backup", action, place, status=1).stderr
    assert files_in(bergy.folder) == files


def test_repair_does_not_lose_a_commit_that_the_backup_has(bergy):
    bergy.sql(create() + appends([1], [2]) + BACK_UP)
    metadata_file(bergy).unlink()
    if bergy.run("repair", "db.t", "--backup", "backup", status=None).returncode:
        backup(bergy, "restore", "--replace")
    assert ids_of(bergy, "db.t") == [[1, 2]]
