"""Writes a run's journal. It is one of the engine's recorders, for runs whose key is a number."""

import os
import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from evaluation.common.files import Appender
from evaluation.common.sequences import chunks
from evaluation.comparison.ruling import Ruling
from evaluation.engine.run import Judged, Run, Scored
from registry.inbox import events
from registry.inbox.folder import CANCEL, DRAFT, Inbox

_ENCODER = msgspec.json.Encoder()


class Journal:
    """Starts as a draft, which an ingest ignores until `publish`. `label` goes into its name."""

    def __init__(self, inbox: Inbox, label: str, kind: str, /, **header: Any) -> None:
        self.inbox = inbox
        self.name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{label}-{secrets.token_hex(8)}"
        self.fault: OSError | None = None
        """The error that stopped the recording. It cancels the run, so no more calls are paid."""
        self._cancel = str(inbox.file(self.name, CANCEL))
        self._lock = inbox.writer_lock(self.name)
        try:
            with inbox.locked():
                self._lock.acquire()
                self._file = Appender(inbox.file(self.name, DRAFT))
            self.write([events.event(kind, format=events.FORMAT, **header)])
        except OSError:
            self._lock.release()
            inbox.remove(self.name)
            raise

    def write(self, written: Iterable[events.Event]) -> None:
        for chunk in chunks(written, 200):
            self._file.append(_ENCODER.encode_lines(chunk))

    def publish(self) -> None:
        self._file.close()
        self._file = Appender(self._file.path.replace(self.inbox.file(self.name)))

    def end(self, status: str, reasons: Sequence[str], ruling: Ruling | None = None) -> None:
        self._record([events.end_event(status, reasons, ruling.as_said() if ruling else None)])
        self._file.sync()

    def close(self) -> None:
        self._file.close()
        self._lock.release()
        if self._file.path.suffix == DRAFT:
            self.inbox.remove(self.name)

    def record_model_version(self, version: str) -> None:
        self._record([events.event("modelVersion", version=version)])

    def record_answers(self, runs: Sequence[Run]) -> None:
        self._record(events.answer_events(runs))

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        self._record(map(events.judgement_event, judged))

    def record_results(self, scored: Sequence[Scored]) -> None:
        self._record(map(events.result_event, scored))

    def is_cancelled(self) -> bool:
        # This is asked before every call, and `Path.exists` takes several times as long.
        return self.fault is not None or os.access(self._cancel, os.F_OK)

    def _record(self, written: Iterable[events.Event]) -> None:
        if self.fault is None:  # a failed write may have left half a line
            try:
                self.write(written)
            except OSError as error:
                self.fault = error
