"""One repeat of one case on its way to a result, and the recorders that are told of it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from evaluation.cases.case import Case
from evaluation.checks.judge import Judgement, Question
from evaluation.checks.python import Invocation
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.answer import Answer
from evaluation.scoring.result import ERROR, Result
from evaluation.scoring.score import before_redaction, invocations, judge_questions, score_answer
from providers import Request

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    key: Any
    """What the recorder knows the case by. The engine only hands it back."""
    case: Case
    repeat: int = 0
    answer: Answer | None = None
    request: Request | None = None
    """What was sent for the answer. None for an answer that was there from the start."""
    judgements: Mapping[str, Judgement] = field(default_factory=dict)
    """By the key of the question."""
    time: datetime | None = None
    """When it got this far, if that was not just now."""

    @property
    def has_versioned_judgements(self) -> bool:
        """Whether only the judge's server can tell if its judgements still stand."""
        return any(judgement.model_version for judgement in self.judgements.values())

    def having_seen(self, unredacted: str, prompt: Prompt, provider: str) -> "Run":
        """The run with what its checks make of the answer while that still has its secrets."""
        assert self.answer is not None
        try:
            whole = replace(self._read(provider), raw_output=unredacted)
            held = before_redaction(self.case, whole, prompt)
        except Exception:  # not logged, since the error could quote the secret
            held = {}
        return replace(self, answer=replace(self.answer, before_redaction=held))

    def open_questions(self, prompt: Prompt, provider: str) -> list[Question]:
        """What the judge has yet to be asked about the answer."""
        try:
            questions = judge_questions(self.case, self._read(provider), prompt)
        except Exception:
            return []  # `score` meets the same fault, and reports it
        return [each for each in questions if not (each.key in self.judgements or each.withheld)]

    def invocations(self, prompt: Prompt, provider: str) -> list[Invocation]:
        try:
            return invocations(self.case, self._read(provider), prompt)
        except Exception:
            return []  # as above

    def score(self, prompt: Prompt, provider: str, *, pairwise: bool = False) -> Result:
        """Never raises, so that a fault in one check costs no other run its result."""
        try:
            answer = self._read(provider)
            return score_answer(self.case, answer, prompt, self.judgements, pairwise=pairwise)
        except Exception as error:
            log.exception("The case %r could not be scored", self.case.name)
            reason = f"Scoring broke inside evalreg ({type(error).__name__}). The answer is kept."
            return Result(ERROR, failure_reasons=[reason])

    def _read(self, provider: str) -> Answer:
        assert self.answer is not None
        return self.answer.given_by(provider, self.case.messages or ())


class Judged(NamedTuple):
    run: Run
    question_key: str
    judgement: Judgement


class Scored(NamedTuple):
    run: Run
    result: Result


class Recorder(Protocol):
    """It is called by one thread at a time. An exception ends the engine's work."""

    def record_model_version(self, version: str) -> None: ...

    def record_answers(self, runs: Sequence[Run]) -> None:
        """No further call starts before this returns."""

    def record_judgements(self, judged: Sequence[Judged]) -> None: ...

    def record_results(self, scored: Sequence[Scored]) -> None: ...

    def is_cancelled(self) -> bool:
        """The engine asks before calls start, and several times a second during them."""


class NullRecorder:
    """A recorder that keeps nothing and never cancels. A subclass overrides what it needs."""

    def record_model_version(self, version: str) -> None: ...

    def record_answers(self, runs: Sequence[Run]) -> None: ...

    def record_judgements(self, judged: Sequence[Judged]) -> None: ...

    def record_results(self, scored: Sequence[Scored]) -> None: ...

    def is_cancelled(self) -> bool:
        return False


class Recorders:
    """Several recorders as one. Each is told in turn, and any of them can cancel."""

    def __init__(self, recorders: Sequence[Recorder]) -> None:
        self._recorders = recorders

    def record_model_version(self, version: str) -> None:
        for recorder in self._recorders:
            recorder.record_model_version(version)

    def record_answers(self, runs: Sequence[Run]) -> None:
        for recorder in self._recorders:
            recorder.record_answers(runs)

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        for recorder in self._recorders:
            recorder.record_judgements(judged)

    def record_results(self, scored: Sequence[Scored]) -> None:
        for recorder in self._recorders:
            recorder.record_results(scored)

    def is_cancelled(self) -> bool:
        return any(recorder.is_cancelled() for recorder in self._recorders)
