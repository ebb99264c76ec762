"""The server's pool of PostgreSQL connections.

Only the server has one. A worker's threads keep their connections anyway, and a command should
fail at once with the cause, which a pool would replace with a timeout.
"""

from typing import Any

from django.db import connection
from django.db.backends.signals import connection_created


def pool_connections(*, most: int) -> None:
    """From now on, a thread must close its connection before it ends, or the pool loses it."""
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
