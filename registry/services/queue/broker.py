"""The broker only shortens the wait: the worker's sweep finds every batch without it."""

import logging
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

log = logging.getLogger(__name__)

TASK_NAME = "registry.run_batches"
# Celery's defaults block for over 100 s on a Redis that accepts and never answers.
REDIS_TIMEOUTS = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}


def _connect() -> tuple[Any, Any]:
    app = import_string(settings.EVALREG_CELERY_APP)
    url = settings.EVALREG_BROKER_URL
    options = REDIS_TIMEOUTS if url.startswith("redis") else {}
    return app, app.connection_for_write(url, transport_options=options)


def wake_worker(batch_id: int) -> None:
    try:
        app, connection = _connect()
        with connection:
            app.send_task(TASK_NAME, [batch_id], connection=connection, ignore_result=True)
    except Exception as error:
        log.warning("batch=%s waits for the sweep; the broker failed: %s", batch_id, error)


def broker_is_up() -> bool:
    try:
        app, connection = _connect()
        with connection:
            connection.ensure_connection(max_retries=0)
            app.amqp.queues[app.conf.task_default_queue](connection.default_channel).declare()
    except Exception:
        return False
    return True


def prepare_embedded_broker(*, empty: bool) -> None:
    """Declares the queue before two processes race to. `empty` first removes any earlier files.

    A killed process can leave half a file, and no message is needed: the sweep finds its batch.
    """
    if not settings.EVALREG_BROKER_URL.startswith("redis"):
        if empty:
            for file in settings.EVALREG_BROKER_FOLDER.glob("*"):
                file.unlink(missing_ok=True)
        broker_is_up()
