import threading

from tests.processes import eventually
from tests.registry.api.support import GOOD, asked


class Turnstile:
    """Holds each call to the model until the test lets it through."""

    def __init__(self, model):
        self._model = model
        self._passes = threading.Semaphore(0)
        model.answer = self._answer

    @property
    def asked(self):
        return "".join(map(asked, self._model.calls))

    def wait_for(self, calls):
        eventually(lambda: len(self._model.calls) >= calls)

    def let_through(self, calls=1000):
        self._passes.release(calls)

    def _answer(self, call):
        self._passes.acquire(timeout=180)
        return GOOD
