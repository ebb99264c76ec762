"""The one HTTP layer: a single exchange with a single server, bounded in time and in size."""

import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import urllib3
from urllib3 import exceptions

from providers.contract import Failure, ProviderError
from providers.http.address import Address
from providers.http.pools import Route

MAX_REPLY_BYTES = 10 * 1024 * 1024
CONNECT_SECONDS = 10
_NO_RETRIES = urllib3.Retry(False, redirect=False)
_FAILURES = (OSError, ValueError, exceptions.HTTPError)


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Relayed(NamedTuple):
    status: int
    headers: Mapping[str, str]
    pieces: Iterator[bytes]
    """The decoded body, each piece as soon as it has come."""


class Transport:
    """Follows no redirect and keeps no cookie. Raises ValueError for a host that cannot exist."""

    def __init__(self, address: Address, headers: Mapping[str, str], concurrency: int) -> None:
        self._address, self._size = address, max(concurrency, 1)
        self._headers = {"Content-Type": "application/json", "User-Agent": "evalreg"}
        if address.basic_auth:
            self._headers["Authorization"] = f"Basic {address.basic_auth}"
        self._headers |= headers
        theirs = {name.lower() for name in address.headers}
        ours = {name: v for name, v in self._headers.items() if name.lower() not in theirs}
        self._headers = {**ours, **address.headers}
        if (urllib3.util.parse_url(address.origin).host or ".").startswith(("*", ".")):
            raise ValueError("not a host name")
        self._route = Route.to(address.origin)
        self._prefix = 0 if self._route.forwards(address.origin) else len(address.origin)
        self._lock = threading.Lock()
        self._pool: urllib3.HTTPConnectionPool | None = None

    def send(
        self, path: str, body: bytes | None, seconds: float, most_bytes: int = MAX_REPLY_BYTES
    ) -> Response:
        """POST `body`, or GET without one. Any status is a `Response`; no reply is an error."""
        method, url = "GET" if body is None else "POST", self._address.url(path or "/")
        response = self._open(method, url, body, self._headers, seconds)
        try:
            return Response(response.status, response.headers, self._read(response, most_bytes))
        except _FAILURES as error:
            raise self._explain(error) from None
        finally:
            _release(response)

    @contextmanager
    def relay(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], seconds: float
    ) -> Iterator[Relayed]:
        """Sends another program's request, whose `target` is the whole path with its query."""
        if self._address.basic_auth:
            headers = {name: v for name, v in headers.items() if name.lower() != "authorization"}
            headers["Authorization"] = f"Basic {self._address.basic_auth}"
        response = self._open(method, self._address.origin + target, body, headers, seconds)

        def pieces() -> Iterator[bytes]:
            try:
                while piece := response.read1(64 * 1024, decode_content=True):
                    yield piece
            except _FAILURES as error:
                raise self._explain(error) from None

        try:
            yield Relayed(response.status, response.headers, pieces())
        finally:
            _release(response)

    def close(self) -> None:
        with self._lock:
            if self._pool is not None:
                self._pool.close()
                self._pool = None

    def _open(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str], seconds: float
    ) -> urllib3.BaseHTTPResponse:
        try:
            return self._connections().urlopen(
                method,
                url[self._prefix :],
                body,
                headers,
                retries=_NO_RETRIES,
                redirect=False,
                assert_same_host=False,
                timeout=urllib3.Timeout(total=max(seconds, 0.001), connect=CONNECT_SECONDS),
                preload_content=False,
            )
        except _FAILURES as error:
            raise self._explain(error) from None

    def _connections(self) -> urllib3.HTTPConnectionPool:
        with self._lock:
            if self._pool is None:
                try:
                    self._pool = self._route.pool(self._address.origin, self._size)
                except OSError:
                    advice = "The CA certificates were not found. Check REQUESTS_CA_BUNDLE."
                    raise ProviderError(advice, Failure.SETUP) from None
                except ValueError:
                    raise self._bad_address() from None
            return self._pool

    def _read(self, response: urllib3.BaseHTTPResponse, most_bytes: int) -> bytes:
        body = bytearray()
        for chunk in response.stream(64 * 1024, decode_content=True):
            body += chunk
            if len(body) > most_bytes:
                raise ProviderError(
                    f"The reply from {self._address.origin} is over {most_bytes >> 20} MB. "
                    "Limit the answer, for example with runConfig.numPredict.",
                    Failure.REQUEST,
                )
        return bytes(body)

    def _bad_address(self) -> ProviderError:
        return ProviderError(
            f"Cannot use the address or proxy for {self._address.origin}. "
            f"Check {self._address.variables.url}, HTTPS_PROXY and HTTP_PROXY.",
            Failure.SETUP,
        )

    def _explain(self, error: Exception) -> ProviderError:
        """The libraries' own messages are never quoted: they hold URLs and the server's bytes."""
        origin, variable = self._address.origin, self._address.variables.url
        causes = list(_causes(error))

        def caused_by(*types: type[BaseException]) -> bool:
            return any(isinstance(cause, types) for cause in causes)

        if caused_by(ssl.SSLCertVerificationError):
            return ProviderError(
                f"The certificate of {origin} is not trusted. "
                "For a private authority, set SSL_CERT_FILE to its certificate file.",
                Failure.SETUP,
            )
        if any(getattr(cause, "reason", None) in _NOT_TLS for cause in causes):
            return ProviderError(
                f"{origin} does not speak TLS. Check the scheme in {variable}.", Failure.SETUP
            )
        if caused_by(exceptions.LocationValueError):
            return self._bad_address()
        if caused_by(exceptions.ProxyError):
            return ProviderError(
                f"Cannot connect to {origin} through the proxy. "
                "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.",
                Failure.UNREACHABLE,
            )
        if caused_by(exceptions.ConnectTimeoutError, exceptions.NewConnectionError):
            return ProviderError(
                f"Cannot connect to {origin}. Start the server, or check {variable}.",
                Failure.UNREACHABLE,
            )
        if caused_by(TimeoutError, exceptions.ReadTimeoutError):
            return ProviderError(
                f"The call to {origin} timed out. "
                "Check the server, or raise runConfig.timeoutSeconds.",
                Failure.TRANSIENT,
            )
        return ProviderError(
            f"The connection to {origin} broke before a whole reply came. "
            "Check the server's log and try again.",
            Failure.TRANSIENT,
        )


_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


def _release(response: urllib3.BaseHTTPResponse) -> None:
    response.close()  # which ends the connection only if some of the reply is unread
    response.release_conn()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
