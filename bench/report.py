"""Prints the results of a run as Markdown, and draws its chart."""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench import chart
from bench.leads import Standing, seconds, standings, times
from bench.results import Result, Run
from bench.workloads import ENGINES, GROWTH, OTHER_FORMATS, S3_DELAY_MS, S3_WORKERS, SPEED

# The size grows tenfold, and the margin is for noise.
TOO_STEEP = 12


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in row) for row in [header, *rows]]
    return "\n".join([f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines[1:])])


def duration(value: float) -> str:
    return f"{value:.{3 if value < 0.1 else 2 if value < 10 else 1}f} s"


def memory(result: Result) -> str:
    return f"{result.peak_mb:,.0f} MB"


def progress(result: Result) -> str:
    outcome = result.failure or f"{duration(seconds(result)):>8} {memory(result):>9}  {result.note}"
    return f"{result.workload:<21}{result.engine:<10}{outcome}"


def conditions(run: Run) -> str:
    effort = run.effort
    lines = [
        f"`{run.command}` made these figures in one run of {run.minutes:.0f} minutes on {run.date}.",
        f"The hardware was {run.hardware}; the load average at the start was {run.load:.1f}.",
        f"The versions were {', '.join(run.versions)}.",
    ]
    if run.scale != "full":
        lines.append("**This is the small scale, whose times say little.**")
    if run.suite == "growth":
        lines.append(f"Times are medians of {effort.runs}, or of {effort.slow_runs} for the long jobs.")
        return "\n".join(lines)
    lines += [
        "A time is that of the whole process, but a JVM's is its warm time, except for the rollback.",
        "DuckDB's leaves out its start-up. TPC-H's is the geometric mean of the queries, in a session of each engine.",
        f"Times are medians of {effort.runs}, or of {effort.slow_runs} for slow rivals.",
        f"A run is stopped after {effort.cap:g} s, or after {effort.slow_cap:g} s for a rival known to be far behind.",
    ]
    if "--quick" in run.command:
        lines.append("The slow rivals were left out, wherever there is a quicker one.")
    if any(result.requests is not None for result in run.results):
        lines.append(
            f"S3 is MinIO with {S3_DELAY_MS} ms added to each request; there, rivals get {S3_WORKERS} workers."
        )
    return "\n".join(lines)


def lead_row(row: Standing, scale: str) -> list[str]:
    workload, bergy, rival = row.workload, row.bergy, row.rival
    ours = (bergy.failure or f"{duration(seconds(bergy))}, {memory(bergy)}") if bergy else ""
    theirs = f"{ENGINES[rival.engine]}, {duration(seconds(rival))}, {memory(rival)}" if rival else ""
    lead = "" if row.lead is None else times(row.lead) + (", **a loss**" if row.lead < 1 else "")
    if row.worst_query:
        lead += f"; at worst {times(row.worst_query[0])}, in query {row.worst_query[1]}"
    if not workload.lead:
        return [workload.heading(scale), ours, theirs, lead, "", ""]
    target = f"{workload.lead:g}x" + (f", under {workload.max_mb} MB" if workload.max_mb else "")
    target += f", no query under {workload.floor:g}x" if workload.floor else ""
    target += ", output no larger" if workload.no_larger else ""
    met = f"**No**: {', '.join(row.misses())}" if row.misses() else "Yes"
    return [workload.heading(scale), ours, theirs, lead, target, met]


def detail_row(result: Result, scale: str) -> list[str]:
    names = [SPEED[result.workload].heading(scale), ENGINES[result.engine]]
    if result.failure:
        return [*names, *[""] * 6, result.failure]
    counted = result.warm or result.wall
    spread = f"{(max(counted) - min(counted)) / median(counted):.0%}" if len(counted) > 1 else ""
    clocks = [duration(median(clock)) if clock else "" for clock in (result.wall, result.inner, result.warm)]
    requests = "" if result.requests is None else f", {result.requests:,} requests"
    return [*names, *clocks, str(len(counted)), spread, memory(result), result.note + requests]


