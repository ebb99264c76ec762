"""Waitress, set up for `evalreg serve`."""

import gc
import json
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.servers.basehttp import get_internal_wsgi_application
from django.urls import get_resolver
from waitress.server import create_server
from waitress.utilities import RequestEntityTooLarge

from evaluation.engine.engine import GRACE_SECONDS
from registry.api.errors import error_body
from registry.api.parsers import BODY_LIMIT_MB, BULK_LIMIT_MB
from registry.services.database import pool_connections, stopping
from registry.services.runs import MOST_EXECUTIONS, wait_for_executions

BODY_CEILING_MB = 128
THREADS = MOST_EXECUTIONS + 16


def listen(host: str, port: int) -> tuple[Any, int]:
    get_resolver().check()  # loads the routes now, so that a broken install fails at the start
    gc.freeze()  # so that garbage collections skip those modules, and do not stall requests
    pool_connections(most=2 * THREADS)  # a request may have a helper thread
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host.strip("[]"), port), family=family)
    RequestEntityTooLarge.to_response = _too_large  # type: ignore[method-assign,assignment]
    server: Any = create_server(
        get_internal_wsgi_application(),
        sockets=[listener],
        threads=THREADS,
        connection_limit=500,
        max_request_body_size=BODY_CEILING_MB * 2**20,
        # An open server has to see forwarding headers in order to refuse them. Waitress could
        # trust only one proxy's address, so registry.middleware decides which to believe.
        clear_untrusted_proxy_headers=False,
        ident="evalreg",
    )
    server.task_dispatcher.shutdown = partial(_shut_down, server.task_dispatcher.shutdown)
    return server, listener.getsockname()[1]


def _shut_down(stop_threads: Callable[[], object]) -> None:
    """An `execute` gets as long to store its answer as a batch's call does."""
    stopping.set()
    wait_for_executions(GRACE_SECONDS)
    stop_threads()


def _too_large(*_: Any) -> tuple[str, list[tuple[str, str]], bytes]:
    """Waitress refuses the largest bodies before Django sees them; this keeps the API's shape."""
    limits = f"{BODY_LIMIT_MB} MB ({BULK_LIMIT_MB} MB for imports and outputs)"
    body = error_body(413, f"The body is over the limit of {limits}.")
    headers = [("Content-Type", "application/json")]
    return "413 Content Too Large", headers, json.dumps(body).encode()
