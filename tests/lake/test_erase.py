"""`bergy erase` removes rows from all of a table's history, and keeps the history."""

import shutil

import pytest

from lake.branching import OnCatalog, changing_nothing, ids_of
from lake.copying import (
    ORPHANS,
    SECRETS,
    assert_whole,
    elsewhere,
    erase,
    less_secrets,
    on_each_catalog,
    people,
    read_history,
    rows_query,
)
from lake.decoding import traces
from server.running import Server
from support.rest_mock import Mock
from support.tables import COMPACT, MODES, create, data_files, held, moment, operation, results, snapshots

ERASE = ("erase", "db.t", "--where", SECRETS, "--confirm")
PLAIN = create(columns="id BIGINT, name STRING") + "INSERT INTO db.t VALUES (1, 'ann'), (9000, 'zSECRET');"
IN_FLIGHT = {
    "append": "INSERT INTO db.t VALUES (5, 'eve', 0)",
    "update": "UPDATE db.t SET v = 1 WHERE id IN (3, 9000)",
    "compaction": COMPACT,
}


def test_without_confirm_it_shows_its_plan_and_changes_nothing(bergy):
    bergy.sql(people() + "UPDATE db.t SET v = 1 WHERE id = 9000")
    with changing_nothing(bergy):
        assert "--confirm" in bergy.run(*ERASE[:-1]).stderr
        [plan] = bergy.rows(*ERASE[:-1])
    assert (plan["table"], plan["current_rows"], plan["stored_rows"], plan["data_files"]) == ("db.t", 1, 2, 2)
    assert bergy.rows(*ERASE) == [plan]


def test_it_rewrites_only_the_files_that_held_the_rows_and_repeats_no_value(bergy):
    bergy.sql(f"""{create({"write.summary.partition-limit": 10}, "id BIGINT, name STRING", by="name")}
        INSERT INTO db.t VALUES (1, 'ann'), (2, 'bob'), (9000, 'zSECRET'); DELETE FROM db.t WHERE name = 'zSECRET'""")
    others = {path: path.stat().st_mtime_ns for path in data_files(bergy) if "SECRET" not in str(path)}
    done = bergy.run("erase", "db.t", "--where", "name = 'zSECRET'", "--confirm")
    assert "second search" in done.stderr
    assert "SECRET" not in done.stdout + done.stderr + bergy.run("history").stdout
    assert {path: path.stat().st_mtime_ns for path in data_files(bergy)} == others
    assert traces(bergy.folder) == []
    with changing_nothing(bergy):
        assert "no file" in bergy.run(*ERASE).stderr


@on_each_catalog
def test_it_follows_them_into_holds_dropped_tables_clones_and_backups(bergy, catalog):
    bergy = catalog(bergy)
    bergy.sql(f"""{PLAIN} DROP TABLE db.t PURGE; {PLAIN} CREATE TABLE db.c CLONE db.t; CREATE TABLE db.d CLONE db.c;
        CREATE TABLE db.deep DEEP CLONE db.t; CREATE TABLE db.gone DEEP CLONE db.t; DROP TABLE db.gone PURGE;
        UPDATE db.d SET id = id + 1; CALL system.backup_create('backup');
        INSERT INTO db.t VALUES (2, 'bob'), (9001, 'ASECRET'); CALL system.backup_create('other', 'db.t')""")
    expired = snapshots(bergy)[-1]
    bergy.sql("INSERT OVERWRITE db.t VALUES (3, 'cy'); CALL system.expire_snapshots('db.t', now())")
    report = erase(bergy, "--backup", "backup", "--backup", "other")
    assert {(row["table"], row["place"]) for row in report} >= {
        *[("db.t", "table"), ("db.t", "dropped table"), ("db.gone", "dropped clone")],
        *[(name, "clone") for name in ("db.c", "db.d", "db.deep")],
        *[("db.t", f"backup {bergy.folder / name}") for name in ("backup", "other")],
    }
    assert traces(bergy.folder) == []
    bergy.sql(f"""CALL system.restore_snapshot('db.t', {expired}, 'back'); UNDROP TABLE db.gone;
        CALL system.backup_restore('backup', 'db', new_name => 'old'); CALL system.backup_verify('other')""")
    sources = ["db.t.tag_back", "db.c", "db.d", "db.deep", "db.gone", "old.t", "old.d"]
    assert ids_of(bergy, *sources) == [[1, 2], [1], [2], [1], [1], [1], [2]]
    assert bergy.rows("check", "--deep") == []


