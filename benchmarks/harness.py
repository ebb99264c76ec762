"""What the speed and scale benchmarks share: cases, a scripted model and a clean environment."""

import json
import os
import re
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

EVALREG = str(Path(sys.executable).with_name("evalreg"))
PROMPT = "Answer the customer as a JSON object with a status and a reply.\n\n{{message}}"
STATUS, FACT, CLAIM = "IN_TRANSIT", "tracking number", "refund issued"


def case(number: int) -> dict[str, Any]:
    return {
        "name": f"case-{number}",
        "inputPayload": {"message": f"Where is order {number}? It left your warehouse on Monday."},
        "expectedOutput": {"status": STATUS},
        "requiredFacts": [FACT],
        "forbiddenClaims": [CLAIM],
    }


def answer(number: int) -> str:
    """Of every 30 answers, one fails each of the three checks."""
    fault = number % 30
    reply = f"Order {number} is on its way. " + ("" if fault == 1 else f"Your {FACT} is below.")
    return json.dumps(
        {"status": "LOST" if fault == 0 else STATUS, "reply": reply + f" {CLAIM}" * (fault == 2)}
    )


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


class Model(ThreadingHTTPServer):
    """Chat Completions on loopback. `calls` lists the case of each request."""

    request_queue_size = 128

    def __init__(self, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.delay = delay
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
        number = int(re.findall(rb"order (\d+)", request)[0])
        self.server.calls.append(number)
        if self.server.delay:
            time.sleep(self.server.delay)
        message = {"role": "assistant", "content": answer(number)}
        reply = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 30, "completion_tokens": 20, "total_tokens": 50},
        }
        body = json.dumps(reply).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
