"""`bergy run` gives a job a branch, and publishes that only if the job and its checks succeed."""

import os
import re
import shlex
import signal
import sys
import time
from datetime import datetime

import pytest

from lake.branching import APPEND_TO_BOTH, APPENDED, AT_FIRST, TWO_TABLES, branch_names, ids_of, names, on_branch
from scenarios.run import BINARY
from support.tables import appends, let_days_pass, metadata, start

WEEK = 7 * 86400


@pytest.fixture
def tables(bergy):
    bergy.sql(TWO_TABLES)


def sql(script):
    """A line of a job. It names no warehouse, since the run tells it which."""
    return shlex.join([str(BINARY), "sql", "-c", script])


def run(bergy, job, *options, status=0):
    return bergy.run("run", *options, "--", "sh", "-ec", job, status=status)


def branch_in(message):
    return re.search(r"run_\d{10}_[0-9a-f]{8}", message)[0]


def test_the_steps_of_a_job_see_each_other_and_are_published_together(bergy, tables):
    job = [
        sql(appends([3])),
        sql("INSERT INTO db.u SELECT max(id) + 10, 0 FROM db.t; CREATE VIEW db.v AS FROM db.u"),
        "BERGY_BRANCH=main " + sql("SELECT CASE WHEN count(*) > 2 THEN error('main shows it') END FROM db.t"),
    ]
    done = run(bergy, "\n".join(job), "--check", "SELECT count(*) = 3 FROM db.v", "--check", "FROM db.t WHERE id < 0")
    assert "main has changed" not in done.stderr
    assert (ids_of(bergy), names(bergy), branch_names(bergy)) == (APPENDED, ["t", "u", "v"], [])
    bergy.run("undo")
    assert (ids_of(bergy), names(bergy)) == (AT_FIRST, ["t", "u"])


def test_the_job_has_its_arguments_its_streams_and_the_name_of_its_branch(bergy):
    script = 'cat; printf "%s\\n" "$BERGY_BRANCH" "$@"'
    done = bergy.run("run", "--", "sh", "-c", script, "sh", "--help", "--", "a b", stdin="input\n")
    assert done.stdout.splitlines()[:5] == ["input", branch_in(done.stderr), "--help", "--", "a b"]


def test_a_job_that_fails_gives_its_status_and_leaves_its_branch_to_look_at(bergy, tables):
    message = run(bergy, sql(APPEND_TO_BOTH) + "; exit 42", status=42).stderr
    branch = branch_in(message)
    assert "nothing was published" in message
    assert f"diff-branch {branch}" in message
    assert ids_of(bergy, "db.t", "db.u", f"db.t.branch_{branch}") == [*AT_FIRST, [1, 2, 3]]
    bergy.run("publish", branch)
    assert ids_of(bergy) == APPENDED


def test_a_failed_check_shows_its_rows_and_leaves_the_branch(bergy, tables):
    message = run(bergy, sql(appends([424242])), "--check", "FROM db.t WHERE id > 9", status=4).stderr
    assert "424242" in message
    assert (ids_of(bergy), branch_names(bergy)) == (AT_FIRST, [branch_in(message)])


def test_the_checks_also_hold_for_a_job_that_wrote_nothing(bergy, tables):
    run(bergy, "true", "--check", "SELECT count(*) = 2 FROM db.t")
    run(bergy, "true", "--check", "SELECT count(*) = 3 FROM db.t", status=4)
    assert branch_names(bergy) == []


def test_it_says_who_changed_main_meanwhile(bergy, tables):
    job = sql(APPEND_TO_BOTH) + "; env -u BERGY_BRANCH " + sql(appends([14], name="db.u"))
    warning = run(bergy, job).stderr.split("main has changed during the run")[1].split("not redirected")[0]
    assert re.search(r"db\.u .*append.* by bergy \S+ \S+@", warning)
    assert "db.t" not in warning
    assert ids_of(bergy) == [[1, 2, 3], [11, 12, 13, 14]]


def test_a_job_that_audits_by_itself_cannot_get_past_the_checks(bergy, tables):
    job = f"""{appends([666])} ALTER TABLE db.t CREATE BRANCH audit; {appends([3], name="db.t.branch_audit")}
        CALL system.fast_forward('db.t', 'main', 'audit')"""
    assert run(bergy, sql(job), "--check", "SELECT false", status=None).returncode != 0
    assert ids_of(bergy) == AT_FIRST


def test_a_dry_run_does_the_job_and_the_checks_and_leaves_nothing(bergy, tables):
    job = sql(APPEND_TO_BOTH + "CREATE TABLE db.made AS FROM db.t")
    run(bergy, job, "--dry-run", "--check", "SELECT count(*) = 3 FROM db.made")
    assert (ids_of(bergy), names(bergy), branch_names(bergy)) == (AT_FIRST, ["t", "u"], [])


def test_a_change_of_columns_needs_the_flag(bergy, tables):
    job = sql("ALTER TABLE db.t ADD COLUMN w INT; UPDATE db.t SET w = 7")
    assert "main would show" in run(bergy, job, status=1).stderr
    run(bergy, job, "--allow-main-changes")
    assert bergy.value("SELECT sum(w) FROM db.t") == 14