def test_a_table_that_is_only_dropped_is_erased_and_can_come_back(bergy):
    bergy.sql(PLAIN + "DROP TABLE db.t")
    erase(bergy)
    assert traces(bergy.folder) == []
    assert bergy.value("UNDROP TABLE db.t; SELECT name FROM db.t") == "ann"


def test_orphans_and_statistics_that_have_them_go(bergy):
    bergy.sql(PLAIN + "ANALYZE db.t")
    [file] = data_files(bergy)
    shutil.copy(file, file.with_name("left by a killed writer.parquet"))
    assert erase(bergy)[0]["orphan_files"] == 1
    assert traces(bergy.folder) == []
    assert list(bergy.warehouse.rglob("*.stats")) == []


def test_the_statistics_of_a_held_snapshot_go(bergy):
    bergy.sql(f"""{create(columns="id BIGINT, name STRING", by="name")} INSERT INTO db.t VALUES (9000, 'zSECRET');
        CALL system.compute_partition_stats('db.t'); INSERT INTO db.t VALUES (1, 'ann');
        CALL system.expire_snapshots('db.t', now())""")
    erase(bergy)
    assert traces(bergy.folder) == []


def test_an_imported_file_outside_the_table_is_reported_and_left(bergy):
    elsewhere(bergy).sql(PLAIN)
    [written] = (bergy.folder / "second").rglob("*.parquet")
    (bergy.folder / "outside").mkdir()
    imported = written.rename(bergy.folder / "outside/rows.parquet")
    content = imported.read_bytes()
    bergy.sql(
        f"{create(columns='id BIGINT, name STRING')} CALL system.add_files('db.t', '`parquet`.`{imported.parent}`')"
    )
    [report] = erase(bergy)
    assert str(imported.parent) in report["not_reached"]
    assert (imported.read_bytes(), traces(bergy.warehouse), ids_of(bergy, "db.t")) == (content, [], [[1]])


@on_each_catalog
def test_undo_rewind_and_the_past_never_bring_them_back(bergy, catalog):
    bergy = catalog(bergy)
    bergy.sql(PLAIN)
    then = moment()
    deletion = operation(bergy, "DELETE FROM db.t")
    bergy.run(*ERASE)
    erasure = bergy.rows("history")[0]
    assert erasure["kind"] == "erase"
    assert "erase" in bergy.run("undo", erasure["operation_id"], status=None).stderr
    assert results(bergy, f"SET as_of = '{then}'; FROM db.t") == [[(1, "ann")]]
    script = f"""CALL system.undo('{deletion}', 'db.t'); FROM db.t;
        DELETE FROM db.t; CALL system.rewind('db', '{then}'); FROM db.t"""
    assert results(bergy, script)[1::2] == [[(1, "ann")]] * 2
    assert traces(bergy.folder) == []


@pytest.mark.parametrize(
    ("change", "column"),
    [
        ("RENAME COLUMN name TO who", "name"),
        ("RENAME COLUMN name TO who", "who"),
        ("DROP COLUMN name", "name"),
        ("DROP COLUMN name; ALTER TABLE db.t ADD COLUMN name STRING", "name"),
    ],
)
def test_the_condition_may_name_a_renamed_or_dropped_column(bergy, change, column):
    bergy.sql(f"{people('vectors')} ALTER TABLE db.t {change}; INSERT INTO db.t (id) VALUES (6)")
    before = read_history(bergy, version=3)
    erase(bergy, where=f"{column} = 'zSECRET'")
    assert traces(bergy.folder) == []
    assert_whole(bergy, less_secrets(before))


def test_a_row_for_which_the_condition_is_null_stays(bergy):
    bergy.sql(PLAIN + "INSERT INTO db.t VALUES (2, NULL), (9001, 'ASECRET')")
    erase(bergy, where="name <> 'ann'")
    assert ids_of(bergy, "db.t") == [[1, 2]]


