"""Builds the wheel into build/dist: one for every CPython from 3.10 on, with all that it needs but glibc."""

import base64
import hashlib
import json
import re
import shutil
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bundle import private_name
from elf import Elf
from environment import ROOT, cached_environment, run
from lean import ENV

PACKAGE = ROOT / "build/python/bergy"
DIST = ROOT / "build/dist"
OLDER_PYTHONS = ["3.10", "3.11"]
# Only their headers were used, so no library leads to them.
COMPILED_IN = {"cli11", "libboost-headers", "nanobind"}


def older_python(version: str) -> Path:
    """Gives the prefix of an interpreter from before nanobind's stable ABI."""
    return cached_environment(ROOT / f"tools/python{version.replace('.', '')}.yml").parent


def build() -> None:
    headers = ";".join(str(older_python(version) / f"include/python{version}") for version in OLDER_PYTHONS)
    run("cmake", "--preset", "release", "--log-level=WARNING", f"-DBERGY_OLDER_PYTHONS={headers}")
    for target in ("python_older_modules", "python"):
        run("cmake", "--build", "--preset", "release", "--target", target)


def project_version() -> str:
    return str(re.findall(r"project\(bergy VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0])


def newest_glibc(files: list[Path]) -> tuple[int, ...]:
    names = {version.name for path in files for version in Elf(path).versions()}
    return max(tuple(map(int, match.groups())) for name in names if (match := re.match(r"GLIBC_(\d+)\.(\d+)", name)))


def metadata(version: str) -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        "License-File: LICENSE",
        f"Requires-Python: {project['requires-python']}",
        "Description-Content-Type: text/markdown",
    ]
    for extra, requirements in project.get("optional-dependencies", {}).items():
        lines += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {r}; extra == "{extra}"' for r in requirements)]
    return "\n".join(lines) + "\n\n" + (ROOT / "README.md").read_text(encoding="utf-8")


def licences() -> Iterator[tuple[str, bytes]]:
    """Ours, and those of the packages whose code is in the wheel."""
    yield "LICENSE", (ROOT / "LICENSE").read_bytes()
    listing = []
    for record in (json.loads(path.read_text()) for path in sorted(ENV.glob("conda-meta/*.json"))):
        libraries = (file for file in record["files"] if re.fullmatch(r"lib/[^/]+\.so[^/]*", file))
        if record["name"] not in COMPILED_IN and not any((PACKAGE / private_name(f)).exists() for f in libraries):
            continue
        listing.append(f"{record['name']} {record['version']}: {record.get('license')}\n")
        texts = Path(record["link"]["source"], "info/licenses")
        for path in sorted(filter(Path.is_file, texts.rglob("*"))):
            yield f"{record['name']}/{path.relative_to(texts)}", path.read_bytes()
    yield "BUNDLED", "".join(listing).encode()


def package_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name != "__pycache__":
            yield from package_files(path) if path.is_dir() else [path]


def contents(version: str, tag: str) -> Iterator[tuple[str, bytes]]:
    for path in package_files(PACKAGE):
        yield f"bergy/{path.relative_to(PACKAGE)}", path.read_bytes()
    for path in package_files(ROOT / "python/dbt"):
        yield str(path.relative_to(ROOT / "python")), path.read_bytes()
    yield "_bergy_command.py", (PACKAGE / "__main__.py").read_bytes()
    info = f"bergy-{version}.dist-info"
    yield f"{info}/entry_points.txt", b"[console_scripts]\nbergy = _bergy_command:main\n"
    for name, text in licences():
        yield f"{info}/licenses/{name}", text
    yield f"{info}/METADATA", metadata(version).encode()
    yield f"{info}/WHEEL", f"Wheel-Version: 1.0\nGenerator: bergy\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()


def add(wheel: zipfile.ZipFile, name: str, data: bytes) -> str:
    """Gives the file's line in RECORD."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (0o100755 if data.startswith(b"\x7fELF") else 0o100644) << 16
    wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def main() -> None:
    build()
    version = project_version()
    major, minor = newest_glibc([*PACKAGE.glob("*.so"), *PACKAGE.glob("lib/*"), *PACKAGE.glob("bin/*")])
    # Python prefers a module that is named for its version to the one for the stable ABI.
    tag = f"cp310-abi3-manylinux_{major}_{minor}_x86_64"
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()
    with zipfile.ZipFile(DIST / "draft", "w") as wheel:
        record = f"bergy-{version}.dist-info/RECORD"
        lines = [add(wheel, name, data) for name, data in contents(version, tag)]
        add(wheel, record, "".join([*lines, f"{record},,\n"]).encode())
        installed = sum(entry.file_size for entry in wheel.infolist())
    path = (DIST / "draft").rename(DIST / f"bergy-{version}-{tag}.whl")
    print(f"{path.relative_to(ROOT)}: {path.stat().st_size / 1e6:.0f} MB, {installed / 1e6:.0f} MB installed")


if __name__ == "__main__":
    main()
