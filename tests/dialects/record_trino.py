"""Records Trino's answers to the cases that have none yet.

.env/bin/python tools/interop.py --slow --script tests/dialects/record_trino.py
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from typing import Any

import trino

from dialects import cases
from real_servers.launch import HOST, PORTS, Servers

BATCH = 24
ICEBERG_NAMES = {
    "tinyint": "int",
    "smallint": "int",
    "integer": "int",
    "bigint": "long",
    "real": "float",
    "varchar": "string",
    "varbinary": "binary",
    "timestamp with time zone": "timestamptz",
    "array": "list",
}


def parts(signature: Any) -> list[Any]:
    return [argument["value"] for argument in signature["arguments"]]


def iceberg_type(signature: Any) -> str:
    name, inner = ICEBERG_NAMES.get(signature["rawType"], signature["rawType"]), parts(signature)
    if name == "row":
        fields = (
            f"{field.get('fieldName', {}).get('name', '')}:{iceberg_type(field['typeSignature'])}" for field in inner
        )
        return f"struct<{','.join(fields)}>"
    if name in ("list", "map"):
        return f"{name}<{','.join(map(iceberg_type, inner))}>"
    return f"decimal({inner[0]},{inner[1]})" if name == "decimal" else name


def as_bergy_gives(value: Any, signature: Any) -> Any:
    """The client reads a real's digits as a double, and a row as a tuple."""
    if value is None:
        return None
    match signature["rawType"]:
        case "real":
            return struct.unpack("f", struct.pack("f", value))[0]
        case "array":
            return [as_bergy_gives(item, parts(signature)[0]) for item in value]
        case "row":
            fields = zip(parts(signature), value, strict=True)
            return {
                field.get("fieldName", {}).get("name", i): as_bergy_gives(item, field["typeSignature"])
                for i, (field, item) in enumerate(fields)
            }
    return value


def run(query: str, zone: str) -> tuple[list[Any], list[Any]]:
    with trino.dbapi.connect(host=HOST, port=PORTS["trino"], user="test", timezone=zone) as connection:
        cursor = connection.cursor()
        try:
            rows = cursor.execute(query).fetchall()
        except trino.exceptions.TrinoQueryError as error:
            planning = error.error_name in ("TYPE_MISMATCH", "FUNCTION_NOT_FOUND", "SYNTAX_ERROR")
            raise (cases.Unbound if planning else cases.Refused) from error
        types = [column["typeSignature"] for column in cursor._query.columns]
    return types, [list(map(as_bergy_gives, row, types)) for row in rows]


def batch_query(batch: tuple[cases.Case, ...]) -> str:
    """A column for each case, which is null where the case fails. Planning a literal is slow, so each is there once."""
    pools: dict[tuple[str, ...], str] = {}
    columns = []
    for case in batch:
        text = case.text
        for c, drawn in enumerate(zip(*case.rows, strict=True)):
            pool = tuple(sorted(set(drawn)))
            name = pools.setdefault(pool, f"pool{len(pools)}")
            picks = "".join(chr(ord("A") + pool.index(value)) for value in drawn).ljust(cases.MOST_ROWS, "A")
            text = re.sub(rf"\bc{c}\b", f"{name}[codepoint(CAST(substr('{picks}', i, 1) AS varchar(1))) - 64]", text)
        columns.append(f"try(ROW({text}))")
    arrays = ", ".join(f"ARRAY[{', '.join(pool)}]" for pool in pools)
    return (
        f"SELECT {', '.join(columns)} FROM (VALUES ROW({arrays})) p({', '.join(pools.values())})"
        f" CROSS JOIN UNNEST(sequence(1, {cases.MOST_ROWS})) r(i) ORDER BY i"
    )


def ask_together(batch: tuple[cases.Case, ...]) -> Iterator[tuple[str, Any]]:
    """Gives the queries that the cases will ask, with their answers or None. try() does not catch every error."""
    with suppress(cases.Refused):
        types, rows = run(batch_query(batch), "UTC")
        for c, case in enumerate(batch):
            names = ["int", iceberg_type(parts(types[c])[0]["typeSignature"])]
            every = list(range(len(case.rows)))
            for chosen in [every, *([i] for i in every)]:
                fails = any(rows[i][c] is None for i in chosen)
                yield case.query(chosen), None if fails else (names, [(i, rows[i][c][0]) for i in chosen])
        return
    if len(batch) > 1:
        for part in batched(batch, max(1, len(batch) // 4)):
            yield from ask_together(part)


def main() -> None:
    known = cases.recorded("trino")
    wanted = [case for case in cases.generate("trino") if case not in known and case.rows[0] and case.zone == "UTC"]
    with Servers() as servers:
        servers.start("trino")
        ready = dict(answer for batch in batched(wanted, BATCH) for answer in ask_together(batch))

        def ask(query: str, zone: str) -> tuple[list[str], list[Any]]:
            if zone != "UTC" or query not in ready:
                types, rows = run(query, zone)
                return list(map(iceberg_type, types)), rows
            if ready[query] is None:
                raise cases.Refused
            return ready[query]

        cases.record("trino", ask)


if __name__ == "__main__":
    main()
