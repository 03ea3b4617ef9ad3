"""The rules of the package's source: imports run one way, and a private name is used only in its own module."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "python/bergy"
SOURCES = {
    path.relative_to(PACKAGE).with_suffix("").as_posix().replace("/", "."): path.read_text(encoding="utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}

# A module imports only those before it.
VALUES = ["_native", "errors", "_display", "_metadata", "_parameters", "_arguments", "_values", "_result"]
TABLES = ["_procedures", "_cluster", "_session", "_handle", "_rows", "_publishing", "_run", "_table", "_lake"]
RAY = ["ray._tasks", "ray._data", "ray.__init__", "ray.__main__"]
DBT = ["dbt._columns", "dbt._connections", "dbt._adapter", "dbt.__init__"]
ORDER = [*VALUES, *TABLES, "dbapi", "__init__", "__main__", *RAY, *DBT]
# A result raises errors, and Error.result is annotated with its type.
EXEMPT = {("errors", "_result")}


def imported(module, source):
    """The package's modules that it imports anywhere, also in a function or only for types."""
    package = f"bergy.{module}".rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        is_from = isinstance(node, ast.ImportFrom)
        origin = [resolve_name("." * node.level + (node.module or ""), package)] if is_from else []
        for alias in node.names:
            top, *parts = ".".join([*origin, alias.name]).split(".")
            reached = [".".join(parts[:end] + last) for end in range(len(parts) + 1) for last in ([], ["__init__"])]
            found = [name for name in reached if name in ORDER]
            if top == "bergy":
                yield found[-1]


def backward_imports(module, source):
    later = ORDER[ORDER.index(module) + 1 :]
    return [name for name in imported(module, source) if name in later and (module, name) not in EXEMPT]


def foreign_private_names(source):
    """The names with a leading underscore that it imports or reads as attributes, and does not define."""
    used, defined = set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FunctionDef(name=name) | ast.Attribute(ast.Name("self"), name, ast.Store()):
                defined.add(name)
            case ast.Attribute(attr=name):
                used.add(name)
            case ast.ImportFrom(module=str()):  # without a module, the names are modules
                used |= {alias.name for alias in node.names}
    return sorted(name for name in used - defined - {"_exit"} if name.startswith("_") and not name.endswith("__"))


def test_every_module_has_a_place_in_the_order():
    assert sorted([*SOURCES, "_native"]) == sorted(ORDER)


@pytest.mark.parametrize("module", SOURCES)
def test_imports_run_one_way(module):
    assert backward_imports(module, SOURCES[module]) == []


@pytest.mark.parametrize("module", SOURCES)
def test_private_names_stay_in_their_module(module):
    assert foreign_private_names(SOURCES[module]) == []


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("if TYPE_CHECKING:\n    from ._table import Table", "_table"),
        ("def call():\n    from .ray import _tasks", "ray._tasks"),
        ("from . import _lake", "_lake"),
        ("from . import Table", "__init__"),
        ("import bergy._table", "_table"),
    ],
)
def test_a_backward_import_is_found(source, found):
    assert backward_imports("_rows", source) == [found]


@pytest.mark.parametrize("source", ["table._lake", "self._lake.sql()", "table._lake = 1", "from ._table import _lake"])
def test_a_foreign_private_name_is_found(source):
    assert foreign_private_names(source) == ["_lake"]
