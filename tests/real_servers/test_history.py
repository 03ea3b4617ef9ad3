"""History, undo and rewind: with a journal in PostgreSQL, and from the tables' metadata in every other catalog."""

import functools
import re
import shlex
import subprocess

import pyarrow as pa
import pytest

from real_servers.lakes import KINDS, family, kinds
from real_servers.launch import HOST, PORTS, create_database, execute, postgres_uri
from real_servers.proxy import AFTER, BEFORE, PASS, RESET
from support.tables import appends, column, ids, moment, pairs, results, run_at_once, snapshots

START = "CALL system.start_journal()"
APPEND = "INSERT INTO t VALUES (3, 0)"
EXPIRE = "CALL system.expire_snapshots('t', older_than => now() + INTERVAL 1 HOUR)"
NO_RETENTION = "'history.expire.max-snapshot-age-ms' = '1', 'write.metadata.previous-versions-max' = '1'"
CONFLICT, UNKNOWN = 3, 5


def without_journal(*families, but=()):
    return kinds(*families, but=["sqlite", "hive2-lock-free", "hive4-lock-free", *but])


def filled(*names):
    return "".join(f"CREATE TABLE {name} (id BIGINT, v BIGINT);" + appends([1], [2], name=name) for name in names)


def contents(lake, as_of=None):
    """The ids in each table of the namespace."""
    setting = f"SET as_of = '{as_of}';" if as_of else ""
    names = [name for _, name in results(lake, setting + "SHOW TABLES")[-1]]
    found = results(lake, setting + "".join(f"SELECT id FROM {name} ORDER BY id;" for name in names))
    return {name: [n for (n,) in rows] for name, rows in zip(names, found, strict=True)}


def history(lake, *options):
    """Oldest first."""
    return lake.rows("history", lake.db, *options)[::-1]


def kinds_of(operations):
    return [operation["kind"] for operation in operations]


def printed_undo(lake, script):
    """Runs a script, and gives a function that runs the last undo which that printed, just as it was printed."""
    offer = re.findall(r"to undo, run  bergy (.*)", lake.run("sql", "-c", script).stderr)[-1]

    def undo(status=0):
        command = [lake.command()[0], *shlex.split(offer)]
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", cwd=lake.folder, env=lake.env, timeout=120
        )
        assert done.returncode == status, f"{offer}: {done.stderr}"
        return done

    return undo


def metadata_files(lake, table="t"):
    return {path for path in lake.files.under(lake.location(table)) if path.endswith(".metadata.json")}


# PostgreSQL with a journal


@pytest.fixture
def postgres(open_lake):
    """A database of its own, so that no other test meets its journal."""
    lake = open_lake("postgres", "local")
    create_database(lake.db)
    lake.overrides["uri"], lake.preamble = postgres_uri(lake.db), ""
    lake.sql(f"CREATE NAMESPACE {lake.db}")
    lake.preamble = f"USE {lake.db}; "
    return lake


@pytest.fixture
def journaled(postgres):
    postgres.sql(START)
    return postgres


def add_role(lake, rights="SELECT, INSERT, UPDATE, DELETE"):
    """Gives the settings of a new role, which has rights on nothing but the catalog's two tables."""
    role = f"{lake.db}_{len(rights)}"
    grant = f"GRANT {rights} ON iceberg_tables, iceberg_namespace_properties TO {role}"
    execute(f"CREATE USER {role} PASSWORD 'word'; {grant}", lake.db)
    return {"uri": f"postgresql://{role}:word@{HOST}:{PORTS['postgres']}/{lake.db}"}


def journal_length(lake):
    return execute("SELECT count(*) FROM bergy_journal", lake.db)[0][0]


