"""Times a job, and checks the result of every run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.jobs import Job
from bench.jvm import jvm
from bench.processes import Command, deadline, peak_so_far, run, run_measured, started
from bench.results import Effort, Failed, Result
from bench.sessions import time_sessions
from bench.workloads import JVMS, SESSIONS
from real_servers.proxy import Proxy


class Stopwatch:
    def __init__(self, job: Job, effort: Effort, proxy: Proxy | None) -> None:
        self.job, self.proxy = job, proxy
        self.runs = effort.slow_runs if job.engine in job.workload.slow else effort.runs
        self.cap = effort.slow_cap if job.engine in job.workload.hopeless else effort.cap
        self.result = Result(job.name, job.engine)

    def reset(self) -> None:
        if not self.job.workload.read_only:
            self.job.restore()
        if self.proxy:
            self.proxy.requests = []

    def record(self, output: str, clock: list[float]) -> None:
        if self.proxy:
            self.result.requests = len(self.proxy.requests)
        rows, seconds = self.job.parse(output)
        self.result.note, self.result.output_mb = self.job.verify(rows)
        if seconds is not None:
            clock.append(seconds)

    @contextmanager
    def command(self) -> Iterator[Command]:
        """DuckDB writes only through REST, so for that it gets a warmed server whose costs are not counted."""
        if self.job.engine != "duckdb" or self.job.workload.read_only:
            yield self.job.command()
            return
        self.reset()
        serve = Command(jvm("serve", self.job.fixture.warehouse), self.job.file("-rest.log"))
        with started(serve) as server:
            assert server.stdout
            if not (port := server.stdout.readline().strip()):
                raise Failed(f"ERROR: no REST server, see logs/{serve.log.name}")
            command = self.job.command(port)
            run(command, self.cap)
            yield command

    def whole_processes(self) -> None:
        with self.command() as command:
            for _ in range(self.runs):
                self.reset()
                output, seconds, peak = run_measured(command, self.cap)
                self.record(output, self.result.inner)
                self.result.wall.append(seconds)
                self.result.peak_mb = max(self.result.peak_mb, peak)

    def one_jvm(self) -> None:
        """Does the job cold, which gives the whole process's time and memory, and then warm."""
        self.reset()
        command, start = self.job.command(), time.perf_counter()
        with started(command) as child:
            assert child.stdout
            for turn in range(1 + self.runs):
                if turn:
                    self.reset()
                    print(file=child.stdin, flush=True)
                with deadline(child, self.cap):
                    line = next((line for line in child.stdout if line.startswith("RESULT ")), "")
                if line and not turn:
                    self.result.wall.append(time.perf_counter() - start)
                    self.result.peak_mb = peak_so_far(child)
                self.record(line, self.result.warm if turn else self.result.inner)


def measure(job: Job, effort: Effort, proxy: Proxy | None) -> Result:
    """A JVM is timed warm, as a service runs it; but a rollback is one command in an emergency."""
    watch = Stopwatch(job, effort, proxy)
    try:
        if job.workload.operation in SESSIONS:
            return time_sessions(job, effort)
        if job.engine in JVMS and job.workload.operation != "rollback":
            watch.one_jvm()
        else:
            watch.whole_processes()
    except Failed as failure:
        return Result(job.name, job.engine, failure=str(failure))
    return watch.result
