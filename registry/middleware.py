"""What happens around every request."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from registry.origins import client_address, is_trusted_proxy
from registry.services.database import short_waits
from registry.services.ingest.inbox import current_inbox, ingest_inbox

log = logging.getLogger(__name__)

# A request waits about this long for each of: its turn, and the ingest. The worker does the rest.
MOST_SECONDS = 2
_turn = threading.Lock()
HSTS = f"max-age={365 * 24 * 60 * 60}"

View = Callable[[HttpRequest], HttpResponse]


def believe_trusted_proxies(view: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if is_trusted_proxy(request.META.get("REMOTE_ADDR", "")):
            request.META["REMOTE_ADDR"] = client_address(request)
            if request.headers.get("X-Forwarded-Proto") == "https":
                request.META["wsgi.url_scheme"] = "https"
        return view(request)

    return middleware


def insist_on_https(view: View) -> View:
    """Django would send HSTS only if the proxy said that the request came over HTTPS."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = view(request)
        if settings.EVALREG_HTTPS_ONLY or request.is_secure():
            response.headers["Strict-Transport-Security"] = HSTS
        return response

    return middleware


def ingest_first(view: View) -> View:
    """Ingests the inbox before a request, so a run shows as soon as its command ends."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path != "/healthz" and current_inbox().names():
            _ingest()
        return view(request)

    return middleware


def _ingest() -> None:
    if not _turn.acquire(timeout=MOST_SECONDS):
        return
    try:
        with short_waits():
            ingest_inbox(seconds=MOST_SECONDS)
    except Exception as error:
        log.warning("The inbox will be ingested later: %r", error)  # reading must still work
    finally:
        _turn.release()
