"""What the search needs of the thing that it asks, and how a model's prompt gives that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache

from evaluation.blame.bisection import Mixture
from evaluation.blame.changes import Changes
from evaluation.blame.edits import Edit
from evaluation.blame.places import placed, suite_sources
from evaluation.blame.rewriting import Rewriter
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import require_fields
from evaluation.reports.report import Report, overrides_of
from evaluation.suites.suite import Suite


class Mixtures(ABC):
    """A starting point, and changes to it that are numbered from 0."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def edits(self, mixture: Mixture) -> list[Edit]:
        """Lists a mixture's edits, each with its places."""

    @abstractmethod
    def experiment(self, mixture: Mixture) -> Experiment: ...

    def valid(self, mixture: Mixture) -> bool:
        """Whether the mixture can be sent at all."""
        return True

    def rewriter(self, case: str, mixture: Mixture) -> Rewriter | None:
        """Makes the mixture in one answer's requests, where the experiment cannot."""
        return None

    def most_steps(self, case: Case, experiment: Experiment) -> int:
        """How many calls to the model to allow for one answer."""
        steps = experiment.prompt.most_steps if experiment.prompt.for_case(case).tools else 1
        return steps * (case.user.most_turns if case.user else 1)


def asking_once(experiment: Experiment) -> Experiment:
    return experiment.replace(repeats=1, stopping_rule=None, thresholds=None)


class PromptMixtures(Mixtures):
    """The experiments between a baseline and a candidate, all with the suite's judge.

    Raises InvalidInput for settings that a suite could not have, so that a report can name an
    endpoint and never an address.
    """

    def __init__(
        self, suite: Suite, baseline: Report, candidate: Report, cases: Sequence[Case]
    ) -> None:
        self._cases = cases
        today = self._today = asking_once(suite.experiment)
        self.baseline, self.candidate = (
            asking_once(today.asking_as(report.experiment)) for report in (baseline, candidate)
        )
        self.baseline.check()
        self.candidate.check()
        self._changes = Changes(self.baseline, self.candidate)
        self._sources = suite_sources(suite, overrides_of(candidate))
        self._placeholders = _placeholders(self.baseline) & _placeholders(self.candidate)
        self._is_valid = cache(self._valid)

    def __len__(self) -> int:
        return len(self._changes)

    def edits(self, mixture: Mixture) -> list[Edit]:
        return [placed(edit, self._sources(edit.field)) for edit in self._changes.edits(mixture)]

    def experiment(self, mixture: Mixture) -> Experiment:
        fields = self._changes.fields(mixture)
        fields["runConfig"]["timeoutSeconds"] = (self._today.run_config or {}).get("timeoutSeconds")
        return self._today.asking_as(Experiment.from_fields(fields | {"version": "blame"}))

    def valid(self, mixture: Mixture) -> bool:
        return self._is_valid(mixture)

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