@pytest.mark.parametrize("create", ["CREATE TABLE", "CREATE TABLE IF NOT EXISTS"])
def test_a_job_that_failed_can_be_run_again(bergy, tables, create):
    job = sql(f"{create} db.made AS FROM db.t; {APPEND_TO_BOTH}")
    run(bergy, job + "; false", status=1)
    run(bergy, job)
    assert ids_of(bergy, "db.t", "db.u", "db.made") == [*APPENDED, [1, 2]]


def test_the_branch_of_a_failed_run_expires_after_a_week(bergy, tables):
    by_name = (
        f'{shlex.quote(str(BINARY))} sql -c "RESET spark.wap.branch; ALTER TABLE db.u CREATE BRANCH $BERGY_BRANCH"'
    )
    branch = branch_in(run(bergy, f"{sql(appends([3]))}; BERGY_BRANCH=main {by_name}; false", status=1).stderr)
    [listed] = bergy.rows("branches")
    assert datetime.fromisoformat(listed["expires_at"]).timestamp() == pytest.approx(time.time() + WEEK, abs=600)
    for days, refs in (6, {"main", branch}), (2, {"main"}):
        let_days_pass(bergy, days)
        bergy.sql("CALL system.expire_snapshots('db.t'); CALL system.expire_snapshots('db.u')")
        assert set(metadata(bergy)["refs"]) == set(metadata(bergy, "u")["refs"]) == refs
    assert ids_of(bergy) == AT_FIRST


def test_a_branch_that_may_have_expired_in_part_is_not_published(bergy, tables):
    branch = f"run_{int(time.time()) - WEEK - 60}_0123abcd"
    on_branch(bergy, branch).sql(APPEND_TO_BOTH)
    assert "expired" in bergy.run("publish", branch, status=1).stderr
    assert ids_of(bergy) == AT_FIRST


def test_a_job_that_a_signal_ends_publishes_nothing(bergy, tables):
    process = start(bergy, "run", "--", "sh", "-c", sql(APPEND_TO_BOTH) + "; kill -KILL $$")
    assert "signal 9" in process.communicate(timeout=120)[1]
    assert (process.returncode, ids_of(bergy)) == (128 + 9, AT_FIRST)


WAITING = """import signal, subprocess, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print("ready", flush=True)
print(signal.sigtimedwait({signal.SIGTERM, signal.SIGINT}, 60).si_signo)"""


@pytest.mark.parametrize(("number", "options"), [(signal.SIGTERM, ["--serve"]), (signal.SIGINT, [])])
def test_a_run_that_is_stopped_publishes_nothing_although_its_job_ends_well(bergy, tables, number, options):
    job = [sys.executable, "-Sc", WAITING, sql(APPEND_TO_BOTH)]
    process = start(bergy, "run", *options, "--", *job, start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    # A scheduler ends the process that it started, and Ctrl-C reaches the whole group.
    os.kill(process.pid if number == signal.SIGTERM else -process.pid, number)
    output, message = process.communicate(timeout=120)
    assert output == f"{number}\n"
    assert process.returncode != 0
    assert (ids_of(bergy), branch_names(bergy)) == (AT_FIRST, [branch_in(message)])


def test_a_command_that_is_missing_is_named(bergy):
    assert "bergy run -- COMMAND" in bergy.run("run", status=2).stderr
    assert "./no-such-job" in bergy.run("run", "--", "./no-such-job", status=127).stderr


def test_a_run_inside_a_run_is_refused(bergy, tables):
    inner = f"{shlex.quote(str(BINARY))} run -- {sql(APPEND_TO_BOTH)}"
    assert "cannot start a run" in run(bergy, inner, status=1).stderr
    assert (ids_of(bergy), branch_names(bergy)) == (AT_FIRST, [])


def test_a_job_cannot_write_to_a_warehouse_that_the_run_would_not_publish(bergy):
    job = f"{shlex.quote(str(BINARY))} --warehouse elsewhere sql -c 'CREATE NAMESPACE db'"
    assert "publishes another" in run(bergy, job, status=1).stderr


# It knows nothing of branches, and has only the address, as another engine would.
ENGINE = """env -u BERGY_BRANCH -u BERGY_WAREHOUSE -u BERGY_RUN_CATALOG BERGY_CATALOG__FAR__URI="$BERGY_REST_URI" \\
    BERGY_DEFAULT_CATALOG=far """


@pytest.mark.parametrize(("ending", "status", "rows"), [("true", 0, APPENDED), ("false", 1, AT_FIRST)])
def test_another_engine_takes_part_through_the_address(bergy, tables, ending, status, rows):
    job = [
        sql(appends([3])),
        ENGINE + sql("INSERT INTO db.u SELECT max(id) + 10, 0 FROM db.t"),
        'echo "$BERGY_REST_URI $PYICEBERG_CATALOG__LAKE__URI $PYICEBERG_CATALOG__LAKE__TYPE" > variables',
        ending,
    ]
    done = run(bergy, "\n".join(job), "--serve", status=status)
    assert "main has changed" not in done.stderr
    assert ids_of(bergy) == rows
    address, for_pyiceberg, kind = (bergy.folder / "variables").read_text().split()
    assert re.match(r"http://127\.0\.0\.1:\d+", address)
    assert (for_pyiceberg, kind) == (address, "rest")
