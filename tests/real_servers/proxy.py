"""A proxy in front of one server, which records requests, delays them, and breaks those that a test picks.

    with Proxy(PORTS["rest"]) as proxy:                    # clients connect to proxy.url
        proxy.inject(rb"^POST .*/tables/t ", AFTER, 503)   # the server applies it, and the client hears 503

With `http=False` it carries any protocol in which the client speaks first, and a request is what one read gives.
"""

import re
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

HOST = "127.0.0.1"

# When a fault strikes: before the server has the request; after it has answered; or before, but the request is kept
# and reaches the server at `deliver_late()`.
BEFORE, AFTER, LATE = "before", "after", "late"
# What the client gets, if not an HTTP status: a reset; an orderly close; silence; or the server's answer after all.
RESET, CLOSE, SILENCE, PASS = "reset", "close", "silence", "pass"
ANYTHING = rb""


@dataclass
class Request:
    raw: bytes
    method: str = ""
    target: str = ""
    headers: dict = field(default_factory=dict)  # by lower-case name
    body: bytes = b""

    def __repr__(self):
        return f"{self.method} {self.target}" if self.method else repr(self.raw[:80])


@dataclass
class Fault:
    pattern: bytes  # searched for in the whole request
    when: str
    reply: str | int
    times: float = 1
    skip: int = 0  # lets this many matches through first
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    meanwhile: Callable = lambda: None  # runs while the client waits for its reply
    struck: int = 0

    def takes(self, request):
        if self.struck >= self.times or not re.search(self.pattern, request.raw, re.S):
            return False
        self.skip -= 1
        self.struck += self.skip < 0
        return self.skip < 0


def read_chunks(stream):
    """A chunked body, in its framing."""
    body = b""
    while (line := stream.readline()) and (size := int(line.split(b";")[0], 16)):
        body += line + stream.read(size + 2)
    body += line
    while line not in (b"\r\n", b""):
        body += (line := stream.readline())
    return body


def read_http(stream, client):
    lines = []
    while (line := stream.readline()) != b"\r\n":
        if not line:
            return None
        if line.lower().startswith(b"expect:"):  # answered here, so that the server's first word is its last
            client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        else:
            lines.append(line)
    first, *fields = (line.decode("latin-1") for line in lines)
    headers = {name.lower(): value.strip() for name, value in (text.split(":", 1) for text in fields)}
    chunked = headers.get("transfer-encoding") == "chunked"
    body = read_chunks(stream) if chunked else stream.read(int(headers.get("content-length", 0)))
    return Request(b"".join([*lines, b"\r\n", body]), *first.split()[:2], headers, body)


def read_burst(stream, _):
    raw = stream.read1(1 << 20)
    return Request(raw) if raw else None


class Link:
    """One client's connection, and its twin to the server."""

    def __init__(self, proxy, client):
        self.proxy, self.client = proxy, client
        self.server = socket.create_connection((HOST, proxy.server_port))
        for end in (self.client, self.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.ended = False  # the server has hung up, as some do after an error
        self.answered = threading.Event()
        self.open = threading.Event()  # clear while the server's answer is held back
        self.open.set()
        threading.Thread(target=self.carry_requests, daemon=True).start()
        threading.Thread(target=self.carry_answers, daemon=True).start()

    def carry_answers(self):
        with suppress(OSError):
            while data := self.server.recv(1 << 16):
                self.answered.set()
                self.open.wait()
                self.client.sendall(data)
        self.ended = True
        self.answered.set()
        self.open.wait()
        with suppress(OSError):
            self.client.shutdown(socket.SHUT_WR)

    def carry_requests(self):
        with suppress(OSError), self.client, self.client.makefile("rb") as stream:
            while request := self.proxy.read(stream, self.client):
                if self.ended or not self.carry(request, self.proxy.admit(request)):
                    break
        if self not in self.proxy.late:
            self.close()

    def carry(self, request, fault):
        """Says whether the connection goes on."""
        if not fault and self.proxy.one_at_a_time:
            with self.proxy.turn:
                self.apply(request)
            return True
        if not fault:
            self.server.sendall(request.raw)
            return True
        self.open.clear()
        if fault.when == AFTER:
            self.apply(request)
        elif fault.when == LATE:
            self.proxy.late[self] = request
        fault.meanwhile()
        if fault.reply == PASS:
            self.open.set()
            return fault.when == AFTER or self.carry(request, None)
        self.refuse(fault)
        return False

    def apply(self, request):
        self.answered.clear()
        self.server.sendall(request.raw)
        assert self.ended or self.answered.wait(120), f"the server did not answer {request}"

    def refuse(self, fault):
        if fault.reply == RESET:
            self.client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif fault.reply == SILENCE:
            while self.client.recv(1 << 16):
                pass
        elif fault.reply != CLOSE:
            headers = {"Content-Length": len(fault.body), "Connection": "close"} | fault.headers
            lines = [f"HTTP/1.1 {fault.reply} Injected", *(f"{name}: {value}" for name, value in headers.items())]
            self.client.sendall("\r\n".join([*lines, "", ""]).encode() + fault.body)

    def close(self):
        for end in (self.server, self.client):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
        self.open.set()


class Proxy:
    def __init__(self, server_port, http=True):
        self.server_port, self.http = server_port, http
        self.read = read_http if http else read_burst
        self.latency = 0  # seconds, added to every request
        self.one_at_a_time = False  # the server gets no request until it has answered the one before
        self.turn = threading.Lock()
        self.requests, self.faults, self.links, self.late = [], [], [], {}
        self.lock = threading.Lock()
        self.listener = socket.create_server((HOST, 0), backlog=512)
        self.port = self.listener.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                self.links.append(Link(self, self.listener.accept()[0]))

    def admit(self, request):
        with self.lock:
            self.requests.append(request)
            fault = next((fault for fault in self.faults if fault.takes(request)), None)
        time.sleep(self.latency)
        return fault

    def inject(self, pattern, when, reply, **details):
        """Adds a Fault, and gives it, so that the test can check that it `struck`."""
        self.faults.append(fault := Fault(pattern, when, reply, **details))
        return fault

    def black_out(self, reply=RESET):
        """No request gets through from now on."""
        self.inject(ANYTHING, BEFORE, reply, times=float("inf"))

    def heal(self):
        self.faults.clear()

    def deliver_late(self):
        while self.late:
            link, request = self.late.popitem()
            link.apply(request)
            link.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        for link in self.links:
            link.close()
