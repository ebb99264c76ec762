"""The connections to one server: their proxy, the certificates they trust, and their time limit."""

import functools
import http.client
import io
import os
import socket
import ssl
import time
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import urllib3

from providers.http.address import is_loopback


class Route(NamedTuple):
    """Where the environment says that calls to a server go, and whom they trust."""

    proxy: str | None
    authorities: str | None
    """A file or a folder of the certificates to trust, or None to trust the usual ones."""

    @classmethod
    def to(cls, origin: str) -> "Route":
        authorities = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        # A proxy cannot reach a server on this machine, and people forget NO_PROXY.
        host = urlsplit(origin).hostname or ""
        if is_loopback(host) or host == "host.docker.internal":
            return cls(None, authorities or None)
        from requests.utils import get_environ_proxies, select_proxy

        return cls(select_proxy(origin, get_environ_proxies(origin)) or None, authorities or None)

    def forwards(self, origin: str) -> bool:
        """Whether requests go to the proxy with their whole URL, rather than through a tunnel."""
        return self._scheme in ("http", "https") and origin.startswith("http:")

    def pool(self, origin: str, size: int) -> urllib3.HTTPConnectionPool:
        """Raises OSError for unreadable certificates, and ValueError for a bad proxy."""
        options: dict[str, Any] = {"maxsize": size}
        if origin.startswith("https:") or self._scheme == "https":
            options["ssl_context"] = self._trust()
        pool: Any = self._manager(options).connection_from_url(origin)
        pool.ConnectionCls = _with_deadline(pool.ConnectionCls)
        return pool

    def _trust(self) -> ssl.SSLContext:
        context = urllib3.util.create_urllib3_context()
        if self.authorities is None:
            import certifi

            context.load_default_certs()  # the system's, or those of SSL_CERT_FILE and _DIR
            context.load_verify_locations(certifi.where())
        elif os.path.isdir(self.authorities):
            context.load_verify_locations(capath=self.authorities)
        else:
            context.load_verify_locations(self.authorities)
        return context

    @property
    def _scheme(self) -> str | None:
        if self.proxy is None:
            return None
        return self.proxy.partition("://")[0].lower() if "://" in self.proxy else "http"

    def _manager(self, options: dict[str, Any]) -> urllib3.PoolManager:
        if self.proxy is None:
            return urllib3.PoolManager(**options)
        url = f"{self._scheme}://{self.proxy.partition('://')[2] or self.proxy}"
        user, _, password = (urllib3.util.parse_url(url).auth or "").partition(":")
        user, password = unquote(user), unquote(password)
        if url.startswith("socks"):
            try:
                from urllib3.contrib.socks import SOCKSProxyManager
            except ImportError:
                raise ValueError("a SOCKS proxy needs PySocks") from None
            return SOCKSProxyManager(url, user or None, password or None, **options)
        login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}") if user else None
        trust = self._trust() if self._scheme == "https" else None
        return urllib3.ProxyManager(url, proxy_headers=login, proxy_ssl_context=trust, **options)


class _Reader(io.RawIOBase):
    """Reads a whole reply within a time limit.

    A socket's timeout starts again with every byte, so a server that drips them can hold a call for
    ever. Here each read gets only the time that is left, which needs no watchdog thread.
    """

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
def _with_deadline(connection_class: type) -> type:
    """The same kind of connection (plain, TLS or proxied), with replies read against a limit."""
    return type(connection_class.__name__, (connection_class,), {"response_class": _Response})
