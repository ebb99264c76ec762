"""Scoring an output that a reviewer pasted, before anything is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.conf import settings

from evaluation.checks.judge import Judgement
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.recorder import Judged, Scored
from evaluation.engine.run import Run
from evaluation.scoring import answer as scoring
from registry.models import Answer, EvaluationRun, Result
from registry.services.results import draft_result
from registry.services.runs import execution_slot


@dataclass(frozen=True)
class Paste:
    result: Result
    """The checks' result and its answer, both unsaved."""
    judgements: Mapping[str, Judgement]
    """What the judge decided, by the key of the question."""


@dataclass
class _Memory:
    """A recorder that stores nothing."""

    scored: list[Scored] = field(default_factory=list)

    def record_model_version(self, version: str) -> None: ...

    def record_answers(self, runs: Sequence[Run]) -> None: ...

    def record_judgements(self, judged: Sequence[Judged]) -> None: ...

    def record_results(self, scored: Sequence[Scored]) -> None:
        self.scored += scored

    def is_cancelled(self) -> bool:
        return False


def score_paste(
    *, run: EvaluationRun, raw_output: str, judgements: Mapping[str, Judgement]
) -> Paste:
    """Asks the run's judge, if it has one, whatever `judgements` do not answer already."""
    answer = Answer(raw_output=raw_output)
    pasted = Run(None, run.revision.definition, 0, scoring.Answer(raw_output), None, judgements)
    memory, options = _Memory(), EngineOptions(settings.EVALREG_ENVIRONMENT)
    with execution_slot():
        Engine(run.experiment, memory, options, answered=[pasted]).run()
    ((judged, scored),) = memory.scored
    result = draft_result(run, scored)
    result.answer = answer
    decided = {key: each for key, each in judged.judgements.items() if each.holds is not None}
    return Paste(result, decided)
