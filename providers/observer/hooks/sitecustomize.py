"""Notes where an observed Python connects and posts to, so that an escape can be told.

Python imports this as it starts, so it needs only the standard library of Python 3.9. Each note is
a line with a host, and with a path if a request was sent. `connections.cjs` does this for Node.
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress

_NOTES = os.environ.get("EVALREG_CONNECTIONS", "")
_REQUEST = re.compile(rb"(?is)POST ([^\s?]+)\S* HTTP/1\.1.*?\r\nhost: *(\S+)")
_TUNNEL = re.compile(rb"CONNECT (\S+) HTTP/1")
# A connection shows neither its paths nor what lies behind a proxy, so writes are read too.
_WRITERS = {
    ("socket", "socket"): ("send", "sendall"),
    ("ssl", "SSLSocket"): ("send",),
    ("ssl", "SSLObject"): ("write",),
}


def _note(line: bytes) -> None:
    with suppress(OSError), open(_NOTES, "ab", buffering=0) as notes:
        notes.write(line + b"\n")


def _read_writes(owner: type, name: str) -> None:
    write = getattr(owner, name)

    def noting(self: object, data: bytes, *more: object, **named: object) -> object:
        with suppress(TypeError, ValueError):
            head = bytes(memoryview(data)[:4096])
            if found := _TUNNEL.match(head):
                _note(found[1])
            elif found := _REQUEST.match(head):
                _note(b"%s %s" % (found[2], found[1]))
        return write(self, data, *more, **named)

    setattr(owner, name, noting)


def _on_event(event: str, arguments: tuple[object, ...]) -> None:
    if event not in ("socket.connect", "socket.getaddrinfo", "socket.__new__"):
        return
    # Importing these modules any earlier would upset libraries that patch them, such as gevent.
    for module, owner in list(_WRITERS):
        if found := getattr(sys.modules.get(module), owner, None):
            for name in _WRITERS.pop((module, owner), ()):
                _read_writes(found, name)
    address = arguments[1] if event == "socket.connect" else arguments
    if isinstance(address, tuple) and isinstance(host := address[0], (str, bytes)):
        _note(os.fsencode(f"{os.fsdecode(host)}:{address[1]}"))


def _make_way() -> None:
    """Imports the `sitecustomize` that this one hides, if there is one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if _NOTES and __name__ == "sitecustomize":
    sys.addaudithook(_on_event)
    _make_way()