def test_postgres_gets_no_journal_unasked(postgres):
    postgres.sql(filled("t") + "DROP TABLE t; UNDROP TABLE t; CALL system.maintain()")
    assert START in postgres.run("history").stderr
    postgres.sql(f"CALL system.start_journal(dry_run => true); {APPEND}")
    tables = execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1", postgres.db)
    assert tables == [("iceberg_namespace_properties",), ("iceberg_tables",)]
    assert execute("SELECT tgname FROM pg_trigger", postgres.db) == []


def test_postgres_changes_several_tables_at_once_without_a_journal_too(postgres):
    postgres.sql(filled("t", "u"))
    before = moment()
    postgres.sql(f"{APPEND}; DROP TABLE u; CREATE TABLE made AS SELECT 9 AS id")
    postgres.run("rewind", postgres.db, before)
    assert contents(postgres) == {"t": [1, 2], "u": [1, 2]}


def test_journal_starts_once_and_joins_what_the_metadata_tells(postgres):
    postgres.sql(filled("t"))
    earlier, before = history(postgres), moment()
    started = postgres.value(START)
    postgres.sql(APPEND)
    assert postgres.value(START) == started is not None
    postgres.sql("ALTER TABLE t RENAME TO u")
    assert journal_length(postgres) == 2
    assert kinds_of(history(postgres)) == ["create", "write", "write", "write", "rename"]
    assert history(postgres)[:3] == earlier
    assert "the journal starts at" in postgres.run("history").stderr
    postgres.run("rewind", postgres.db, before)
    assert contents(postgres) == {"t": [1, 2]}
    postgres.run("undo", earlier[1]["operation_id"])
    assert contents(postgres) == {"t": [2]}


def test_journal_that_several_start_at_once_records_each_change_once(postgres):
    postgres.sql(filled("t"))
    run_at_once(postgres, [f"{START}; INSERT INTO t VALUES ({10 + n}, 0)" for n in range(4)])
    assert (journal_length(postgres), execute("SELECT count(*) FROM bergy_journal_start", postgres.db)) == (4, [(1,)])


def test_journal_has_bergys_statements_and_what_pyiceberg_does(journaled):
    journaled.sql("SET label = 'mine'; CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (4711)")
    catalog, name = journaled.pyiceberg(), f"{journaled.db}.u"
    catalog.rename_table(f"{journaled.db}.t", name)
    catalog.load_table(name).append(pa.table({"id": [2, 3]}))
    catalog.update_namespace_properties(journaled.db, updates={"a": "1", "b": "2"})
    catalog.drop_table(name)
    operations = history(journaled)
    assert kinds_of(operations) == ["create", "write", "rename", "write", "properties", "drop"]
    assert [operation["label"] for operation in operations] == ["mine", "mine", None, None, None, None]
    assert [operation["rows_gained"] - operation["rows_lost"] for operation in operations] == [0, 1, 0, 2, 0, -3]
    assert "INSERT INTO t VALUES" in operations[1]["description"]
    assert "4711" not in str(execute("SELECT stamp FROM bergy_journal", journaled.db))
    assert journaled.run("history").stderr == ""
    journaled.sql("UNDROP TABLE u")
    assert contents(journaled) == {"u": [2, 3, 4711]}


@pytest.mark.parametrize("granted", ["before", "after"])
def test_role_with_rights_only_on_the_catalogs_tables_commits_and_is_recorded(postgres, granted):
    owner = postgres.overrides
    role = add_role(postgres) if granted == "before" else None
    postgres.sql(START)
    postgres.overrides = role = role or add_role(postgres)
    postgres.sql(filled("t", "u") + "ALTER TABLE u RENAME TO w; DROP TABLE w; CALL system.maintain()")
    postgres.pyiceberg().load_table(f"{postgres.db}.t").append(pa.table({"id": [3], "v": [0]}))
    if granted == "after":
        assert "start_journal" in postgres.run("history", status=1).stderr
        postgres.overrides = owner
        postgres.sql(START)
        postgres.overrides = role
    assert kinds_of(history(postgres)) == ["create", "write", "write"] * 2 + ["rename", "drop", "write"]
    postgres.run("undo")
    assert contents(postgres) == {"t": [1, 2, 3], "w": [1, 2]}


