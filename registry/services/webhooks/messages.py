"""What an event says. A chat shows its `text` to everyone, so that holds only counts and names."""

import json
import re
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils.text import capfirst

from evaluation.common.phrases import counted
from evaluation.common.text import clip
from evaluation.comparison.ruling import without_label
from registry.models import EvaluationBatch, WebhookEvent
from registry.services.ingest.inbox import current_inbox

NAMES_SHOWN, NAME_LENGTH, HEADLINE_LENGTH = 5, 80, 300
USUAL_ADDRESS = "http://localhost:8080"

_OPENINGS = {"REGRESSED": "Regressed", "NO_VERDICT": "No verdict", "HOLDS": "Holds again"}
# Chats differ in the escapes that they undo, and some skip a zero-width space. So each character
# that could begin a mention, a link or an entity gives way to its full-width twin.
_TWINS = {ord(char): ord(char) + 0xFEE0 for char in "@<>&#~[]`\\"}
# A chat makes a link of anything like example.com or tel:1, even in a span of code.
_LINK_DOT = re.compile(r"(?<=\S)[.\u3002\uff0e\uff61](?=[^\W\d_])")
_LINK_COLON = re.compile(r":(?=\S)")


def message_of(
    batch: EvaluationBatch, *, page: str, worse: Sequence[str], count: int, is_outdated: bool
) -> dict[str, Any]:
    """`worse` names the first of the `count` cases that got worse.

    The verdict's reasons are left out, because they can quote an answer, an error or a judge.
    """
    where = _name(batch.workflow.name) + (f" on {_name(batch.branch)}" if batch.branch else "")
    lines = [f"{_OPENINGS[str(batch.verdict)]}: {where}, batch {batch.pk}.", _headline(batch)]
    if shown := worse[:NAMES_SHOWN]:
        more = count - len(shown)
        lines.append(f"Worse: {', '.join(map(_name, shown))}{f' and {more:,} more' * (more > 0)}.")
    if is_outdated:
        lines.append("A later batch on this branch holds.")
    return {
        "verdict": batch.verdict,
        "workflow": batch.workflow.name,
        "batchId": batch.pk,
        "branch": batch.branch,
        "outdated": is_outdated,
        "page": page,
        "text": "\n".join(filter(None, lines)),
    }


def _headline(batch: EvaluationBatch) -> str:
    if batch.verdict == "NO_VERDICT" and batch.errored_runs:
        return f"{batch.errored_runs:,} of {counted(batch.total_runs, 'trial')} ended in an error."
    # A headline can name a model's versions, or have come with a push.
    return capfirst(_inert(without_label(batch.verdict_headline), HEADLINE_LENGTH))


def message_of_test() -> dict[str, Any]:
    return dict.fromkeys(("verdict", "workflow", "batchId", "branch")) | {
        "outdated": False,
        "page": reverse("admin:index"),
        "text": "This is a test from evalreg. Check that this link opens the overview:",
    }


def body_of(event: WebhookEvent, overtaken_by: WebhookEvent | None) -> bytes:
    """The address is added only now, since the process that wrote the event may not know it."""
    page = public_address() + event.message["page"]
    sent: dict[str, Any] = {
        "page": page,
        "text": f"{event.message['text']}\n{page}",
        "createdAt": f"{event.created_at:%Y-%m-%dT%H:%M:%S.%fZ}",
    }
    if overtaken_by:
        latest = f"{_OPENINGS[str(overtaken_by.verdict)]}, batch {overtaken_by.batch_id}"
        late = f"Old news from {event.created_at:%Y-%m-%d %H:%M} UTC. The latest is: {latest}."
        sent |= {"outdated": True, "text": f"{late}\n{sent['text']}"}
    return json.dumps(event.message | sent).encode()


def public_address() -> str:
    named = [*settings.EVALREG_PUBLIC_URL, *settings.CSRF_TRUSTED_ORIGINS]
    whole = (origin for origin in named if "*" not in origin)
    return next(whole, None) or current_inbox().last_address() or USUAL_ADDRESS


def _name(name: str) -> str:
    return f"`{_inert(name, NAME_LENGTH) or '?'}`"


def _inert(text: str, length: int) -> str:
    """One short line of someone else's text, which can mention nobody and link to nothing."""
    seen = "".join(char for char in text if char.isprintable() or char.isspace())
    line = clip(" ".join(seen.split()), length).translate(_TWINS)
    return _LINK_COLON.sub("\N{RATIO}", _LINK_DOT.sub("\N{ONE DOT LEADER}", line))
