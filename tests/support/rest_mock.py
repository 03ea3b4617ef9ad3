"""An HTTP server on loopback whose replies a test writes, for what the reference REST catalog cannot show."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl


class Request(NamedTuple):
    method: str
    path: str  # as it was sent, still percent-encoded
    query: str
    headers: dict  # by lower-case name
    body: bytes

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


def refusal(status, kind="BadRequestException", message="refused"):
    return status, {"error": {"code": status, "type": kind, "message": message}}


class Mock:
    """`answer(request)` gives a status, a body as JSON or bytes, and optionally headers."""

    def __init__(self, answer, tls=None):
        self.answer, self.requests = answer, []
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                path, _, query = self.path.partition("?")
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, path, query, {k.lower(): v for k, v in self.headers.items()}, body)
                mock.requests.append(request)
                status, reply, *headers = mock.answer(request)
                content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                for name, value in dict(*headers, **{"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else content)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
