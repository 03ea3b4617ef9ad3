"""`bergy ingest FOLDER` and COPY INTO: which files are loaded, and how they are read."""

import gzip
import os
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.bucket import bucket, with_store
from support.folders import drop, drop_ids, ingest, log_of, row_count, running, until
from support.tables import create, data_files, ids, results, snapshots


def cells(bergy, table="db.t"):
    return results(bergy, f"FROM {table} ORDER BY ALL")[-1]


def is_open_in(process, path):
    with suppress(FileNotFoundError):
        return any(link.readlink() == path for link in Path(f"/proc/{process.pid}/fd").iterdir())


def test_each_file_is_loaded_once_however_it_is_named(bergy):
    drop_ids(bergy, [5, 6])
    ingest(bergy)
    drop(bergy, "0.csv", "id\n0\n", age=10**8)  # late, with an old name and an old time
    (bergy.folder / "link").symlink_to("in")
    (bergy.folder / "in/latest.csv").symlink_to("6.csv")
    for source in ["in/*.csv", bergy.folder / "in", f"file://{bergy.folder}/in/", "link", "in/../in/5.csv"]:
        assert "warning" not in ingest(bergy, source=source)
    assert bergy.sql("COPY INTO db.t FROM 'in'")[0]["inserted"] == 0
    assert (ids(bergy), len(snapshots(bergy))) == ([0, 5, 6], 2)


def test_a_loaded_file_that_is_renamed_or_moved_is_not_loaded_again(bergy):
    folder = bergy.folder / "in"
    drop_ids(bergy, [1, 2])
    drop(bergy, "day=1/3.csv", "id\n3\n")
    ingest(bergy)
    (folder / "done").mkdir()
    (folder / "1.csv").rename(folder / "done/1.csv")
    (folder / "2.csv").rename(folder / "2-loaded.csv")
    (folder / "day=1").rename(folder / "done/day=1")
    assert "warning" not in ingest(bergy)
    assert ids(bergy) == [1, 2, 3]
    drop_ids(bergy, [4])
    folder.rename(bergy.folder / "moved")
    ingest(bergy, source="moved")
    assert ids(bergy) == [1, 2, 3, 4]

    bergy.run("rollback-to-snapshot", "db.t", snapshots(bergy)[0])
    (bergy.folder / "moved/2-loaded.csv").unlink()  # its rows have stayed, so it is no gap
    ingest(bergy, source="moved")
    assert ids(bergy) == [1, 2, 3, 4]


def test_a_copy_and_a_file_that_moves_to_other_values_are_new(bergy):
    first = drop(bergy, "day=1/a.csv", "id\n1\n")
    ingest(bergy)
    shutil.copy2(first, first.with_name("b.csv"))
    (bergy.folder / "in/day=2").mkdir()
    first.rename(bergy.folder / "in/day=2/a.csv")
    ingest(bergy)
    assert sorted(cells(bergy)) == [(1, 1), (1, 1), (1, 2)]


def test_a_file_that_is_open_and_still_empty_holds_back_later_upserts(bergy):
    drop(bergy, "0.csv", "id,v\n1,first\n")
    drop(bergy, "2.csv", "id,v\n1,last\n")
    drop(bergy, "0-empty.csv", "")
    with open(bergy.folder / "in/1.csv", "w") as file:
        file.write("id,v\n1,second\n")
        ingest(bergy, "--key", "id", "--settle", "100ms")
        assert cells(bergy) == [(1, "first")]
    ingest(bergy, "--key", "id", "--settle", "100ms")
    assert cells(bergy) == [(1, "last")]


def test_a_new_table_gets_the_columns_that_load_would_give_it(bergy):
    drop(bergy, "day=2025-06-01/a.csv", "id;price\n1;2\n")
    drop(bergy, "day=2025-06-01/b.jsonl.gz", gzip.compress(b'{"id": 2, "price": 2.5, "note": "x"}\n'))
    bergy.sql("COPY (SELECT 3::BIGINT AS id) TO 'one.parquet'")
    drop(bergy, "day=2025-06-02/c.parquet", (bergy.folder / "one.parquet").read_bytes())
    ingest(bergy, "--partition-by", "day")
    bergy.run("load", "db.loaded", "in", "--partition-by", "day")
    assert bergy.sql("DESCRIBE db.t") == bergy.sql("DESCRIBE db.loaded")
    assert cells(bergy) == cells(bergy, "db.loaded")
    assert len(cells(bergy)) == 3


