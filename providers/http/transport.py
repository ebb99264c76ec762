"""The one HTTP layer: a single exchange with a single server, bounded in time and in size."""

import os
import ssl
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, requote_uri, select_proxy

from providers.contract import Failure, ProviderError
from providers.http.address import Address, is_loopback
from providers.http.deadline import with_deadline

MAX_REPLY_BYTES = 10 * 1024 * 1024
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes


class _OneServerAdapter(HTTPAdapter):
    """Finds its connection pool once, since every request goes to the same server."""

    def __init__(self, size: int) -> None:
        super().__init__(pool_connections=1, pool_maxsize=size)
        self._lock = threading.Lock()
        self._pool: Any = None

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            if self._pool is None:
                self._pool = super().get_connection_with_tls_context(*args, **kwargs)
                self._pool.ConnectionCls = with_deadline(self._pool.ConnectionCls)
            return self._pool

    def close(self) -> None:
        with self._lock:
            super().close()
            if self._pool is not None:
                self._pool.close()
                self._pool = None


class Transport:
    """Uses an adapter without a `Session`.

    A session would follow redirects, read ~/.netrc, carry one case's cookies into the next and
    look up the proxy settings on every call.
    """

    def __init__(self, address: Address, headers: Mapping[str, str], concurrency: int) -> None:
        self._address = address
        self._adapter = _OneServerAdapter(max(concurrency, 1))
        self._template = requests.Request("GET", address.origin).prepare()
        self._template.headers.update({"Content-Type": "application/json", "User-Agent": "evalreg"})
        if address.basic_auth:
            self._template.headers["Authorization"] = f"Basic {address.basic_auth}"
        self._template.headers.update(headers)
        self._proxies = _proxies(address.origin)
        self._verify: bool | str = (
            os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True
        )

    def send(self, path: str, body: bytes | None, seconds: float) -> Response:
        """POST `body`, or GET without one. Any status is a `Response`; no reply is an error."""
        request = self._template.copy()
        request.url = requote_uri(self._address.url(path))
        if body is not None:
            request.method, request.body = "POST", body
            request.headers["Content-Length"] = str(len(body))
        timeout: Any = urllib3.Timeout(total=max(seconds, 0.001), connect=CONNECT_SECONDS)
        try:
            with self._adapter.send(
                request, stream=True, timeout=timeout, verify=self._verify, proxies=self._proxies
            ) as response:
                return Response(response.status_code, response.headers, self._read(response))
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise self._explain(error) from None

    def close(self) -> None:
        self._adapter.close()

    def _read(self, response: requests.Response) -> bytes:
        body = bytearray()
        for chunk in response.iter_content(64 * 1024):
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise ProviderError(
                    f"The reply from {self._address.origin} is over 10 MB. "
                    "Limit the answer, for example with runConfig.numPredict.",
                    Failure.REQUEST,
                )
        return bytes(body)

    def _explain(self, error: Exception) -> ProviderError:
        """The libraries' own messages are never quoted: they hold URLs and the server's bytes."""
        origin, variable = self._address.origin, self._address.variables.url
        causes = list(_causes(error))

        def caused_by(*types: type[BaseException]) -> bool:
            return any(isinstance(cause, types) for cause in causes)

        if caused_by(ssl.SSLCertVerificationError):
            return ProviderError(
                f"The certificate of {origin} is not trusted. "
                "For a private authority, set REQUESTS_CA_BUNDLE to its certificate file.",
                Failure.SETUP,
            )
        if any(getattr(cause, "reason", None) in _NOT_TLS for cause in causes):
            return ProviderError(
                f"{origin} does not speak TLS. Check the scheme in {variable}.", Failure.SETUP
            )
        if caused_by(requests.exceptions.InvalidURL, requests.exceptions.InvalidSchema):
            return ProviderError(
                f"Cannot use the address or proxy for {origin}. "
                f"Check {variable}, HTTPS_PROXY and HTTP_PROXY.",
                Failure.SETUP,
            )
        if type(error) is OSError:  # how requests reports a missing certificate file
            return ProviderError(
                "The CA certificates were not found. Check REQUESTS_CA_BUNDLE.", Failure.SETUP
            )
        if caused_by(requests.exceptions.ProxyError):
            return ProviderError(
                f"Cannot connect to {origin} through the proxy. "
                "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.",
                Failure.UNREACHABLE,
            )
        if caused_by(urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.NewConnectionError):
            return ProviderError(
                f"Cannot connect to {origin}. Start the server, or check {variable}.",
                Failure.UNREACHABLE,
            )
        if caused_by(TimeoutError, urllib3.exceptions.ReadTimeoutError):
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


def _proxies(origin: str) -> dict[str, str]:
    """A proxy cannot reach a server on this machine, and people forget NO_PROXY."""
    if is_loopback(urlsplit(origin).hostname or ""):
        return {}
    proxy = select_proxy(origin, get_environ_proxies(origin))
    return {"all": proxy} if proxy else {}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
