"""Writes the two files of the Python package that are derived from the built module: the procedures and the stub."""

import importlib
import keyword
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

from nanobind.stubgen import StubGen

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "tools/python_sources.py writes this file"

# By the names of the types in the table of procedures.
ANNOTATIONS = {
    "text": "Text",
    "integer": "int",
    "id": "Id",
    "version": "Version",
    "boolean": "bool",
    "timestamp": "Time",
    "interval": "Duration",
    "array of ids": "Iterable[Id]",
    "array of text": "Iterable[str]",
    "map": "Options",
}
# These make the table, or are about more than one, so no Table can stand for it.
ONLY_OF_THE_LAKE = {"register_table", "snapshot", "migrate", "undo", "undrop", "dropped_tables", "start_journal"}
ONLY_OF_THE_LAKE |= {"branches", "diff_branch", "publish", "drop_branch"}
ONLY_OF_THE_LAKE |= {"clone", "relocate"} | {
    f"backup_{verb}" for verb in ("create", "list", "verify", "prune", "restore")
}
BY_POSITION = ("table", "operation_id")

HEAD = f'''"""A method for each procedure. {NOTICE}, from the table of procedures."""

from __future__ import annotations

from collections.abc import Iterable

from ._arguments import OMITTED, Duration, Id, Options, Text, Time, Version
from ._parameters import Params
from ._result import Result


class Caller:
    def _call(self, procedure: str, arguments: dict[str, object], params: Params = None) -> Result:
        raise NotImplementedError
'''


def spelled(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def wrapped(text: str, indent: int, hanging: int = 0) -> str:
    return textwrap.fill(text, 116, initial_indent=" " * indent, subsequent_indent=" " * (indent + hanging))


def method(procedure: Any, params: list[Any]) -> str:
    """The table, and what is required, may be given by position."""

    params = [p for p in params if not p.is_idle]

    def declared(p: Any) -> str:
        required = p.required and params[0].required  # in rewind, the one argument that is given is the time
        return f"{spelled(p.name)}: {ANNOTATIONS[p.type]}{'' if required else ' | None = OMITTED'}"

    positional = [declared(p) for p in params if p.required or p.name in BY_POSITION]
    optional = [declared(p) for p in params if not p.required and p.name not in BY_POSITION]
    helps = [f"{spelled(p.name)}: {p.help}." for p in params]
    values = ", ".join(f'"{p.name}": {spelled(p.name)}' for p in params)
    if sql := [f"`{name}`" for name in ("where", "check") if name in (p.name for p in params)]:
        optional.append("params: Params = None")
        helps.append(f"params: The values of the placeholders in {' and then '.join(sql)}.")
    signature = ", ".join(["self", *positional, *(["*", *optional] if optional else [])])
    arguments = "\n".join(wrapped(text, 12, 4) for text in helps)
    return f'''
    def {procedure.name}({signature}) -> Result:
        """{procedure.summary}.

        Args:
{arguments}
        """
        return self._call("{procedure.name}", {{{values}}}{", params" if sql else ""})
'''


def procedures(native: Any) -> str:
    of_lake = (method(procedure, procedure.params) for procedure in native.procedures())
    of_table = (
        method(procedure, [param for param in procedure.params if param.name != "table"])
        for procedure in native.procedures()
        if procedure.name not in ONLY_OF_THE_LAKE
    )
    return f"{HEAD}\nclass LakeProcedures(Caller):{''.join(of_lake)}\nclass TableProcedures(Caller):{''.join(of_table)}"


def stub(native: Any) -> str:
    generator = StubGen(native)
    generator.put(native)
    return f"# {NOTICE}, from src/python.\n\n{generator.get()}"


def formatted(name: str, text: str) -> str:
    ruff = Path(sys.executable).with_name("ruff")
    for action in (["check", "--fix-only", "--unsafe-fixes"], ["format"]):
        command = [str(ruff), *action, "--quiet", "--no-cache", "--stdin-filename", name]
        text = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True, cwd=ROOT).stdout
    return text


def generate() -> dict[str, str]:
    """The text of each file, by its path in the checkout."""
    sys.path.insert(0, str(ROOT / "build/python"))
    native = importlib.import_module("bergy._native")
    texts = {"python/bergy/_procedures.py": procedures(native), "python/bergy/_native.pyi": stub(native)}
    return {name: formatted(name, text) for name, text in texts.items()}


if __name__ == "__main__":
    for name, text in generate().items():
        (ROOT / name).write_text(text, encoding="utf-8")
