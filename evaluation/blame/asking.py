"""Asking cases again under mixtures, within a limit on calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Protocol

from evaluation.blame.bisection import BASELINE, Count, Halted, Mixture
from evaluation.blame.losses import Loss
from evaluation.blame.mixtures import Mixtures
from evaluation.blame.rewriting import Allowance, Rewriter
from evaluation.cases.case import Case
from evaluation.checks import Judge
from evaluation.common.phrases import counted
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.run import Judged, NullRecorder, Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import MAX_REPEATS
from evaluation.scoring.pairs import of_pairs
from evaluation.scoring.result import ERROR
from evaluation.suites.suite import Suite

MOST_ERRORS_IN_A_ROW = 12


class Standard(Protocol):
    def holds(self, scored: Scored) -> bool | None:
        """Whether an answer that is no error meets it. None if the answer is no evidence."""


def judge_calls(case: Case, *, lost: bool = False) -> int:
    """The most calls of the judge that one answer can take. A pair is asked in both orders."""
    return sum(isinstance(check, Judge) for check in case.checks) + (2 if lost else 0)


def user_calls(case: Case) -> int:
    """The most calls of the user's model that one answer can take. It may be asked twice a turn."""
    return 2 * (case.user.most_turns + 1) if case.user else 0


@contextmanager
def with_code(suite: Suite, options: EngineOptions) -> Iterator[EngineOptions]:
    """Starts the suite's own code, if it has any. Raises InvalidInput."""
    if suite.code is None:
        yield options
        return
    with suite.code.started(options.environment.shell) as code:
        yield replace(options, code=code)


class Asker(NullRecorder):
    """Asks cases under mixtures. As the engine's recorder it counts calls, and stores nothing."""

    def __init__(
        self,
        mixtures: Mixtures,
        cases: Mapping[str, Case],
        options: EngineOptions,
        max_calls: int,
        losses: Sequence[Loss] = (),
    ) -> None:
        self.mixtures, self.max_calls = mixtures, max_calls
        self.calls = 0
        self.crashes = 0
        """How often an application was sent a mixture as it was meant, and gave no answer."""
        self.ran_out = False
        self.asked: set[str] = set()
        self.errors: dict[str, str] = {}
        """The last error that each case met."""
        self.baseline_models: set[str] = set()
        """The models that the replies name today, under the baseline's own settings."""
        self._cases, self._options = cases, options
        self._losses = {loss.name: loss for loss in losses}
        # With a fixed seed, only a repeat that no run has had gives a fresh answer.
        self._repeats = count(MAX_REPEATS)
        self._scored: list[Scored] = []
        self._answers = self._errors_in_a_row = 0
        self._halt: str | None = None

    def count(self, standard: Standard, name: str, mixture: Mixture, times: int) -> Count:
        held = [standard.holds(each) for each in self.answers(name, mixture, times)]
        return Count(held.count(True), held.count(False))

    def answers(
        self,
        name: str,
        mixture: Mixture,
        times: int,
        rewriter: Callable[[], Rewriter] | None = None,
    ) -> list[Scored]:
        """Leaves out errors. Raises Halted. `rewriter` stands in for the mixture's own."""
        case, experiment = self._cases[name], self.mixtures.experiment(mixture)
        make = rewriter or partial(self.mixtures.rewriter, name, mixture)
        self._scored = []
        while (missing := times - len(self._scored)) > 0:
            if self._halt:
                raise Halted(self._halt)
            self._run(experiment, case, min(missing, self._affordable(experiment, case)), make)
        if mixture == BASELINE and not rewriter:
            steps = (step for run, _ in self._scored if run.answer for step in run.answer.steps)
            self.baseline_models.update(step.model for step in steps if step.model)
        return [each for each in self._scored if not _fault(each)]

    @property
    def calls_an_answer(self) -> float:
        """What an answer has cost so far, on average."""
        return max(self.calls, 1) / max(self._answers, 1)

    def _affordable(self, experiment: Experiment, case: Case) -> int:
        """An answer is begun only if its every step and judgement would fit."""
        each = self.mixtures.most_steps(case, experiment) + self._other_calls(case)
        if (answers := (self.max_calls - self.calls) // each) > 0:
            return answers
        raise self._out_of_calls()

    def _other_calls(self, case: Case) -> int:
        return judge_calls(case, lost=case.name in self._losses) + user_calls(case)

    def _out_of_calls(self) -> Halted:
        self.ran_out = True
        return Halted(f"The limit of {counted(self.max_calls, 'call')} was reached.")

    def _run(
        self, experiment: Experiment, case: Case, times: int, make: Callable[[], Rewriter | None]
    ) -> None:
        """An application may take more steps than it ever did, so each of its calls is counted."""
        allowance = Allowance(self.max_calls - self.calls - times * self._other_calls(case))

        def intercept(_: Run) -> Rewriter | None:
            if rewriter := make():
                rewriter.allowance = allowance
            return rewriter

        self.asked.add(case.name)
        runs = [Run(case.name, case, next(self._repeats)) for _ in range(times)]
        loss = self._losses.get(case.name)
        engine = Engine(
            experiment,
            self,
            replace(self._options, intercept=intercept),
            unanswered=runs,
            more_questions=loss.questions if loss else None,
        )
        engine.run()
        self.calls += allowance.taken
        if allowance.ran_out:
            raise self._out_of_calls()
        self._halt = self._halt or engine.gave_up or ("It was stopped." if engine.stopped else None)

    def record_answers(self, runs: Sequence[Run]) -> None:
        self._answers += len(runs)
        self.calls += sum(_model_calls(run) for run in runs if not rewriter_of(run))
        self.calls += sum(len(run.answer.user_steps) for run in runs if run.answer)
        failed = (rewriter_of(run) for run in runs if run.answer and run.answer.error)
        self.crashes += sum(not rewriter.fault for rewriter in failed if rewriter)

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        self.calls += len(judged)

    def record_results(self, scored: Sequence[Scored]) -> None:
        self._scored += scored
        for each in scored:
            if not (fault := _fault(each)):
                self._errors_in_a_row = 0
                continue
            self.errors[each.run.key] = fault
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
                self._halt = f"Stopped after {MOST_ERRORS_IN_A_ROW} errors in a row. {fault}"


def rewriter_of(run: Run) -> Rewriter | None:
    hook = run.request and run.request.interceptor
    return hook if isinstance(hook, Rewriter) else None


def _fault(scored: Scored) -> str | None:
    """Why an answer is no evidence about the mixture that it was meant to test."""
    run, result = scored
    if result.status == ERROR:
        return " ".join(result.failure_reasons) or "It gave an error."
    if errors := [each.error for each in of_pairs(run.judgements).values() if each.error]:
        return errors[0]
    return rewriter.fault if (rewriter := rewriter_of(run)) else None


def _model_calls(run: Run) -> int:
    return (len(run.answer.steps) or 1) if run.answer else 0  # a call that failed has no step
