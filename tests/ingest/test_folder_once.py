"""A folder's files are loaded exactly once: through kills, rivals, rollbacks, maintenance and copies of the table."""

import json
import random
import shutil
import time

import pytest

from support.folders import drop, drop_ids, head_summary, ingest, position, row_count, running, side_files, until
from support.tables import COMPACT, EXPIRE, age, create, edit_metadata, ids, offered_undo, snapshots, table_folder


def fill(bergy, *batches):
    """A commit for each batch of ids. Ten files outgrow a snapshot's summary."""
    for batch in batches:
        drop_ids(bergy, batch)
        messages = ingest(bergy)
    return messages


def test_kills_and_a_rival_neither_lose_nor_double_a_row(bergy):
    chance = random.Random(1)
    for start in range(0, 240, 20):
        with running(bergy), running(bergy):
            for n in range(start, start + 20):
                drop_ids(bergy, [n])
                time.sleep(chance.uniform(0, 0.03))
            until(lambda: row_count(bergy) > start - 20)  # noqa: B023
    assert "error" not in (bergy.folder / "log").read_text()
    ingest(bergy)
    assert ids(bergy) == list(range(240))


def test_sigterm_ends_after_a_commit_and_the_metrics_tell(bergy):
    drop_ids(bergy, [1, 2])
    drop(bergy, "3.csv", "id\n3\n", age=0)
    with running(bergy, "--metrics-file", "metrics", "--settle", "30s", "--format", "json") as process:
        until(lambda: row_count(bergy) == 2)
        process.terminate()
        assert (json.loads(process.communicate(timeout=60)[0])[0]["inserted"], process.returncode) == (2, 0)
    lines = (bergy.folder / "metrics").read_text().splitlines()
    metrics = {line.split("{")[0].removeprefix("bergy_ingest_"): line.split()[-1] for line in lines if line[0] != "#"}
    assert [metrics[name] for name in ("up", "records_total", "commits_total", "lag_files")] == ["1", "2", "1", "1"]


def test_a_running_stream_reads_again_what_a_rollback_takes_out(bergy):
    fill(bergy, [0], range(1, 20))
    with running(bergy):
        drop_ids(bergy, [20])
        until(lambda: row_count(bergy) == 21)
        bergy.run("rollback-to-snapshot", "db.t", snapshots(bergy)[0])
        until(lambda: row_count(bergy) == 21)
    assert ids(bergy) == list(range(21))


@pytest.mark.parametrize("later", ["", "INSERT INTO db.t VALUES (99)"], ids=["last", "not last"])
def test_an_undone_commit_is_read_again(bergy, later):
    operation = offered_undo(fill(bergy, [0], range(1, 20)))
    if later:
        bergy.sql(later)
    bergy.run("undo", operation)
    ingest(bergy)
    assert ids(bergy) == [*range(20), *([99] if later else [])]


@pytest.mark.parametrize("remedy", ["put back", "--skip-missing", "--afresh"])
def test_a_file_that_is_gone_after_a_rollback_stops_the_stream(bergy, remedy):
    fill(bergy, [0])
    (bergy.folder / "in/0.csv").unlink()  # one whose rows stay may go
    fill(bergy, range(1, 20))
    bergy.run("rollback-to-snapshot", "db.t", snapshots(bergy)[0])
    bergy.sql("INSERT INTO db.t VALUES (99)")
    (bergy.folder / "in/7.csv").unlink()
    messages = ingest(bergy, status=1)
    assert ("in/7.csv, which cannot be found" in messages, "--afresh" in messages, ids(bergy)) == (True, True, [0, 99])
    if remedy == "put back":
        drop_ids(bergy, [7])
    ingest(bergy, *([] if remedy == "put back" else [remedy]))
    assert "warning" not in ingest(bergy)
    missing = {"put back": [], "--skip-missing": [7], "--afresh": [0, 7, 99]}[remedy]
    assert ids(bergy) == [n for n in [*range(20), 99] if n not in missing]


def test_the_values_of_folders_are_not_stored_and_gaps_are_found_without_them(bergy):
    for n, user in enumerate(["ada", "grace"]):
        drop(bergy, f"user={user}/a.csv", f"id\n{n}\n")
        ingest(bergy)
    assert "grace" not in json.dumps(position(bergy))
    bergy.run("rollback-to-snapshot", "db.t", snapshots(bergy)[0])
    assert "1 file ahead" in ingest(bergy, "--dry-run")
    shutil.rmtree(bergy.folder / "in/user=grace")
    assert "in/user=*/a.csv" in ingest(bergy, status=1)


