"""Tells an application's code from its model, when a case fails with every change undone.

Today's code is given the baseline's replies for as long as it asks what it asked then. If it
asks something else, or makes another answer of the same replies, the code has changed.
"""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evaluation.blame.application import ApplicationMixtures
from evaluation.blame.asking import Asker, Standard, rewriter_of
from evaluation.blame.bisection import BASELINE
from evaluation.blame.edits import ANSWER, RESULT, TEXTS, Edit, is_clock, lined_up, without_figures
from evaluation.blame.pairing import Sent, sent_in
from evaluation.blame.places import placed
from evaluation.blame.rewriting import Rewriter
from evaluation.blame.search import ERRORED, Cause, Finding
from evaluation.calls.withholding import withheld_calls
from evaluation.common.jsontext import dumps
from evaluation.common.withheld import withheld
from providers import Dialect, ModelCall, ToolCall
from providers.wire import Unreadable, read_request, said_in
from providers.wire.editing import authored
from providers.wire.steps import results_in

MOST_TRIES = 3

# This may be a clock that has not moved on since the report, or a time that the code got wrong.
_HOUR = re.compile(r"\d:\d\d")
_UNTOLD = (
    "It fails with every change undone, so the cause is the code or the model. The step that "
    "differs may be new in each run, so those two cannot be told apart."
)


class FirstStep(NamedTuple):
    """The first thing that today's code does otherwise than the baseline's did."""

    call: int | None
    """The number of the call to a model that shows it, from 1. None if only the answer does."""
    edit: Edit


def retrace(
    name: str, standard: Standard, mixtures: ApplicationMixtures, asker: Asker
) -> tuple[Finding, FirstStep | None]:
    """Raises Halted. After a step that differs the model is asked, so a few answers decide."""
    held: list[bool] = []
    for _ in range(MOST_TRIES):
        for scored in asker.answers(name, BASELINE, 1, lambda: _Retracer(name, mixtures)):
            retracer, answer = rewriter_of(scored.run), scored.run.answer
            assert isinstance(retracer, _Retracer)
            assert answer is not None
            if (holds := standard.holds(scored)) is None:
                continue
            if step := retracer.differs:
                held.append(holds)
                if held.count(holds) > MOST_TRIES / 2:
                    return (Finding(Cause.DRIFT), None) if holds else (Finding(Cause.CODE), step)
                continue
            approved = mixtures.baseline[name]
            if not holds and (approved.raw_output, approved.calls) != (
                answer.raw_output,
                answer.calls,
            ):
                last = Edit(ANSWER, approved.raw_output, answer.raw_output)
                return Finding(Cause.CODE), FirstStep(None, last)
            if retracer.varies:
                return Finding(Cause.UNKNOWN, _UNTOLD), retracer.varies
            return Finding(Cause.DRIFT), None
    return Finding(Cause.UNKNOWN, ERRORED), None


class _Result(NamedTuple):
    tool: str
    arguments: str
    content: Any