def test_a_bad_request_changes_nothing(bergy):
    bergy.sql(PLAIN)
    with changing_nothing(bergy):
        for arguments, cause in [
            (("db.t", "--where", "nmae = 'x'"), "nmae"),
            (("db.t", "--where", "true"), "names no column"),
            (("db.absent", "--where", SECRETS), "db.absent"),
            (("db.t", "--where", SECRETS, "--backup", "absent"), "there is no backup"),
        ]:
            assert cause in bergy.run("erase", *arguments, "--confirm", status=1).stderr


@on_each_catalog
def test_a_killed_run_loses_no_other_row_and_the_next_finishes_it(bergy, stopper, catalog):
    bergy = catalog(bergy)
    bergy.sql(people() + "CREATE TABLE db.c CLONE db.t; CALL system.backup_create('backup')")
    expected = less_secrets(read_history(bergy) | read_history(bergy, "db.c"))
    for _ in stopper.kills(bergy, *ERASE, "--backup", "backup", count=3):
        assert [less_secrets(rows) for rows in results(bergy, "".join(expected))] == list(expected.values())
        erase(bergy, "--backup", "backup")
        assert traces(bergy.folder) == []
        assert_whole(bergy, expected | {"CALL system.backup_verify('backup');": []})


def assert_landed_or_failed(bergy, write, status):
    """The write may fail, or run again on the new files."""
    rows = {1: (1, "ann", 0), 3: (3, "cy", 0)}
    if status == 0:
        rows |= {"append": {5: (5, "eve", 0)}, "update": {3: (3, "cy", 1)}, "compaction": {}}[write]
    assert_whole(bergy, {rows_query("db.t"): list(rows.values())})
    assert traces(bergy.warehouse) == []


@pytest.mark.parametrize("write", IN_FLIGHT)
def test_a_write_that_was_planned_before_never_lands_on_the_old_files(bergy, write):
    bergy.sql(people())
    with held(bergy, IN_FLIGHT[write], status=None) as writer:
        erase(bergy)
    assert_landed_or_failed(bergy, write, writer.status)


@pytest.mark.parametrize("write", ["append", "update"])
def test_nor_does_one_through_the_server(bergy, write):
    bergy.sql(people())
    waiting = [ERASE]

    def forward(request):
        if waiting and request.method == "POST" and not request.path.endswith("/metrics"):
            bergy.run(*waiting.pop())
        reply = server.call(request.method, f"{request.path}?{request.query}", request.body or None)
        return reply.status, reply.body

    with Server(bergy) as server, Mock(forward) as proxy:
        done = OnCatalog(bergy.folder, uri=proxy.url).run("sql", "-c", IN_FLIGHT[write], status=None)
    assert not waiting
    assert_landed_or_failed(bergy, write, done.returncode)


@pytest.mark.parametrize("mode", list(MODES)[1:])
def test_a_write_that_lands_while_it_runs_is_kept_and_erased_from(bergy, stopper, mode):
    bergy.sql(people(mode))
    with stopper.paused(bergy, *ERASE, step=1) as erasing:
        bergy.sql(IN_FLIGHT["update"])
    assert erasing.status == 0, erasing.stderr
    assert_landed_or_failed(bergy, "update", 0)


def test_a_catalog_that_cannot_swap_history_refuses_and_offers_to_keep_only_the_refs(bergy):
    bergy.sql(people() + "INSERT INTO db.t VALUES (5, 'eve', 0)")
    with Server(bergy) as server:
        client = OnCatalog(bergy.folder, uri=server.url)
        with changing_nothing(bergy):
            assert "--give-up-history" in client.run(*ERASE, status=1).stderr
        [report] = erase(client, "--give-up-history")
        assert "earlier metadata files" in report["not_reached"]
        assert ids_of(client, "db.t", "db.t.tag_first", "db.t.branch_side") == [[1, 3, 5], [1, 2, 3], [1, 2, 3, 4]]
        assert len(snapshots(client)) == 3
        assert client.rows("check", "--deep") == []
    assert traces(bergy.warehouse) == []


