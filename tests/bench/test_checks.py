"""Each check of the benchmark accepts the right result, and refuses each way of being wrong."""

from dataclasses import replace

import pytest

from bench import checks
from bench.checks import Seen, Span
from bench.results import Failed

ANSWERS = {
    "current": 3,
    "snapshots": [1, 2, 3],
    "manifests": ["list", "manifest"],
    "data": ["a", "b"],
    "delete_files": 0,
    "files": ["a", "b"],
    "checksum": [20, 777],
    "merged": [21, 888],
    "committed": [40, 999],
    "aggregate": [["x", 12, 5, 1.5], ["y", 8, 7, 2.5]],
}
UNCHANGED = Seen(3, [1, 2, 3], ["list", "manifest"], ["a", "b"], 0, 20, 2_000_000, [20, 777], ["ZSTD"])
PACKED = replace(UNCHANGED, data=["c"])
LIVE = {"a", "b", "list", "manifest"}
SPANS = [Span(0, 5, 9, True), Span(0, 1, 5, True), Span(1, 0, 9, True)]
PLANNED = [[5, 0, 10**12, 1500]]

# For each job: the check, a table that passes it, and its account of that.
TABLES = {
    "rollback": (lambda seen: checks.rollback(seen, ANSWERS, 2), replace(UNCHANGED, current=2), "20 rows"),
    "commit": (
        lambda seen: checks.commit(seen, ANSWERS, 2),
        replace(UNCHANGED, snapshots=[1, 2, 3, 4, 5], checksum=[40, 999]),
        "40 rows",
    ),
    "expire": (
        lambda seen: checks.expire(seen, ANSWERS, LIVE | {"dead", "1.metadata.json"}, LIVE | {"2.metadata.json"}),
        replace(UNCHANGED, snapshots=[3]),
        "20 rows, 1 files deleted",
    ),
    "merge": (
        lambda seen: checks.merge(seen, ANSWERS),
        replace(UNCHANGED, data=["a", "b", "c"], delete_files=2, checksum=[21, 888]),
        "21 rows, 2 delete files",
    ),
    "compact": (lambda seen: checks.compact(seen, ANSWERS), PACKED, "20 rows in 1 files of 2.0 MB in all"),
    "sort": (lambda seen: checks.sort(seen, ANSWERS, SPANS), PACKED, "20 rows in 1 files of 2.0 MB in all"),
}


@pytest.mark.parametrize("job", TABLES)
def test_a_job_must_be_done_and_keep_the_rows_and_the_codec(job):
    check, right, account = TABLES[job]
    assert check(right) == account
    rows, digest = right.checksum
    faults = [{"checksum": [rows - 1, digest]}, {"checksum": [rows, digest + 1]}, {"codecs": ["ZSTD", "UNCOMPRESSED"]}]
    for wrong in [UNCHANGED, *(replace(right, **fault) for fault in faults)]:
        with pytest.raises(Failed, match="WRONG"):
            check(wrong)


@pytest.mark.parametrize(
    ("job", "fault", "message"),
    [
        ("commit", {"snapshots": [1, 2, 3, 4]}, "4 snapshots, expected 5"),
        ("merge", {"data": ["a", "c"]}, "not merge-on-read"),
        ("compact", {"data": ["a", "c"]}, "not rewritten"),
        ("compact", {"data": [f"new-{n}" for n in range(21)]}, "not packed"),
        ("compact", {"records": 22}, "deletes were not applied"),
    ],
)
def test_right_rows_do_not_excuse_doing_less(job, fault, message):
    check, right, _ = TABLES[job]
    with pytest.raises(Failed, match=message):
        check(replace(right, **fault))


@pytest.mark.parametrize(("span", "message"), [(Span(2, 0, 1, False), "not sorted"), (Span(0, 8, 12, True), "overlap")])
def test_a_sort_must_order_each_partition(span, message):
    with pytest.raises(Failed, match=message):
        checks.sort(PACKED, ANSWERS, [*SPANS, span])


@pytest.mark.parametrize(("left", "message"), [(LIVE | {"dead"}, "1 files too many"), (LIVE - {"a"}, "1 missing")])
def test_an_expiry_must_leave_exactly_the_live_files(left, message):
    with pytest.raises(Failed, match=message):
        checks.expire(replace(UNCHANGED, snapshots=[3]), ANSWERS, LIVE | {"dead"}, left)


def test_orphan_removal_must_take_the_old_strays_alone():
    assert checks.orphans({"a", "b", "young"}, ANSWERS, {"young"}, 1) == "1 strays deleted"
    for left in ({"a", "b"}, {"a", "young"}, {"a", "b", "young", "old"}):
        with pytest.raises(Failed):
            checks.orphans(left, ANSWERS, {"young"}, 1)


def test_a_plan_must_be_exact():
    assert checks.plan([["5", "0", "1000000000000", "1500"]], PLANNED) == "5 files"
    assert checks.plan([[5, 0, 10**12]], PLANNED, sizes=False) == "5 files"
    for rows in ([], PLANNED * 2, [[5, 0, 10**12]], [[5, 0, 10**12, None]], [[5, 0, 10**12 + 1, 1500]]):
        with pytest.raises(Failed):
            checks.plan(rows, PLANNED)


def test_an_aggregate_may_differ_only_in_order_and_rounding():
    assert checks.aggregate([["y", "8.0", "7.0", "2.5"], ["x", 12, 5, 1.5 + 1e-13]], ANSWERS) == "20 rows"
    for row in (["x", 11, 5, 1.5], ["x", 12, 5, 1.5001], ["x", 12, 5, "NaN"], ["z", 12, 5, 1.5], [None, 12, 5, 1.5]):
        with pytest.raises(Failed):
            checks.aggregate([row, ["y", 8, 7, 2.5]], ANSWERS)


def test_an_ordered_query_must_keep_its_order():
    with pytest.raises(Failed):
        checks.query(ANSWERS["aggregate"][::-1], ANSWERS["aggregate"])
