"""Writes the manual's list of Spark's and Trino's functions, from the tables of their rules."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/dialect-functions.md"
HEAD = """# The functions of the dialects

What you can call in [Spark's and Trino's SQL](dialects.md). `tools/dialect_functions.py` writes this page.
"""


def functions(dialect: str) -> list[str]:
    table = (ROOT / f"src/sql/dialect/tables/{dialect}.txt").read_text(encoding="utf-8")
    rules = re.findall(r"^([^#\s].*?) \(", table, re.M)
    names = {name.strip().removeprefix("_rows_of_") for rule in rules for name in rule.split(",")}
    return sorted(name for name in names - {"numbered_unnest"} if name[0].isalpha())


def page() -> str:
    lists = (
        f"## {dialect.title()}\n\n" + textwrap.fill(", ".join(f"`{name}`" for name in functions(dialect)), 120) + "\n"
        for dialect in ("spark", "trino")
    )
    return "\n".join([HEAD, *lists])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