def test_role_that_may_only_read_sees_the_history_and_changes_nothing(postgres):
    owner, reader = postgres.overrides, add_role(postgres, "SELECT")
    postgres.overrides = reader
    assert "permission denied" in postgres.fails(START).stderr
    postgres.overrides = owner
    postgres.sql(f"{START}; {filled('t')}")
    files = postgres.files.under(postgres.warehouse)
    postgres.overrides = reader
    assert kinds_of(history(postgres)) == ["create", "write", "write"]
    assert "permission denied" in postgres.run("undo", status=1).stderr
    assert (contents(postgres), postgres.files.under(postgres.warehouse)) == ({"t": [1, 2]}, files)


@pytest.mark.parametrize(
    "loss",
    [
        "DROP TABLE bergy_journal",
        "DROP TABLE bergy_journal, bergy_journal_start",
        "DROP FUNCTION bergy_record CASCADE",
        "ALTER TABLE iceberg_tables DISABLE TRIGGER bergy_record",
    ],
)
def test_commits_land_when_the_journal_is_gone_and_a_new_one_hides_no_gap(journaled, loss):
    journaled.sql(filled("t"))
    execute(loss, journaled.db)
    before = moment()
    journaled.pyiceberg().load_table(f"{journaled.db}.t").append(pa.table({"id": [4], "v": [0]}))
    undo = printed_undo(journaled, APPEND)
    assert ids(journaled, "t") == [1, 2, 3, 4]
    assert kinds_of(history(journaled)) == ["create", *["write"] * 4]
    undo()
    assert journaled.value(START) is not None
    journaled.sql("INSERT INTO t VALUES (5, 0)")
    assert (contents(journaled), contents(journaled, before)) == ({"t": [1, 2, 4, 5]}, {"t": [1, 2]})
    assert len(history(journaled)) == 7


def test_journal_of_the_layout_without_types_goes_on_after_an_upgrade(postgres):
    execute("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type", postgres.db)
    postgres.sql(f"{START}; {filled('t')} DROP TABLE t; UNDROP TABLE t AS u")
    assert contents(postgres) == {"u": [1, 2]}
    execute("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)", postgres.db)
    execute("UPDATE iceberg_tables SET iceberg_type = 'TABLE'", postgres.db)
    postgres.sql("CREATE VIEW v AS FROM u; DROP VIEW v; UNDROP VIEW v")
    assert ids(postgres, "v") == [1, 2]
    assert kinds_of(history(postgres)) == ["create", "write", "write", "drop", "undrop", "create", "drop", "undrop"]


def test_journal_lies_in_the_schema_of_its_catalog(journaled):
    journaled.sql(filled("t"))
    public, length = journaled.overrides, journal_length(journaled)
    execute('CREATE SCHEMA "Our Lake"; CREATE SCHEMA empty', journaled.db)
    journaled.overrides, journaled.preamble = public | {"jdbc.currentSchema": '"Our Lake"'}, ""
    journaled.sql(f"CREATE NAMESPACE {journaled.db}")
    journaled.preamble = f"USE {journaled.db}; "
    journaled.overrides["jdbc.currentSchema"] = 'empty,"Our Lake"'
    journaled.sql(f"{START}; {filled('u')}")
    journaled.run("undo")
    assert contents(journaled) == {"u": [1]}
    schemas = execute("SELECT schemaname FROM pg_tables WHERE tablename = 'bergy_journal' ORDER BY 1", journaled.db)
    assert (schemas, journal_length(journaled)) == ([("Our Lake",), ("public",)], length)


SOUND = {"a": [1, 2], "b": [1, 2], "c": [1, 2], "d": [1, 2]}
DAMAGED = {"a": [1, 2, 9], "b": [2], "e": [9], "z": [1, 2]}


