"""A callable of this very process, in the place of a function in a child."""

import asyncio
import json
import queue
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from providers.contract import Failure, ProviderError, Request
from providers.python.child import plain
from providers.python.pool import DETAILS_LENGTH, Returned, redactor_of

Made = TypeVar("Made")


class Inline:
    """Calls a target in this process, where no timeout can end a call.

    With `one_thread`, the thread in `serve` makes the calls, since a test's database transaction
    and its mocks belong to that thread.
    """

    def __init__(
        self, target: Callable[..., Any], variables: Mapping[str, str], *, one_thread: bool
    ) -> None:
        self.redactor = redactor_of(variables)
        self._target, self._one_thread = target, one_thread
        self._waiting: queue.SimpleQueue[tuple[Future[Any], Sequence[Any]] | None]
        self._waiting = queue.SimpleQueue()
        self._loop = asyncio.new_event_loop()

    def serve(self, work: Callable[[], Made], abandon: Callable[[], None]) -> Made:
        """Does `work`, which makes the calls, on another thread. An interrupt `abandon`s it."""
        looping = threading.Thread(target=self._loop.run_forever, daemon=True)
        looping.start()
        try:
            with ThreadPoolExecutor(1) as worker:
                done = worker.submit(work)
                done.add_done_callback(lambda _: self._waiting.put(None))
                try:
                    while call := self._waiting.get():
                        self._make(*call)
                except BaseException:
                    abandon()
                    raise
            return done.result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            looping.join()
            self._loop.close()

    def call(
        self,
        function: str,
        arguments: Sequence[Any] | None,
        seconds: float,
        request: Request | None = None,
    ) -> Returned:
        returned: Future[Any] = Future()
        # The target gets a copy, so that it cannot change the case by editing its input.
        call, started = (returned, json.loads(json.dumps(arguments))), time.perf_counter()
        if self._one_thread:
            self._waiting.put(call)
        else:
            self._make(*call)
        try:
            if isinstance(value := returned.result(), Awaitable):
                value = asyncio.run_coroutine_threadsafe(_awaited(value), self._loop).result()
            text = json.dumps(value, allow_nan=False, default=plain)
        except Exception as error:
            what = self.redactor.quote(f"{function} failed with {error!r}")
            details = self.redactor.answer("".join(traceback.format_tb(error.__traceback__, -3)))
            raise ProviderError(f"{what}.\n{details[-DETAILS_LENGTH:]}", Failure.REQUEST) from None
        return Returned(json.loads(text), time.perf_counter() - started)

    def _make(self, returned: Future[Any], arguments: Sequence[Any]) -> None:
        try:
            returned.set_result(self._target(*arguments))
        except Exception as error:
            returned.set_exception(error)
        except BaseException as error:  # as from pytest.fail, or Ctrl-C
            returned.set_exception(RuntimeError(repr(error)))
            if self._one_thread:
                raise


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value
