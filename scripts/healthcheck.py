"""The containers' health checks: `healthcheck.py web PORT` and `healthcheck.py worker`."""

import http.client
import os
import socket
import sys


def web_fault(port: int) -> str | None:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=8)
    try:
        connection.request("GET", "/healthz")
        reply = connection.getresponse()
    except (OSError, http.client.HTTPException) as error:
        return f"The server does not answer: {error}"
    return None if reply.status == 200 else f"/healthz gave {reply.status}."


def worker_fault() -> str | None:
    """Looks for this host's heartbeat, since /healthz is content with any worker's."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    from django.db import DatabaseError
    from django.db.models.functions import Now

    from registry.models import Worker
    from registry.queries.workers import SILENCE

    ours = Worker.objects.filter(name__startswith=f"{socket.gethostname()}:", stopped=False)
    try:
        alive = ours.filter(seen_at__gte=Now() - SILENCE).exists()
    except DatabaseError as error:
        return f"The database does not answer: {error}"
    return None if alive else "No worker on this host has a recent heartbeat."


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["web", port] if port.isdecimal():
            sys.exit(web_fault(int(port)))
        case ["worker"]:
            sys.exit(worker_fault())
        case _:
            sys.exit(__doc__)