def accident(lake):
    """Makes the sound tables, and has a job damage them. Gives a time before the job."""
    lake.sql(filled(*SOUND))
    before = moment()
    lake.sql("""SET label = 'job'; INSERT INTO a VALUES (9, 0); DELETE FROM b WHERE id = 1;
        ALTER TABLE c RENAME TO z; DROP TABLE d; CREATE TABLE e AS SELECT 9 AS id""")
    return before


@pytest.fixture(params=["label", "rewind", "undo"])
def repair(journaled, request):
    """The command that takes an accident back."""
    time = accident(journaled)
    if request.param == "undo":
        journaled.run("undo", "--label", "job")
        journaled.run("undo", history(journaled)[-1]["operation_id"])
        return "undo", history(journaled)[-1]["operation_id"]
    return ("undo", "--label", "job") if request.param == "label" else ("rewind", journaled.db, time)


def test_several_tables_change_at_once_or_not_at_all(journaled, repair):
    operations, files = history(journaled), journaled.files.under(journaled.warehouse)
    # The database refuses b, which comes after the renames, the drops and a.
    freeze = f"CHECK (table_name <> 'b' OR metadata_location = '{journaled.metadata_location('b')}')"
    execute(f"ALTER TABLE iceberg_tables ADD CONSTRAINT frozen {freeze}", journaled.db)
    assert "frozen" in journaled.run(*repair, status=1).stderr
    assert (contents(journaled), history(journaled)) == (DAMAGED, operations)
    assert journaled.files.under(journaled.warehouse) == files

    execute("ALTER TABLE iceberg_tables DROP CONSTRAINT frozen", journaled.db)
    journaled.run(*repair)
    [operation] = history(journaled)[len(operations) :]
    assert (contents(journaled), len(operation["tables"])) == (SOUND, 5)
    times = f"SELECT count(DISTINCT at_ms) FROM bergy_journal WHERE operation_id = '{operation['operation_id']}'"
    assert execute(times, journaled.db) == [(1,)]
    journaled.run("undo", operation["operation_id"])
    assert contents(journaled) == DAMAGED


def through_proxy(lake):
    proxy = lake.interpose("postgres")
    lake.overrides["uri"] = lake.overrides["uri"].replace(f":{PORTS['postgres']}/", f":{proxy.port}/")
    return proxy


@pytest.mark.parametrize(("when", "state"), [(BEFORE, DAMAGED), (AFTER, SOUND)], ids=[BEFORE, AFTER])
def test_rewind_that_loses_its_connection_is_whole_or_absent(journaled, when, state):
    time = accident(journaled)
    fault = through_proxy(journaled).inject(rb"COMMIT", when, RESET)
    assert "not known" in journaled.run("rewind", journaled.db, time, status=UNKNOWN).stderr
    assert (fault.struck, contents(journaled)) == (1, state)
    journaled.run("rewind", journaled.db, time)
    assert (contents(journaled), kinds_of(history(journaled)).count("rewind")) == (SOUND, 1)


def test_undo_keeps_the_row_of_a_rival_at_the_worst_moment(journaled):
    accident(journaled)
    table = journaled.pyiceberg().load_table(f"{journaled.db}.b")
    rival = functools.partial(table.append, pa.table({"id": [7], "v": [0]}))
    through_proxy(journaled).inject(rb"BEGIN", BEFORE, PASS, meanwhile=rival)
    journaled.run("undo", "--label", "job")
    assert contents(journaled) == SOUND | {"b": [1, 2, 7]}


