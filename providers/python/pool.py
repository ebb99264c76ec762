"""The PYTHON provider, and its long-lived child processes: one for each call in flight."""

import json
import os
import queue
import re
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

from providers.contract import Failure, ModelSettings, ProviderError, Reply, Request, Stopped
from providers.dialects.application import application_input, read_answer
from providers.http.redaction import Redactor, secrets_in
from providers.run_config import timeout_seconds
from providers.wire.bodies import Rejection, Unreadable

if TYPE_CHECKING:
    from providers.observer.exchange import Seen
    from providers.observer.seats import Seat
    from providers.observer.server import Observer

LOAD_SECONDS = 300
EXIT_SECONDS = 2
MAX_REPLY_BYTES = 10 * 2**20
DETAILS_LENGTH = 2000

_LEFTOVERS = str(Path(__file__).with_name("leftovers.py"))
_OWN_FRAME = re.compile(r'  File "<string>", line \d+ in \w+\n')


class Returned(NamedTuple):
    value: Any
    seconds: float
    seen: "Seen | None" = None


class Functions(Protocol):
    redactor: Redactor

    def call(
        self,
        function: str,
        arguments: Sequence[Any] | None,
        seconds: float,
        request: Request | None = None,
    ) -> Returned: ...


class FunctionClient:
    """Gives a function the case's input, as an HTTP application gets it.

    A call is made once, since it may have effects. The pool's owner closes the pool.
    """

    def __init__(self, pool: Functions, function: str, settings: ModelSettings) -> None:
        self._pool, self._function = pool, function
        self.retrying: dict[int, str] = {}
        self._path = settings.run_config.get("answerPath")
        self._timeout = timeout_seconds(settings.run_config)

    def complete(self, request: Request, stop: threading.Event | None = None) -> Reply:
        if stop and stop.is_set():
            raise Stopped
        value, seconds, seen = self._pool.call(
            self._function, [application_input(request)], self._timeout, request
        )
        if seen and seen.outage:
            cause = f"answered without its model, whose call failed. {seen.outage}"
            raise self._fault(cause, seen.outage.kind)
        if value is None:
            raise self._fault("returned None. Return the answer, as text or JSON data.")
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        try:
            reply = read_answer(request, text.encode(errors="replace"), self._path)
        except Rejection as rejection:
            said = self._pool.redactor.quote(rejection.message)
            raise self._fault(f"returned only an error: {said}") from None
        except Unreadable:
            raise self._fault("returned no JSON for runConfig.answerPath to read.") from None
        reply = replace(self._pool.redactor.reply(reply), latency_ms=round(seconds * 1000))
        if seen is None:
            return reply
        redacted = reply.calls_redacted or seen.calls_redacted
        return replace(reply, model_calls=seen.calls, steps=seen.steps, calls_redacted=redacted)

    def model_version(self) -> None:
        return None

    def close(self) -> None:
        return None

    def _fault(self, what: str, kind: Failure = Failure.REQUEST) -> ProviderError:
        return ProviderError(f"{self._pool.redactor.answer(self._function)} {what}", kind)


def redactor_of(variables: Mapping[str, str]) -> Redactor:
    return Redactor(secrets_in(variables))


def with_outage(error: ProviderError, seen: "Seen | None") -> ProviderError:
    """The failure of a model's call explains an application's better than its traceback does."""
    if seen is None or seen.outage is None:
        return error
    then = str(error).partition("\n")[0]
    return ProviderError(f"A call to the model failed. {seen.outage} Then {then}", seen.outage.kind)