def test_a_condition_that_reads_the_table_never_takes_more_than_its_plan(bergy):
    bergy.sql(PLAIN + "INSERT INTO db.t VALUES (2, 'bob'), (3, 'cy')")
    done = bergy.run("erase", "db.t", "--where", "id = (SELECT max(id) FROM db.t)", "--confirm", status=None)
    assert ids_of(bergy, "db.t") == [[1, 2, 3, 9000] if done.returncode else [1, 2, 3]]


def test_the_source_goes_on_keeping_the_delete_files_of_its_clone(bergy):
    bergy.sql(f"""{create(MODES["vectors"] | {"write.delete.granularity": "partition"}, "id BIGINT, name STRING")}
        INSERT INTO db.t VALUES (9000, 'zSECRET'), (2, 'bob'); INSERT INTO db.t VALUES (3, 'cy'), (4, 'di');
        DELETE FROM db.t WHERE id IN (2, 4); DELETE FROM db.t WHERE id IN (2, 9000); CREATE TABLE db.c CLONE db.t""")
    erase(bergy)
    bergy.sql(ORPHANS)
    assert_whole(bergy, {rows_query("db.c"): [(3, "cy")]})


def test_it_finds_a_clone_after_a_restore_and_after_the_link_between_them_is_gone(bergy):
    bergy.env["BERGY_GRACE_PERIOD"] = "0s"
    bergy.sql(f"""{PLAIN} CREATE TABLE db.b DEEP CLONE db.t; CREATE TABLE db.c DEEP CLONE db.b; DROP TABLE db.b PURGE;
        CALL system.maintain(); CALL system.backup_create('backup')""")
    other = elsewhere(bergy)
    other.run("backup", "restore", "backup")
    for one in (bergy, other):
        erase(one)
        assert traces(one.warehouse) == []


def test_the_condition_finds_columns_whose_names_have_been_given_to_others(bergy):
    bergy.sql(f"""{PLAIN} CREATE OR REPLACE TABLE db.t AS SELECT 1 AS other;
        CREATE OR REPLACE TABLE db.t AS SELECT 2 AS id, 'bob' AS name""")
    before = read_history(bergy)
    erase(bergy, where="name = 'zSECRET' AND id = 9000 OR id IS NULL AND name = 'ann'")
    assert_whole(bergy, less_secrets(before))
    assert traces(bergy.folder) == []


def test_a_field_of_a_struct_is_found_after_another_has_taken_its_name(bergy):
    bergy.sql(f"""{create(columns="id BIGINT, s STRUCT<name: STRING, k: INT>")}
        INSERT INTO db.t VALUES (1, {{name: 'ann', k: 1}}), (9000, {{name: 'zSECRET', k: 2}});
        ALTER TABLE db.t DROP COLUMN s.name; ALTER TABLE db.t ADD COLUMN s.name STRING""")
    bergy.run("erase", "db.t", "--where", "s.name = 'zSECRET' OR s.name IS NULL", "--confirm")
    assert (traces(bergy.warehouse), ids_of(bergy, "db.t")) == ([], [[1]])


def test_a_copy_that_has_given_the_columns_name_to_another_loses_the_rows_too(bergy):
    bergy.sql(f"""{PLAIN} CREATE TABLE db.c DEEP CLONE db.t;
        ALTER TABLE db.c RENAME COLUMN name TO old; ALTER TABLE db.c ADD COLUMN name STRING""")
    bergy.run("erase", "db.t", "--where", "name = 'zSECRET'", "--confirm")
    assert (traces(bergy.warehouse), ids_of(bergy, "db.t", "db.c")) == ([], [[1], [1]])


def test_a_condition_that_is_left_to_chance_takes_no_more_than_it_first_matched(bergy):
    bergy.sql("CREATE NAMESPACE db; CREATE TABLE db.t AS SELECT range AS id FROM range(2000)")
    assert "random()" in bergy.run("erase", "db.t", "--where", "id > 2000 * random()", status=None).stderr
    by_chance = "hash(uuid(), id) % 10 = 0"
    assert "which are kept" in bergy.run("erase", "db.t", "--where", by_chance, "--confirm", status=4).stderr
    assert 1700 < len(ids_of(bergy, "db.t")[0]) < 1900
