"""Lays the Python package out in BUILD/python, with the command and a private copy of every library but glibc's.

Usage: bundle.py BUILD

Other packages bring their own Arrow, DuckDB, OpenSSL and libstdc++ into the same process, so the copies must never be
taken for those, nor those for the copies. auditwheel would see to the file names, but it leaves libstdc++ to the
system, and conda-forge's libraries need a newer one than most systems have.
"""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from elf import Elf
from environment import ROOT, cached, run
from lean import ENV, LEAN, make_lean, needed_by

# A process must have one unwinder, and every system has this one.
LEFT_TO_THE_SYSTEM = {"libgcc_s.so.1"}
# Symbols of these versions are often loaded for all to see, as by Ray, and would be preferred to ours. In lower case,
# the versions match only ours.
PRIVATE_VERSIONS = ("GLIBCXX_", "CXXABI_", "OPENSSL_")
# Paths that were compiled in. The first is for the clouds' SDKs; bergy itself also looks where other systems have it.
SYSTEM_PATHS = {"/ssl/cacert.pem": "/etc/ssl/certs/ca-certificates.crt", "": "/usr"}


def is_bundled(name: str) -> bool:
    return name not in LEFT_TO_THE_SYSTEM and (ENV / "lib" / name).exists()


def private_name(name: str) -> str:
    return name.replace(".so", "-bergy.so", 1)


def dependencies(files: list[Path]) -> list[str]:
    """The libraries of the build environment that the files need, directly or not."""
    found: set[str] = set()
    pending = list(files)
    while pending:
        new = {name for name in needed_by(pending.pop()) if is_bundled(name)} - found
        found |= new
        pending += [ENV / "lib" / name for name in new]
    return sorted(found)


@cache
def installed_prefix() -> bytes:
    """Where the environment was when conda wrote that into its libraries. It may have been copied since."""
    return bytes(re.findall(rb'OPENSSLDIR: "([^"]+)/ssl"', (ENV / "lib/libcrypto.so").read_bytes())[0])


def forget_environment(elf: Elf) -> None:
    """Conda pads each string that holds its prefix, so there is room for another path."""
    prefix = installed_prefix()
    for match in list(re.finditer(re.escape(prefix) + rb"[^\0]*\0+", elf.bytes)):
        text = match[0].rstrip(b"\0")
        for ours, system in SYSTEM_PATHS.items():
            text = text.replace(prefix + ours.encode(), system.encode())
        if len(text) >= len(match[0]):
            sys.exit(f"error: no room for {text!r} in place of {match[0]!r}")
        elf.bytes[match.start() : match.end()] = text.ljust(len(match[0]), b"\0")


def copy_privately(source: Path, target: Path, search: str, foreign: bool = False) -> None:
    draft = target.with_name(target.name + ".draft")
    run(ENV / "bin/x86_64-conda-linux-gnu-strip", "--strip-unneeded", "-o", draft, source)
    elf = Elf(draft, writable=True)
    if source.name.startswith(LEAN):
        make_lean(elf)
    elf.lower_versions(PRIVATE_VERSIONS)
    elf.weaken_unique_symbols()  # the loader would share them with every other copy in the process
    if foreign:
        forget_environment(elf)
    edits = ["--set-soname", target.name] if foreign else []
    for name in filter(is_bundled, elf.needed()):
        edits += ["--replace-needed", name, private_name(name)]
    elf.bytes.close()
    run(ENV / "bin/patchelf", *edits, "--force-rpath", "--set-rpath", search, draft)
    draft.chmod(0o755)
    draft.replace(target)


def recipe() -> bytes:
    return b"".join((ROOT / "tools" / name).read_bytes() for name in ("bundle.py", "elf.py", "lean.py"))


def private_libraries(names: list[str]) -> dict[str, Path]:
    def fill(folder: Path) -> None:
        def copy(name: str) -> None:
            copy_privately(ENV / "lib" / name, folder / private_name(name), "$ORIGIN", foreign=True)

        folder.mkdir()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(copy, names))

    packages = sorted(path.name for path in ENV.glob("conda-meta/*.json"))
    folder = cached("libraries", recipe() + " ".join(names + packages).encode(), fill)
    return {f"lib/{private_name(name)}": folder / private_name(name) for name in names}


def main(build: Path) -> None:
    package = build / "python/bergy"
    # Each with where it goes, and where it then finds its libraries.
    ours = {build / "bin/bergy": ("bin/bergy", "$ORIGIN/../lib")}
    ours |= {path: (path.name, "$ORIGIN/lib") for path in build.glob("lib/_native.*.so")}
    names = {name for path in ours for name in Elf(path).needed() if name.startswith("libbergy.")}
    names |= {path.name for path in build.glob("lib/libbergy_*.so")}
    ours |= {build / "lib" / name: (f"lib/{name}", "$ORIGIN") for name in names}
    libraries = private_libraries(dependencies(list(ours)))
    sources = {path.name: path for path in (ROOT / "python/bergy").iterdir() if path.name != "__pycache__"}

    wanted = {*libraries, *sources, *(place for place, _ in ours.values()), "bin", "lib", "__pycache__"}
    for path in [*package.glob("*"), *package.glob("lib/*")]:
        if path.relative_to(package).as_posix() not in wanted or path.is_symlink():
            path.unlink()
    for folder in ("bin", "lib"):
        (package / folder).mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        (package / name).symlink_to(source)
    for place, source in libraries.items():
        if not (package / place).exists() or (package / place).stat().st_mtime != source.stat().st_mtime:
            Path(shutil.copy2(source, package / f"{place}.draft")).replace(package / place)
    for source, (place, search) in ours.items():
        changed = max(source.stat().st_mtime, Path(__file__).stat().st_mtime)
        if not (package / place).exists() or (package / place).stat().st_mtime < changed:
            copy_privately(source, package / place, search)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
