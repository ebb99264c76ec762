"""Ingests before each request, so that a run is in the registry as soon as its command ends."""

import logging
import threading
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from registry.services.database import short_waits
from registry.services.ingest.inbox import current_inbox, ingest_inbox

log = logging.getLogger(__name__)

# A request waits about this long for each of: its turn, and the ingest. The worker does the rest.
MOST_SECONDS = 2
_turn = threading.Lock()

View = Callable[[HttpRequest], HttpResponse]


def ingest_first(view: View) -> View:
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
