"""Times a set of queries in one session of an engine, which prints a line for each result."""

import json
import sys
import time
from itertools import pairwise
from statistics import geometric_mean, median

from bench import checks, tpch
from bench.jobs import Job
from bench.processes import Command, deadline, installed, started
from bench.results import Effort, Failed, Result

WARMING_ROUNDS = 2


def session_command(job: Job, queries: list[str]) -> Command:
    """The first line of its output says that it has started."""
    script = job.file(".sql")
    if job.engine == "bergy":
        setup = "USE lake.demo"
        words = [job.bergy, "--warehouse", job.fixture.warehouse, "--format", "json", "sql", "-f", script]
    else:
        setup = "; ".join(f"CREATE VIEW {name} AS FROM {job.relation(name)}" for name in tpch.TABLES)
        words = [sys.executable, "-m", "bench.drivers.duckdb_session", script]
    script.write_text("".join(f"{line};\n" for line in [f"{setup}; SELECT 1", *queries]))
    return Command(words, job.file(".log"), job.fixture.variables())


def one_session(job: Job, names: list[str], cap: float, result: Result) -> dict[str, float]:
    """Checks every answer, and gives the seconds of each query's last run."""
    queries = job.fixture.answers
    command, peak = session_command(job, [queries[name]["sql"] for name in names]), job.file(".peak")
    start = time.perf_counter()
    with started(command, [installed("time") / "time", "-f", "%M", "-o", peak]) as child, deadline(child, cap):
        assert child.stdout
        lines = [(time.perf_counter(), line) for line in child.stdout]
        child.wait()
    if child.returncode or len(lines) != 1 + len(names):
        raise Failed(f"ERROR: {len(lines)} results, see logs/{command.log.name}")
    result.wall.append(time.perf_counter() - start)
    result.peak_mb = max(result.peak_mb, int(peak.read_text().split()[-1]) * 1024 / 1e6)
    seconds = {}
    for name, ((before, _), (after, line)) in zip(names, pairwise(lines), strict=True):
        checks.query([list(row.values()) for row in json.loads(line)], queries[name]["rows"])
        seconds[name] = after - before
    return seconds


def time_sessions(job: Job, effort: Effort) -> Result:
    names = list(job.fixture.answers)
    rounds = 1 if job.workload.operation == "first" else WARMING_ROUNDS + 1
    result = Result(job.name, job.engine, note=f"all {len(names)} answers")
    sessions = [one_session(job, names * rounds, effort.cap * rounds, result) for _ in range(effort.runs)]
    result.warm = [geometric_mean(seconds.values()) for seconds in sessions]
    result.queries = {name: median(seconds[name] for seconds in sessions) for name in names}
    return result
