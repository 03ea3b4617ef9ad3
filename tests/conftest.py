"""The `bergy` fixture: the built command, on a warehouse of its own."""

import json
import os
import subprocess
from decimal import Decimal
from typing import NamedTuple

import pytest

from scenarios.run import BINARY, isolate

isolate()


class Refusal(NamedTuple):
    status: int
    stderr: str


class Bergy:
    def __init__(self, folder):
        self.folder = folder  # the working directory, and a place for input files
        self.warehouse = folder / "warehouse"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("BERGY_")}

    def command(self, *args):
        """The argument list, for tests that start the process themselves."""
        return [str(BINARY), "--warehouse", str(self.warehouse), *map(str, args)]

    def run(self, *args, stdin="", status=0):
        """Runs the command and checks its exit status. `status=None` accepts any but that of a crash."""
        done = subprocess.run(
            self.command(*args),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env=self.env,
            timeout=120,
        )
        assert 0 <= done.returncode < 128, f"bergy crashed with status {done.returncode}: {done.stderr}"
        assert status in (None, done.returncode), f"status {done.returncode} from {args}: {done.stderr}"
        return done

    def rows(self, *args):
        """The last result of a subcommand, as a dict for each row. Fractions are Decimals, and so exact."""
        output = self.run("--format", "json", *args).stdout.strip()
        return json.loads(output.split("\n")[-1], parse_float=Decimal) if output else []

    def sql(self, text):
        """The rows of the last result of a script."""
        return self.rows("sql", "-c", text)

    def value(self, text):
        """The only cell of the last result of a script."""
        [row] = self.sql(text)
        [cell] = row.values()
        return cell

    def fails(self, text):
        """Runs a script that must fail with a message."""
        done = self.run("sql", "-c", text, status=None)
        assert done.returncode != 0, f"expected a failure, got: {done.stdout}"
        assert done.stderr.strip(), "bergy failed without a message"
        return Refusal(done.returncode, done.stderr)


@pytest.fixture
def bergy(tmp_path):
    return Bergy(tmp_path)
