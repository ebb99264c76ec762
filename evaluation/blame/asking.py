"""Asking the regressed cases again, under experiments that lie between baseline and candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import count

from evaluation.blame.changes import Changes
from evaluation.blame.search import BASELINE, Count, Halted, Mixture
from evaluation.cases.case import Case
from evaluation.checks import Judge
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import counted
from evaluation.comparison.cases import CaseComparison
from evaluation.comparison.checks import Violation, WorseCheck, counts_of_failure, violations_in
from evaluation.comparison.compare import Comparison
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.run import Judged, Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import MAX_REPEATS, require_fields
from evaluation.reports.report import Report
from evaluation.scoring.answer import Answer
from evaluation.scoring.result import ERROR, Result
from evaluation.suites.suite import Suite

MOST_ERRORS_IN_A_ROW = 12


@dataclass(frozen=True)
class Suspect:
    name: str
    checks: tuple[WorseCheck, ...]
    """The checks that fell the furthest. If the reports name none, the whole case must pass."""
    approved: Count
    """How those checks did in the baseline's report."""
    fall: Fraction
    violations: tuple[Violation, ...] = ()
    """What it must not violate, when no count of a check shows the change."""

    @classmethod
    def of(cls, case: CaseComparison) -> "Suspect":
        old, new = case.baseline, case.candidate
        assert old is not None
        assert new is not None
        if case.violations and not any(check.critical for check in case.worse_checks):
            return cls(case.name, (), Count(old.answers, 0), Fraction(1), case.violations)

        def fall(before: int, after: int) -> Fraction:
            return Fraction(before, old.answers) - Fraction(after, new.answers)

        # A check that merely wavered would drown the one that broke.
        falls = {c: fall(c.baseline_holds, c.candidate_holds) for c in case.worse_checks}
        furthest = max(falls.values(), default=fall(old.passes, new.passes))
        checks = tuple(check for check in falls if falls[check] == furthest)
        held = min((check.baseline_holds for check in checks), default=old.passes)
        return cls(case.name, checks, Count(held, old.answers - held), furthest)

    def holds(self, result: Result) -> bool:
        """Whether a result, which must not be an error, is free of what got worse."""
        if self.violations:
            keys = {each.key for each in self.violations}
            return keys.isdisjoint(each.key for each in violations_in(result.check_results))
        if result.passed or not self.checks:
            return result.passed
        counts = counts_of_failure(result.check_results)
        return all(counts.holds(check.key, 1) for check in self.checks)


def suspects_of(comparison: Comparison) -> list[Suspect]:
    """The clearest come first, since they are the cheapest and the others can share their cause."""
    cases = comparison.failing or [case for case in comparison.cases if case.answered_worse]
    return sorted(map(Suspect.of, cases), key=lambda s: (-s.fall, s.name))


class Mixtures:
    """The experiments between a baseline and a candidate, all with the suite's judge.

    Raises InvalidInput for settings that a suite could not have, so that a report can name an
    endpoint and never an address.
    """

    def __init__(
        self, suite: Suite, baseline: Report, candidate: Report, cases: Sequence[Case]
    ) -> None:
        self._cases = cases
        today = self._today = suite.experiment.replace(thresholds=None)
        self.baseline, self.candidate = (
            today.asking_as(report.experiment).replace(repeats=1, stopping_rule=None)
            for report in (baseline, candidate)
        )
        self.baseline.check()
        self.candidate.check()
        self.changes = Changes(self.baseline, self.candidate)
        self._placeholders = _placeholders(self.baseline) & _placeholders(self.candidate)
        self.valid = cache(self._valid)

    def experiment(self, mixture: Mixture) -> Experiment:
        fields = self.changes.fields(mixture)
        fields["runConfig"]["timeoutSeconds"] = (self._today.run_config or {}).get("timeoutSeconds")
        return self._today.asking_as(Experiment.from_fields(fields | {"version": "blame"}))

    def _valid(self, mixture: Mixture) -> bool:
        """A mixture that hides input which both sides show would fail for that alone."""
        inputs = ((case.name, case.input_payload) for case in self._cases)
        try:
            mixed = self.experiment(mixture)
            require_fields(mixed.prompt, mixed.provider, inputs, field="cases")
        except InvalidInput:
            return False
        return self._placeholders <= _placeholders(mixed)


def _placeholders(experiment: Experiment) -> set[str]:
    """No placeholder can name the empty key, so this input lacks them all."""
    return set(experiment.prompt.missing_fields({"": None}))


def judge_calls(case: Case) -> int:
    """The most calls of the judge that one answer can take."""
    return sum(isinstance(check, Judge) for check in case.checks)


class Asker:
    """Asks cases under mixtures. As the engine's recorder it counts calls, and stores nothing."""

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
        """The last error that each case met."""
        self.baseline_models: set[str] = set()
        """The models that the replies name today, under the baseline's own settings."""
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
        if mixture == BASELINE:
            steps = (step for run, _ in self._scored if run.answer for step in run.answer.steps)
            self.baseline_models.update(step.model for step in steps if step.model)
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
