"""Runs a suite of the benchmark. `make bench` and `make growth` install what it needs, and start it."""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from bench import machine, report
from bench.fixtures import Fixture
from bench.jobs import Job
from bench.measure import measure
from bench.other_formats import OtherFormatJob
from bench.results import Effort, Failed, Result, Run
from bench.workloads import CORES, ENGINES, FIXTURES, OTHER_FORMATS, S3_DELAY_MS, SCALES, SUITES
from real_servers.launch import PORTS, Servers
from real_servers.proxy import Proxy

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bergy/bench"
PUBLISHED_OPTIONS = ("scale", "only", "engines", "skip", "runs", "cap", "slow_runs", "slow_cap")


def absolute(text: str | Path) -> Path:
    return Path(text).expanduser().resolve()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("--scale", choices=SCALES, default="full", help="small only shows that everything works")
    add("--only", default="", help="workloads, or how their names start, with commas")
    add("--engines", default=",".join(ENGINES), help="with commas")
    add("--skip", default="", help="pairs such as commit:spark, with commas")
    add("--quick", action="store_true", help="leave out the slow rivals, where there is a quicker one")
    add("--runs", type=int, default=Effort.runs, help="how many runs a time is the median of")
    add("--cap", type=float, default=Effort.cap, help="the seconds after which a run is stopped")
    add("--slow-runs", type=int, default=Effort.slow_runs, help="--runs for those that workloads.py calls slow")
    add("--slow-cap", type=float, default=Effort.slow_cap, help="--cap for those that it calls hopeless")
    add("--build-only", action="store_true", help="build the fixtures, and measure nothing")
    add("--bergy", type=absolute, default=os.environ.get("BERGY", ROOT / "build/bin/bergy"), help="the command")
    add("--cache", type=absolute, default=CACHE, help="the folder of the fixtures and the logs")
    add("--out", type=absolute, help="the JSON file to write, instead of build/bench/SUITE.json")
    return parser


def choose(parser: argparse.ArgumentParser, options: argparse.Namespace) -> dict[str, list[str]]:
    """Gives the engines to run on each workload."""
    suite, engines = SUITES[options.suite], options.engines.split(",")
    pairs = {f"{name}:{engine}": (name, engine) for name in suite for engine in ("bergy", *suite[name].rivals)}
    skipped = options.skip.split(",") if options.skip else []
    if unknown := {*engines} - {*ENGINES} | {*skipped} - {*pairs}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}; the engines are {', '.join(ENGINES)}")
    if options.quick:
        skipped += [f"{name}:{engine}" for name in suite for engine in suite[name].far_behind]
    names: list[str] = []
    for word in options.only.split(","):
        if not (found := [word] if word in suite else [name for name in suite if name.startswith(word)]):
            parser.error(f"unknown: {word}; the workloads are {', '.join(suite)}")
        names += [name for name in found if word or not suite[name].on_request]
    if min(options.runs, options.slow_runs, options.cap, options.slow_cap) <= 0:
        parser.error("runs and caps must be above zero")
    if "bergy" in engines and not options.build_only and not options.bergy.exists():
        parser.error(f"there is no {options.bergy}; run make, or give --bergy")
    chosen: dict[str, list[str]] = {}
    for pair, (name, engine) in pairs.items():
        if name in names and engine in engines and pair not in skipped:
            chosen.setdefault(name, []).append(engine)
    return chosen


def command_line(parser: argparse.ArgumentParser, options: argparse.Namespace) -> str:
    """What repeats this run, without the paths of this machine."""
    changed = [name for name in PUBLISHED_OPTIONS if getattr(options, name) != parser.get_default(name)]
    given = [f"--{name.replace('_', '-')} {getattr(options, name)}" for name in changed]
    words = " ".join(["--quick", *given] if options.quick else given)
    return f"make {'bench' if options.suite == 'speed' else 'growth'}" + (f' ARGS="{words}"' if words else "")


def run_workload(name: str, engines: list[str], options: argparse.Namespace, effort: Effort) -> Iterator[Result]:
    workload = SUITES[options.suite][name]
    with ExitStack() as stack:
        proxy = None
        if FIXTURES[workload.fixture].on_s3:
            stack.enter_context(Servers()).start("s3")
            proxy = stack.enter_context(Proxy(PORTS["s3"]))
            proxy.latency = S3_DELAY_MS / 1000
        fixture = Fixture(options.cache, options.scale, workload.fixture)
        stack.enter_context(fixture.opened())
        for engine in engines:
            kind = OtherFormatJob if engine in OTHER_FORMATS else Job
            job = kind(name, workload, fixture, engine, options.bergy, proxy and proxy.url)
            job.prepare()
            if not options.build_only:
                yield measure(job, effort, proxy)


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    chosen = choose(parser, options)
    effort = Effort(options.runs, options.cap, options.slow_runs, options.slow_cap)
    (options.cache / "logs").mkdir(parents=True, exist_ok=True)
    if options.build_only:
        for name, engines in chosen.items():
            list(run_workload(name, engines, options, effort))
        return 0

    out = options.out or ROOT / f"build/bench/{options.suite}.json"
    versions = machine.versions(options.bergy, {engine for engines in chosen.values() for engine in engines})
    start, today = time.monotonic(), time.strftime("%Y-%m-%d", time.gmtime())
    command, hardware = command_line(parser, options), machine.hardware(options.cache)
    run = Run(options.suite, options.scale, command, today, hardware, versions, effort, os.getloadavg()[0])
    for name, engines in chosen.items():
        for result in run_workload(name, engines, options, effort):
            run.results.append(result)
            run.minutes = (time.monotonic() - start) / 60
            run.save(out)  # so that an interrupted run can still be reported
            print(f"{run.minutes:4.1f} min  {report.progress(result)}", file=sys.stderr, flush=True)
    print(f"The results are in {out}, and the logs in {options.cache}/logs.\n", file=sys.stderr)
    print(report.markdown(run))
    return int(any(result.failure for result in run.results if result.engine == "bergy"))


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])  # children inherit it
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that children are ended too
    with tempfile.TemporaryDirectory(prefix="bergy-bench-") as os.environ["TMPDIR"]:
        try:
            sys.exit(main())
        except Failed as failure:
            sys.exit(f"A fixture could not be built: {failure}")