def test_racing_writers_are_recorded_in_the_order_of_their_commits(journaled):
    journaled.sql(filled("t", "u") + "SET label = 'bad';" + appends([8], name="t") + appends([9], name="u"))
    rounds = {writer: range(10 * writer, 10 * writer + 5) for writer in range(1, 5)}
    scripts = [
        f"SET label = 'w{writer}';" + "".join(appends([n], name="t") + appends([n], name="u") for n in numbers)
        for writer, numbers in rounds.items()
    ]
    run_at_once(journaled, [*scripts, "CALL system.undo(label => 'bad')"])
    written = [1, 2, *(n for numbers in rounds.values() for n in numbers)]
    assert contents(journaled) == {"t": written, "u": written}
    assert [len(history(journaled, "--label", f"w{writer}")) for writer in rounds] == [10] * 4
    out_of_order = """SELECT seq FROM (SELECT *, lag(at_ms) OVER (ORDER BY seq) AS earlier,
        lag(new_value) OVER (PARTITION BY new_name ORDER BY seq) AS last FROM bergy_journal) entries
        WHERE at_ms < earlier OR old_value IS DISTINCT FROM last"""
    assert execute(out_of_order, journaled.db) == []


def test_one_of_several_racing_undos_takes_the_operation_back(journaled):
    journaled.sql(filled("t") + "DELETE FROM t WHERE id = 1;" + APPEND)
    undo = journaled.command("undo", history(journaled)[-2]["operation_id"])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    racers = [subprocess.Popen(undo, cwd=journaled.folder, env=journaled.env, **quiet) for _ in range(3)]
    assert sorted(racer.wait(120) for racer in racers) == [0, CONFLICT, CONFLICT]
    assert ids(journaled, "t") == [1, 2, 3]


def test_maintain_trims_the_journal_and_the_metadata_past_their_retention(journaled):
    journaled.sql(filled("t", "kept", "gone") + f"ALTER TABLE t SET TBLPROPERTIES ({NO_RETENTION}); DROP TABLE gone")
    before = moment()
    journaled.sql(appends([3], [4], [5], name="t"))
    files, kept = sorted(metadata_files(journaled)), metadata_files(journaled, "kept")
    length = journal_length(journaled)
    assert "trim_history" in [row["step"] for row in journaled.rows("maintain", journaled.db)]
    assert journal_length(journaled) < length
    assert (metadata_files(journaled) & set(files), metadata_files(journaled, "kept")) == (set(files[-2:]), kept)
    assert "reaches back only to" in journaled.fails(f"SET as_of = '{before}'; FROM t").stderr
    assert len(journaled.rows("history", f"{journaled.db}.kept")) == 3
    printed_undo(journaled, "UNDROP TABLE gone; DELETE FROM t")()
    assert contents(journaled) == {"gone": [1, 2], "kept": [1, 2], "t": [1, 2, 3, 4, 5]}


# Catalogs without a journal


@without_journal()
def test_history_comes_from_the_metadata_and_says_what_it_cannot_see(lake):
    lake.sql(filled("t") + "SET label = 'job'; DELETE FROM t WHERE id = 1; ALTER TABLE t ADD COLUMN w INT")
    operations = history(lake)
    assert kinds_of(operations) == ["create", "write", "write", "write", "schema"]
    assert [operation["rows_gained"] - operation["rows_lost"] for operation in operations] == [0, 1, 1, -1, 0]
    assert history(lake, "--label", "job") == [operations[3]]
    said = lake.run("history", lake.db).stderr
    assert "keeps no journal" in said
    assert "renames, other engines' drops" in said
    assert "other engines' drops" in lake.run("sql", "-c", "SHOW DROPPED TABLES").stderr
    assert "name the operation" in lake.run("undo", status=1).stderr
    assert ("start_journal" in said) == (lake.kind == "postgres")
    if lake.kind != "postgres":
        assert "SQLite or PostgreSQL" in lake.fails(START).stderr


