"""The Celery app. The database is the queue; a message only wakes the worker."""

import os

from celery import Celery
from celery.loaders.app import AppLoader
from django.conf import settings

# Celery lets these override any configuration, and in a user's shell they name their own broker.
for name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[name]

# Celery's Django fix-up, and finding a loader by name, put the current folder first on
# sys.path, where a user's own modules would shadow ours.
app = Celery("evalreg", fixups=[], loader=AppLoader)
# Otherwise the pool's thread makes its own app, which imports the user's `celeryconfig.py`.
app.set_default()
app.conf.update(
    broker_url=settings.EVALREG_BROKER_URL,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="evalreg",
    task_ignore_result=True,
    task_publish_retry=False,
    # Threads keep the task in the process that holds the one-batch-at-a-time lock.
    worker_pool="threads",
    worker_concurrency=1,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
if not settings.EVALREG_BROKER_URL.startswith("redis"):
    folder = settings.EVALREG_BROKER_FOLDER
    folder.mkdir(exist_ok=True)
    app.conf.broker_transport_options = {
        "data_folder_in": str(folder),
        "data_folder_out": str(folder),
        "control_folder": str(folder),
    }
