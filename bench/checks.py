"""Decides whether a result is right. Each check gives a short account of a right one, and raises for a wrong one."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from bench.results import Failed
from bench.tables import Answers, Rows

MOST_PACKED_FILES = 20


class Span(NamedTuple):
    """The sort key in one data file."""

    partition: int
    low: float
    high: float
    ascending: bool


@dataclass
class Seen:
    """A table, as readers other than its writer find it."""

    current: int
    snapshots: list[int]  # oldest first
    manifests: list[str]  # with the manifest list
    data: list[str]
    delete_files: int
    records: int
    data_bytes: int
    checksum: list[int] = field(default_factory=list)  # the rows, and the sum of their hashes
    codecs: list[str] = field(default_factory=list)  # of the new data files


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise Failed(f"WRONG: {problem}")


def require_files(found: set[str], wanted: set[str]) -> None:
    require(found == wanted, f"{len(found - wanted)} files too many, {len(wanted - found)} missing")


def require_checksum(found: list[int], wanted: list[int]) -> str:
    require(found == wanted, f"the checksum differs: {found[0]:,} rows, expected {wanted[0]:,}")
    return f"{wanted[0]:,} rows"


def require_rows(seen: Seen, wanted: list[int]) -> str:
    note = require_checksum(seen.checksum, wanted)
    require(set(seen.codecs) <= {"ZSTD"}, f"wrote {', '.join(seen.codecs)}, and not only ZSTD")
    return note


def same_cell(got: Any, wanted: Any) -> bool:
    """Drivers spell numbers as they like, and floating-point sums depend on their order."""
    if isinstance(wanted, str | None):
        return bool(got == wanted)
    try:
        return math.isclose(float(got), wanted, rel_tol=1e-10) if isinstance(wanted, float) else float(got) == wanted
    except (TypeError, ValueError):
        return False


def query(rows: Rows, wanted: Rows) -> str:
    require(len(rows) == len(wanted), f"{len(rows)} rows, expected {len(wanted)}")
    for got, right in zip(rows, wanted, strict=True):
        require(len(got) == len(right) and all(map(same_cell, got, right)), f"got {got}, expected {right}")
    return "the answer's only row" if len(rows) == 1 else f"all {len(rows)} rows of the answer"


def plan(rows: Rows, wanted: Rows, sizes: bool = True) -> str:
    """The row has data files, delete files, records and bytes. Without `sizes`, the last is left out."""
    query(rows, wanted if sizes else [wanted[0][:3]])
    return f"{wanted[0][0]:,} files"


def aggregate(rows: Rows, answers: Answers) -> str:
    query(sorted(rows, key=lambda row: str(row[:1])), sorted(answers["aggregate"]))
    return f"{answers['checksum'][0]:,} rows"


def orphans(on_disk: set[str], answers: Answers, young: set[str], strays: int) -> str:
    require_files(on_disk, set(answers["files"]) | young)
    return f"{strays:,} strays deleted"


def rollback(seen: Seen, answers: Answers, snapshot: int) -> str:
    require(seen.current == snapshot, "another snapshot is current")
    return require_rows(seen, answers["checksum"])


def commit(seen: Seen, answers: Answers, commits: int) -> str:
    wanted = len(answers.get("snapshots", [])) + commits
    require(len(seen.snapshots) == wanted, f"{len(seen.snapshots)} snapshots, expected {wanted}")
    return require_rows(seen, answers["committed" if "committed" in answers else "checksum"])


def expire(seen: Seen, answers: Answers, before: set[str], after: set[str]) -> str:
    require(seen.snapshots == [answers["current"]], f"{len(seen.snapshots)} snapshots left")
    before, after = ({path for path in paths if not path.endswith(".metadata.json")} for paths in (before, after))
    require_files(after, {*answers["data"], *answers["manifests"]})
    return f"{require_rows(seen, answers['checksum'])}, {len(before - after):,} files deleted"


def merge(seen: Seen, answers: Answers) -> str:
    require(set(answers["data"]) <= set(seen.data), "data files were rewritten, so it was not merge-on-read")
    return f"{require_rows(seen, answers['merged'])}, {seen.delete_files} delete files"


def compact(seen: Seen, answers: Answers) -> str:
    note = require_rows(seen, answers["checksum"])
    require(not set(answers["data"]) & set(seen.data), "some small files were not rewritten")
    require(len(seen.data) <= MOST_PACKED_FILES, f"{len(seen.data)} files, so they are not packed")
    require(seen.records == answers["checksum"][0], "the deletes were not applied")
    note += f" in {len(seen.data)} files of {seen.data_bytes / 1e6:,.1f} MB in all"
    return note + (f", {seen.delete_files} delete files left" if answers["delete_files"] else "")


def sort(seen: Seen, answers: Answers, spans: list[Span]) -> str:
    note = compact(seen, answers)
    require(all(span.ascending for span in spans), "a file is not sorted")
    neighbours = [(a, b) for a, b in pairwise(sorted(spans)) if a.partition == b.partition]
    require(all(a.high <= b.low for a, b in neighbours), "two files of a partition overlap")
    return note
