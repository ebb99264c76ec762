from celery import shared_task

from registry.services.queue import worker
from registry.services.queue.broker import TASK_NAME


@shared_task(name=TASK_NAME)
def run_batches(batch_id: int) -> None:
    """The id only says why the worker was woken; the database decides what runs next."""
    worker.attempt(worker.run_queued_batches)
