"""Ingesting whatever waits in the inbox."""

import logging
import math
import time
from pathlib import Path

from django.conf import settings
from django.db import transaction

from registry.errors import Refusal
from registry.inbox import events
from registry.inbox.events import Event, read_events
from registry.inbox.folder import Inbox
from registry.inbox.held import HELD
from registry.models import EvaluationBatch, EvaluationRun
from registry.services.database import UNAVAILABLE
from registry.services.ingest.journals import Replay, SuiteIngest
from registry.services.queue.leases import Lease

log = logging.getLogger(__name__)


class NewerJournal(Refusal):
    pass


def current_inbox() -> Inbox:
    return Inbox(settings.EVALREG_INBOX)


def ingest_inbox(*, seconds: float = math.inf) -> int:
    """Takes the journals oldest first, for about `seconds`. Returns how many it finished."""
    inbox, deadline = current_inbox(), time.monotonic() + seconds
    finished = 0
    for name in sorted(inbox.names(), key=lambda name: not _is_held(name)):
        if time.monotonic() < deadline:
            finished += _ingest_or_set_aside(inbox, name, deadline)
    inbox.clean_up()
    return finished


def ingest_held_answers() -> None:
    """A worker tries this last as it stops, since one with another home cannot see the answers."""
    inbox = current_inbox()
    for name in filter(_is_held, inbox.names()):
        _ingest_or_set_aside(inbox, name, math.inf)


def ingest_journal(
    inbox: Inbox, name: str, *, deadline: float = math.inf, renew: bool = False
) -> bool:
    """Stores what the journal holds so far. Returns whether that was all, and it is now removed.

    `renew` keeps the batch's lease even when there is nothing new.
    """
    # Asked first: once the writer is gone, whatever is read afterwards is all there will be.
    complete = not inbox.is_being_written(name)
    try:
        header, _ = next(events.read_events(inbox.file(name)))
        if header["format"] > events.FORMAT:
            raise NewerJournal(f"{inbox.file(name)} is from a newer evalreg. Upgrade this one.")
        if header["event"] == HELD:
            done = complete
            if complete:
                _ingest_held(inbox.file(name), header)
        else:
            ingest = SuiteIngest(inbox, name, complete=complete)
            done = ingest.catch_up(deadline=deadline, renew=renew)
    except FileNotFoundError:
        if inbox.file(name).exists():
            raise
        return True  # another process has just finished it
    if done:
        inbox.remove(name)
    return done


@transaction.atomic
def _ingest_held(path: Path, header: Event) -> None:
    """Stores held answers under their holder's lease, then releases it so the work can go on."""
    kind = "batch" if "batch" in header else "run"
    rows = (EvaluationBatch if kind == "batch" else EvaluationRun).objects.all()
    lease = Lease(header[kind], header["lease"], rows.filter(pk=header[kind]))
    if lease.renew():
        owner = lease.row.get()
        owner.detected_model_version = header["modelVersion"]
        Replay(owner, [event for event, _ in read_events(path)], int).store(owner)
        lease.release()
        log.info("%s=%s got the answers that waited for the database", kind, lease.pk)
    else:
        log.info("%s=%s already has its waiting answers, or was taken over", kind, lease.pk)


def _ingest_or_set_aside(inbox: Inbox, name: str, deadline: float) -> bool:
    """One damaged journal must not keep the others out, or keep a server from starting."""
    try:
        return ingest_journal(inbox, name, deadline=deadline)
    except (*UNAVAILABLE, OSError, NewerJournal):
        raise
    except Exception as error:
        log.error(
            "A run could not be ingested (%r). Its report is not affected. To try again, give %s "
            "the ending .jsonl.",
            error,
            inbox.set_aside(name),
        )
        return False


def _is_held(name: str) -> bool:
    return f"-{HELD}-" in name