@without_journal()
def test_write_is_undone_by_the_command_that_it_printed(lake):
    printed_undo(lake, filled("t") + "DELETE FROM t")()
    assert pairs(lake, "t") == [(1, 0), (2, 0)]
    undo = printed_undo(lake, "UPDATE t SET v = 9 WHERE id = 1")
    lake.sql(APPEND)
    again = re.search(r"to undo, run  bergy .*undo (.*)", undo().stderr)[1]
    assert pairs(lake, "t") == [(1, 0), (2, 0), (3, 0)]
    lake.run("undo", *shlex.split(again))
    assert pairs(lake, "t") == [(1, 9), (2, 0), (3, 0)]


@without_journal()
def test_write_that_is_undone_twice_gives_its_rows_back_once(lake):
    undo = printed_undo(lake, filled("t") + "DELETE FROM t WHERE id = 1")
    lake.sql(APPEND)
    undo()
    assert "no row is left to revert" in undo().stdout
    assert ids(lake, "t") == [1, 2, 3]


@without_journal()
def test_property_and_dropped_column_come_back_under_later_commits(lake):
    lake.sql(filled("t") + "ALTER TABLE t SET TBLPROPERTIES ('team' = 'a')")
    undo_property = printed_undo(lake, "ALTER TABLE t SET TBLPROPERTIES ('team' = 'b', 'new' = '1')")
    undo_column = printed_undo(lake, "ALTER TABLE t DROP COLUMN v")
    lake.sql("INSERT INTO t VALUES (3); ALTER TABLE t SET TBLPROPERTIES ('later' = '1')")
    undo_property()
    undo_column()
    properties = dict(results(lake, "SHOW TBLPROPERTIES t")[-1])
    assert [properties.get(key) for key in ("team", "new", "later")] == ["a", None, "1"]
    assert pairs(lake, "t") == [(1, 0), (2, 0), (3, None)]


@without_journal(but=["hadoop"])
def test_dropped_table_comes_back_also_after_its_name_was_used_again(lake):
    printed_undo(lake, filled("t") + "DROP TABLE t")()
    assert (contents(lake), lake.sql("SHOW DROPPED TABLES")) == ({"t": [1, 2]}, [])
    lake.sql("DROP TABLE t; CREATE TABLE t AS SELECT 9 AS id")
    assert [(row["name"], row["state"]) for row in lake.sql("SHOW DROPPED TABLES")] == [("t", "its files are kept")]
    assert "AS another_name" in lake.fails("UNDROP TABLE t").stderr
    lake.sql("UNDROP TABLE t AS old; INSERT INTO old VALUES (3, 0)")
    assert (contents(lake), lake.sql("SHOW DROPPED TABLES")) == ({"old": [1, 2, 3], "t": [9]}, [])


@without_journal(but=["hadoop"])
def test_table_that_was_registered_again_is_no_longer_dropped(lake):
    lake.sql(filled("t") + "DROP TABLE t")
    [dropped] = lake.sql("SHOW DROPPED TABLES")
    register = f"CALL system.register_table('t', '{dropped['metadata_file']}')"
    lake.sql(f"{register}; {APPEND}")
    assert "already exists" in lake.fails(register).stderr
    lake.fails("UNDROP TABLE t AS twin")
    assert (contents(lake), lake.sql("SHOW DROPPED TABLES")) == ({"t": [1, 2, 3]}, [])


@without_journal(but=["nessie"])
def test_purged_table_comes_back_within_its_grace_period(lake):
    del lake.env["BERGY_GRACE_PERIOD"]
    undo = printed_undo(lake, filled("t") + "DROP TABLE t PURGE")
    assert [row["state"].partition(";")[0] for row in lake.sql("SHOW DROPPED TABLES")] == ["purged"]
    undo()
    lake.sql("DROP TABLE t PURGE")
    lake.sql(f"UNDROP TABLE t; CALL system.free_space('{lake.db}', purged => true); {APPEND}")
    assert (contents(lake), lake.sql("SHOW DROPPED TABLES")) == ({"t": [1, 2, 3]}, [])
    lake.sql("DROP TABLE t PURGE; CALL system.free_space('t', purged => true)")
    assert "no dropped table" in lake.fails("UNDROP TABLE t").stderr


