"""Makes copies of Arrow, Parquet and DuckDB that load in a sixth of the time. None of their code changes.

Usage: lean.py FOLDER LIBRARY...

conda-forge's Arrow links three clouds' SDKs, OpenTelemetry and ORC, which are over a hundred libraries, for parts that
bergy never calls. And all three make the loader look up each of their own functions by name, some 40,000 in all.
"""

import shutil
import sys
from pathlib import Path

from elf import FUNCTION, Elf, Symbol
from environment import ROOT, run

ENV = (ROOT / ".env").resolve()
LEAN = ("libarrow.", "libparquet.", "libduckdb.")
# What only Arrow's file systems, its ORC adapter and its export of traces need.
UNUSED = ("libaws-", "libazure-", "libgoogle_cloud_", "libopentelemetry_", "libprotobuf.", "libabsl_", "liborc.")
# This variable would start that export. In lower case, nobody sets it.
TRACING = b"ARROW_TRACING_BACKEND\0"


def needed_by(path: Path) -> list[str]:
    """The libraries that a file needs once it is lean, if it is one of those."""
    return [name for name in Elf(path).needed() if not (path.name.startswith(LEAN) and name.startswith(UNUSED))]


def is_constant(symbol: Symbol) -> bool:
    """Code, and the tables of classes. A variable must stay one for the whole process."""
    return symbol.type == FUNCTION or symbol.name.startswith(("_ZTV", "_ZTT", "_ZTI", "_ZTS"))


def make_lean(elf: Elf) -> None:
    elf.bind(is_constant)
    unused = {name for name in elf.needed() if name.startswith(UNUSED)}
    theirs = {symbol.name for name in unused for symbol in Elf(ENV / "lib" / name).symbols() if symbol.address}
    for symbol in elf.symbols():
        if symbol.address is None and symbol.name in theirs:
            elf.weaken(symbol)
    elf.drop_needed(unused)
    if (at := elf.bytes.find(TRACING)) >= 0:
        elf.bytes[at : at + len(TRACING)] = TRACING.lower()


def main(folder: str, *names: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        draft = Path(shutil.copy(ENV / "lib" / name, Path(folder, f"{name}.draft")))
        elf = Elf(draft, writable=True)
        make_lean(elf)
        elf.bytes.close()
        run(ENV / "bin/patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN:{ENV}/lib", draft)
        draft.replace(Path(folder, name))


if __name__ == "__main__":
    main(*sys.argv[1:])
