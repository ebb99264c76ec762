"""The registry that EVALREG_DATABASE_URL names.

Its server may be on another machine, so the command ingests its own journal as it goes.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection

from evaluation.cases.case import Case
from evaluation.experiments.prompt import Prompt
from evaluation.reports.report_files import ReportFile
from registry.cli.base import Refused, describe, open_registry
from registry.inbox.folder import Inbox
from registry.inbox.journal import Journal
from registry.services.database import UNAVAILABLE, with_retries

INGEST_EVERY_SECONDS = 0.25


class NamedRegistry:
    def __init__(self) -> None:
        open_registry()
        logging.getLogger("registry").setLevel(logging.WARNING)
        self.inbox = Inbox(settings.EVALREG_INBOX)

    def stored_prompt(self, workflow: str, version: str) -> Prompt | None:
        from registry.queries.repositories import find_prompt_version

        stored = find_prompt_version(workflow, version)
        return stored.prompt if stored else None

    def has_input(self, workflow: str, case: Case) -> bool:
        """Always says no, since the inbox's copy is removed before the command exits anyway."""
        return False

    def has_file(self, digest: str) -> bool:
        from registry.models import CaseRevision

        return CaseRevision.files.through.objects.filter(storedfile__digest=digest).exists()

    def close(self) -> None:
        """Django closes its connections when the process exits."""

    @contextmanager
    def following(
        self, journal: Journal, file: ReportFile, stop: threading.Event
    ) -> Iterator[None]:
        """Ingests the journal during the run, from before the first call to its last event."""
        try:
            self._ingest(journal, stop)
        except BaseException:
            journal.close()
            self.inbox.remove(journal.name)
            file.discard()
            raise
        ended = threading.Event()
        follower = threading.Thread(target=self._follow, args=(journal, ended), daemon=True)
        follower.start()
        try:
            yield
        finally:
            ended.set()
            follower.join()
        try:
            journal.close()
            self._ingest(journal, stop)
        except UNAVAILABLE as error:
            raise Refused(
                f"{describe(error)}\nThe run is in {file.path}. Once the database works, "
                "`evalreg ingest` adds it to the registry."
            ) from error
        self.inbox.clean_up()

    def _follow(self, journal: Journal, ended: threading.Event) -> None:
        while not ended.wait(INGEST_EVERY_SECONDS):
            try:
                self._ingest(journal, ended)
            except UNAVAILABLE:
                connection.close()  # the answers are safe in files, and the last ingest will tell
        connection.close()

    def _ingest(self, journal: Journal, stop: threading.Event) -> None:
        from registry.services.ingest.inbox import ingest_journal

        with_retries(lambda: ingest_journal(self.inbox, journal.name, renew=True), stop)
