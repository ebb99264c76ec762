"""The connections to one server: direct or through a proxy, and with the certificates to trust."""

import os
import ssl
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import urllib3

from providers.http.address import is_loopback
from providers.http.deadline import with_deadline


class Route(NamedTuple):
    """Where the environment says that calls to a server go, and whom they trust."""

    proxy: str | None
    authorities: str | None
    """A file or a folder of certificates. None for the usual ones."""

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
        pool.ConnectionCls = with_deadline(pool.ConnectionCls)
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
