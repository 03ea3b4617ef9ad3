"""One engine on one workload: the command that does it, and the check of what it did."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from bench import checks, readers
from bench.fixtures import Fixture
from bench.jvm import jvm
from bench.processes import Command, installed
from bench.results import Failed
from bench.tables import AGGREGATE, SORT_KEY, Rows, metadata_location, narrow_batch, values
from bench.workloads import WINDOW_COMMITS, Workload

PLAN_COLUMNS = ("data_files", "delete_files", "records", "bytes")


@dataclass(frozen=True)
class Job:
    name: str
    workload: Workload
    fixture: Fixture
    engine: str
    bergy: Path
    endpoint: str | None = None  # of the slow way to S3

    def file(self, suffix: str) -> Path:
        return self.fixture.logs / f"{self.name}-{self.engine}{suffix}"

    @property
    def planning(self) -> bool:
        return self.workload.operation.startswith("plan")

    @property
    def argument(self) -> int:
        """The snapshot to go back to, the bound of the filter, or the number of commits."""
        if self.workload.operation == "rollback":
            return int(self.fixture.answers["snapshots"][self.fixture.size // 2 - 1])
        if self.workload.operation == "plan-filter":
            return int(self.fixture.answers["below"])
        return WINDOW_COMMITS if self.fixture.recipe.kind == "window" else self.fixture.size

    def prepare(self) -> None:
        """Builds what the engine needs besides the fixture."""

    def restore(self) -> None:
        self.fixture.restore()

    def relation(self, table: str) -> str:
        if self.engine == "duckdb":
            return f"iceberg_scan('{metadata_location(self.fixture.warehouse, table)}')"
        return f"lake.demo.{table}"

    def statements(self) -> list[str]:
        call = "CALL lake.system.{}(table => 'demo.t'{})".format
        match operation := self.workload.operation:
            case "commit":
                return [f"INSERT INTO lake.demo.t {values(narrow_batch(n))}" for n in range(self.argument)]
            case "merge":
                path = self.fixture.folder / "source.parquet"
                source = f"parquet.`{path}`" if self.engine == "spark" else f"read_parquet('{path}')"
                actions = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
                return [f"MERGE INTO lake.demo.t t USING {source} s ON t.id = s.id {actions}"]
            case "scan":
                return [AGGREGATE.format(self.relation("t"))]
            case "plan":  # DuckDB's nearest thing, which has no file sizes
                files = f"iceberg_metadata('{metadata_location(self.fixture.warehouse)}')"
                return [f"SELECT count(*), 0, sum(record_count) FROM {files}"]
            case "rollback":
                return [call("rollback_to_snapshot", f", snapshot_id => {self.argument}")]
            case "expire":
                now = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 1))
                return [call("expire_snapshots", f", older_than => TIMESTAMP '{now}', retain_last => 1")]
            case "orphans":
                return [call("remove_orphan_files", "")]
            case "compact":
                return [call("rewrite_data_files", ", strategy => 'binpack'")]
            case "sort":
                return [call("rewrite_data_files", f", strategy => 'sort', sort_order => '{SORT_KEY}'")]
        raise ValueError(f"{operation} is not one script")

    def script(self) -> Path:
        self.file(".sql").write_text("".join(f"{statement};\n" for statement in self.statements()))
        return self.file(".sql")

    def bergy_words(self) -> list[object]:
        place: list[object] = ["--warehouse", self.fixture.warehouse]
        if properties := self.fixture.store.properties(self.endpoint):
            catalog = {"type": "sql", "uri": f"sqlite:///{self.fixture.warehouse}/catalog.db", **properties}
            self.file(".yaml").write_text(json.dumps({"catalog": {"lake": catalog}}))
            place = ["--config", self.file(".yaml")]
        where = ["--where", f"c1 < {self.argument}"] if self.workload.operation == "plan-filter" else []
        action: list[object] = (
            ["plan", "demo.t", *where, "--summary"] if self.planning else ["sql", "-f", self.script()]
        )
        return [self.bergy, *place, "--format", "json", *action]

    def command(self, rest_port: str = "") -> Command:
        fixture = self.fixture
        arguments = (fixture.warehouse, self.workload.operation, self.argument)
        match self.engine:
            case "java":
                words = jvm("java", *arguments, s3_workers=fixture.s3_workers)
            case "spark":
                words = jvm("spark", fixture.warehouse, self.script())
            case "go":
                words = [installed("go") / ("driver-s3" if fixture.recipe.on_s3 else "driver"), *arguments]
            case "pyiceberg":
                words = [sys.executable, "-m", "bench.drivers.run_pyiceberg", *arguments]
            case "duckdb":
                words = [sys.executable, "-m", "bench.drivers.run_duckdb", self.script(), rest_port]
            case _:
                words = self.bergy_words()
        return Command(words, self.file(".log"), fixture.variables(self.endpoint))

    def parse(self, output: str) -> tuple[Rows, float | None]:
        """Gives the rows, and the seconds by a rival's own clock."""
        try:
            if self.engine != "bergy":
                result = json.loads(output.rpartition("RESULT ")[2])
                return result["rows"], result["seconds"]
            rows = json.loads(output) if self.workload.read_only else []
            return [[row[name] for name in (PLAN_COLUMNS if self.planning else row)] for row in rows], None
        except (ValueError, KeyError, TypeError):
            raise Failed(f"ERROR: no result, see logs/{self.file('.log').name}") from None

    def verify(self, rows: Rows) -> tuple[str, float | None]:
        """Gives an account of a right result, and the MB that a compaction wrote."""
        fixture, right, operation = self.fixture, self.fixture.answers, self.workload.operation
        if self.planning:
            wanted = right["plan-all" if operation == "plan" else operation]
            return checks.plan(rows, wanted, sizes=self.engine != "duckdb"), None
        if operation == "scan":
            return checks.aggregate(rows, right), None
        if operation == "orphans":
            return checks.orphans(fixture.store.files(), right, fixture.young_strays, fixture.size // 10), None
        try:
            seen = readers.observe(fixture.warehouse, fixture.store.properties(), fixture.original_files, self.engine)
        except Exception as error:  # whatever a reader makes of a damaged table
            raise Failed(f"WRONG: the table cannot be read back: {error}") from error
        match operation:
            case "rollback":
                return checks.rollback(seen, right, self.argument), None
            case "commit":
                return checks.commit(seen, right, self.argument), None
            case "expire":
                return checks.expire(seen, right, fixture.original_files, fixture.store.files()), None
            case "merge":
                return checks.merge(seen, right), None
            case "sort":
                return checks.sort(seen, right, list(map(readers.span, seen.data))), seen.data_bytes / 1e6
        return checks.compact(seen, right), seen.data_bytes / 1e6
