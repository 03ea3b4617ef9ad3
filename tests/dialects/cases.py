"""Makes cases from an engine's templates, records the engine's answers, and compares bergy's with them.

ENGINE_cases.txt has a template on each line. A line that starts with a space goes on with the one before.

    @text = 'a' ; '' ; CAST(NULL AS STRING)    a pool of awkward values, all of one type
    @zone UTC America/New_York                 the session's zones for what follows
    lpad({text}, {small})                      an expression over columns, which are drawn from those pools
    lpad(<text>, <small>)                      the same over literals
    [[upper ; lower]]({text})                  one template for each choice
    ~ exp({double})                            the last bits of a double may differ
    SELECT ... or WITH ...                     a whole query, whose rows are in order only if it ends in /* ordered */

recorded/ENGINE.jsonl.gz holds the engine's answers, and recorded/ENGINE_refused.txt those that bergy does not give.
`python -m dialects.cases ENGINE [PATTERN]` lists what differs; with --accept it writes the list of refusals anew.
"""

import argparse
import gzip
import itertools
import json
import math
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
MOST_ROWS = 24
LITERAL_DRAWS = 4
FAILS = "fails"


class Refused(Exception):
    """An engine gave an error."""

    def __init__(self, good_rows: list[int] | None = None) -> None:
        self.good_rows = good_rows  # if the engine can tell which rows do not fail, it need not be asked for each


class Unbound(Refused):
    """An error that does not depend on the rows."""


# Takes a query and a zone. Gives the columns' types as Iceberg names them, such as "long", "decimal(5,2)",
# "list<int>", "map<string,int>" or "struct<a:int>", and the rows. It raises Refused.
Ask = Callable[[str, str], tuple[list[str], list[Any]]]


class Case(NamedTuple):
    text: str  # a query, or an expression over the columns c0, c1, ...
    zone: str
    rows: tuple[tuple[str, ...], ...]  # the columns' literals; one empty row if there are no columns
    roughly: bool

    @property
    def name(self) -> str:
        return f"{self.zone}: {self.text}" + (f" over {', '.join(self.rows[0])}" if self.rows[0] else "")

    def query(self, chosen: list[int]) -> str:
        if not self.rows[0]:
            return self.text if re.match(r"\(*(SELECT|WITH|VALUES|FROM)\b", self.text) else f"SELECT {self.text} AS v"
        values = ", ".join(f"({i}, {', '.join(self.rows[i])})" for i in chosen)
        columns = ", ".join(f"c{i}" for i in range(len(self.rows[0])))
        return f"SELECT i, {self.text} AS v FROM (VALUES {values}) AS t(i, {columns})"


def choices(template: str) -> Iterator[str]:
    parts = re.split(r"\[\[(.*? ; .*?)\]\](?!\])", template)
    options = [part.split(" ; ") if i % 2 else [part] for i, part in enumerate(parts)]
    return map("".join, itertools.product(*options))


