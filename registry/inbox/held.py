"""The journal of the answers that a worker paid for and could not write to the database."""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any

from registry.inbox.events import Event
from registry.inbox.folder import Inbox
from registry.inbox.journal import Journal

log = logging.getLogger(__name__)

HELD = "held"
PAUSE_SECONDS = 0.25


class HeldAnswers:
    """The inbox is often on the database's disk. While that is full, answers wait in memory."""

    def __init__(self, inbox: Inbox, lease: str, **header: Any) -> None:
        self._inbox, self._lease, self._header = inbox, lease, header
        self._events: list[Event] = []
        self._journal: Journal | None = None
        self._unwritten = False

    def add(self, events: Iterable[Event]) -> None:
        added = list(events)
        self._events += added
        if self._unwritten:
            return
        try:
            if self._journal:
                self._journal.write(added)
            else:
                self._journal = self._write_all()
        except OSError as error:
            log.error("Answers wait in memory until they can be written: %s", error)
            self._unwritten = True

    def close(self) -> None:
        if self._journal:
            if self._unwritten:  # an ingest would take this part for the whole
                self._inbox.file(self._journal.name).unlink(missing_ok=True)
            self._journal.close()
        if self._unwritten:
            threading.Thread(target=self._keep_trying, daemon=True).start()

    def _keep_trying(self) -> None:
        while True:
            with suppress(OSError), closing(self._write_all()):
                return
            time.sleep(PAUSE_SECONDS)

    def _write_all(self) -> Journal:
        label = f"{HELD}-{self._lease}"
        journal = Journal(self._inbox, label, HELD, lease=self._lease, **self._header)
        try:
            journal.write(self._events)
            journal.publish()
        except OSError:
            journal.close()
            raise
        return journal
