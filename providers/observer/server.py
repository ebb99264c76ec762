"""The observer's server on loopback. It passes each call on unchanged, and keeps a copy."""

import base64
import json
import re
import socket
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import quote, unquote

from providers.contract import Environment, Failure, ProviderError
from providers.http.address import secrets_in_query
from providers.http.redaction import MASK, SHORTEST_GUESSED_SECRET, Redactor, secrets_in
from providers.http.transport import Transport
from providers.model_calls import Dialect
from providers.observer.escapes import asks_a_model, plain_host
from providers.observer.exchange import Exchange, storable
from providers.observer.seats import Seat
from providers.observer.side_calls import is_side_call, side_request
from providers.observer.tunnels import Tunnels, join
from providers.observer.upstreams import Upstream, upstreams
from providers.wire import dialect_of, is_streamed, stream_of, stream_type

MOST_BYTES = 100 * 2**20
"""The limit of a request, and of the reply to a model call."""
UNWATCHED_SECONDS = 600
_CONNECTIONS = 256

_ADDRESS = re.compile(r"/(\w+)/(\d{1,2})([/?].*)?")
_DEPLOYMENT = re.compile(r"(?<=/openai/deployments/)[^/?]+")
_KEY_HEADER = re.compile(r"(?i)(?!.*idempotency).*(key|token|secret|auth|authorization)")
# These describe one connection, or a body that is framed or decoded anew.
_HOP_HEADERS = {
    *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
    *("transfer-encoding", "content-length", "host", "expect", "accept-encoding"),
    *("upgrade", "http2-settings"),
}


