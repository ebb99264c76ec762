"""The registry's API, as the scripts in this folder use it."""

import time
from collections.abc import Callable
from typing import Any

import requests

OPEN = ("QUEUED", "RUNNING", "CANCEL_REQUESTED")


class Failed(Exception):
    """The server did not do what it should have."""


class Api:
    def __init__(self, url: str, *, token: str | None, timeout: float) -> None:
        self.url = url.rstrip("/")
        self.timeout = timeout
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def get(self, path: str) -> Any:
        return self._send("GET", path, None)

    def post(self, path: str, body: Any = None) -> Any:
        return self._send("POST", path, body)

    def patch(self, path: str, body: Any) -> Any:
        return self._send("PATCH", path, body)

    def wait(self, batch: str, until: Callable[[Any], bool] = lambda _: False) -> Any:
        """The batch at this path, once it has ended or `until` holds."""
        deadline = time.monotonic() + self.timeout
        while (seen := self.get(batch))["status"] in OPEN and not until(seen):
            if time.monotonic() > deadline:
                raise Failed(
                    f"Batch {seen['id']} is still {seen['status']} after {self.timeout:g} s. "
                    "Check that a worker is running, or raise --timeout."
                )
            time.sleep(0.1)
        return seen

    def answered_runs(self, batch: str) -> list[Any]:
        """The batch's runs, provided that the model answered each of them."""
        runs = self.get(f"{batch}/runs")
        for run in runs:
            require_answer(run)
        return runs

    def _send(self, method: str, path: str, body: Any) -> Any:
        url = f"{self.url}/api/workflows{path}"
        try:
            reply = requests.request(
                method, url, json=body, headers=self.headers, timeout=max(self.timeout, 30)
            )
            if not reply.ok:
                raise Failed(f"{method} {url} gave {reply.status_code}: {reply.text[:500]}")
            return reply.json()
        except requests.RequestException as error:
            raise Failed(f"{method} {url} failed: {error}") from None


def require_answer(run: Any) -> None:
    if run["status"] not in ("PASSED", "FAILED"):
        raise Failed(f"Run {run['id']} is {run['status']}. {' '.join(run['failureReasons'])}")
