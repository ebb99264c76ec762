"""The answers that wait for the judge, and its replies."""

from collections import deque
from dataclasses import dataclass, replace

from evaluation.checks.judge import Judgement, Question, read_judgement
from evaluation.engine.run import Run
from evaluation.scoring.answer import Answer


@dataclass(frozen=True, slots=True, eq=False)
class JudgeCall:
    run: Run
    question: Question


class Judging:
    def __init__(self) -> None:
        self.calls: deque[JudgeCall] = deque()
        """The judge's calls that have not been scheduled yet."""
        self._known: dict[Run, dict[str, Judgement]] = {}
        self._missing: dict[Run, int] = {}

    def add(self, run: Run, questions: list[Question]) -> None:
        self._known[run], self._missing[run] = dict(run.judgements), len(questions)
        self.calls.extend(JudgeCall(run, question) for question in questions)

    def note(self, call: JudgeCall, judgement: Judgement) -> Run | None:
        """Returns the run with its judgements, once it has them all."""
        run = call.run
        self._known[run][call.question.key] = judgement
        self._missing[run] -= 1
        return None if self._missing[run] else self._release(run)

    def unfinished(self) -> list[Run]:
        """Gives up on the judge, and returns each waiting run with the judgements that it has."""
        self.calls.clear()
        return [self._release(run) for run in list(self._known)]

    def _release(self, run: Run) -> Run:
        del self._missing[run]
        return replace(run, judgements=self._known.pop(run))


def judgement_of(reply: Answer, model_version: str | None) -> Judgement:
    if reply.raw_output is None:
        return Judgement(None, error=f"The judge did not answer. {reply.error}")
    return replace(
        read_judgement(reply.raw_output, cut_off=reply.cut_off, refused=reply.refused),
        model_version=model_version,
        input_tokens=reply.usage.input_tokens,
        cached_input_tokens=reply.usage.cached_input_tokens,
        output_tokens=reply.usage.output_tokens,
    )
