"""The experiments that lie between a baseline and a candidate."""

from collections.abc import Sequence
from functools import cache

from evaluation.blame.bisection import Mixture
from evaluation.blame.changes import Changes
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.validation import require_fields
from evaluation.reports.report import Report
from evaluation.suites.suite import Suite


class Mixtures:
    """Raises InvalidInput for a report whose settings a suite could not have.

    So a report can name an endpoint, and never an address. The judge is always the suite's.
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
        """One that hides a part of the input which both sides show would fail for that alone."""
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
