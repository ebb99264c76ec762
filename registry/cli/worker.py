import logging
import os
import signal
import sys
import threading
import time
from typing import Any

import click

from registry.cli.base import start_django

log = logging.getLogger(__name__)

RELISTEN_SECONDS = 5


@click.command()
@click.option("--until-stdin-closes", is_flag=True, hidden=True)
def worker(until_stdin_closes: bool) -> None:
    """Run queued batches, one at a time."""
    start_django()
    from django.conf import settings

    from registry import tasks  # noqa: F401
    from registry.services.database import migrate, stopping, with_retries
    from registry.services.queue import worker as service
    from registry.services.webhooks.receivers import read_receivers

    receivers = read_receivers(settings.EVALREG_ENVIRONMENT)
    with_retries(migrate)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    if until_stdin_closes:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    service.start_sweeping(receivers)
    # Celery listens on a thread: on the main one, it would answer a signal by waiting for a
    # whole batch or for a broker that is down.
    threading.Thread(target=_listen, name="celery", daemon=True).start()
    click.echo("The worker is ready.")

    # Not `wait`: it holds the event's lock, on which a signal's handler would deadlock.
    while not stopping.is_set():
        time.sleep(0.1)
    if not until_stdin_closes:  # under `serve`, the server prints this
        log.info("Stopping once the calls in flight are stored.")
    service.finish()
    sys.stdout.flush()
    os._exit(0)


def _listen() -> None:
    """Celery reconnects by itself, but gives up on any other error from the broker."""
    from django.conf import settings
    from django.utils.module_loading import import_string

    app = import_string(settings.EVALREG_CELERY_APP)
    while True:
        app.WorkController(
            without_mingle=True, without_gossip=True, without_heartbeat=True, use_eventloop=False
        ).start()
        log.warning("The broker's listener ended; another starts in %s s.", RELISTEN_SECONDS)
        time.sleep(RELISTEN_SECONDS)


def _stop(*_: Any) -> None:
    from registry.services.database import stopping

    stopping.set()


def _stop_with_parent() -> None:
    """The pipe closes however `serve` ends, so no worker is left behind."""
    sys.stdin.buffer.read()
    _stop()
