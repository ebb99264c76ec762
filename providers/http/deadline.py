"""A time limit for a whole reply.

A socket's timeout starts again with every byte, so a server that drips them can hold a call for
ever. Here each read gets only the time that is left, which needs no watchdog thread.
"""

import functools
import http.client
import io
import socket
import time
from typing import Any


class _Reader(io.RawIOBase):
    def __init__(self, stream: Any, sock: socket.socket, seconds: float) -> None:
        self._stream = stream
        self._socket = sock
        self._deadline = time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(left)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(http.client.HTTPResponse):
    """Takes the socket's timeout as the limit for the status line, headers and body together."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_Reader(self.fp.detach(), sock, sock.gettimeout() or 0))


@functools.cache
def with_deadline(connection_class: type) -> type:
    """The same kind of connection (plain, TLS or proxied), with replies read against a limit."""
    return type(connection_class.__name__, (connection_class,), {"response_class": _Response})
