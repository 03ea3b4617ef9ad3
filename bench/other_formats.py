"""Delta and DuckLake, which a user might pick instead. Each works on its own copy of the fixture's rows."""

import os
import shutil
import sys
from pathlib import Path

from bench import checks
from bench.jobs import Job
from bench.processes import Command, installed, run
from bench.stores import mirror
from bench.tables import Rows


class OtherFormatJob(Job):
    """The table lies in the fixture's folder, and so is built again whenever the fixture is."""

    @property
    def folder(self) -> Path:
        return self.fixture.folder / self.engine

    def driver(self, *words: object, log: str = ".log") -> Command:
        module = f"bench.drivers.run_{self.engine}"
        search = f"{os.environ['PYTHONPATH']}{os.pathsep}{installed('formats')}"
        return Command(
            [sys.executable, "-m", module, self.folder / "w", *words], self.file(log), {"PYTHONPATH": search}
        )

    def prepare(self) -> None:
        stamp = self.folder / installed("formats").name
        if stamp.exists():
            return
        print(f"Building the fixture {self.fixture.folder.name} for {self.engine}.", file=sys.stderr, flush=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "w").mkdir(parents=True)
        if self.workload.operation == "merge":
            run(self.driver("copy", *map(self.fixture.pristine_path, self.fixture.answers["data"])))
        else:
            run(self.driver("create", self.fixture.size if self.workload.operation == "rollback" else 0))
        (self.folder / "w").rename(self.folder / "pristine")
        stamp.touch()

    def restore(self) -> None:
        mirror(self.folder / "pristine", self.folder / "w")
        for catalog in self.folder.glob("w/catalog.db"):  # it changes in place, so it cannot be a link
            catalog.unlink()
            shutil.copyfile(self.folder / "pristine/catalog.db", catalog)
        os.sync()

    def command(self, rest_port: str = "") -> Command:
        fixture, operation = self.fixture, self.workload.operation
        arguments = {"commit": fixture.size, "rollback": fixture.size // 2, "merge": fixture.folder / "source.parquet"}
        return self.driver(operation, arguments[operation])

    def verify(self, rows: Rows) -> tuple[str, float | None]:
        [[commits, *checksum]] = self.parse(run(self.driver("describe", log="-check.log"))[0])[0]
        operation, right = self.workload.operation, self.fixture.answers
        if operation == "commit":
            checks.require(commits == self.fixture.size, f"{commits} commits, expected {self.fixture.size}")
        return checks.require_checksum(checksum, right["merged" if operation == "merge" else "checksum"]), None
