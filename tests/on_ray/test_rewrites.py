"""rewrite_data_files and maintain on two Ray nodes, against S3."""

import json
import re
import signal
import threading

import pytest

import bergy
from scenarios.run import BINARY

PATIENCE = 180  # seconds; reached only when a test fails
TASK = "rewrite_files"
ALL = {"rewrite-all": True}
ONE_AT_A_TIME = ALL | {"max-concurrent-file-group-rewrites": 1}
COMPACT = ("compact", "db.t", "--options", "rewrite-all=true")


@pytest.mark.parametrize(("version", "order"), [(2, {}), (3, {"sort_order": "note DESC"})])
def test_both_nodes_work_and_the_rows_are_those_of_a_local_run(site, version, order):
    here, there = site.create("here", version), site.create("there", version)
    for table in (here, there):
        table.delete("id % 10 = 0")
    locally = here.rewrite_data_files(options=ALL, **order)

    nodes = set()
    both = threading.Barrier(2, lambda: nodes.update(worker.ppid() for worker in site.busy_workers(TASK)), PATIENCE)
    site.hold_a_worker(both.wait, times=2)
    on_ray = there.rewrite_data_files(options=ALL, ray="auto", **order)

    assert len(nodes) == 2
    assert list(on_ray.rows()) == list(locally.rows())
    columns = "*, _pos" + (", _row_id" if version == 3 else "")
    assert site.rows("there", columns) == site.rows("here", columns)
    assert (len(site.rows("there")), len(site.files("there")), site.orphans("there")) == (1800, 4, [])


def test_a_killed_worker_costs_its_task_and_its_output_is_never_committed(site):
    table = site.create()
    before = site.rows()
    site.hold_a_worker(lambda: site.kill_the_worker(TASK), skip=1)
    later = site.hold_a_worker(lambda: None, times=99)
    table.rewrite_data_files(options=ONE_AT_A_TIME, ray="auto")
    assert later.struck == 4, "besides the lost attempt, each task wrote once"
    [lost] = site.orphans()
    assert lost not in site.files()
    assert (site.rows(), len(site.files())) == (before, 4)


def test_a_task_that_ray_gives_up_on_leaves_the_table_as_it_was(site):
    table = site.create()
    before = table.metadata_location
    site.hold_a_worker(lambda: site.kill_the_worker(TASK), skip=1)
    with pytest.raises(bergy.Unavailable, match="on a worker: WorkerCrashedError"):
        table.rewrite_data_files(options=ONE_AT_A_TIME, ray="auto", ray_options={"max_retries": 0})
    assert table.metadata_location == before
    assert len(site.orphans()) == 1, "the driver deletes what it has heard of"


@pytest.mark.parametrize("version", [2, 3])
def test_rows_that_are_deleted_meanwhile_stay_deleted(site, version):
    table = site.create(version=version)
    expected = [row for row in site.rows() if row[0] % 7]
    race = site.hold_a_worker(lambda: site.rival.sql("DELETE FROM db.t WHERE id % 7 = 0"))
    table.rewrite_data_files(options=ALL, sort_order="note", ray="auto")
    assert race.struck == 1
    assert [snapshot.operation for snapshot in table.snapshots[-2:]] == ["delete", "replace"]
    assert (site.rows(), len(site.files())) == (expected, 4)


def test_a_group_whose_input_is_replaced_meanwhile_is_done_again(site):
    table = site.create()
    site.hold_a_worker(lambda: site.rival.sql("UPDATE db.t SET note = 'new' WHERE id = 5"))
    done = table.rewrite_data_files(options=ALL, ray="auto")
    assert any("doing 1 group again" in note for note in done.notes)
    assert (len(site.rows()), site.rows()[5], len(site.files()), site.orphans()) == (2000, (5, 1, "new"), 4, [])


def test_workers_sign_in_by_themselves(site):
    table = site.create()
    wrong = json.dumps({"env_vars": {"AWS_SECRET_ACCESS_KEY": "wrong"}})
    with pytest.raises(bergy.Denied, match="give every worker its own"):
        table.rewrite_data_files(options=ALL, ray="auto", ray_options={"runtime_env": wrong, "num_cpus": 1})
    assert len(site.files()) == 8


def test_workers_of_a_rest_catalog_ask_it_for_the_table(site):
    site.create()
    before = site.rows()
    server = site.start(BINARY, "--config", site.config, "serve", "--port", "0")
    [url] = re.findall(r"http://127.0.0.1:\d+", server.stdout.readline())
    with bergy.connect(properties={"uri": url, "s3.endpoint": site.proxy.url}) as lake:
        lake.table("db.t").rewrite_data_files(options=ALL, ray="auto")
    assert (site.rows(), len(site.files())) == (before, 4)


def test_mistakes_are_named(site):
    table = site.create()
    with pytest.raises(bergy.InvalidInput, match="connected to Ray already"):
        table.maintain(ray="127.0.0.1:1")
    with pytest.raises(bergy.InvalidInput, match="bad value for ray_options"):
        table.maintain(ray="auto", ray_options={"num_cpu": 1})
    with pytest.raises(bergy.InvalidInput, match="ray_options is given without ray"):
        table.maintain(ray_options={"num_cpus": 1})


def test_maintain_from_the_command_line(site):
    for name in "ab":
        site.create(name, files=5)
    before = site.rows("a")
    workers = []
    site.hold_a_worker(lambda: workers.extend(site.busy_workers(TASK)))
    command = site.start_command("--format", "json", "maintain", "db")
    output, errors = command.communicate(timeout=PATIENCE)
    assert command.returncode == 0, errors
    assert [(row["table"], row["result"][:17]) for row in json.loads(output)] == [
        (f"db.{name}", "20 files became 4") for name in "ab"
    ]
    assert workers
    assert site.rows("a") == site.rows("b") == before


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_a_driver_that_is_stopped_leaves_the_table_as_it_was(site, number):
    table = site.create()
    before = (table.metadata_location, site.rows())
    reached, stopped = threading.Event(), threading.Event()
    site.hold_a_worker(lambda: (reached.set(), stopped.wait(PATIENCE)), skip=2)
    command = site.start_command(*COMPACT)
    assert reached.wait(PATIENCE)
    command.send_signal(number)
    if number == signal.SIGKILL:
        site.until_idle(TASK)  # though the held one would never end by itself
    stopped.set()
    _, errors = command.communicate(timeout=PATIENCE)  # the pipes close only when the relay has gone too
    assert command.returncode == (1 if number == signal.SIGINT else -number), errors
    assert (table.metadata_location, site.rows()) == before
    table.rewrite_data_files(options=ALL, ray="auto")
    assert (site.rows(), len(site.files())) == (before[1], 4)
