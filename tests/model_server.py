"""A scripted model server on loopback that speaks every provider's dialect.

    with ModelServer() as server:
        server.answer = lambda call: Status(503) if "refund" in call.prompt else '{"ok": true}'

A request that asks for a stream gets one. It is a real server, so tests cover sockets,
timeouts and keep-alive as users meet them.
"""

import contextlib
import json
import socket
import struct
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from providers.wire import dialect_of, is_streamed, read_request, stream_of, stream_type

INPUT_TOKENS = 11
OUTPUT_TOKENS = 7
SERVED_MODEL = "tiny-2026-01-05"
SIGNATURE = "opaque-signature"


@dataclass(frozen=True)
class Call:
    path: str
    query: str
    headers: Mapping[str, str]  # names match in any case
    body: Any
    prompt: str  # on /app, the body as it was sent
    system: str | None
    client_port: int  # the same for calls that shared a connection


@dataclass(frozen=True)
class CutOff:
    """An answer that reached the token limit. On /app, which cannot say so, a plain answer."""

    text: str


@dataclass(frozen=True)
class Refusal:
    """A refusal. On /api/chat and /app, which cannot say so, a plain answer."""

    text: str


@dataclass(frozen=True)
class Tools:
    """Calls, as pairs of a name and arguments. Text as arguments is sent as it is."""

    calls: list
    text: str = ""


@dataclass(frozen=True)
class Status:
    """An error. Unless `headers` name a wait, it asks for 1 ms, so that retries are quick."""

    code: int
    message: str = "scripted failure"
    headers: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Raw:
    """The body of a 200. Bytes that start with `HTTP/` are the whole reply instead."""

    data: bytes


@dataclass(frozen=True)
class Hang:
    """No reply until the server closes."""


@dataclass(frozen=True)
class Drip:
    """A reply that never ends: a byte of the body, or of a header, every 20 ms."""

    in_headers: bool = False


@dataclass(frozen=True)
class Reset:
    """A TCP reset in place of a reply."""


@dataclass(frozen=True)
class Broken:
    """A stream that closes after its first event, or resets or hangs before its last."""

    answer: Any
    then: Reset | Hang | None = None


def _ollama(text, cut_off, refused):
    return {
        "message": {"role": "assistant", "content": text},
        "done": True,
        "done_reason": "length" if cut_off else "stop",
        "prompt_eval_count": INPUT_TOKENS,
        "eval_count": OUTPUT_TOKENS,
    }


def _responses(text, cut_off, refused):
    part = (
        {"type": "refusal", "refusal": text} if refused else {"type": "output_text", "text": text}
    )
    return {
        "object": "response",
        "created_at": 1,
        "status": "incomplete" if cut_off else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
        "output": [{"type": "message", "role": "assistant", "content": [part]}],
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _chat_completions(text, cut_off, refused):
    message = {
        "role": "assistant",
        "content": None if refused else text,
        "refusal": text if refused else None,
    }
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if cut_off else "stop"}
        ],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _messages(text, cut_off, refused):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "max_tokens" if cut_off else "refusal" if refused else "end_turn",
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


_APP = "/app"  # answers with the text itself as the whole body
_DIALECTS = {
    "/api/chat": _ollama,
    "/api/generate": _ollama,
    "/v1/responses": _responses,
    "/v1/chat/completions": _chat_completions,
    "/v1/messages": _messages,
}


def _answer_body(path, answer):
    text = answer if isinstance(answer, str) else answer.text
    if path == _APP:
        return text.encode(errors="replace")
    reply = _DIALECTS[path](text, isinstance(answer, CutOff), isinstance(answer, Refusal))
    reply |= {"model": SERVED_MODEL, "id": "reply"}
    if path == "/api/generate":
        reply["response"] = reply.pop("message")["content"]
    if isinstance(answer, Tools):
        _add_calls(path, reply, answer)
    elif path == "/v1/responses" and not isinstance(answer, Refusal):
        # pydantic-ai needs these. A reply with calls is sent back, and recordings hold it as it is.
        reply["output"][0]["content"][0]["annotations"] = []
    return json.dumps(reply).encode()