@without_journal("postgres", "hive", "nessie")
def test_dropped_view_comes_back(lake):
    printed_undo(lake, filled("t") + "CREATE VIEW v AS FROM t WHERE id > 1; DROP VIEW v")()
    assert ids(lake, "v") == [2]


@without_journal("rest")
def test_view_whose_file_the_server_deleted_is_reported_as_that(lake):
    lake.sql("CREATE VIEW v AS SELECT 1 AS id; DROP VIEW v")
    assert "deleted" in lake.fails("UNDROP VIEW v").stderr


@without_journal()
def test_past_is_read_under_its_own_columns_and_tables(lake):
    del lake.env["BERGY_GRACE_PERIOD"]
    lake.sql(filled("t", "gone"))
    before = moment()
    purge = "PURGE" if family(lake.kind) == "hadoop" else ""
    lake.sql(f"{APPEND}; ALTER TABLE t DROP COLUMN v; DROP TABLE gone {purge}; CREATE TABLE made AS SELECT 9 AS id")
    assert contents(lake, before) == {"gone": [1, 2], "t": [1, 2]}
    assert column(lake, f"SET as_of = '{before}'; SELECT v FROM t") == [0, 0]
    assert "as_of" in lake.fails(f"SET as_of = '{before}'; DELETE FROM t").stderr
    assert contents(lake) == {"made": [9], "t": [1, 2, 3]}


@without_journal("nessie")
def test_rewind_of_several_tables_is_one_commit_of_nessie(lake):
    lake.sql(filled(*"abc"))
    before = moment()
    lake.sql("".join(appends([9], name=name) for name in "abc"))
    proxy = lake.interpose("nessie")
    lake.run("rewind", lake.db, before)
    assert sum(bool(re.search(KINDS["nessie"].commit, request.raw)) for request in proxy.requests) == 1
    assert contents(lake) == {name: [1, 2] for name in "abc"}


@without_journal(but=["postgres", "nessie"])
def test_rewind_of_several_tables_goes_one_by_one_on_request_and_can_be_resumed(lake):
    lake.sql(filled(*"abc"))
    before = moment()
    lake.sql("".join(appends([9], name=name) for name in "abc"))
    assert "table_by_table" in lake.run("rewind", lake.db, before, status=1).stderr
    assert contents(lake) == {name: [1, 2, 9] for name in "abc"}

    proxy = lake.interpose(lake.server or lake.store)
    shut_out = functools.partial(proxy.black_out, 403 if proxy.http else RESET)
    proxy.inject(KINDS[lake.kind].commit, AFTER, PASS, meanwhile=shut_out)
    assert lake.run("rewind", lake.db, before, "--table-by-table", status=None).returncode != 0
    proxy.heal()
    assert sorted(contents(lake).values()) == [[1, 2], [1, 2, 9], [1, 2, 9]]
    assert len({step["table"] for step in lake.rows("rewind", lake.db, before, "--table-by-table")}) == 2
    assert contents(lake) == {name: [1, 2] for name in "abc"}
    assert lake.rows("rewind", lake.db, before) == []


@without_journal("hadoop")
def test_past_that_a_purge_took_from_a_folder_is_refused_and_never_taken_for_empty(lake):
    del lake.env["BERGY_GRACE_PERIOD"]
    lake.sql(filled("t"))
    before = moment()
    lake.sql(f"{APPEND}; DROP TABLE t PURGE")
    assert "reaches back only to" in lake.run("rewind", lake.db, before, status=1).stderr
    lake.sql("UNDROP TABLE t")
    assert "reaches back only to" in lake.run("rewind", lake.db, before, status=1).stderr
    assert "reaches back only to" in lake.fails(f"SET as_of = '{before}'; FROM t").stderr
    assert ids(lake, "t") == [1, 2, 3]