def test_afresh_replaces_the_rows_also_by_none(bergy):
    fill(bergy, [1, 2])
    drop(bergy, "2.csv", "id\n20\n")
    ingest(bergy, "--afresh")
    assert ("warning" in ingest(bergy), ids(bergy)) == (False, [1, 20])
    for path in (bergy.folder / "in").iterdir():
        path.unlink()
    ingest(bergy, "--afresh")
    assert ids(bergy) == []


def test_a_state_that_is_kept_from_before_afresh_is_no_gap(bergy):
    fill(bergy, [1], [2], [3])
    bergy.sql("ALTER TABLE db.t CREATE TAG old")
    (bergy.folder / "in/1.csv").unlink()
    ingest(bergy, "--afresh")
    fill(bergy, [4])
    bergy.sql(EXPIRE)
    fill(bergy, [5])
    assert ids(bergy) == [2, 3, 4, 5]


def test_the_position_stays_small_and_side_files_do_not_pile_up(bergy):
    script = "".join(f"COPY INTO db.t FROM 'in/{n}.csv';" for n in range(120))
    drop_ids(bergy, range(120))
    bergy.sql(create(columns="id BIGINT") + script + COMPACT + EXPIRE)
    assert len(head_summary(bergy)["bergy.positions"]) < 1200
    assert side_files(bergy.warehouse) == sorted(file["name"] for file in position(bergy)["side-files"]) != []
    assert "0 files ahead" in ingest(bergy, "--dry-run")


def test_orphan_removal_takes_only_the_side_files_of_failed_commits(bergy):
    fill(bergy, range(20))
    needed = side_files(bergy.warehouse)
    (table_folder(bergy) / "metadata/_bergy-stream-left-by-a-kill").write_text("")
    age(bergy.warehouse)
    bergy.run("remove-orphan-files", "db.t")
    assert side_files(bergy.warehouse) == needed != []
    bergy.env["BERGY_GRACE_PERIOD"] = "0s"
    bergy.sql("DROP TABLE db.t PURGE")
    assert side_files(bergy.warehouse) == []


def test_another_engine_s_commit_and_expiries_keep_the_list(bergy):
    fill(bergy, range(20))
    bergy.sql("INSERT INTO db.t VALUES (99)")
    edit_metadata(bergy, lambda table: table["snapshots"][-1]["summary"].pop("bergy.positions"))
    bergy.sql(EXPIRE)
    age(bergy.warehouse)
    bergy.run("remove-orphan-files", "db.t")
    fill(bergy, [20])
    assert ids(bergy) == [*range(21), 99]


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_lost_side_file_stops_the_stream(bergy, fault):
    fill(bergy, range(20))
    [path] = bergy.warehouse.rglob("_bergy-stream-*")
    path.unlink() if fault == "missing" else path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert f"{path.name} is {fault}" in ingest(bergy, status=1)
    ingest(bergy, "--afresh")
    ingest(bergy)
    assert ids(bergy) == list(range(20))


@pytest.mark.parametrize("kind", ["CLONE", "DEEP CLONE"])
def test_a_clone_knows_the_loaded_files(bergy, kind):
    fill(bergy, range(20))
    bergy.sql(f"CREATE TABLE db.copy {kind} db.t")
    drop_ids(bergy, [20])
    ingest(bergy, into="db.copy")
    assert ids(bergy, "db.copy") == list(range(21))


@pytest.mark.parametrize("way", ["restore", "restore elsewhere", "restore in place", "relocate"])
def test_the_list_follows_the_table(bergy, way):
    fill(bergy, range(20), range(20, 40))
    bergy.run("backup", "create", "backups")
    bergy.run("backup", "verify", "backups")
    if way == "relocate":
        bergy.warehouse = bergy.warehouse.rename(bergy.folder / "moved")
        bergy.run("relocate")
    elif way == "restore in place":
        bergy.run("backup", "restore", "backups", "db.t", "--replace")
    else:
        shutil.rmtree(bergy.warehouse)
        bergy.warehouse = bergy.folder / "other" if way == "restore elsewhere" else bergy.warehouse
        bergy.run("backup", "restore", "backups")
    fill(bergy, [40])
    assert ids(bergy) == list(range(41))


def test_erased_rows_are_not_loaded_again(bergy):
    fill(bergy, range(20))
    bergy.run("erase", "db.t", "--where", "id = 7", "--confirm")
    ingest(bergy)
    assert ids(bergy) == [n for n in range(20) if n != 7]
