"""Makes a mixture inside a running application, by undoing changes in its requests in flight."""

import math
import threading
from collections.abc import Container, Sequence
from difflib import SequenceMatcher
from typing import Any

from evaluation.blame.bisection import Mixture
from evaluation.blame.edits import TEXTS, Pair, are_alike, joined, lined_up, merged
from evaluation.blame.pairing import Paired, Sent
from evaluation.common.sentences import sentences
from evaluation.common.text import clip
from providers import Dialect, Failure, ModelCall, ProviderError
from providers.wire.editing import Authored, authored, with_authored

_UNSEEN = (
    "No call to a model was observed, so none could be edited. The suite needs `observe: true`, "
    "and the application must take its model's address from the environment."
)
_STALE = "The application no longer sends {}, as it did in the report. Run the suite again."
_STUCK = "A request that is unlike the report's has '{}', which could not be taken out of it."


class _Missing(Exception):
    """A live request lacks what the candidate sent. The message names that."""


class Allowance:
    """The live calls that some answers may make between them. They take them on any thread."""

    def __init__(self, calls: float = math.inf) -> None:
        self.taken = 0
        self.ran_out = False
        self._calls, self._lock = calls, threading.Lock()

    def take(self) -> None:
        """Raises if none is left, and the observer then refuses the application's call."""
        with self._lock:
            if self.taken >= self._calls:
                self.ran_out = True
                raise ProviderError("The limit on calls was reached.", Failure.REQUEST)
            self.taken += 1


class Rewriter:
    """Edits one answer's requests. What a live request fills in, such as a clock, stays in it.

    With nothing to undo, it confirms that the application still makes every change.
    """

    def __init__(self, case: str, requests: Sequence[Paired], undone: Mixture) -> None:
        self.allowance = Allowance()
        self._case, self._requests, self._undone = case, requests, undone
        self._is_called = False
        self._is_known = not requests
        self._fault: str | None = None
        self._unwanted = _new_sentences([each for each in requests if each.case == case], undone)

    @property
    def fault(self) -> str | None:
        """Why the answer was not given under the mixture, if it was not."""
        if not self._is_called:
            return _UNSEEN
        return self._fault if self._is_known else _STALE.format("any of the same prompts")

    def rewrite(self, dialect: Dialect, request: dict[str, Any]) -> dict[str, Any] | None:
        self._is_called = True
        live = Sent(dialect, authored(dialect, request))
        edited = live
        try:
            if recorded := self._recorded(live):
                self._is_known = True
                if not self._undone and recorded.case == self._case:
                    _confirm(live, recorded)
                edited = Sent(dialect, self._without_changes(live, recorded))
        except _Missing as missing:
            self._fault = _STALE.format(missing)
        if left := self._unwanted & edited.sentences:
            self._fault = self._fault or _STUCK.format(clip(min(left)))
        return None if edited.parts == live.parts else with_authored(dialect, request, edited.parts)

    def recall(self, dialect: Dialect, request: dict[str, Any]) -> ModelCall | None:
        self.allowance.take()
        return None

    def _recorded(self, live: Sent) -> Paired | None:
        """A mixture may lead a case to a prompt that only other cases reached in the report."""

        def fit(each: Paired) -> tuple[Any, ...]:
            instructions, *rest = live.likeness(each.after)
            return instructions, each.case == self._case, *rest

        usable = (
            each
            for each in self._requests
            if (each.case == self._case or each.is_sure)
            and each.after.dialect == live.dialect
            and live.is_same_prompt(each.after)
        )
        return max(usable, key=fit, default=None)

    def _without_changes(self, live: Sent, recorded: Paired) -> Authored:
        undone = {key for key, change in recorded.changes.items() if change in self._undone}

        def named(kind: str, now: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
            names = merged([*now], [*before])
            values = {name: (before if (kind, name) in undone else now).get(name) for name in names}
            return {name: value for name, value in values.items() if value is not None}

        def texts(field: str, now: list[str]) -> list[str]:
            if not (numbers := {n for name, n in undone if name == field}):
                return now
            return _undone(now, recorded.pairs[field], numbers, strict=recorded.case == self._case)

        parts, old = live.parts, recorded.before.parts
        return Authored(
            texts(TEXTS[0], parts.system),
            texts(TEXTS[1], parts.user),
            named("tools", parts.tools, old.tools),
            named("settings", parts.settings, old.settings),
        )


def _new_sentences(requests: Sequence[Paired], changes: Mixture) -> set[str]:
    """The sentences that only these changes put in the requests."""
    new, others = set[str](), set[str]()
    for request in requests:
        others |= request.before.sentences
        for field, pairs in request.pairs.items():
            for number, pair in enumerate(pairs):
                is_made = request.changes.get((field, number)) in changes
                (new if is_made else others).add(pair.after.strip())
    return new - others - {""}


def _confirm(live: Sent, recorded: Paired) -> None:
    for kind, name in recorded.changes:
        if isinstance(name, str):
            now, before = (getattr(each.parts, kind).get(name) for each in (live, recorded.before))
            if now == before:
                raise _Missing(f"its change to `{name}`")
            continue
        old, new = map(str.strip, recorded.pairs[kind][name])
        if old in live.sentences and old not in recorded.after.sentences:
            raise _Missing(f"its change to '{clip(old)}'")
        # Another sentence that was always there must not be taken for the new one.
        fresh = live.sentences - recorded.before.sentences
        if new and new not in live.sentences and not any(are_alike(new, each) for each in fresh):
            raise _Missing(f"'{clip(new)}'")


def _undone(
    texts: list[str], pairs: Sequence[Pair], numbers: Container[str | int], *, strict: bool
) -> list[str]:
    """Undoes the pairs of those numbers in the live texts of one role.

    Unless `strict`, the pairs are another case's, so this one may rightly lack a sentence.
    """
    live = [(at, sentence) for at, text in enumerate(texts) for sentence in sentences(text)]
    made: list[list[str]] = [[] for _ in texts or [""]]
    number = taken = 0

    def restore_removed() -> None:
        nonlocal number
        while number < len(pairs) and not pairs[number].after:
            before = pairs[number].before
            # A sentence with no space before it was the first of its text.
            beside = min(max(taken - before[:1].isspace(), 0), len(live) - 1)
            if number in numbers:
                made[live[beside][0] if live else 0].append(before)
            number += 1

    recorded = [pair.after for pair in pairs if pair.after]
    for was, now in lined_up(recorded, [sentence for _, sentence in live]):
        kept = now
        if was:
            restore_removed()
            if number in numbers:
                kept = _as_before(pairs[number], now, strict=strict)
            number += 1
        if now:
            made[live[taken][0]].append(kept)
            taken += 1
    restore_removed()
    return list(map(joined, made))


def _as_before(pair: Pair, now: str, *, strict: bool) -> str:
    """Gives the baseline's wording of a live sentence, with the values that it has now."""
    if now.strip() == pair.after.strip():
        return pair.before
    if now.strip() == pair.before.strip():
        return now
    if not are_alike(now, pair.after):
        if strict and pair.before:
            raise _Missing(f"'{clip(pair.after.strip())}'")
        return now
    before, then, live = pair.before, pair.after.split(), now.split()
    for tag, i, j, k, n in SequenceMatcher(None, then, live, autojunk=False).get_opcodes():
        if tag == "replace":
            before = before.replace(" ".join(then[i:j]), " ".join(live[k:n]), 1)
    return before