class Observer:
    """Serves only children with a seat, and sends their calls only where the environment says."""

    def __init__(self, environment: Environment) -> None:
        self.upstreams = list(upstreams(environment))
        addresses = [upstream.address for upstream in self.upstreams if upstream.address]
        self.redactor = Redactor([*secrets_in(environment.shell), *secrets_in(environment.dotenv)])
        self.tunnels = Tunnels(environment)
        self.seats: dict[str, Seat] = {}
        self._transports: dict[str, Transport] = {}
        self._lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="evalreg-", ignore_cleanup_errors=True)
        self._server = _Server(self)
        self.host = f"127.0.0.1:{self._server.server_address[1]}"
        forwarded = {plain_host(address.origin.partition("://")[2]) for address in addresses}
        self.hosts = forwarded, plain_host(self.host)
        """The hosts that it forwards to, and its own."""
        self.hide(secret for address in addresses for secret in address.secrets)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def seat(self) -> Seat:
        seat = Seat(self, Path(self._folder.name))
        self.seats[seat.token] = seat
        return seat

    def hide(self, keys: Iterable[str]) -> None:
        """A key that an application sends is a secret, wherever it got the key from."""
        for key in keys:
            if len(key) >= SHORTEST_GUESSED_SECRET and self.redactor.answer(key) != MASK:
                with self._lock:
                    self.redactor.add([key])

    def transport(self, upstream: Upstream) -> Transport:
        if upstream.address is None:
            raise ProviderError(str(upstream.fault), Failure.SETUP)
        with self._lock:
            if upstream.variable not in self._transports:
                try:
                    transport = Transport(upstream.address, {}, _CONNECTIONS)
                except ValueError:
                    fault = f"{upstream.variable} is not an address. Check its host name."
                    raise ProviderError(fault, Failure.SETUP) from None
                self._transports[upstream.variable] = transport
            return self._transports[upstream.variable]

    def close(self) -> None:
        self.seats.clear()
        self._server.shutdown()
        self._server.server_close()
        for transport in list(self._transports.values()):
            transport.close()
        self._folder.cleanup()


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, observer: Observer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.observer = observer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(OSError):  # the application hung up
            super().handle()

    def log_message(self, *_: Any) -> None:
        """A path holds the child's secret prefix, so none is logged."""

    def _serve(self) -> None:
        observer, found = self.server.observer, _ADDRESS.fullmatch(self.path)
        seat = observer.seats.get(found[1]) if found else None
        if not (found and seat and int(found[2]) < len(observer.upstreams)):
            self._refuse(404, "This address is not that of a running application.")
            return
        self._upstream, self._watch = observer.upstreams[int(found[2])], seat.watch
        self._target = self._upstream.target(f"/{(found[3] or '').removeprefix('/')}")
        self._has_replied, exchange = False, None
        sent = (value for name, value in self.headers.items() if _KEY_HEADER.fullmatch(name))
        observer.hide(keys := [value.rpartition(" ")[2] for value in sent])
        observer.hide(secrets_in_query(self._target.partition("?")[2]))
        try:
            if exchange := self._receive():
                self._intercept(exchange)
            if not (exchange and exchange.recalled):
                self._upstream.require_own_key(keys)
                self._forward(exchange)
        except ProviderError as error:
            if exchange:
                exchange.fault = error
                exchange.ended.set()
            self._refuse(502, str(error))
        except OSError:
            if exchange:
                exchange.given_up = True
            raise
        finally:
            if exchange:
                exchange.ended.set()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = _serve

    def do_CONNECT(self) -> None:
        observer, self.close_connection = self.server.observer, True
        if not (seat := observer.seats.get(_password(self.headers.get("proxy-authorization", "")))):
            ask = {"Proxy-Authenticate": 'Basic realm="evalreg"', "Content-Length": "0"}
            self._write(_head(407, {**ask, "Connection": "close"}.items()))
            return
        seat.tunnelled.append(self.path)
        try:
            far = observer.tunnels.open(self.path)
        except (OSError, ValueError, HTTPException):
            self._send(502, "text/plain", b"The host cannot be reached.")
            return
        with far:
            self._write(_head(200, ()))
            join(self.connection, self.rfile, far)

    def _receive(self) -> Exchange | None:
        """Reads the request, and books it if it is a model call of the answer in hand."""
        watch, is_post = self._watch, self.command == "POST"
        dialect = dialect_of(self._target) if is_post else None
        if self.headers.get("upgrade", "").lower() == "websocket":
            if watch:
                watch.unseen = "The application opened a WebSocket, which cannot be observed."
            raise ProviderError("A WebSocket cannot be observed.", Failure.REQUEST)
        # A server that no vendor runs, such as Ollama, charges nothing for its embeddings.
        is_aside = is_post and self._upstream.vendor and is_side_call(self._target)
        if not (watch and (dialect or is_aside)):
            if watch and is_post and asks_a_model(self._target):
                watch.unseen = (
                    "The application called a model in a format that evalreg cannot read."
                )
            self._body = self._read_body()
            return None
        exchange = None
        with watch.lock:
            watch.arriving += 1
        try:
            self._body = self._read_body()
            exchange = self._exchange(dialect)
        finally:
            with watch.lock:
                watch.arriving -= 1
                if exchange:
                    watch.exchanges.append(exchange)
                else:
                    watch.unseen = "The application sent its model a request that cannot be read."
        return exchange

    def _exchange(self, dialect: Dialect | None) -> Exchange | None:
        try:
            request = json.loads(self._body) if dialect else side_request(self._body)
        except (ValueError, RecursionError):
            return None
        if not isinstance(request, dict):
            return None
        # On Azure it is the path that chooses the model.
        if deployment := _DEPLOYMENT.search(self._target):
            request["model"] = unquote(deployment[0])
        origin = address.origin if (address := self._upstream.address) else ""
        return Exchange(dialect, request, self._upstream.vendor, origin)

    def _intercept(self, exchange: Exchange) -> None:
        assert self._watch is not None
        hook, dialect = self._watch.request.interceptor, exchange.dialect
        if hook is None or dialect is None:
            return
        try:
            if (rewritten := hook.rewrite(dialect, exchange.request)) is not None:
                exchange.request, self._body = rewritten, json.dumps(rewritten).encode()
                model = quote(str(rewritten.get("model")), safe="")
                self._target = _DEPLOYMENT.sub(model, self._target)
            call = hook.recall(dialect, storable(exchange.request, self.server.observer.redactor))
            if call is None:
                return
            if is_streamed(dialect, exchange.request):
                kind, pieces = (
                    stream_type(dialect),
                    stream_of(dialect, call.reply, exchange.request),
                )
            else:
                kind, pieces = "application/json", [json.dumps(call.reply).encode()]
        except Exception as error:  # the application would only try again, and hide the cause
            cause = f"The call broke inside evalreg ({type(error).__name__})."
            raise ProviderError(cause, Failure.REQUEST) from error
        exchange.recalled = call
        self._send(200, kind, b"".join(pieces))

    def _forward(self, exchange: Exchange | None) -> None:
        transport = self.server.observer.transport(self._upstream)
        headers = dict(_end_to_end(self.headers.items()))
        seconds = self._watch.seconds if self._watch else UNWATCHED_SECONDS
        has_body = bool(self._body) or self.command in ("POST", "PUT", "PATCH")
        body = self._body if has_body else None
        with transport.relay(self.command, self._target, body, headers, seconds) as reply:
            self._require_listener()
            if exchange:
                exchange.status = reply.status
            fields = [
                pair
                for pair in _end_to_end(reply.headers.items())
                if pair[0].lower() != "content-encoding"
            ]
            if self.command == "HEAD" or reply.status in (204, 304):
                self._write(_head(reply.status, fields))
                return
            # HTTP/1.0 has no chunks, so there the end of the connection ends the reply.
            in_chunks = self.request_version == "HTTP/1.1"
            self.close_connection |= not in_chunks
            framing = [("Transfer-Encoding", "chunked")] if in_chunks else []
            self._write(_head(reply.status, [*fields, *framing]))
            for piece in reply.pieces:
                if exchange:
                    exchange.last_heard = time.monotonic()
                    exchange.data += piece
                    _require_small(len(exchange.data))
                self._write(b"%x\r\n%s\r\n" % (len(piece), piece) if in_chunks else piece)
        if exchange:
            exchange.ended.set()
        if in_chunks:
            self._write(b"0\r\n\r\n")

    def _require_listener(self) -> None:
        """An SDK that timed out has asked again, and this reply must not count as well."""
        self.connection.setblocking(False)
        try:
            with suppress(BlockingIOError):
                if not self.connection.recv(1, socket.MSG_PEEK):
                    raise ConnectionAbortedError
        finally:
            self.connection.setblocking(True)

    def _read_body(self) -> bytes:
        try:
            if "chunked" not in self.headers.get("transfer-encoding", "").lower():
                return self._read(int(self.headers.get("content-length", 0)))
            body = bytearray()
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                _require_small(len(body) + size)
                body += self._read(size + 2)[:-2]
            while self.rfile.readline(1024).strip():
                pass
        except ValueError:
            raise ProviderError("The request's length cannot be read.", Failure.REQUEST) from None
        return bytes(body)

    def _read(self, size: int) -> bytes:
        _require_small(size)
        data = self.rfile.read(max(size, 0))
        if len(data) != size:
            raise ConnectionAbortedError
        return data

    def _refuse(self, status: int, message: str) -> None:
        """Once a reply has begun, only a broken connection tells the application that it failed."""
        self.close_connection = True
        if status == 404 or not self._has_replied:
            body = json.dumps({"error": {"type": "evalreg_observer", "message": message}})
            self._send(status, "application/json", body.encode())

    def _send(self, status: int, kind: str, body: bytes) -> None:
        fields = {"Content-Type": kind, "Content-Length": str(len(body))}
        closing: Mapping[str, str] = {"Connection": "close"} if self.close_connection else {}
        self._write(_head(status, {**fields, **closing}.items()) + body)

    def _write(self, data: bytes) -> None:
        self._has_replied = True
        self.wfile.write(data)


def _password(authorization: str) -> str:
    try:
        return base64.b64decode(authorization.rpartition(" ")[2]).decode().partition(":")[2]
    except ValueError:
        return ""


def _end_to_end(fields: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    return (field for field in fields if field[0].lower() not in _HOP_HEADERS)


def _head(status: int, fields: Iterable[tuple[str, str]]) -> bytes:
    phrase = _Handler.responses.get(status, ("Unknown",))[0]
    lines = [f"HTTP/1.1 {status} {phrase}", *(f"{name}: {value}" for name, value in fields)]
    return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")


def _require_small(size: int) -> None:
    if size > MOST_BYTES:
        raise ProviderError(f"The call is over {MOST_BYTES >> 20} MB.", Failure.REQUEST)
