"""The lean copies of Arrow, Parquet and DuckDB: what they leave out is neither loaded nor missed."""

import re
import subprocess
from pathlib import Path

import pytest

from scenarios.run import BINARY

ROOT = Path(__file__).resolve().parents[2]
WORK = "CREATE NAMESPACE d; CREATE TABLE d.t {} AS SELECT range AS n FROM range(50000); SELECT sum(n) FROM d.t"
HEAVY = re.compile(r"lib(aws|azure|google|opentelemetry|protobuf|absl|orc|curl)")


def heavy_libraries(bergy, script):
    bergy.env["LD_DEBUG"] = "files"
    loaded = re.findall(r"calling init: \S*/(\S+)", bergy.run("sql", "-c", script).stderr)
    assert "libduckdb.so" in loaded
    return {match[1] for name in loaded if (match := HEAVY.match(name))}


@pytest.mark.parametrize(("file_format", "loaded"), [("parquet", set()), ("orc", {"orc", "protobuf", "absl"})])
def test_a_statement_loads_only_the_libraries_that_it_uses(bergy, file_format, loaded):
    assert heavy_libraries(bergy, WORK.format(f"TBLPROPERTIES ('write.format.default' = '{file_format}')")) == loaded


def test_arrows_variable_for_tracing_has_no_effect(bergy):
    bergy.env["ARROW_TRACING_BACKEND"] = "ostream"
    assert bergy.value(WORK.format("")) == sum(range(50000))


def test_bergy_calls_no_part_of_arrow_that_has_lost_its_libraries():
    nm = [ROOT / ".env/bin/x86_64-conda-linux-gnu-nm", "--dynamic", "--undefined-only", "--demangle"]
    called = subprocess.check_output([*nm, *BINARY.parents[1].glob("lib/libbergy*.so")], text=True)
    assert " U arrow::" in called
    assert re.findall(r" U arrow::(?:fs|adapters|telemetry)::.*", called) == []
