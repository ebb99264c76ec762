"""The runs that wait for the judge, and the judgement that each of its replies makes."""

from collections import deque
from dataclasses import dataclass, replace

from evaluation.checks.judge import Judgement, Question, read_judgement
from evaluation.engine.run import Run
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import read_winner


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


def judgement_of(reply: Answer, model_version: str | None, *, of_pair: bool = False) -> Judgement:
    read = read_winner if of_pair else read_judgement
    if reply.raw_output is None:
        return Judgement(None, error=f"The judge did not answer. {reply.error}")
    step = reply.steps[-1]
    return replace(
        read(reply.raw_output, cut_off=reply.cut_off, refused=reply.refused),
        model_version=model_version,
        input_tokens=reply.usage.input_tokens,
        cached_input_tokens=reply.usage.cached_input_tokens,
        output_tokens=reply.usage.output_tokens,
        cache_write_tokens=reply.usage.cache_write_tokens,
        hour_cache_write_tokens=reply.usage.hour_cache_write_tokens,
        vendor=step.vendor,
        model=step.model if step.vendor else None,
    )
