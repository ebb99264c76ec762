import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Self

import click

from registry.cli.base import Refused, open_registry
from registry.inbox.folder import Inbox


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8080, show_default=True, type=click.IntRange(0, 65535))
@click.option("--example", is_flag=True, help="Load an example that needs no model, once.")
@click.option("--no-worker", is_flag=True, help="Leave batches to a separate `evalreg worker`.")
def serve(host: str, port: int, example: bool, no_worker: bool) -> None:
    """Serve the API and the admin, and run batches."""
    open_registry()
    from django.conf import settings
    from django.db import connection

    from registry.cli.webserver import listen
    from registry.services import accounts
    from registry.services.queue.broker import prepare_embedded_broker
    from registry.services.webhooks.deliveries import register
    from registry.services.webhooks.receivers import read_receivers

    # Known from now on, they are owed every event, whenever a worker comes to send it.
    register(receivers := read_receivers(settings.EVALREG_ENVIRONMENT))
    accounts.note_bound_address(host)
    try:
        server, port = listen(host, port)
    except (OSError, ValueError) as error:
        raise Refused(f"Cannot listen on {host}:{port}: {error}. Try --host or --port.") from None
    shown_host = "localhost" if host in ("0.0.0.0", "::", "127.0.0.1") else host.strip("[]")
    base = f"http://[{shown_host}]:{port}" if ":" in shown_host else f"http://{shown_host}:{port}"

    lines = {
        "Admin": f"{base}/admin/",
        "API": f"{base}/api/workflows",
        "Swagger UI": f"{base}/swagger-ui/index.html",
        "Data": str(settings.EVALREG_HOME),
    }
    if receivers:
        lines["Webhooks"] = f"{base}/admin/webhooks/ ({', '.join(each.name for each in receivers)})"
    if example:
        from registry.services.example import load_example

        baseline, candidate = load_example()
        pair = f"baselineBatchId={baseline.pk}&candidateBatchId={candidate.pk}"
        lines["Example"] = f"{base}/admin/compare/?{pair}"
        lines["As JSON"] = (
            f"{base}/api/workflows/{baseline.workflow_id}/evaluation-batches/compare?{pair}"
        )
    if password := accounts.create_first_admin():
        lines["Login"] = f"admin / {password}  (shown only once)"
    connection.close()

    # Waitress stops cleanly on KeyboardInterrupt, so both signals raise it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    prepare_embedded_broker(empty=not no_worker)
    with _Supervisor(enabled=not no_worker), suppress(KeyboardInterrupt):
        for label, value in lines.items():
            click.echo(f"{label + ':':12}{value}")
        click.echo(f"{accounts.describe_access()} Ctrl-C stops the server.")
        with Inbox(settings.EVALREG_INBOX).announcing(base):
            server.run()
    click.echo("Stopped.")


class _Supervisor:
    """Keeps one worker process alive for as long as the server is."""

    def __init__(self, *, enabled: bool) -> None:
        self._process = self._spawn() if enabled else None
        self._leaving = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._leaving.set()
        self._watcher.join()
        if self._process:
            click.echo("Stopping once the calls in flight are stored. Ctrl-C again stops now.")
            try:
                self._process.communicate()
            except KeyboardInterrupt:
                self._process.kill()

    def _watch(self) -> None:
        while self._process and not self._leaving.wait(2):
            if (code := self._process.poll()) is not None:
                click.echo(f"The worker ended with code {code}; starting another.", err=True)
                self._process = self._spawn()

    @staticmethod
    def _spawn() -> subprocess.Popen[bytes]:
        # -P keeps the current folder, with the user's own `config.py`, off the module path.
        command = [sys.executable, "-P", "-m", "config", "worker", "--until-stdin-closes"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
