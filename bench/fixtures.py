"""The tables that the workloads run on: built once, kept in a cache, and put back as they were before each run."""

import fcntl
import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import forge, tpch
from bench.answers import answers
from bench.jvm import jvm
from bench.processes import Command, run
from bench.stores import Bucket, Folder
from bench.tables import Answers, files_under
from bench.workloads import CORES, FIXTURES, S3_WORKERS

VERSION = 1  # raise it when a fixture's content changes
YOUNG_STRAYS = 10


class Fixture:
    """A warehouse at `w`, its untouched copy at `pristine`, and the right answers."""

    def __init__(self, cache: Path, scale: str, name: str) -> None:
        self.recipe, self.numbers = FIXTURES[name], FIXTURES[name].numbers(scale)
        self.size = self.numbers[0]
        self.logs, self.folder = cache / "logs", cache / "fixtures" / scale / name
        self.warehouse, self.pristine = self.folder / "w", self.folder / "pristine"
        self.store = Bucket(name) if self.recipe.on_s3 else Folder(self.warehouse)
        self.s3_workers = S3_WORKERS if self.recipe.on_s3 else None
        self.answers: Answers = {}
        self.original_files: set[str] = set()
        self.young_strays: set[str] = set()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps other runs away, builds the fixture if need be, and fills the page cache."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{self.folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # The metadata holds absolute paths, so a fixture that has moved is built again.
            digest = hashlib.sha256(repr([VERSION, self.numbers, str(self.warehouse)]).encode()).hexdigest()
            stamp = self.folder / "stamp"
            if not stamp.exists() or stamp.read_text() != digest:
                self.build()
                stamp.write_text(digest)
            self.answers = json.loads((self.folder / "expect.json").read_text())
            for path in files_under(self.pristine / "demo"):
                Path(path).read_bytes()
                self.original_files.add(path.replace(str(self.pristine), self.store.root, 1))
            self.restore()
            yield

    def variables(self, endpoint: str | None = None) -> dict[str, str]:
        """How the drivers are told to reach the files."""
        words = [f"{key}={value}" for key, value in self.store.properties(endpoint).items()]
        variables = {"LAKE_PROPERTIES": " ".join(words), "LAKE_WORKERS": str(self.s3_workers or CORES)}
        return variables | ({"PYICEBERG_MAX_WORKERS": str(self.s3_workers)} if self.s3_workers else {})

    def restore(self) -> None:
        self.store.restore_from(self.pristine)
        for journal in self.warehouse.glob("catalog.db-*"):
            journal.unlink()
        shutil.copyfile(self.pristine / "catalog.db", self.warehouse / "catalog.db")  # in place: a JVM has it open
        if self.recipe.kind == "litter":
            self.young_strays = self.add_strays("young", YOUNG_STRAYS)
        os.sync()

    def add_strays(self, prefix: str, count: int) -> set[str]:
        paths = [self.warehouse / f"demo/t/data/part={n % 50}/{prefix}-{n}.parquet" for n in range(count)]
        for path in paths:
            path.write_bytes(b"stray" * 200)
        return set(map(str, paths))

    def build(self) -> None:
        print(f"Building the fixture {self.folder.name}.", file=sys.stderr, flush=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.warehouse.mkdir(parents=True)
        self.pristine.mkdir()
        if self.recipe.kind == "tpch":
            right = tpch.build(self.warehouse, self.size / 100)
        else:
            self.write_table()
            self.store.copy_to(self.pristine)
            right = answers(self.recipe.kind, self.size, self.warehouse, self.store.properties(), self.pristine_path)
        (self.folder / "expect.json").write_text(json.dumps(right))
        if self.recipe.kind == "litter":
            self.add_strays("old", self.size // 10)
            ten_days_ago = time.time() - 10 * 86400
            for path in self.store.files():  # live files too: age alone must not spare them
                os.utime(path, (ten_days_ago, ten_days_ago))
        if not self.recipe.on_s3:
            self.store.copy_to(self.pristine)
        shutil.copyfile(self.warehouse / "catalog.db", self.pristine / "catalog.db")

    def pristine_path(self, location: str) -> str:
        return location.replace(self.store.root, str(self.pristine), 1)

    def write_table(self) -> None:
        if self.recipe.kind == "window":
            self.write_with_java("history", 1)
            forge.window(self.warehouse, *self.numbers)
        elif self.recipe.kind == "copies":
            rows, files = self.numbers
            count = max(1, files // 50)
            self.write_with_java("wide", rows // count, files // count)
            forge.copies(self.warehouse, count)
        else:
            self.write_with_java(self.recipe.kind, *self.numbers)

    def write_with_java(self, kind: str, *numbers: int) -> None:
        words = jvm("fixture", self.warehouse, kind, *numbers, s3_workers=CORES if self.recipe.on_s3 else None)
        run(Command(words, self.logs / f"fixture-{self.folder.name}.log", self.variables()))
