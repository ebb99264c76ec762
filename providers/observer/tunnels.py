"""The observer as an HTTPS proxy, which shows whom a program talks to where no hook can.

A tunnel's bytes stay encrypted from end to end. Only the host's name is read.
"""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection
from io import BufferedIOBase
from urllib.parse import SplitResult, unquote, urlsplit

from urllib3 import make_headers

from providers.contract import Environment

_FOR_HTTPS = ("https_proxy", "HTTPS_PROXY")
_CONNECT_SECONDS = 60


class Tunnels:
    def __init__(self, environment: Environment) -> None:
        def first(*names: str) -> str | None:
            return next(filter(None, map(environment.get, names)), None)

        given = first(*_FOR_HTTPS, "all_proxy", "ALL_PROXY")
        of_grpc = first("grpc_proxy", "https_proxy", "http_proxy")
        self._other_for_grpc = of_grpc if of_grpc != given else None
        self.direct = first("no_proxy", "NO_PROXY")
        """The hosts that the user keeps from any proxy."""
        self._own = {name: environment.shell.get(name) for name in _FOR_HTTPS}
        self._proxy = urlsplit(given if "://" in given else f"http://{given}") if given else None
        """The user's own proxy, through which every tunnel goes on."""

    def variables(self, url: str, *, is_hooked: bool) -> dict[str, str]:
        """A hook sees all but gRPC, which has its own sockets."""
        if self._proxy and self._proxy.scheme != "http":
            return {}
        # A tunnel does not tell whose it is, so gRPC keeps a proxy that is not that of HTTPS.
        grpc = {"grpc_proxy": self._other_for_grpc or url}
        if is_hooked:
            return grpc
        # Node's hook puts these back, since axios would send HTTPS to a proxy with no tunnel.
        own = {"EVALREG_OWN_PROXIES": json.dumps({"observer": url, "own": self._own})}
        return dict.fromkeys(_FOR_HTTPS, url) | grpc | own

    def open(self, target: str) -> socket.socket:
        """Raises OSError or ValueError if the host cannot be reached."""
        address = urlsplit(f"//{target}")
        host, port = address.hostname or "", address.port or 443
        if proxy := self._proxy:
            through = HTTPConnection(proxy.hostname or "", proxy.port, _CONNECT_SECONDS)
            through.set_tunnel(host, port, _login(proxy))
            through.connect()
            far: socket.socket = through.sock
        else:
            far = socket.create_connection((host, port), _CONNECT_SECONDS)
        far.settimeout(None)
        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return far


def _login(proxy: SplitResult) -> dict[str, str]:
    login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}" if proxy.username else None
    return make_headers(proxy_basic_auth=login)


def join(near: socket.socket, asked: BufferedIOBase, far: socket.socket) -> None:
    """Copies bytes both ways until each end has closed. `asked` may have read ahead in `near`."""
    back = threading.Thread(target=_copy, args=(far.recv, near), daemon=True)
    back.start()
    _copy(asked.read1, far)
    back.join()


def _copy(read: Callable[[int], bytes], sink: socket.socket) -> None:
    with suppress(OSError):
        while data := read(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
