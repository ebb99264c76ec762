"""A receiver of webhooks on loopback, which checks them with the standard's own library."""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from standardwebhooks import Webhook, WebhookVerificationError

SECRET = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cy1yZWNlaXZlcg=="
PATH = "/services/T0/B0/secret-part-of-the-address"


class Post(NamedTuple):
    id: str
    timestamp: int
    target: str
    message: Any
    is_signed: bool
    status: int | None = None
    """What the receiver answered. It is None while it hangs."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        """Keeps the test output clean."""

    def do_POST(self):
        receiver, headers = self.server.receiver, dict(self.headers)
        body = self.rfile.read(int(headers["Content-Length"]))
        try:
            message, is_signed = Webhook(receiver.secret).verify(body, headers), True
        except WebhookVerificationError:
            message, is_signed = json.loads(body), False
        sent_at = int(headers["webhook-timestamp"])
        post = Post(headers["webhook-id"], sent_at, self.path, message, is_signed)
        answer = receiver.answer
        status = answer(post) if callable(answer) else answer
        receiver.posts.append(post._replace(status=status))
        with suppress(ConnectionError):  # the sender may have given up, or been killed
            if status is None:
                self.rfile.read(1)
            elif isinstance(status, bytes):
                self.wfile.write(status)
            else:
                head = f"HTTP/1.0 {status} Scripted\r\nLocation: /elsewhere\r\n\r\n"
                self.wfile.write(f"{head}Cannot POST {self.path}".encode())


class WebhookServer:
    """Set `answer` to a status, to a whole reply, to None for a hang, or to a function of a `Post`.

    While it is stopped it refuses connections, and keeps its port.
    """

    def __init__(self, name="TEAM", secret=SECRET):
        self.answer, self.posts, self.secret = 200, [], secret
        self._server, self._port = None, _reusable(0)
        self.url = f"http://127.0.0.1:{self._port.getsockname()[1]}{PATH}"
        prefix = f"EVALREG_WEBHOOK_{name}"
        self.variables = {f"{prefix}_URL": self.url, f"{prefix}_SECRET": secret}

    @property
    def taken(self):
        """The messages that it accepted, in order."""
        return [post.message for post in self.posts if post.status == 200]

    def start(self):
        if self._server is None:
            self._server = ThreadingHTTPServer(self._port.getsockname(), _Handler)
            self._server.receiver = self
            threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        self._port.close()


def _reusable(port):
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", port))
    return reserved
