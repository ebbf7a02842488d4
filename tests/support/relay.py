"""A relay before a server on loopback, which a test can stall or cut as a network would."""

import socket
import threading
from contextlib import contextmanager, suppress
from math import inf
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Relay(ThreadingTCPServer):
    """It passes on `allowed` more bytes of requests, and answers unless it is `mute`."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.sockets, self.changed = urlsplit(url).port, [], threading.Condition()
        self.url = url.replace(f":{self.port}", f":{self.server_address[1]}")
        self.set()

    def set(self, *, allowed=inf, mute=False, down=False):
        with self.changed:
            self.allowed, self.mute, self.down = allowed, mute, down
            self.changed.notify_all()
        for each in self.sockets if down else ():
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def pump(self, source, target, is_request):
        with suppress(OSError):
            while data := source.recv(2**16):
                with self.changed:
                    self.changed.wait_for(lambda: self.allowed > 0 if is_request else not self.mute)
                    self.allowed -= len(data) * is_request
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class Handler(BaseRequestHandler):
    def handle(self):
        if self.server.down:
            return
        with socket.create_connection(("127.0.0.1", self.server.port)) as server:
            self.server.sockets += [self.request, server]
            answers = server, self.request, False
            threading.Thread(target=self.server.pump, args=answers, daemon=True).start()
            self.server.pump(self.request, server, True)


@contextmanager
def relay(url):
    with Relay(url) as running:
        threading.Thread(target=running.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield running
        finally:
            running.set(down=True)
            running.shutdown()