def test_the_options_of_load_apply(bergy):
    bergy.sql(create(columns="day DATE, price DOUBLE, name STRING"))
    text = "report\n03/04/25|1,5|café\n04/04/25|n/a|'a|b'\ntotal\n".encode("windows-1252")
    drop(bergy, "run=1/a.txt", text)
    flags = "--skip-rows 1 --skip-footer 1 --no-header --delimiter | --decimal , --date-order dmy --null n/a --quote '"
    ingest(bergy, *flags.split(), "--encoding", "windows-1252", "--ignore-folder", "run", "--input-format", "csv")
    assert [(day, price and float(price), name) for day, price, name in cells(bergy)] == [
        ("2025-04-03", 1.5, "café"),
        ("2025-04-04", None, "a|b"),
    ]


@pytest.mark.parametrize("flag", ["--encoding", "--delimiter", "--input-format", "--key"])
def test_a_wrong_option_rejects_no_file(bergy, flag):
    bergy.sql(create())
    drop_ids(bergy, [1])
    assert "nonsense" in ingest(bergy, flag, "nonsense", "--rejects", "db.bad", status=1)
    ingest(bergy)
    assert ids(bergy) == [1]


def test_new_columns_are_refused_or_added(bergy):
    bergy.sql(create(columns="id INT"))
    for n, text in enumerate(["id\n0\n", "id,a\n1,x\n", "id\n2\n", "b,id\n7,30000000000\n"]):
        drop(bergy, f"{n}.csv", text)
    assert "1.csv: the input has a column a" in ingest(bergy, status=1)
    assert ids(bergy) == [0]
    drop(bergy, "README.txt", "Drop the exports here\n")
    assert "README.txt may be no data" in ingest(bergy, "--evolve-schema", status=1)
    assert cells(bergy) == [(0, None, None), (1, "x", None), (2, None, None), (30000000000, None, 7)]


def test_a_key_upserts_in_the_order_of_the_names(bergy):
    drop(bergy, "part-10.csv", "id,v\n1,last\n", age=500)
    drop(bergy, "part-9.csv", "id,v,w\n1,first,kept\n2,first,kept\n2,second,kept\n")
    ingest(bergy, "--key", "id")
    drop(bergy, "part-1.jsonl", '{"id": 2, "w": null}\n{"id": "x"}\n{"id": 3, "v": "new"}\n')
    ingest(bergy, "--key", "id", "--rejects", "db.bad")
    assert cells(bergy) == [(1, "last", "kept"), (2, "second", None), (3, "new", None)]


def test_only_a_known_key_may_lack_a_required_column(bergy):
    bergy.sql(create(columns="id BIGINT, v BIGINT NOT NULL, w BIGINT") + "INSERT INTO db.t VALUES (1, 5, 5)")
    drop(bergy, "a.csv", "id,w\n1,6\n")
    ingest(bergy, "--key", "id")
    drop(bergy, "b.csv", "id,w\n2,6\n")
    assert "v is NOT NULL" in ingest(bergy, "--key", "id", status=1)
    assert cells(bergy) == [(1, 5, 6)]


def test_temporary_hidden_and_empty_files_are_left_until_they_are_whole(bergy):
    names = ["a.csv.tmp", "a.csv.part", ".a.csv", "_temporary/0/a.csv", "a.csv._COPYING_", "job.tmp/a.csv", "_SUCCESS"]
    for name in names:
        drop(bergy, name, "id\n1\n")
    drop(bergy, "b.csv", "")
    drop(bergy, "c.csv.gz", gzip.compress(b""))
    drop_ids(bergy, [3])
    ingest(bergy)
    assert ids(bergy) == [3]
    (bergy.folder / "in/a.csv.tmp").rename(bergy.folder / "in/a.csv")
    drop(bergy, "b.csv", "id\n2\n")
    ingest(bergy)
    assert ids(bergy) == [1, 2, 3]


