"""Asking a case with a mixture, through the engine and within a number of calls."""

from collections.abc import Mapping, Sequence
from itertools import count

from evaluation.blame.bisection import Mixture
from evaluation.blame.mixtures import Mixtures
from evaluation.blame.odds import Count
from evaluation.blame.search import Halted
from evaluation.blame.suspects import Suspect
from evaluation.cases.case import Case
from evaluation.checks import Judge
from evaluation.common.phrases import counted
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.recorder import Judged, Scored
from evaluation.engine.run import Run
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.validation import MAX_REPEATS
from evaluation.scoring.answer import Answer
from evaluation.scoring.result import ERROR

MOST_ERRORS_IN_A_ROW = 12


def judge_calls(case: Case) -> int:
    """The most that one answer can take."""
    return sum(isinstance(check, Judge) for check in case.checks)


class Asker:
    """Also the engine's recorder. It counts, and stores nothing."""

    def __init__(
        self,
        mixtures: Mixtures,
        cases: Mapping[str, tuple[Case, Suspect]],
        options: EngineOptions,
        max_calls: int,
    ) -> None:
        self.calls = 0
        self.ran_out = False
        self.errors: dict[str, str] = {}
        """The last that each case met."""
        self._mixtures, self._cases, self._options = mixtures, cases, options
        self._max_calls = max_calls
        # With a fixed seed, only a repeat that no run has had gives a fresh answer.
        self._repeats = count(MAX_REPEATS)
        self._scored: list[Scored] = []
        self._errors_in_a_row = 0
        self._halt: str | None = None

    def ask(self, name: str, mixture: Mixture, times: int) -> Count:
        (case, suspect), experiment = self._cases[name], self._mixtures.experiment(mixture)
        self._scored = []
        while (missing := times - len(self._scored)) > 0:
            if self._halt:
                raise Halted(self._halt)
            self._run(experiment, case, min(missing, self._affordable(experiment, case)))
        held = [suspect.holds(result) for _, result in self._scored if result.status != ERROR]
        return Count(sum(held), len(held) - sum(held))

    def _affordable(self, experiment: Experiment, case: Case) -> int:
        """An answer is begun only if its every step and judgement would fit."""
        steps = experiment.prompt.most_steps if experiment.prompt.tools else 1
        if answers := (self._max_calls - self.calls) // (steps + judge_calls(case)):
            return answers
        self.ran_out = True
        raise Halted(f"The limit of {counted(self._max_calls, 'call')} was reached.")

    def _run(self, experiment: Experiment, case: Case, times: int) -> None:
        runs = [Run(case.name, case, next(self._repeats)) for _ in range(times)]
        engine = Engine(experiment, self, self._options, unanswered=runs)
        engine.run()
        self._halt = self._halt or engine.gave_up or ("It was stopped." if engine.stopped else None)

    def record_answers(self, runs: Sequence[Run]) -> None:
        self.calls += sum(_model_calls(run.answer) for run in runs if run.answer)

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        self.calls += len(judged)

    def record_results(self, scored: Sequence[Scored]) -> None:
        self._scored += scored
        for run, result in scored:
            if result.status != ERROR:
                self._errors_in_a_row = 0
                continue
            error = self.errors[run.key] = " ".join(result.failure_reasons)
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
                self._halt = f"Stopped after {MOST_ERRORS_IN_A_ROW} errors in a row. {error}"

    def record_model_version(self, version: str) -> None:
        pass

    def is_cancelled(self) -> bool:
        return False


def _model_calls(answer: Answer) -> int:
    return len(answer.steps) or 1  # a call that failed has no step