class _Retracer(Rewriter):
    def __init__(self, case: str, mixtures: ApplicationMixtures) -> None:
        super().__init__(case, mixtures.changes.requests, frozenset(range(len(mixtures))))
        self.differs: FirstStep | None = None
        self.varies: FirstStep | None = None
        """The first difference that may be new in each run, and so proves nothing."""
        self._sources, self._lock = mixtures.sources, threading.Lock()
        self._approved = mixtures.baseline[case].model_calls
        self._waiting = dict(enumerate(withheld_calls(self._approved)))
        self.conversation = mixtures.baseline[case]
        """A simulated user says what it said then, for as long as it hears the same."""
        self._made: list[ModelCall] = []
        reported = mixtures.candidate[case].model_calls
        self._reported = {each for sent in sent_in(reported) for each in sent.sentences}
        self._reported_results = [
            result for call in withheld_calls(reported) for result in _results(call, reported)
        ]

    def recall(self, dialect: Dialect, request: dict[str, Any]) -> ModelCall | None:
        return self._retraced(dialect, request) or super().recall(dialect, request)

    def _retraced(self, dialect: Dialect, request: dict[str, Any]) -> ModelCall | None:
        with self._lock:
            if self.differs:
                return None
            live = ModelCall(dialect, request, {})
            hidden = withheld_calls([*self._made, live])[-1]
            # Calls that are made at once may come in any order.
            compared = {n: [*self._edits(n, live, hidden)] for n in self._waiting}
            best = min(
                compared, key=lambda n: sum(not varies for _, varies in compared[n]), default=0
            )
            found = compared.get(best, [(Edit("request", None, request.get("model")), False)])
            for edit, varies in found:
                step = FirstStep(len(self._made) + 1, self._placed(edit))
                if not varies:
                    self.differs = step
                    return None
                self.varies = self.varies or step
            del self._waiting[best]
            self._made.append(ModelCall(dialect, request, self._approved[best].reply))
            return self._approved[best]

    def _edits(
        self, number: int, live: ModelCall, hidden: ModelCall
    ) -> Iterator[tuple[Edit, bool]]:
        """What a live request has otherwise than the baseline's, and if that varies by the run."""
        old = self._waiting[number]
        if old.dialect != live.dialect:
            yield Edit("dialect", old.dialect, live.dialect), False
            return
        was, now = _results(self._approved[number], self._approved), _results(live, self._approved)
        for before, after in zip(was, now, strict=False):
            if withheld(before.content) != (mark := withheld(after.content)):
                marks = {each.content for each in self._reported_results if each[:2] == after[:2]}
                edit = Edit(f"{RESULT}.{after.tool}", before.content, after.content)
                yield edit, bool(marks) and mark not in marks
        sides = [Sent(call.dialect, authored(call.dialect, call.request)) for call in (old, hidden)]
        for field in TEXTS:
            for pair in lined_up(*(side.texts[field] for side in sides)):
                edit = Edit(field, pair.before.strip(), pair.after.strip())
                only_figures = without_figures(edit.before) == without_figures(edit.after)
                is_new = bool(edit.before and edit.after) and edit.after not in self._reported
                if pair.is_reworded and not (is_clock(edit) or (is_new and only_figures)):
                    yield edit, is_new or (only_figures and bool(_HOUR.search(edit.after)))
        for field, then, today in zip(
            ("tools", "messages"), _rest(old), _rest(hidden), strict=True
        ):
            if then != today:
                yield Edit(field, then, today), False

    def _placed(self, edit: Edit) -> Edit:
        """A text that is sent as it is written was only chosen by code that stands elsewhere."""
        is_filled_in = edit.field in TEXTS and edit.after and not self._sources.has(edit.after)
        is_made_there = is_filled_in or edit.field.startswith(RESULT)
        return placed(edit, self._sources) if is_made_there else edit


def _results(call: ModelCall, history: Sequence[ModelCall]) -> list[_Result]:
    """A request that continues a stored conversation has a result without its call."""
    made: dict[str, ToolCall] = {}
    for earlier in history:
        with suppress(Unreadable):
            turns = said_in(earlier.dialect, earlier.reply)
            made |= {each.id: each for turn in turns for each in turn.calls}
    returned = results_in(read_request(call.dialect, call.request).messages)
    named = ((asked or made.get(result.call_id), result) for asked, result in returned)
    return [
        _Result(
            asked.name if asked else result.name, dumps(asked and asked.arguments), result.content
        )
        for asked, result in named
    ]


def _rest(call: ModelCall) -> tuple[list[str], list[str]]:
    """The order of the tools, and the turns with what the assistant said in them."""
    asked = read_request(call.dialect, call.request)
    turns = [f"{m.role}: {m.text}" if m.role == "assistant" else m.role for m in asked.messages]
    return [tool["name"] for tool in asked.tools], [turn for turn in turns if turn != "system"]