def apart() -> dict[str, Any]:
    """Gives a child a session or a group of its own, so Ctrl-C lets a call in flight finish."""
    flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    return {"start_new_session": True, "creationflags": flags}


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    """Ends a child, and any processes that it started."""
    with suppress(OSError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def last_words(printed: IO[bytes]) -> str:
    with suppress(OSError, ValueError):
        printed.seek(max(printed.seek(0, os.SEEK_END) - 8 * DETAILS_LENGTH, 0))
        return _OWN_FRAME.sub("", printed.read().decode(errors="replace"))
    return ""


class Pool:
    """Calls functions in children, which work in `folder` and look there first for modules."""

    def __init__(
        self,
        python: str,
        folder: Path,
        variables: Mapping[str, str],
        observer: "Observer | None" = None,
    ) -> None:
        self._python, self._folder, self._variables = python, folder, variables
        self._observer = observer
        self._idle: queue.LifoQueue[_Child] = queue.LifoQueue()
        self._children: set[_Child] = set()
        self.redactor = observer.redactor if observer else redactor_of(variables)

    def call(
        self,
        function: str,
        arguments: Sequence[Any] | None,
        seconds: float,
        request: Request | None = None,
    ) -> Returned:
        """Raises ProviderError, of the kind SETUP if the function cannot be loaded.

        With None for `arguments`, it is only loaded.
        """
        child, kind, seen = self._take(), Failure.SETUP, None
        reply: dict[str, Any] = {"value": None, "seconds": 0.0}
        try:
            if function not in child.loaded:
                reply = child.ask(function, None, LOAD_SECONDS)
            if "error" not in reply and arguments is not None:
                child.loaded.add(function)
                if child.seat:
                    child.seat.begin(request, seconds)
                reply, kind = child.ask(function, arguments, seconds), Failure.REQUEST
                seen = child.seat.finish() if child.seat else None
        finally:
            # What an observed child still does for this case would be booked to its next.
            if seen and (reply.get("busy") or not seen.is_settled):
                threading.Thread(target=self._retire, args=(child, EXIT_SECONDS)).start()
            else:
                self._put_back(child)
        if "error" in reply:
            raise with_outage(ProviderError(self._describe(function, reply), kind), seen)
        return Returned(reply["value"], reply["seconds"], seen)

    def close(self) -> None:
        children = list(self._children)
        for child in children:
            child.hang_up()
        deadline = time.monotonic() + EXIT_SECONDS
        for child in children:
            child.end(deadline - time.monotonic())

    def _take(self) -> "_Child":
        with suppress(queue.Empty):
            while (child := self._idle.get_nowait()).has_ended:
                self._put_back(child)
            return child
        seat = self._observer.seat() if self._observer else None
        try:
            child = _Child(self._python, self._folder, self._variables, seat)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            advice = "Name an interpreter in the suite's `python`."
            message = f"Cannot start {self._python}: {cause}. {advice}"
            raise ProviderError(message, Failure.SETUP) from None
        self._children.add(child)
        return child

    def _put_back(self, child: "_Child") -> None:
        if child.has_ended:
            self._retire(child, 0)
        else:
            self._idle.put(child)

    def _retire(self, child: "_Child", seconds: float) -> None:
        if child.seat:
            child.seat.leave()
        child.end(seconds)
        self._children.discard(child)

    def _describe(self, function: str, reply: Mapping[str, Any]) -> str:
        what = self.redactor.quote(f"{function} {reply['error']}").removesuffix(".")
        details = self.redactor.answer(reply.get("details", "")).rstrip()[-DETAILS_LENGTH:]
        advice = f" It ran in {self._python}." if "ModuleNotFoundError" in what else ""
        return f"{what}.{advice}\n{details}".rstrip()


class _Child:
    def __init__(
        self, python: str, folder: Path, variables: Mapping[str, str], seat: "Seat | None" = None
    ) -> None:
        self.loaded: set[str] = set()
        self.seat = seat
        variables = seat.variables(variables, is_python=True) if seat else variables
        self._printed = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        source = Path(__file__).with_name("child.py").read_text(encoding="utf-8")
        self._process: Any = subprocess.Popen(
            # Bytecode is dated to the second, so it could outlive a quick edit.
            [python, "-u", "-B", "-c", source, os.getcwd()],
            cwd=folder,
            env={"PYTHONIOENCODING": "utf-8:backslashreplace", **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            **apart(),
        )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def ask(self, function: str, arguments: Sequence[Any] | None, seconds: float) -> dict[str, Any]:
        request = {"function": function, "arguments": arguments, "seconds": seconds}
        request["leftovers"] = _LEFTOVERS if self.seat and arguments is not None else None
        started, line = time.monotonic(), b""
        with suppress(OSError, ValueError):
            self._printed.truncate(0)
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            line = self._reply(started + seconds + EXIT_SECONDS)
        with suppress(ValueError, RecursionError):
            if line.endswith(b"\n") and isinstance(reply := json.loads(line), dict):
                return reply
        details = "" if line else last_words(self._printed)
        self.end(0 if line else EXIT_SECONDS)
        if len(line) >= MAX_REPLY_BYTES:
            return {"error": f"returned over {MAX_REPLY_BYTES // 2**20} MB"}
        if time.monotonic() - started >= seconds:
            return {"error": f"took over {seconds:g} s; see timeoutSeconds", "details": details}
        return {"error": f"ended its process with {self._process.returncode}", "details": details}

    def hang_up(self) -> None:
        with suppress(OSError, ValueError):
            self._process.stdin.close()

    def end(self, seconds: float) -> None:
        """Gives the child that long to exit, and then ends it and any processes that it started."""
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(seconds, 0))
        kill_group(self._process)
        self._process.wait()
        self._printed.close()

    def _reply(self, deadline: float) -> bytes:
        """Polls for a line, since a process that the child forked can keep the pipe open."""
        while os.name == "posix" and not select.select([self._process.stdout], [], [], 0.5)[0]:
            if self.has_ended or time.monotonic() > deadline:
                return b""
        return self._process.stdout.readline(MAX_REPLY_BYTES)
