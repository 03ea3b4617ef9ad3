"""Asking the page's routes, as the page does."""

import os
import subprocess
from pathlib import Path
from urllib.parse import urlencode


class Api:
    def __init__(self, server):
        self.server = server
        self.table = {"namespace": "shop", "table": "orders"}

    def send(self, route, body=None, headers=(), **query):
        return self.server.call(
            "POST" if body else "GET", f"/api/{route}?{urlencode(self.table | query)}", body, headers
        )

    def ask(self, route, body=None, status=200, **query):
        """The answer, or with another status the error."""
        reply = self.send(route, body, **query)
        assert reply.status == status, reply.body
        return reply.json if status == 200 else reply.json["error"]

    def snapshots(self):
        return {snapshot["id"]: snapshot for snapshot in self.ask("history")["snapshots"]}

    def act(self, **order):
        """Previews the order, and commits it."""
        return self.confirm(order, self.ask("preview", order))

    def confirm(self, order, preview, status=200, **query):
        return self.ask("commit", order | {"effect": preview["effect"]}, status, **query)

    def operation(self, words):
        """The newest whose description has them."""
        return next(one for one in self.ask("operations")["operations"] if words in one["description"])

    def alerts(self):
        return self.ask("history")["alerts"]


def paste(bergy, command, status=0):
    """Gives a command to a shell, in a folder that the server has never seen."""
    path = f"{Path(bergy.command()[0]).parent}{os.pathsep}{bergy.env['PATH']}"
    (elsewhere := bergy.folder / "elsewhere").mkdir(exist_ok=True)
    done = subprocess.run(
        ["sh", "-c", command],
        capture_output=True,
        text=True,
        cwd=elsewhere,
        env=bergy.env | {"PATH": path},
        timeout=120,
    )
    assert done.returncode == status, f"{command}: {done.stderr}"
    return done.stdout