@without_journal(but=["postgres", "hadoop"])
def test_rewind_brings_back_a_dropped_table_and_drops_a_new_one_for_undrop(lake):
    lake.sql(filled("t"))
    before = moment()
    lake.sql(f"{APPEND}; DROP TABLE t; CREATE TABLE made AS SELECT 9 AS id")
    lake.run("rewind", lake.db, before, "--table-by-table")
    assert contents(lake) == {"t": [1, 2]}
    lake.sql("UNDROP TABLE made")
    assert contents(lake) == {"made": [9], "t": [1, 2]}


@without_journal("rest", "glue", "hive", "nessie", "hadoop", but=["hive4", "hadoop-s3"])
def test_what_spark_did_is_undone_and_spark_goes_on(lake):
    lake.sql(filled("t", "u"))
    spark = lake.spark()
    for statement in ("DELETE FROM t WHERE id = 1", "INSERT INTO u VALUES (9, 0)", "ALTER TABLE t DROP COLUMN v"):
        spark.sql(statement)
    lake.run("undo", history(lake)[-1]["operation_id"], lake.db)
    lake.sql(APPEND)
    undo = "undo", "--table", lake.db, "--label", spark.sparkContext.applicationId
    if lake.kind == "nessie":  # which changes both tables at once
        lake.run(*undo)
    else:
        assert "table_by_table" in lake.run(*undo, status=1).stderr
        lake.run(*undo, "--table-by-table")
    spark.sql("INSERT INTO t VALUES (4, 0)")
    assert sorted(map(tuple, spark.table("t").collect())) == pairs(lake, "t") == [(n, 0) for n in (1, 2, 3, 4)]
    assert sorted(row.id for row in spark.table("u").collect()) == [1, 2]


def three_snapshots(lake):
    del lake.env["BERGY_GRACE_PERIOD"]
    lake.sql(filled("t") + "DELETE FROM t WHERE id = 1")
    return snapshots(lake, "t")


@without_journal("postgres", "glue", "hive")
def test_expiry_is_undone_where_the_catalog_takes_a_whole_metadata_file(lake):
    before, undo = three_snapshots(lake), printed_undo(lake, EXPIRE)
    assert snapshots(lake, "t") == before[-1:]
    assert "to undo, run" in undo().stderr
    lake.sql("CALL system.free_space('t')")
    assert (snapshots(lake, "t"), ids(lake, f"t VERSION AS OF {before[0]}")) == (before, [1])


@without_journal("rest", "hadoop")
def test_undo_of_an_expiry_is_refused_by_name_elsewhere(lake):
    before = three_snapshots(lake)
    lake.sql(EXPIRE)
    undo = "undo", history(lake)[-1]["operation_id"], f"{lake.db}.t"
    assert "cannot take back an expired snapshot" in lake.run(*undo, status=1).stderr
    assert snapshots(lake, "t") == before[-1:]
    lake.run("restore", f"{lake.db}.t", before[0], "recovered")
    assert ids(lake, "t VERSION AS OF 'recovered'") == [1]


@without_journal()
def test_maintain_deletes_old_metadata_files_but_not_on_nessie_or_in_folders(lake):
    lake.sql(filled("t") + f"ALTER TABLE t SET TBLPROPERTIES ({NO_RETENTION});" + appends([3], [4], [5], name="t"))
    before = metadata_files(lake)
    lake.run("maintain", f"{lake.db}.t")
    after = metadata_files(lake)
    if family(lake.kind) in ("nessie", "hadoop"):
        assert after >= before
    else:
        logged = set(map(lake.files.path, column(lake, "SELECT file FROM t.metadata_log_entries")))
        assert logged <= set(map(lake.files.path, after))
        assert (len(before), sorted(after & before)) == (7, sorted(before)[-2:])
    assert ids(lake, "t") == [1, 2, 3, 4, 5]
