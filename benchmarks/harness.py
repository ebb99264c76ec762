"""What the benchmarks share: cases, a scripted model and a way to measure."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, Self

EVALREG = str(Path(sys.executable).with_name("evalreg"))
PROMPT = "Answer the customer as a JSON object with a status and a reply.\n\n{{message}}"
STATUS, FACT, CLAIM = "IN_TRANSIT", "tracking number", "refund issued"
INPUT_TOKENS = 30


def case(number: int) -> dict[str, Any]:
    return {
        "name": f"case-{number}",
        "inputPayload": {"message": f"Where is order {number}? It left your warehouse on Monday."},
        "expectedOutput": {"status": STATUS},
        "requiredFacts": [FACT],
        "forbiddenClaims": [CLAIM],
    }


def suite(cases: str | list[dict[str, Any]], *, concurrency: int | None) -> dict[str, Any]:
    """With no `concurrency`, it has the default."""
    return {
        "name": "bench",
        "promptText": PROMPT,
        "promptMode": "TEMPLATE",
        "provider": "OPENAI_COMPATIBLE",
        "endpoint": "bench",
        "modelName": "scripted",
        "concurrency": concurrency,
        "cases": cases,
    }


def answer(number: int) -> str:
    """Of every 30 answers, one fails each of the three checks."""
    fault = number % 30
    reply = f"Order {number} is on its way. " + ("" if fault == 1 else f"Your {FACT} is below.")
    if fault == 2:
        reply += f" {CLAIM}"
    return json.dumps({"status": "LOST" if fault == 0 else STATUS, "reply": reply})


def passing(cases: int) -> set[str]:
    return {f"case-{number}" for number in range(cases) if number % 30 > 2}


def require(holds: object, fault: str) -> None:
    if not holds:
        raise SystemExit(f"The benchmark is void: {fault}")


def environment(model: "Model", home: Path) -> dict[str, str]:
    """None of the user's keys, proxies or settings reach a measured process."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "EVALREG_HOME": str(home),
        "EVALREG_ENDPOINT_BENCH_URL": model.url,
    }


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    """Linux counts in the parent's peak, so a benchmark must stay smaller than what it measures."""


def measure(command: Sequence[object], folder: Path, env: dict[str, str], exits: int = 0) -> Cost:
    """Runs a whole process, which must end with the code `exits`."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(max(output.seek(0, os.SEEK_END) - 2000, 0))
        said = output.read().decode(errors="replace")
    require(process.returncode == exits, f"{command[0]} exited {process.returncode}:\n{said}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


class Model(ThreadingHTTPServer):
    """Chat Completions on loopback. `calls` lists the case of each request that it answered.

    It works on `slots` calls at once. Any others wait, or get a 429 if it `refuses`.
    """

    request_queue_size = 128

    def __init__(self, delay: float = 0, slots: int | None = None, refuses: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.delay, self.refuses = delay, refuses
        self.slots = threading.Semaphore(slots or sys.maxsize)
        self.calls: list[int] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def require_calls(self, cases: int, *, each: int = 1) -> None:
        """Checks, and forgets, the calls so far."""
        exact = Counter(self.calls) == dict.fromkeys(range(cases), each)
        require(exact, f"{len(self.calls)} calls were not {each} for each of {cases} cases.")
        self.calls.clear()


class _Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"
    # Headers and body leave in one packet, or a delayed ACK would add 40 ms to every call.
    wbufsize = -1

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/api/show"):
            self._send(404, {"error": {"message": "This is not Ollama."}})
            return
        number = int(next(re.finditer(rb"order (\d+)", request))[1])
        if not self.server.slots.acquire(blocking=not self.server.refuses):
            self._send(429, {"error": {"message": "Too many calls at once."}})
            return
        self.server.calls.append(number)
        if self.server.delay:
            time.sleep(self.server.delay)
        self.server.slots.release()
        message = {"role": "assistant", "content": answer(number)}
        reply = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": 20, "total_tokens": 50},
        }
        self._send(200, reply)

    def _send(self, status: int, reply: dict[str, Any]) -> None:
        body = json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
