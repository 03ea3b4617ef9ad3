"""The benchmark's report follows its rule for the lead, and shows losses and failures like wins."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench import chart, report
from bench.processes import Command, run
from bench.results import Effort, Failed, Result, Run
from bench.workloads import OTHER_FORMATS, SPEED


def record(*results, suite="speed"):
    return Run(suite, "full", "make bench", "2026-01-02", "2 cores", ["bergy 1"], Effort(), 0.1, 17, list(results))


def first_row(*results, suite="speed"):
    return report.markdown(record(*results, suite=suite)).splitlines()[2][2:-2].split(" | ")


def test_a_jvm_counts_warm_and_others_as_whole_processes():
    assert first_row(
        Result("plan-all", "bergy", wall=[0.3, 9, 0.4], peak_mb=60),
        Result("plan-all", "java", wall=[5], inner=[4], warm=[2.0, 2.1, 1.9], peak_mb=500),
        Result("plan-all", "go", wall=[3], inner=[0.1]),
        Result("plan-all", "duckdb", wall=[0.01], failure="WRONG: 0 rows"),
    ) == ["Plan 500,000 files", "0.40 s, 60 MB", "Iceberg Java, 2.00 s, 500 MB", "5.0x", "5x, under 300 MB", "Yes"]


@pytest.mark.parametrize(
    ("ours", "lead", "met"),
    [
        ({}, "3.0x", "Yes"),
        ({"wall": [1.001]}, "2.9x", "**No**: time"),
        ({"wall": [6]}, "0.50x, **a loss**", "**No**: time"),
        ({"peak_mb": 500}, "3.0x", "**No**: memory"),
        ({"output_mb": 200.1}, "3.0x", "**No**: output"),
        ({"failure": "WRONG: 0 rows"}, "", "**No**: no lead measured"),
    ],
)
def test_every_part_of_a_target_counts(ours, lead, met):
    bergy = Result("compact", "bergy", **{"wall": [1], "peak_mb": 400, "output_mb": 200} | ours)
    row = first_row(bergy, Result("compact", "go", wall=[3], output_mb=200))
    assert (row[3], row[5]) == (lead, met)


def test_duckdb_counts_after_its_start_and_bergy_as_a_whole_process():
    assert first_row(Result("scan", "bergy", [0.2]), Result("scan", "duckdb", [0.6], inner=[0.25]))[3] == "1.2x"


def test_one_slow_query_misses_the_target_of_a_session():
    ours = Result("tpch-repeated", "bergy", [9], warm=[1], queries={"1": 0.25, "2": 4})
    theirs = Result("tpch-repeated", "duckdb", [9], warm=[3], queries={"1": 3, "2": 3})
    assert first_row(ours, theirs)[3:] == [
        "3.0x; at worst 0.75x, in query 2",
        "1.5x, no query under 0.8x",
        "**No**: worst query",
    ]


def test_a_rival_that_was_stopped_gives_no_lead_and_is_shown():
    text = report.markdown(record(Result("scan", "bergy", [1]), Result("scan", "go", failure="stopped | at\nonce")))
    assert "Targets met: 0 of 1." in text
    assert r"| stopped \| at once |" in text
    assert "medians of 3, or of 1 for slow rivals" in text


def test_another_format_is_shown_beside_bergy_but_is_no_rival():
    results = [
        Result("commit", "bergy", [1], peak_mb=80),
        Result("commit", "go", [4]),
        Result("commit", "delta", failure="WRONG: 3 commits"),
        Result("commit", "ducklake", [0.5], inner=[0.2], peak_mb=90),
    ]
    assert first_row(*results)[2:4] == ["iceberg-go, 4.00 s, 0 MB", "4.0x"]
    shown = "| 200 small commits | 1.00 s, 80 MB | WRONG: 3 commits | 0.50 s (0.20 s), 90 MB |"
    assert shown in report.markdown(record(*results)).splitlines()


def test_the_details_have_each_result_with_its_spread_and_its_check():
    lines = report.details(record(Result("commit", "go", [4, 5, 6], inner=[3], note="2,000 rows"))).splitlines()
    assert lines[2:] == ["| 200 small commits | iceberg-go | 5.00 s | 3.00 s |  | 3 | 40% | 0 MB | 2,000 rows |"]


def test_a_quick_run_leaves_each_workload_an_iceberg_rival():
    assert SPEED["commit"].far_behind == {"java", "spark", "pyiceberg"}
    assert all({*each.rivals} - each.far_behind - {*OTHER_FORMATS} for each in SPEED.values())


def test_growth_faster_than_the_job_stands_out():
    usual, large = Result("commit-1x", "bergy", [1], peak_mb=50), Result("commit-10x", "bergy", [40], peak_mb=75)
    row = first_row(usual, large, suite="growth")
    assert row == ["200 small commits", "1.00 s, 50 MB", "40.0 s, 75 MB", "**40.0x**", "1.5x"]


def test_the_command_renders_a_saved_run_and_a_loss_points_left(tmp_path):
    win = [Result("scan", "bergy", [1]), Result("scan", "duckdb", [4])]
    loss = [Result("sort", "bergy", [4]), Result("sort", "spark", [1])]
    saved = record(*win, *loss)
    saved.save(tmp_path / "run.json")
    command = [sys.executable, "-m", "bench.report", tmp_path / "run.json", "--chart", tmp_path / "leads.svg"]
    assert subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2]) == report.markdown(saved) + "\n"
    _, ahead, behind, *_ = (bar.attrib for bar in ElementTree.parse(tmp_path / "leads.svg").findall("{*}rect"))
    assert (ahead["class"], behind["class"]) == ("ahead", "short")
    assert ahead["width"] == behind["width"]
    assert (float(behind["x"]), float(ahead["x"])) == (chart.LEFT, (chart.LEFT + chart.RIGHT) / 2)


@pytest.mark.parametrize(("script", "cap", "message"), [("sleep 600; :", 0.05, "stopped"), ("exit 3", 60, "status 3")])
def test_a_process_that_fails_or_overruns_has_no_time(tmp_path, script, cap, message):
    with pytest.raises(Failed, match=message):
        run(Command(["sh", "-c", script], tmp_path / "log"), cap)
