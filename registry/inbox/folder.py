"""The inbox: the journals that one database has yet to ingest, and the files beside them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from evaluation.common.files import replace_files

EMBEDDED_INBOX = "inbox"

JOURNAL = ".jsonl"
DRAFT = ".draft"
"""A journal whose cases are still being written."""
LOCK = ".lock"
"""Held for as long as the journal's writer lives."""
CANCEL = ".cancel"
"""Asks the writer to stop."""
FAILED = ".failed"
"""A journal that could not be ingested, kept for a person to look at."""


@dataclass(frozen=True)
class Inbox:
    path: Path

    def file(self, name: str, kind: str = JOURNAL) -> Path:
        return self.path / f"{name}{kind}"

    def input_file(self, digest: str) -> Path:
        """Holds a large input that a journal refers to and the database lacks."""
        return self.path / "inputs" / digest

    @property
    def attachments(self) -> Path:
        """Holds the files that the database lacks, each under its digest, until it has them."""
        return self.path / "attachments"

    def names(self, *kinds: str) -> list[str]:
        """Lists the journals that have a file of one of these kinds, oldest first."""
        try:
            files = map(os.path.splitext, os.listdir(self.path))
        except FileNotFoundError:
            return []
        return sorted(name for name, kind in files if kind in (kinds or (JOURNAL,)))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Locks the inbox briefly, to start a journal or to remove what journals could need."""
        self.path.mkdir(exist_ok=True)
        with FileLock(self.path / "lock"):
            yield

    def writer_lock(self, name: str) -> BaseFileLock:
        return FileLock(self.file(name, LOCK))

    def is_being_written(self, name: str) -> bool:
        try:
            with self.writer_lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def request_cancel(self, name: str) -> None:
        if self.file(name).exists():
            self.file(name, CANCEL).touch()

    def remove(self, name: str) -> None:
        for kind in (JOURNAL, DRAFT, CANCEL, LOCK):
            self.file(name, kind).unlink(missing_ok=True)

    def set_aside(self, name: str) -> Path:
        with suppress(FileNotFoundError):
            self.file(name).replace(self.file(name, FAILED))
        return self.file(name, FAILED)

    def clean_up(self) -> None:
        """Removes what killed writers left, and the inputs once no journal needs them."""
        inputs = self.input_file("any").parent
        if not (inputs.exists() or self.names(DRAFT, CANCEL, LOCK)):
            return
        with self.locked():
            for name in {*self.names(DRAFT, CANCEL, LOCK)} - {*self.names()}:
                if not self.is_being_written(name):
                    self.remove(name)
            if not self.names(JOURNAL, DRAFT, FAILED):
                shutil.rmtree(inputs, ignore_errors=True)

    @contextmanager
    def announcing(self, address: str) -> Iterator[None]:
        """Notes where this database's server listens, unless another server already has.

        The lock tells a live server from the address that a killed one left.
        """
        with ExitStack() as stack:
            with self.locked(), suppress(Timeout):
                stack.enter_context(FileLock(self.path / "serving").acquire(blocking=False))
                replace_files({self.path / "address": address.encode()})
            yield

    def server_address(self) -> str | None:
        """Returns where this database's server listens, if one runs from this home."""
        with self.locked():
            try:
                with FileLock(self.path / "serving").acquire(blocking=False):
                    return None
            except Timeout:
                return self.last_address()

    def last_address(self) -> str | None:
        """Returns where a server from this home listens, or did when it last ran."""
        with suppress(FileNotFoundError):
            return (self.path / "address").read_text()
        return None
