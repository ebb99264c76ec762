"""Waitress and the pool of database connections, set up for `evalreg serve`."""

import gc
import json
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from django.core.servers.basehttp import get_internal_wsgi_application
from django.db import connection
from django.db.backends.signals import connection_created
from django.template.loader import get_template
from django.urls import get_resolver, reverse
from waitress.server import create_server
from waitress.utilities import RequestEntityTooLarge

from evaluation.engine.engine import GRACE_SECONDS
from registry.api.errors import error_body
from registry.api.parsers import BODY_LIMIT_MB, BULK_LIMIT_MB
from registry.services.database import stopping
from registry.services.runs import MOST_EXECUTIONS, wait_for_executions

BODY_CEILING_MB = 128
THREADS = MOST_EXECUTIONS + 16


def listen(host: str, port: int) -> tuple[Any, int]:
    get_resolver().check()  # loads the routes now, so that a broken install fails at the start
    _prepare_pages()
    gc.freeze()  # so that garbage collections skip those modules, and do not stall requests
    _pool_connections(most=2 * THREADS)  # a request may have a helper thread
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


def _prepare_pages() -> None:
    """Django compiles routes and templates on their first use, which would slow a first view."""
    reverse("admin:index")
    folder = Path(__file__).parents[1] / "templates"
    for file in folder.glob("registry/**/*.html"):
        get_template(file.relative_to(folder).as_posix())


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


def _pool_connections(*, most: int) -> None:
    """Pools PostgreSQL's connections. A thread must then close its own, or the pool loses it.

    Only the server has a pool. A worker's threads keep their connections anyway, and a command
    should fail at once with the cause, which a pool would replace with a timeout.
    """
    if connection.vendor != "postgresql":
        return
    connection.close()
    connection.settings_dict["OPTIONS"]["pool"] = {
        "min_size": 1,
        "max_size": most,
        # Closes one unused connection this often, in seconds, to make room for other processes.
        "max_idle": 5,
        # How long a request waits for a database that is down before it gets a 503.
        "timeout": 2,
        # Longer would let the pool's retries back off past the moment that the database returns.
        "reconnect_timeout": 1,
    }
    connection_created.connect(_replace_dead_connections)


def _replace_dead_connections(connection: Any, **_: Any) -> None:
    """After a restart, every pooled connection is dead, so replace them all at once.

    With CONN_HEALTH_CHECKS, the pool would try them one by one and sleep longer after each.
    """
    if connection.pool and not connection.is_usable():
        connection.close()
        connection.pool.check()
        connection.connect()