@pytest.mark.parametrize("age", [0, -3600], ids=["just now", "in the future"])
def test_one_run_waits_for_a_fresh_file(bergy, age):
    drop(bergy, "a.csv", "id\n1\n", age=age)
    ingest(bergy, "--settle", "700ms")
    assert ids(bergy) == [1]


def test_a_growing_file_waits_and_the_others_do_not(bergy):
    drop(bergy, "100.csv", "id\n100\n", age=7200)
    drop(bergy, "0.csv", "id\n", age=0)
    with running(bergy, "--settle", "1h"):
        until(lambda: row_count(bergy) == 1)
        with open(bergy.folder / "in/0.csv", "a") as file:
            file.write("1\n2\n")
        os.utime(bergy.folder / "in/0.csv", (time.time() - 3599.5,) * 2)
        until(lambda: row_count(bergy) > 1)
    assert (ids(bergy), "changed" in log_of(bergy)) == ([1, 2, 100], False)


def test_a_file_that_its_writer_holds_open_waits(bergy):
    drop_ids(bergy, [9])
    with open(drop(bergy, "a.csv", "id\n1\n"), "a") as file:
        assert "a.csv is still being written" in ingest(bergy, "--settle", "100ms")
        assert ids(bergy) == [9]
        file.write("2\n")
    ingest(bergy, "--settle", "100ms")
    assert ids(bergy) == [1, 2, 9]


def test_a_file_that_grows_while_it_is_read_is_read_again(bergy):
    bergy.sql(create())
    lines = "1,1\n" * 2_000_000
    path = drop(bergy, "a.csv", "id,v\n" + lines)
    with running(bergy, "--memory-limit", "64MB", "--once", "--settle", "0s") as process:
        until(lambda: is_open_in(process, path))
        process.send_signal(signal.SIGSTOP)
        with open(path, "a") as file:
            file.write("2,2\n")
        process.send_signal(signal.SIGCONT)
        assert process.wait(timeout=100) == 0
    assert row_count(bergy) == 2_000_001


def test_a_changed_file_is_reported_and_a_touched_one_is_not(bergy):
    drop_ids(bergy, [1, 2, 3, 4])
    ingest(bergy)
    drop(bergy, "1.csv", "id\n1\n", age=30)
    drop(bergy, "2.csv", "id\n7\n", age=30)
    drop(bergy, "3.csv", "id\n3\n8\n")
    (bergy.folder / "in/4.csv").unlink()
    drop(bergy, "4.csv.gz", gzip.compress(b"id\n4\n"))
    drop_ids(bergy, [5])
    for _ in range(2):
        changed = [line.split()[1] for line in ingest(bergy).splitlines() if "has changed since it was loaded" in line]
        assert changed == ["in/2.csv", "in/3.csv", "in/4.csv.gz"]
    assert ids(bergy) == [1, 2, 3, 4, 5]


def test_many_small_files_make_few_data_files(bergy):
    drop_ids(bergy, range(700))
    ingest(bergy, "--commit-every", "1h")
    assert (ids(bergy), len(data_files(bergy))) == (list(range(700)), 1)


def test_a_backlog_is_committed_in_pieces(bergy):
    drop_ids(bergy, range(700))
    ingest(bergy, "--commit-every", "0s")
    assert (ids(bergy), len(snapshots(bergy))) == (list(range(700)), 3)


@pytest.mark.parametrize(
    ("source", "message"),
    [("ni", "there is no folder ni/"), ("in/*.cvs", "no file matches in/*.cvs"), (".", "is the folder of a table")],
)
def test_a_mistyped_source_is_an_error(bergy, source, message):
    drop_ids(bergy, [1])
    ingest(bergy, into="db.other")
    assert message in ingest(bergy, source=source, status=1)