def _add_calls(path, reply, answer):
    """Each dialect also sends something opaque, which it needs back with the results."""
    calls = [
        (f"id{number}", name, given, given if isinstance(given, str) else json.dumps(given))
        for number, (name, given) in enumerate(answer.calls)
    ]
    if path == "/api/chat":
        listed = [{"id": id, "function": {"name": n, "arguments": a}} for id, n, a, _ in calls]
        reply["message"] |= {"tool_calls": listed, "thinking": SIGNATURE}
    elif path == "/v1/responses":
        reply["output"] = [
            {"type": "reasoning", "encrypted_content": SIGNATURE},
            *reply["output"] * bool(answer.text),
            *(
                {"type": "function_call", "id": "fc", "call_id": id, "name": n, "arguments": text}
                for id, n, _, text in calls
            ),
        ]
    elif path == "/v1/messages":
        reply["stop_reason"] = "tool_use"
        reply["content"] = [
            {"type": "thinking", "thinking": "", "signature": SIGNATURE},
            *reply["content"] * bool(answer.text),
            *({"type": "tool_use", "id": id, "name": n, "input": a} for id, n, a, _ in calls),
        ]
    else:
        listed = [
            {"id": id, "type": "function", "function": {"name": n, "arguments": text}}
            | {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
            for id, n, _, text in calls
        ]
        reply["choices"][0]["finish_reason"] = "tool_calls"
        reply["choices"][0]["message"] |= {"content": answer.text or None, "tool_calls": listed}


def _error_body(path, message):
    error = {"message": message, "type": "error"} if path.startswith("/v1/") else message
    return json.dumps({"error": error}).encode()


def _prompt_and_system(path, body):
    """Some clients send only a system message, or only the results of tools."""
    messages = read_request(dialect_of(path), body).messages
    by_role = {message.role: message.text for message in messages}
    return by_role.get("user", messages[-1].text), by_role.get("system")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # clients that time out hang up
            super().handle()

    def log_message(self, *args):
        """Keeps the test output clean."""

    def do_GET(self):
        if urlsplit(self.path).path != "/api/tags":
            self._send(404, b"404 page not found")
            return
        script = self.server.script
        models = [{"name": name, "digest": digest} for name, digest in script.models.items()]
        self._act("/api/tags", script.tags or Raw(json.dumps({"models": models}).encode()))

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        if url.path == "/api/show" and (capabilities := self.server.script.capabilities):
            self._send(200, json.dumps({"capabilities": capabilities}).encode())
            return
        if url.path in self.server.script.side_replies:
            self._send(*self.server.script.side_replies[url.path])
            return
        if url.path != _APP and url.path not in _DIALECTS:
            self._send(404, b"404 page not found")
            return
        try:
            body = json.loads(sent)
        except ValueError:  # the client was killed in mid-request
            self._send(400, _error_body(url.path, "the body is not JSON"))
            return
        is_app = url.path == _APP
        prompt, system = (sent.decode(), None) if is_app else _prompt_and_system(url.path, body)
        call = Call(url.path, url.query, self.headers, body, prompt, system, self.client_address[1])
        script = self.server.script
        script.calls.append(call)
        answer = script.answer
        streamed = not is_app and is_streamed(dialect_of(url.path), body)
        self._act(url.path, answer(call) if callable(answer) else answer, streamed and body)

    def _act(self, path, answer, streamed=None):
        """`streamed` is the request, if it asked for a stream."""
        match answer:
            case str() | CutOff() | Refusal() | Tools() if streamed:
                self._stream(path, answer, streamed, None)
                self.wfile.write(b"0\r\n\r\n")
            case Broken(whole, then):
                self._stream(path, whole, streamed, -1 if then else 1)
                self.close_connection = True
                if then:
                    self._act(path, then)
                else:
                    self.wfile.write(b"0\r\n\r\n")
            case str() | CutOff() | Refusal() | Tools():
                self._send(200, _answer_body(path, answer))
            case Status(code, message, headers):
                headers = dict(headers or {})
                if not any(name.lower().startswith("retry-after") for name in headers):
                    headers["retry-after-ms"] = "1"
                self._send(code, _error_body(path, message), headers)
            case Raw(data) if data.startswith(b"HTTP/"):
                self.close_connection = True
                self.wfile.write(data)
            case Raw(data):
                self._send(200, data)
            case Hang():
                self.close_connection = True
                self.server.closing.wait()
            case Drip(in_headers):
                self.close_connection = True
                rest = b"X-Slow: " if in_headers else b"Content-Length: 1000000\r\n\r\n"
                self.wfile.write(b"HTTP/1.1 200 OK\r\n" + rest)
                while not self.server.closing.wait(0.02):
                    self.wfile.write(b" ")
            case Reset():
                self.close_connection = True
                no_linger = struct.pack("ii", 1, 0)
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
                self.connection.close()
            case _:
                raise TypeError(f"{answer!r} is neither text nor a behaviour")

    def _stream(self, path, answer, request, end):
        dialect = dialect_of(path)
        head = f"Content-Type: {stream_type(dialect)}\r\nTransfer-Encoding: chunked"
        head += "\r\nConnection: close" if end else ""
        self.wfile.write(f"HTTP/1.1 200 Scripted\r\n{head}\r\n\r\n".encode())
        for event in stream_of(dialect, json.loads(_answer_body(path, answer)), request)[:end]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def _send(self, code, body, headers=None):
        """One write, since a second would wait for the client's delayed acknowledgement."""
        fields = {"Content-Type": "application/json", "Content-Length": len(body)} | (headers or {})
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.wfile.write(f"HTTP/1.1 {code} Scripted\r\n{head}\r\n".encode() + body)


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.closing = threading.Event()
        self.connections = set()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.connections.discard(request)
        super().shutdown_request(request)


class ModelServer:
    """Set `answer` to text, a behaviour, or a function from a `Call` to either.

    /api/tags lists `models` (digests by name), unless `tags` holds a behaviour.
    With `capabilities`, it answers /api/show as Ollama does.
    With an `ssl.SSLContext` as `tls`, the server speaks HTTPS.
    """

    def __init__(self, tls=None):
        self.answer = '{"status": "OK"}'
        self.calls = []
        self.models = {}
        self.side_replies = {}
        """A status and a body, by the path that is posted to."""
        self.tags = None
        self.capabilities = None
        self._server = _Server(self)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        """Stop as a real outage would: kept-alive connections end too."""
        self._server.closing.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