def draw(pools: list[list[str]], most: int, seed: str) -> list[tuple[str, ...]]:
    if math.prod(map(len, pools)) <= most:
        return list(itertools.product(*pools))
    chance = random.Random(seed)
    columns = [sorted(pool * -(-most // len(pool)), key=lambda _: chance.random())[:most] for pool in pools]
    return list(dict.fromkeys(zip(*columns, strict=True)))


def generate(engine: str, seed: str = "") -> list[Case]:
    pools: dict[str, list[str]] = {}
    zones, cases = ["UTC"], []
    for line in re.sub(r"\n +", " ", (HERE / f"{engine}_cases.txt").read_text(encoding="utf-8")).split("\n"):
        if line.startswith("@zone "):
            zones = line.split()[1:]
        elif pool := re.fullmatch(r"@(\w+) = (.*)", line):
            pools[pool[1]] = [value for part in re.split(r" ; (?![^\[]*\]\])", pool[2]) for value in choices(part)]
        elif line and not line.startswith("#"):
            for text in choices(line.removeprefix("~ ")):
                for filled, rows in fill(text, pools, seed):
                    cases += [Case(filled, zone, rows, line.startswith("~ ")) for zone in zones]
    return list(dict.fromkeys(cases))


def fill(text: str, pools: dict[str, list[str]], seed: str) -> Iterator[tuple[str, tuple[tuple[str, ...], ...]]]:
    names = "|".join(pools)
    parts = re.split(rf"\{{({names})\}}", text)
    rows = tuple(draw([pools[name] for name in parts[1::2]], MOST_ROWS, seed + text))
    parts[1::2] = [f"c{i}" for i in range(len(parts) // 2)]
    parts = re.split(rf"(?<!\w)<({names})>", "".join(parts))
    for literals in draw([pools[name] for name in parts[1::2]], LITERAL_DRAWS, seed + text):
        parts[1::2] = literals
        yield "".join(parts), rows


def plain(value: Any) -> Any:
    """A value as JSON holds it. A float is {"float": text}, and an instant is in UTC."""
    match value:
        case float():
            return {"float": repr(value)}
        case Decimal():
            return f"{value if value else abs(value):f}"
        case bytes() | bytearray():
            return value.hex()
        case datetime():
            return (value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value).isoformat()
        case date() | time():
            return value.isoformat()
        case dict():
            return [[plain(key), plain(item)] for key, item in value.items()]
        case list() | tuple():
            return [plain(item) for item in value]
        case None | int() | str():
            return value
    return str(value)


def answers(case: Case, ask: Ask, groups: list[list[int]]) -> list[Any]:
    """For each row of the case, FAILS or [types, value]. Each group of rows is asked at once, if that works."""
    found: list[Any] = [FAILS] * len(case.rows)
    groups = [group for group in groups if group]
    for group in groups:
        try:
            types, rows = ask(case.query(group), case.zone)
        except Unbound:
            break
        except Refused as error:
            if error.good_rows is None or len(error.good_rows) == len(group):
                groups += [[i] for i in group if len(group) > 1]
            elif error.good_rows:
                groups.append(error.good_rows)
            continue
        if case.rows[0]:
            for i, value in rows:
                found[i] = [types[1:], plain(value)]
        else:
            rows = plain(rows)
            found[0] = [types, rows if case.text.endswith("/* ordered */") else sorted(rows, key=json.dumps)]
    return found


def same(left: Any, right: Any, roughly: bool) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(same(a, b, roughly) for a, b in zip(left, right, strict=True))
    if roughly and isinstance(left, dict) and isinstance(right, dict) and left != right:
        return math.isclose(float(left["float"]), float(right["float"]), rel_tol=1e-13)
    return type(left) is type(right) and left == right


def sort_pairs(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    items = [sort_pairs(item) for item in value]
    return sorted(items, key=json.dumps) if all(isinstance(item, list) and len(item) == 2 for item in items) else items


def comparable(answer: Any) -> Any:
    """Clients lose the order of a map's entries, and PySpark pads tiny decimals beyond the scale of their type."""
    if answer != FAILS and answer[0][0].startswith("map<"):
        return [answer[0], sort_pairs(answer[1])]
    if answer == FAILS or len(answer[0]) != 1 or not answer[0][0].startswith("decimal"):
        return answer
    return json.loads(re.sub(r'(\.\d+?)0+"', r'\1"', json.dumps(answer)))


def recorded(engine: str) -> dict[Case, list[Any]]:
    path = HERE / f"recorded/{engine}.jsonl.gz"
    lines = map(json.loads, gzip.decompress(path.read_bytes()).splitlines() if path.exists() else [])
    return {Case(text, zone, tuple(map(tuple, rows)), roughly): found for (text, zone, rows, roughly), found in lines}


def record(engine: str, ask: Ask, seed: str = "") -> None:
    """Asks the engine those cases that are not recorded yet."""
    known, lines = recorded(engine), []
    for case in generate(engine, seed):
        found = known.get(case) or answers(case, ask, [list(range(len(case.rows)))])
        lines.append(json.dumps([case, found]) + "\n")
    (HERE / "recorded").mkdir(exist_ok=True)
    (HERE / f"recorded/{engine}.jsonl.gz").write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


class Bergy:
    """Asks bergy in a dialect."""

    def __init__(self, engine: str, warehouse: Path) -> None:
        sys.path.append(str(HERE.parents[1] / "build/python"))
        import bergy

        self.lake, self.errors = bergy.connect(str(warehouse)), bergy.errors
        self.lake.sql(f"SET dialect = '{engine}'")
        self.zone = self.last_error = ""

    def __call__(self, query: str, zone: str) -> tuple[list[str], list[Any]]:
        if zone != self.zone:
            self.lake.sql(f"SET TIME ZONE '{zone}'")
            self.zone = zone
        try:
            result = self.lake.sql(query)
            types = [re.sub(r"(?<=[,:]) | not null", "", str(column.type), flags=re.I) for column in result.columns]
            return types, list(result.rows())
        except self.errors.Error as error:
            self.last_error = str(error)
            raise Refused from error


def known_refusals(engine: str) -> dict[str, list[int]]:
    path = HERE / f"recorded/{engine}_refused.txt"
    lines = (line.split("\t") for line in path.read_text(encoding="utf-8").split("\n")[:-1]) if path.exists() else []
    return {name: list(map(int, rows.split())) for name, rows in lines}


def replay(case: Case, wanted: list[Any], ask: Ask, refused: list[int]) -> tuple[list[str], list[int]]:
    """Gives the differences, and the rows that only the engine answers. `refused` only helps to ask fewer queries."""
    rows = range(len(case.rows))
    alone = [i for i in rows if wanted[i] == FAILS or i in refused]
    found = answers(case, ask, [[i for i in rows if i not in alone], *([i] for i in alone)])
    differences = [
        f"{case.zone}: {case.text} over ({', '.join(case.rows[i])}): {found[i]} and not {wanted[i]}"
        for i in rows
        if found[i] != FAILS and not same(comparable(found[i]), comparable(wanted[i]), case.roughly)
    ]
    return differences, [i for i in rows if found[i] == FAILS != wanted[i]]


def main() -> None:
    parser = argparse.ArgumentParser(description="Lists the recorded cases that bergy refuses or answers otherwise.")
    parser.add_argument("engine")
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--accept", action="store_true", help="write the list of refusals anew")
    options = parser.parse_args()
    refusals, cases = known_refusals(options.engine), recorded(options.engine)
    with tempfile.TemporaryDirectory() as folder:
        ask = Bergy(options.engine, Path(folder))
        for case in (case for case in cases if re.search(options.pattern, case.text)):
            differences, refused = replay(case, cases[case], ask, refusals.get(case.name, []))
            refusals[case.name] = refused
            for difference in differences[:2]:
                print("DIFFERS", difference)
            if refused:
                answers(case, ask, [refused[:1]])
                print(
                    f"REFUSED {len(refused)}/{len(case.rows)}", case.text, case.rows[refused[0]], repr(ask.last_error)
                )
    if options.accept:
        names = [case.name for case in cases if refusals.get(case.name)]
        lines = [f"{name}\t{' '.join(map(str, refusals[name]))}\n" for name in names]
        (HERE / f"recorded/{options.engine}_refused.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
