"""Standard output and error, made safe to write to whatever happens at their other end."""

import io
import sys
from typing import Any


class _Pipe(io.FileIO):
    """A reader that leaves early, as `head` does, changes neither the run nor its exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except (BrokenPipeError, ConnectionResetError):
            return len(data)


def protect_streams() -> None:
    for name in ("stdout", "stderr"):
        if not isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            continue
        # A model's text must not crash a terminal whose encoding lacks its characters.
        stream.reconfigure(errors="backslashreplace")
        if not stream.isatty() and not stream.seekable():
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(pipe, stream.encoding, stream.errors, None, True))
