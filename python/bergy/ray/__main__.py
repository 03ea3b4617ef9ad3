"""Carries the tasks of `bergy ... --ray` to Ray. The command starts this, with a socket as descriptor 3.

It sends {"address": ..., "options": ...}, and gets {} or {"error": ...}. Then each of its lines is a task, or the
number of one to cancel, counting from 1; and each of ours is an answer. When the socket closes, the job ends.
"""

from __future__ import annotations

import json
import os
import queue
import socket
import sys
import threading
from typing import TextIO

from ..errors import Error
from ._tasks import Tasks, error_json

POLL_SECONDS = 0.02


class Requests(threading.Thread):
    """Always reads, so that the command never waits to write while this waits for the command to read."""

    def __init__(self, lines: TextIO) -> None:
        super().__init__(daemon=True)
        self.lines = lines
        self.waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.connected = False

    def run(self) -> None:
        try:
            for line in self.lines:
                if line.endswith("\n"):  # else the command died within it
                    self.waiting.put(line[:-1])
        except ConnectionError:
            pass
        if not self.connected:
            os._exit(0)  # Ray would go on trying for minutes
        self.waiting.put(None)


def relay(channel: socket.socket) -> None:
    lines = channel.makefile(encoding="utf-8", newline="\n")
    cluster = json.loads(lines.readline())
    requests = Requests(lines)
    requests.start()
    try:
        tasks = Tasks(cluster["address"], cluster["options"])
    except Error as error:
        channel.sendall(f'{{"error": {error_json(error)}}}\n'.encode())
        return
    requests.connected = True
    channel.sendall(b"{}\n")
    while True:
        while not tasks or not requests.waiting.empty():
            if (request := requests.waiting.get()) is None:
                return
            if request.isdigit():
                tasks.cancel(int(request))
            else:
                tasks.submit(request)
        channel.sendall("".join(f"{answer}\n" for answer in tasks.receive(POLL_SECONDS)).encode())


if __name__ == "__main__":
    try:
        # The descriptor stays open until the process ends, which is how the command knows that Ray has been told.
        os.set_inheritable(3, False)
        relay(socket.socket(fileno=os.dup(3)))
    except ConnectionError:
        pass  # the command has gone
    except OSError as error:
        sys.exit(f"error: {error}\nhint: this is started by  bergy compact --ray ADDRESS")