def details(run: Run) -> str:
    header = ["Workload", "Engine", "Process", "After start-up", "Warm", "Runs", "Spread", "Memory", "Check"]
    return table(header, [detail_row(result, run.scale) for result in run.results])


def grid(run: Run, engines: list[str], cell: Callable[[Result], str]) -> str:
    """bergy and these engines, in the workloads in which any of them ran."""
    results = {(result.workload, result.engine): result for result in run.results}
    columns = ["bergy", *engines]
    rows = [
        [SPEED[name].heading(run.scale), *((r.failure or cell(r)) if r else "" for r in found)]
        for name in dict.fromkeys(result.workload for result in run.results if result.engine in engines)
        for found in [[results.get((name, engine)) for engine in columns]]
    ]
    return table(["Workload", *(ENGINES[engine] for engine in columns)], rows)


def with_and_without_start(result: Result) -> str:
    inner = f" ({duration(median(result.inner))})" if result.inner else ""
    return f"{duration(seconds(result))}{inner}, {memory(result)}"


def speed_tables(run: Run) -> list[str]:
    rows = standings(run)
    aimed = [row for row in rows if row.workload.lead]
    ran = [engine for engine in ENGINES if any(result.engine == engine != "bergy" for result in run.results)]
    parts = [
        table(["Workload", "bergy", "Fastest rival", "Lead", "Target", "Met"], [lead_row(r, run.scale) for r in rows]),
        f"Targets met: {sum(not row.misses() for row in aimed)} of {len(aimed)}.",
    ]
    if others := [engine for engine in ran if engine in OTHER_FORMATS]:
        parts.append("Other formats, each with its own table of the same rows. In brackets is the time after start-up.")
        parts.append(grid(run, others, with_and_without_start))
    parts.append(conditions(run))
    if rivals := [engine for engine in ran if engine not in OTHER_FORMATS]:
        every = grid(run, rivals, lambda result: duration(seconds(result)))
        parts += ["<details><summary>Every rival's time</summary>", every, "</details>"]
    return parts


def growth_row(usual: Result | None, large: Result | None, title: str) -> list[str]:
    costs = [(r.failure or f"{duration(seconds(r))}, {memory(r)}") if r else "" for r in (usual, large)]
    if not usual or not large or usual.failure or large.failure:
        return [title, *costs, "", ""]
    ratios = (seconds(large) / seconds(usual), large.peak_mb / usual.peak_mb)
    return [title, *costs, *(f"**{ratio:.1f}x**" if ratio > TOO_STEEP else f"{ratio:.1f}x" for ratio in ratios)]


def growth_tables(run: Run) -> list[str]:
    results = {result.workload: result for result in run.results}
    rows = [
        growth_row(results.get(f"{job}-1x"), results.get(f"{job}-10x"), GROWTH[f"{job}-1x"].heading(run.scale))
        for job in dict.fromkeys(name.rpartition("-")[0] for name in results)
    ]
    return [
        table(["Job", "At that size", "At ten times that", "Time grows", "Memory grows"], rows),
        f"Growth of more than {TOO_STEEP} times is in bold.\n{conditions(run)}",
    ]


def markdown(run: Run) -> str:
    return "\n\n".join(speed_tables(run) if run.suite == "speed" else growth_tables(run))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file of a run")
    parser.add_argument("--chart", type=Path, help="where to write an SVG of the leads")
    parser.add_argument("--details", action="store_true", help="print every result, with its spread and its check")
    options = parser.parse_args()
    try:
        run = Run.read(options.results)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read the results of a run from {options.results}: {error}")
    if (options.chart or options.details) and run.suite != "speed":
        parser.error("only the results of `make bench` have a chart and details")
    if options.chart:
        options.chart.write_text(chart.svg(run))
    print(details(run) if options.details else markdown(run))


if __name__ == "__main__":
    main()
