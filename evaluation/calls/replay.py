"""Answers the calls of one trial from the baseline's calls for that trial."""

import threading
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from evaluation.calls.mismatch import Mismatch, first_mismatch
from evaluation.calls.withholding import request_digest
from evaluation.common.digests import short_digest
from evaluation.common.jsontext import dumps
from evaluation.common.withheld import MARK
from evaluation.scoring.answer import Answer
from providers import Dialect, ModelCall
from providers.attachments import without_files
from providers.http.redaction import MASK

Body = dict[str, Any]
_PREVIOUS = "previous_response_id"


class TrialReplay:
    """An interceptor. Each recorded call answers once, so a request made twice gets two replies."""

    def __init__(self, recorded: Sequence[ModelCall], conversation: Answer | None = None) -> None:
        self.conversation = conversation
        """The baseline's answer, if it had the same simulated user, whose turns replay too."""
        self.mismatch: Mismatch | None = None
        """Why the first live call was not replayed. Later ones mostly follow from it."""
        self._unused = list(recorded)
        self._replayed: list[ModelCall] = []
        self._lock = threading.Lock()

    def rewrite(self, dialect: Dialect, request: Body) -> Body | None:
        with self._lock:
            if dialect is not Dialect.RESPONSES or self._match(dialect, request):
                return None
            return _self_contained(request, self._replayed)

    def recall(self, dialect: Dialect, request: Body) -> ModelCall | None:
        with self._lock:
            if (call := self._match(dialect, request)) is None:
                self.mismatch = self.mismatch or self._explain(ModelCall(dialect, request, {}))
                return None
            if cause := _why_not(call, self._replayed):
                self.mismatch = self.mismatch or Mismatch(cause)
                return None
            self._unused.remove(call)
            # A later request may go on from this one, and must then be sent its files.
            kept = request if dialect is Dialect.RESPONSES else without_files(request)
            self._replayed.append(ModelCall(dialect, kept, call.reply, replayed=True))
            return self._replayed[-1]

    def _match(self, dialect: Dialect, request: Body) -> ModelCall | None:
        wanted = dialect, short_digest(without_files(request))
        return next((c for c in self._unused if (c.dialect, request_digest(c)) == wanted), None)

    def _explain(self, asked: ModelCall) -> Mismatch:
        """The request has been through `rewrite`, so those that it is compared with must be too."""
        recorded = [
            replace(call, request=_self_contained(call.request, self._replayed) or call.request)
            for call in self._unused
        ]
        asked = replace(asked, request=without_files(asked.request))
        return first_mismatch(self._replayed, asked, recorded)


def _why_not(call: ModelCall, replayed: Sequence[ModelCall]) -> str | None:
    said = dumps(call.reply)
    if MASK in said:  # Without the secret, a check that it must not leak could not fail.
        return "the recorded reply held a secret"
    if MARK.search(said):
        return "the recorded reply held a tool's result"
    known = [None, *(each.reply.get("id") for each in replayed)]
    if call.request.get("conversation") or call.request.get(_PREVIOUS) not in known:
        return "the provider keeps part of the conversation"
    return None


def _self_contained(request: Body, replayed: Sequence[ModelCall]) -> Body | None:
    """Spells out what a live request names of replayed replies, which its provider may not have."""
    by_id = {call.reply["id"]: call for call in replayed if isinstance(call.reply.get("id"), str)}
    said = {
        item["id"]: item
        for call in replayed
        for item in _items(call.reply.get("output"))
        if isinstance(item.get("id"), str)
    }
    items, previous = _items(request.get("input")), request.get(_PREVIOUS)
    named = [item for item in items if str(item.get("id")) in said]
    if str(previous) not in by_id and not any(map(_is_stored, named)):
        return None
    while earlier := by_id.pop(str(previous), None):
        items = [
            *_items(earlier.request.get("input")),
            *_items(earlier.reply.get("output")),
            *items,
        ]
        previous = earlier.request.get(_PREVIOUS)
    whole = []
    for item in items:
        if (own := said.get(str(item.get("id")))) is None:
            whole.append(item)
        elif own.get("type") != "reasoning":
            spelt = own if _is_stored(item) else item
            whole.append({key: value for key, value in spelt.items() if key != "id"})
    rest = {key: value for key, value in request.items() if key != _PREVIOUS}
    return rest | {"input": whole} | ({_PREVIOUS: previous} if previous else {})


def _is_stored(item: Body) -> bool:
    """Whether the provider must look the item up by its id."""
    if item.get("type") == "reasoning":
        return not item.get("encrypted_content")
    return item.get("type") == "item_reference" or item.keys() == {"id"}


def _items(given: Any) -> list[Body]:
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return [item for item in given if isinstance(item, dict)] if isinstance(given, list) else []
