"""What is measured: the tables, the jobs on them, who takes part, and the lead that bergy aims for."""

from dataclasses import dataclass

ENGINES = {
    "bergy": "bergy",
    "java": "Iceberg Java",
    "spark": "Spark",
    "go": "iceberg-go",
    "pyiceberg": "PyIceberg",
    "duckdb": "DuckDB",
    "delta": "Delta",
    "ducklake": "DuckLake",
}
OTHER_FORMATS = ("delta", "ducklake")  # shown beside bergy, but no part of its lead
JVMS = ("java", "spark")
SCALES = ("full", "small")
CORES = 2
S3_DELAY_MS = 30
S3_WORKERS = 32  # rivals size their pools by the cores, which is too few for a distant store


@dataclass(frozen=True)
class Recipe:
    """A fixture: its kind, and the numbers that it is built from at each scale."""

    kind: str
    full: list[int]
    small: list[int]
    on_s3: bool = False

    def numbers(self, scale: str) -> list[int]:
        return self.full if scale == "full" else self.small


FIXTURES = {
    "history": Recipe("history", [1000], [20]),  # snapshots
    "entries": Recipe("entries", [500_000, 100], [10_000, 10]),  # files, manifests
    "empty": Recipe("empty", [200], [10]),  # commits to make
    "churn": Recipe("churn", [1000], [20]),  # snapshots
    "litter": Recipe("litter", [20_000], [200]),  # live files
    "wide": Recipe("wide", [10_000_000, 500], [100_000, 50]),  # rows, files
    "mor": Recipe("mor", [10_000_000, 500], [100_000, 50]),
    "tpch-1": Recipe("tpch", [100], [1]),  # hundredths of the scale factor
    "tpch-10": Recipe("tpch", [1000], [2]),
    "entries-s3": Recipe("entries", [50_000, 100], [1000, 10], on_s3=True),
    "wide-s3": Recipe("wide", [2_000_000, 100], [10_000, 25], on_s3=True),
    "churn-s3": Recipe("churn", [50], [5], on_s3=True),
    "entries-1x": Recipe("entries", [500_000, 100], [1000, 2]),
    "entries-10x": Recipe("entries", [5_000_000, 1000], [10_000, 20]),
    "empty-1x": Recipe("empty", [200], [5]),
    "empty-10x": Recipe("empty", [2000], [50]),
    "window-1x": Recipe("window", [1000, 50], [20, 5]),  # snapshots, and for how many of them a file lives
    "window-10x": Recipe("window", [10_000, 50], [200, 5]),
    "copies-tenth": Recipe("copies", [1_000_000, 50], [5000, 25]),  # rows, files
    "copies-1x": Recipe("copies", [10_000_000, 500], [50_000, 250]),
    "copies-10x": Recipe("copies", [100_000_000, 5000], [500_000, 2500]),
}
SESSIONS = ("first", "repeated")  # the operations that bench/sessions.py times
READ_ONLY = ("plan", "plan-filter", "scan", *SESSIONS)
WINDOW_COMMITS = 20


@dataclass(frozen=True)
class Workload:
    title: str  # formatted with the fixture's numbers
    operation: str
    fixture: str
    rivals: tuple[str, ...] = ()  # those that have the operation
    slow: tuple[str, ...] = ()  # engines that get --slow-runs
    hopeless: tuple[str, ...] = ()  # engines that get --slow-cap as well
    lead: float | None = None  # the target
    max_mb: int | None = None  # the target also bounds bergy's peak memory
    no_larger: bool = False  # and its output, by that of the fastest rival
    floor: float | None = None  # and the lead of a session's worst query
    on_request: bool = False  # it runs only if --only names it

    @property
    def read_only(self) -> bool:
        return self.operation in READ_ONLY

    @property
    def far_behind(self) -> set[str]:
        """The slow Iceberg rivals, where there is a quicker one."""
        iceberg = {*self.rivals} - {*OTHER_FORMATS}
        return iceberg & {*self.slow} if iceberg - {*self.slow} else set()

    def heading(self, scale: str) -> str:
        numbers = FIXTURES[self.fixture].numbers(scale)
        return self.title.format(*numbers, hundredths=numbers[0] / 100)


