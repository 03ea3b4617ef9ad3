"""Runs pytest, or a script, with Playwright and Chromium, in a network namespace that has only loopback.

Installs them first. Arguments that it does not know go to pytest or to the script.
"""

import argparse
import fcntl
import os
import shutil
import sys
from pathlib import Path

from environment import CACHE, ROOT, cached, run
from namespace import enter_namespace

PLAYWRIGHT = "playwright==1.66.1"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")

NO_BROWSER = """\
error: the tests of the page need Chromium, and none is on PATH
hint: on Debian,  sudo apt-get install chromium ; or set CHROMIUM to the path of one"""


def find_chromium() -> str | None:
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)


def chromium() -> str:
    """conda-forge has none, so this one program comes from the system's packages."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "chromium.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two suites may ask at once
        if not find_chromium() and os.geteuid() == 0 and shutil.which("apt-get"):
            print("Installing Debian's chromium.", flush=True)
            apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
            run(*apt, "update")
            run(
                *apt,
                "install",
                "--no-install-recommends",
                "chromium",
                "fonts-liberation",
                DEBIAN_FRONTEND="noninteractive",
            )
    return find_chromium() or sys.exit(NO_BROWSER)


def playwright() -> Path:
    def fill(folder: Path) -> None:
        run(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--root-user-action=ignore",
            "--target",
            folder,
            PLAYWRIGHT,
        )

    return cached("playwright", f"{PLAYWRIGHT} {sys.implementation.cache_tag}".encode(), fill)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--script", help="run this Python file instead of pytest")
    options, passed_on = parser.parse_known_args()
    os.environ.update(CHROMIUM=chromium(), PYTHONPATH=f"{ROOT / 'tests'}{os.pathsep}{playwright()}")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    enter_namespace()
    program = [options.script] if options.script else ["-m", "pytest"]
    os.execv(sys.executable, [sys.executable, *program, *passed_on])


if __name__ == "__main__":
    main()
