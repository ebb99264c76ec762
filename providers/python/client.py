"""The PYTHON provider: a function that gets the case's input, as an HTTP application does."""

import json
import threading
from dataclasses import replace

from providers.contract import Failure, ModelSettings, ProviderError, Reply, Request, Stopped
from providers.dialects.application import application_input, read_answer
from providers.dialects.replies import Rejection, Unreadable
from providers.python.pool import Functions
from providers.run_config import timeout_seconds


class FunctionClient:
    """A call is made once, since it may have effects. The pool is its owner's to close."""

    def __init__(self, pool: Functions, function: str, settings: ModelSettings) -> None:
        self._pool, self._function = pool, function
        self.retrying: dict[int, str] = {}
        self._path = settings.run_config.get("answerPath")
        self._timeout = timeout_seconds(settings.run_config)

    def complete(self, request: Request, stop: threading.Event | None = None) -> Reply:
        if stop and stop.is_set():
            raise Stopped
        value, seconds = self._pool.call(
            self._function, [application_input(request)], self._timeout
        )
        if value is None:
            raise self._fault("returned None. Return the answer, as text or JSON data.")
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        try:
            reply = read_answer(text.encode(errors="replace"), self._path)
        except Rejection as rejection:
            said = self._pool.redactor.quote(rejection.message)
            raise self._fault(f"returned only an error: {said}") from None
        except Unreadable:
            raise self._fault("returned no JSON for runConfig.answerPath to read.") from None
        return replace(self._pool.redactor.reply(reply), latency_ms=round(seconds * 1000))

    def model_version(self) -> None:
        return None

    def close(self) -> None:
        return None

    def _fault(self, what: str) -> ProviderError:
        return ProviderError(f"{self._function} {what}", Failure.REQUEST)
