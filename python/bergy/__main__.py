"""Runs the `bergy` command. The wheel has a copy of this file outside the package, which is slow to import."""

import os
import signal
import sys
from importlib.util import find_spec


def main() -> None:
    package = find_spec("bergy")
    if not package or not package.origin:
        sys.exit("error: this Python has no package bergy\nhint: install the wheel again")
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("BERGY_PYTHON", sys.executable)
    os.execv(os.path.join(os.path.dirname(package.origin), "bin", "bergy"), ["bergy", *sys.argv[1:]])


if __name__ == "__main__":
    main()