def test_a_folder_that_is_away_is_waited_for(bergy):
    drop_ids(bergy, [1])
    with running(bergy):
        until(lambda: row_count(bergy) == 1)
        (bergy.folder / "in").rename(bergy.folder / "away")
        until(lambda: "is away" in log_of(bergy))
        assert "is away" in ingest(bergy, "--wait", "0s", status=None)
        (bergy.folder / "away").rename(bergy.folder / "in")
        drop_ids(bergy, [2])
        until(lambda: row_count(bergy) == 2)
    shutil.rmtree(bergy.folder / "in")
    (bergy.folder / "in").mkdir()
    ingest(bergy)  # an empty one is not


def test_a_folder_in_a_store(bergy):
    files = {f"in/n={n}/p.csv": b"id\n%d\n" % n for n in range(40)} | {"in/_SUCCESS": b"", "in2/p.csv": b"id\n99\n"}
    with bucket(files) as store:
        program = with_store(bergy, store)
        bergy.command = lambda *args: [*program, *map(str, args)]
        ingest(bergy, source="s3://b/in")
        files["in/n=40/p.csv"] = b"id\n40\n"
        ingest(bergy, source="s3a://b/in/n=*/?.csv")
        ingest(bergy, source="s3://b/in/n=40/p.csv")
        assert "no file matches" in ingest(bergy, source="s3://b/ni", status=1)
    assert cells(bergy) == [(n, n) for n in range(41)]


@pytest.mark.parametrize("dialect", ["duckdb", "spark", "trino"])
def test_copy_into_in_a_script(bergy, dialect):
    drop(bergy, "a.csv", "1|n/a\n")
    copy = "COPY INTO db.t FROM 'in' WITH (delimiter => '|', no_header => true, null => ARRAY['n/a']);"
    copy = copy.replace("ARRAY['n/a']", "array('n/a')") if dialect == "spark" else copy
    *_, first, second, rows = results(bergy, f"{create()} SET dialect = '{dialect}'; {copy} {copy} SELECT * FROM db.t")
    assert (first[0][:2], second[0][:2], rows) == (("db.t", 1), ("db.t", 0), [(1, None)])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("BEGIN; COPY INTO db.t FROM 'in'; COMMIT", "COPY INTO"),
        ("COPY INTO db.t FROM 'in' WITH (once => false)", "neither `into` nor `once`"),
        ("COPY INTO db.t FROM 'in' WITH (delimeter => ';')", "did you mean delimiter"),
        ("COPY INTO db.t FROM (SELECT 1)", "a folder in quotes"),
        ("COPY INTO db.t FROM 'in' FILEFORMAT = CSV", "FILEFORMAT"),
        ("COPY INTO db.t FROM 'kafka://127.0.0.1:1/t'", "bergy ingest"),
    ],
)
def test_what_copy_into_refuses(bergy, script, message):
    bergy.sql(create())
    drop_ids(bergy, [1])
    lines = bergy.fails(script).stderr.splitlines()
    assert any(message in line for line in lines if line.startswith(("error:", "hint:")))
    assert ids(bergy) == []


def test_a_branch_has_its_own_list_of_files(bergy):
    drop_ids(bergy, [1])
    ingest(bergy)
    drop_ids(bergy, range(2, 20))
    bergy.env["BERGY_BRANCH"] = "job"
    assert [bergy.sql("COPY INTO db.t FROM 'in'")[0]["inserted"] for _ in range(2)] == [18, 0]
    del bergy.env["BERGY_BRANCH"]
    assert ids(bergy) == [1]
    bergy.run("publish", "job")
    ingest(bergy)
    assert ids(bergy) == list(range(1, 20))


def test_a_dry_run_counts_the_files_and_changes_nothing(bergy):
    drop_ids(bergy, [1, 2])
    assert "2 files ahead" in ingest(bergy, "--dry-run")
    assert bergy.sql("SHOW NAMESPACES") == []
    ingest(bergy)
    drop_ids(bergy, [3])
    assert "1 file ahead" in bergy.run("sql", "-c", "COPY INTO db.t FROM 'in' WITH (dry_run => true)").stderr
    assert ids(bergy) == [1, 2]
