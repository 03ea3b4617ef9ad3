"""Tab completes a subcommand, a table, an option's value and a file in real shells."""

import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

from scenarios.run import BINARY

PATIENCE = 60  # seconds; reached only when a test fails
SHELLS = {
    "bash": (["--norc"], "source <(bergy completion bash)"),
    "zsh": (["--no-rcs"], "autoload compinit; compinit -u -D; source <(bergy completion zsh)"),
    "fish": (["--no-config"], "bergy completion fish | source"),
}
# What is typed, and what only the completed line prints.
LINES = [
    ("bergy --format=cs\t pla\t db.or\t --summ\t", "data_files,"),
    ("bergy sql -f scr\t", "forty-two"),
]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(bergy, shell):
    bergy.sql("CREATE TABLE db.orders (id INT)")
    (bergy.folder / "script.sql").write_text("SELECT 'forty-two'")
    flags, setup = SHELLS[shell]
    variables = {"HOME": bergy.folder, "TERM": "xterm", "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    terminal, other_end = pty.openpty()
    command = [Path(os.environ["SHELL_PROGRAMS"]) / shell, *flags]
    with subprocess.Popen(
        command, env=bergy.env | variables, cwd=bergy.folder, preexec_fn=lambda: os.login_tty(other_end)
    ) as process:
        try:
            for keys, expected in [(f"{setup}; bergy completion {shell}", "Completion for"), *LINES]:
                os.write(terminal, f"{keys}\n".encode())
                shown = b""
                while expected.encode() not in shown:
                    assert select.select([terminal], [], [], PATIENCE)[0], shown
                    shown += (more := os.read(terminal, 65536))
                    if b"\x1b[0c" in more:  # fish waits for the terminal to say what it is
                        os.write(terminal, b"\x1b[?1;0c")
        finally:
            process.kill()
            os.close(terminal)
            os.close(other_end)
