"""Kills or pauses the command at a chosen step: a sync, a rename or a deletion of a file."""

import copy
import os
import shutil
import signal
from contextlib import contextmanager

from support.tables import Writer, start

EVERY_STEP = "EVERY_STEP" in os.environ  # slow


class Stopper:
    def __init__(self, library):
        self.library, self.log = library, library.with_name("steps")

    def start(self, bergy, arguments, step, how):
        watched = copy.copy(bergy)
        watched.env = bergy.env | {
            "LD_PRELOAD": str(self.library),
            "ASAN_OPTIONS": bergy.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            "STOP_AT": str(step),
            "STOP_SIGNAL": str(int(how)),
            "STOP_LOG": str(self.log),
        }
        return start(watched, "--threads", 1, *arguments)

    def steps(self, bergy, arguments, count):
        """Gives steps that are spread over the command's run. Before each, the test's folder is put back as it was."""
        saved = shutil.copytree(bergy.folder, bergy.folder.with_name(bergy.folder.name + "-saved"))
        whole = self.start(bergy, arguments, 0, 0)
        message = whole.communicate(timeout=120)[1]
        assert whole.returncode == 0, message
        last = int(self.log.read_text())
        for step in range(1, last + 1) if EVERY_STEP else [last * n // (count + 1) for n in range(1, count + 1)]:
            shutil.rmtree(bergy.folder)
            shutil.copytree(saved, bergy.folder)
            print(f"step {step} of {last}")
            yield step

    def kills(self, bergy, *arguments, count):
        """Gives control after each of so many killed runs."""
        for step in self.steps(bergy, arguments, count):
            process = self.start(bergy, arguments, step, signal.SIGKILL)
            message = process.communicate(timeout=120)[1]
            assert process.returncode == -signal.SIGKILL, message
            yield step

    @contextmanager
    def paused(self, bergy, *arguments, step):
        """Runs the command up to that step, then the block, and then the rest of the command."""
        writer = Writer(self.start(bergy, arguments, step, signal.SIGSTOP))
        try:
            assert os.WIFSTOPPED(os.waitpid(writer.process.pid, os.WUNTRACED)[1]), writer.process.communicate()
            yield writer
            writer.process.send_signal(signal.SIGCONT)
            writer.stdout, writer.stderr = writer.process.communicate(timeout=120)
        finally:
            writer.process.kill()
        writer.status = writer.process.returncode
