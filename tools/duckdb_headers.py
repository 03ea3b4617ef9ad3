"""Unpacks DuckDB's C++ headers, which conda-forge does not package, from its source archive on PyPI."""

import hashlib
import re
import shutil
import sys
import tarfile
from pathlib import Path

from environment import CACHE, ROOT, run

# Of the archive of the version that environment.yml names.
SHA256 = "b370d1620a34a4538ef66524fcee9de8171fa263c701036a92bc0b4c1f2f9c6d"


def wanted_version() -> str:
    match = re.search(r"^\s*- libduckdb=([\d.]+)", (ROOT / "environment.yml").read_text(), re.M)
    if not match:
        sys.exit("error: environment.yml has no line `- libduckdb=VERSION`")
    return match[1]


def download(version: str) -> Path:
    archive = CACHE / f"duckdb-{version}.tar.gz"
    if not archive.exists():
        options = ["--quiet", "--no-binary", "duckdb", "--no-deps", "--dest", str(CACHE)]
        run(sys.executable, "-m", "pip", "download", *options, f"duckdb=={version}")
    if (digest := hashlib.sha256(archive.read_bytes()).hexdigest()) != SHA256:
        archive.unlink()
        sys.exit(
            f"error: {archive.name} has the SHA-256 {digest}, not {SHA256}\n"
            "hint: if you changed DuckDB's version, change the sum in tools/duckdb_headers.py too"
        )
    return archive


def main() -> None:
    version = wanted_version()
    target = ROOT / ".env/duckdb/include"
    stamp = target.with_name(f"{version}.stamp")
    if stamp.exists():
        return
    archive = download(version)
    shutil.rmtree(target.parent, ignore_errors=True)
    folder = f"duckdb-{version}/external/duckdb/src/include/"
    with tarfile.open(archive) as tar:
        headers = [m.replace(name=m.name.removeprefix(folder)) for m in tar if m.name.startswith(folder)]
        tar.extractall(target, headers, filter="data")
    stamp.touch()


if __name__ == "__main__":
    main()
