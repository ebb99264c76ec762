"""The COMMAND provider: a program in any language, started once for each answer."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from providers.contract import Failure, ProviderError, Request
from providers.python.pool import (
    DETAILS_LENGTH,
    MAX_REPLY_BYTES,
    Returned,
    apart,
    kill_group,
    last_words,
    redactor_of,
    with_outage,
)

if TYPE_CHECKING:
    from providers.observer.server import Observer

_GUARD_SECONDS = 0.1


class Command:
    """Gives a program the input as JSON on stdin, and takes its stdout as the answer.

    No shell is involved. The three streams are files, which a process that the program leaves
    behind cannot hold open against us as it could a pipe.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        observer: "Observer | None" = None,
    ) -> None:
        self._command, self._folder, self._observer = command, folder, observer
        self._variables = {"PYTHONIOENCODING": "utf-8", "PYTHONDONTWRITEBYTECODE": "1", **variables}
        self._running: set[subprocess.Popen[bytes]] = set()
        self.redactor = observer.redactor if observer else redactor_of(variables)

    def call(
        self,
        function: str,
        arguments: Sequence[Any] | None,
        seconds: float,
        request: Request | None = None,
    ) -> Returned:
        """`function` is the command's name in messages."""
        assert arguments is not None
        with ExitStack() as stack:
            given, said, printed = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            given.write(json.dumps(arguments[0]).encode() + b"\n")
            given.seek(0)
            variables, seat = self._variables, self._observer and self._observer.seat()
            if seat:
                stack.callback(seat.leave)
                variables = seat.variables(variables, is_python=False)
                seat.begin(request, seconds)
            started = time.perf_counter()
            code = self._wait(self._start(variables, given, said, printed), said, seconds)
            took, seen = time.perf_counter() - started, seat.finish() if seat else None
            said.seek(0)
            answer = said.read(MAX_REPLY_BYTES + 1)
            if not (fault := _fault(answer, code, took, seconds)):
                text = answer.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
                return Returned(text, took, seen)
            details = self.redactor.answer(last_words(printed)).rstrip()[-DETAILS_LENGTH:]
        message = f"{self.redactor.quote(function)} {fault}.\n{details}".rstrip()
        raise with_outage(ProviderError(message, Failure.REQUEST), seen)

    def close(self) -> None:
        for process in list(self._running):
            kill_group(process)

    def _start(
        self, variables: Mapping[str, str], given: IO[bytes], said: IO[bytes], printed: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        name, *arguments = self._command
        place = os.path.abspath(self._folder / name) if os.path.dirname(name) else name
        program = shutil.which(place, path=variables.get("PATH")) or place
        try:
            return subprocess.Popen(
                [os.path.abspath(program) if os.path.dirname(program) else program, *arguments],
                cwd=self._folder,
                env=variables,
                stdin=given,
                stdout=said,
                stderr=printed,
                **apart(),
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            advice = "In `command`, list the program and then each argument, as in [node, app.js]."
            message = f"Cannot start {self.redactor.quote(name)}: {cause}. {advice}"
            raise ProviderError(message, Failure.SETUP) from None

    def _wait(self, process: subprocess.Popen[bytes], said: IO[bytes], seconds: float) -> int:
        """Another thread keeps the limits, since a wait with a timeout polls and so adds time."""
        deadline, ended = time.monotonic() + seconds, threading.Event()

        def guard() -> None:
            while not ended.wait(_GUARD_SECONDS):
                if time.monotonic() > deadline or os.fstat(said.fileno()).st_size > MAX_REPLY_BYTES:
                    kill_group(process)

        self._running.add(process)
        guarding = threading.Thread(target=guard, daemon=True)
        guarding.start()
        code = process.wait()
        ended.set()
        guarding.join()
        kill_group(process)
        self._running.discard(process)
        return code


def _fault(answer: bytes, code: int, took: float, seconds: float) -> str | None:
    if len(answer) > MAX_REPLY_BYTES:
        return f"wrote over {MAX_REPLY_BYTES // 2**20} MB"
    if code:
        return (
            f"took over {seconds:g} s; see timeoutSeconds"
            if took >= seconds
            else f"ended with {code}"
        )
    try:
        is_blank = not answer.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        return "wrote what is not UTF-8 text"
    return "wrote nothing. Write the answer to stdout" if is_blank else None