def speed(
    title: str,
    operation: str,
    fixture: str,
    rivals: str,
    lead: float | None = None,
    max_mb: int | None = None,
    no_larger: bool = False,
) -> Workload:
    """Among the `rivals`, one that is slow has a * and one that is hopeless has **."""
    slow, hopeless, everyone = (
        tuple(word.rstrip("*") for word in rivals.split() if word.endswith(mark)) for mark in ("*", "**", "")
    )
    return Workload(title, operation, fixture, everyone, slow, hopeless, lead, max_mb, no_larger)


def tpch(operation: str, fixture: str, lead: float, floor: float | None = None) -> Workload:
    title = "TPC-H's 22 queries, scale {hundredths:g}, " + ("first runs" if operation == "first" else operation)
    return Workload(title, operation, fixture, ("duckdb",), lead=lead, floor=floor, on_request=fixture == "tpch-10")


PLAN, COMPACT = "Plan {:,} files", "Compact {:,} rows in {:,} files"
SPEED = {
    "rollback": speed(
        "Roll back, {:,} snapshots", "rollback", "history", "java spark* go pyiceberg* delta ducklake", 6
    ),
    "plan-all": speed(PLAN, "plan", "entries", "java go* pyiceberg** duckdb**", 5, 300),
    "plan-filter": speed(f"{PLAN}, filtered", "plan-filter", "entries", "java go* pyiceberg**", 7, 300),
    "commit": speed("{:,} small commits", "commit", "empty", "java* spark* go pyiceberg** duckdb delta* ducklake", 3),
    "expire": speed("Expire {:,} snapshots", "expire", "churn", "java spark* go", 6),
    "orphans": speed("Remove orphans, {:,} live files", "orphans", "litter", "spark* go", 3),
    "compact": speed(COMPACT, "compact", "wide", "spark* go", 3, 500, no_larger=True),
    "compact-mor": speed(f"{COMPACT}, with deletes", "compact", "mor", "spark* go", 3.5),
    "scan": speed("Aggregate {:,} rows", "scan", "wide", "java* spark* go pyiceberg* duckdb", 1.2),
    "scan-mor": speed("Aggregate {:,} rows, with deletes", "scan", "mor", "java** spark* go duckdb**", 6),
    "merge": speed("MERGE 1% into {:,} rows", "merge", "wide", "spark* duckdb delta* ducklake", 1.2),
    "tpch-first": tpch("first", "tpch-1", 1.1),
    "tpch-repeated": tpch("repeated", "tpch-1", 1.5, floor=0.8),
    "large-tpch-first": tpch("first", "tpch-10", 1.1),
    "large-tpch-repeated": tpch("repeated", "tpch-10", 1.1),
    "plan-s3": speed("S3: plan {:,} files in {:,} manifests", "plan", "entries-s3", "java go pyiceberg* duckdb*"),
    "scan-s3": speed("S3: aggregate {:,} rows in {:,} files", "scan", "wide-s3", "java* go pyiceberg* duckdb"),
    "expire-s3": speed("S3: expire {:,} snapshots", "expire", "churn-s3", "java go**", 2),
    "sort": speed("Sort {:,} rows in {:,} files", "sort", "wide", "spark*"),
}


def pair(name: str, title: str, operation: str, usual: str, large: str, long: bool = False) -> dict[str, Workload]:
    return {
        f"{name}-1x": Workload(title, operation, usual),
        f"{name}-10x": Workload(title, operation, large, slow=("bergy",) if long else ()),
    }


WINDOWS = ("window-1x", "window-10x")
GROWTH = {
    **pair("plan-all", PLAN, "plan", "entries-1x", "entries-10x"),
    **pair("plan-filter", f"{PLAN}, filtered", "plan-filter", "entries-1x", "entries-10x"),
    **pair("commit", "{:,} small commits", "commit", "empty-1x", "empty-10x", long=True),
    **pair("compact", COMPACT, "compact", "copies-1x", "copies-10x", long=True),
    **pair("sort", "Sort {:,} rows in {:,} files", "sort", "copies-tenth", "copies-1x", long=True),
    **pair("history-plan", "Plan, {:,} snapshots", "plan", *WINDOWS),
    **pair("history-rollback", "Roll back, {:,} snapshots", "rollback", *WINDOWS),
    **pair("history-commit", f"{WINDOW_COMMITS} small commits, {{:,}} snapshots", "commit", *WINDOWS),
    **pair("history-expire", "Expire {:,} snapshots", "expire", *WINDOWS, long=True),
}
SUITES = {"speed": SPEED, "growth": GROWTH}
