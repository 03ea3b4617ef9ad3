"""Measures the diff and the revert of a DELETE or UPDATE, beside the statement that did it and a full read."""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from bench.copies import BERGY

COLUMNS = "id BIGINT NOT NULL, part INT, amount BIGINT, note STRING"
SUMS = "count(*) AS n, sum(id)::BIGINT AS id, max(part) AS part, sum(amount)::BIGINT AS amount, max(note) AS note"
CHECKSUM = "SELECT count(*) AS n, sum(hash(id, part, amount, note))::STRING AS sum FROM {} WHERE id >= 0"
TRIAL = "db.t.branch_trial"
LATER = {
    "an append": f"INSERT INTO {TRIAL} VALUES (-1, 0, 0, 'later')",
    "a compaction": "CALL system.rewrite_data_files('db.t', branch => 'trial', options => map('rewrite-all', 'true'))",
}


class Cost(NamedTuple):
    clock: float
    processor: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.clock:.2f} s ({self.processor:.2f})"

    def beside(self, statement: "Cost", read: "Cost") -> str:
        """The target allows twice the statement's time or one full read. So a ratio of 2 just meets it."""
        clock, processor = (self[i] / max(statement[i], read[i] / 2) for i in (0, 1))
        return f"{self} | {clock:.1f}x ({processor:.1f}x) | {self.megabytes:.0f} MB"


class Case(NamedTuple):
    version: int
    mode: str
    verb: str
    share: str
    later: str = ""

    def __str__(self) -> str:
        then = f", then {self.later}" if self.later else ""
        return f"{self.verb} of {self.share}{then} | {self.mode}, v{self.version}"


def cases() -> list[Case]:
    modes = ("copy-on-write", "merge-on-read")
    plain = itertools.product((2, 3), modes, ("DELETE", "UPDATE"), ("half", "one row"))
    return [*(Case(*case) for case in plain), *(Case(3, modes[0], "UPDATE", "half", later) for later in LATER)]


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{what} gave {found}, and not {expected}")


class Trials:
    """Each statement runs on a branch that starts from the same table."""

    def __init__(self, warehouse: Path, version: int, options: argparse.Namespace) -> None:
        limit = ["--memory-limit", options.memory_limit] if options.memory_limit else []
        self.command = [str(BERGY), "--warehouse", str(warehouse), "--format", "json", *limit, "sql", "-c"]
        self.conditions = {"half": "amount < 500000", "one row": f"id = {options.rows * 2 // 3}"}
        by = "PARTITIONED BY (part)" if options.partitions else ""
        cells = f"range, range % {options.partitions or 100}, hash(range) % 1000000, md5(range::STRING)"
        self.run(f"""CREATE NAMESPACE db;
            CREATE TABLE db.t ({COLUMNS}) {by} TBLPROPERTIES ('format-version' = '{version}');
            INSERT INTO db.t SELECT {cells} FROM range({options.rows}); ALTER TABLE db.t CREATE BRANCH trial""")
        if options.identifiers:
            self.run("ALTER TABLE db.t SET IDENTIFIER FIELDS id")
        self.has_identifiers = options.identifiers
        self.checksum = self.run(CHECKSUM.format("db.t"))[1]
        self.read = min(self.run(f"SELECT {SUMS} FROM db.t")[0] for _ in range(3))
        self.chosen = {
            share: self.run(f"SELECT {SUMS} FROM db.t WHERE {where}")[1][0] for share, where in self.conditions.items()
        }

    def run(self, sql: str) -> tuple[Cost, Any]:
        """Runs one process, and also gives the rows of its last result."""
        start = time.monotonic()
        with (
            tempfile.TemporaryFile("w+") as output,
            tempfile.TemporaryFile("w+") as notes,
            subprocess.Popen([*self.command, sql], stdout=output, stderr=notes) as process,
        ):
            _, status, usage = os.wait4(process.pid, 0)
            cost = Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
            output.seek(0)
            notes.seek(0)
            if status:
                raise SystemExit(f"{sql}\n{notes.read()}")
            return cost, json.loads((output.readlines() or ["[]"])[-1])

    def measure(self, case: Case) -> str:
        modes = ", ".join(f"'write.{verb}.mode' = '{case.mode}'" for verb in ("delete", "update", "merge"))
        self.run(f"ALTER TABLE db.t SET TBLPROPERTIES ({modes}); ALTER TABLE db.t REPLACE BRANCH trial")
        start = f"DELETE FROM {TRIAL}" if case.verb == "DELETE" else f"UPDATE {TRIAL} SET amount = amount + 1"
        statement, _ = self.run(f"{start} WHERE {self.conditions[case.share]}")
        [head] = self.run("SELECT snapshot_id FROM db.t.refs WHERE name = 'trial'")[1]
        if case.later:
            self.run(LATER[case.later])

        old = self.chosen[case.share]
        new = [old | {"amount": old["amount"] + old["n"]}] if case.verb == "UPDATE" else []
        changes = "table_diff('db.t', 'main', 'trial') WHERE id >= 0"
        diff, found = self.run(f"SELECT _change_type, {SUMS} FROM {changes} GROUP BY ALL ORDER BY amount")
        types = ["UPDATE_BEFORE", "UPDATE_AFTER"] if new and self.has_identifiers else ["DELETE", "INSERT"]
        expected = [sums | {"_change_type": kind} for sums, kind in zip([old, *new], types, strict=False)]
        require(f"the diff of {case}", found, expected)

        revert, [done] = self.run(f"CALL system.revert_snapshot('db.t', {head['snapshot_id']}, branch => 'trial')")
        require(f"the revert of {case}", (done["restored_rows"], done["removed_rows"]), (old["n"], old["n"] * len(new)))
        require(f"the table after the revert of {case}", self.run(CHECKSUM.format(TRIAL))[1], self.checksum)
        ratios = " | ".join(cost.beside(statement, self.read) for cost in (diff, revert))
        return f"| {case} | {statement} | {self.read} | {ratios} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--memory-limit", help="such as 256MB, for every process")
    parser.add_argument("--partitions", type=int, default=0)
    parser.add_argument("--identifiers", action="store_true", help="make `id` the table's identifier field")
    parser.add_argument("--only", nargs="+", default=[], help="words that a case must have, such as UPDATE v3")
    options = parser.parse_args()
    print(f"{options.rows:,} rows. Times are by the clock, and in brackets of the processor. A ratio is to the")
    print("statement, or to half a full read if that is more; the target is at most 2x, in under 400 MB.\n")
    print("| Accident | Table | Statement | Full read | Diff | Ratio | Memory | Revert | Ratio | Memory |")
    print("|---" * 10 + "|")
    chosen = [case for case in cases() if all(word in str(case) for word in options.only)]
    for version, group in itertools.groupby(chosen, lambda case: case.version):
        with tempfile.TemporaryDirectory() as folder:
            trials = Trials(Path(folder), version, options)
            for case in group:
                print(trials.measure(case), flush=True)


if __name__ == "__main__":
    main()
