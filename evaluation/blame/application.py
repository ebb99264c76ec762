"""The mixtures between what an observed application sent for the baseline and what it sends now."""

from collections.abc import Iterable, Mapping, Sequence

from evaluation.blame.bisection import Mixture
from evaluation.blame.edits import Edit
from evaluation.blame.mixtures import Mixtures, asking_once
from evaluation.blame.pairing import paired, sent_for
from evaluation.blame.request_changes import RequestChanges
from evaluation.blame.rewriting import Rewriter
from evaluation.blame.sources import Sources
from evaluation.cases.case import Case
from evaluation.experiments.experiment import Experiment
from evaluation.reports.answers import answers_if_any
from evaluation.reports.report import Report
from evaluation.scoring.answer import Answer
from evaluation.suites.suite import Suite


class ApplicationMixtures(Mixtures):
    """Today's code always runs. The changes that a mixture lacks are undone in its requests.

    `baseline` and `candidate` have one observed answer for each of the same cases.
    """

    def __init__(
        self,
        suite: Suite,
        baseline: Mapping[str, Answer],
        candidate: Mapping[str, Answer],
        sources: Sources,
    ) -> None:
        self.baseline, self.candidate, self.sources = baseline, candidate, sources
        self._experiment = asking_once(suite.experiment)
        old, new = (
            {name: sent_for(answer) for name, answer in side.items()}
            for side in (baseline, candidate)
        )
        self.changes = RequestChanges([*paired(old, new, sources)], sources)

    def __len__(self) -> int:
        return len(self.changes)

    def edits(self, mixture: Mixture) -> list[Edit]:
        return self.changes.edits(mixture)

    def experiment(self, mixture: Mixture) -> Experiment:
        return self._experiment

    def rewriter(self, case: str, mixture: Mixture) -> Rewriter:
        return Rewriter(case, self.changes.requests, frozenset(range(len(self))) - mixture)

    def most_steps(self, case: Case, experiment: Experiment) -> int:
        sides = self.baseline, self.candidate
        return most_calls(side[case.name] for side in sides if case.name in side)


def most_calls(answers: Iterable[Answer]) -> int:
    return max((len(answer.model_calls) for answer in answers), default=0) or 1


def observed_answers(report: Report, names: Sequence[str], *, best: bool) -> dict[str, Answer]:
    """Each case's best or worst answer among those whose calls were recorded."""
    assert report.path is not None
    runs, answers = answers_if_any(report, report.path), {}
    for name in names:
        scored = [
            (run.result.score, run.answer)
            for run in runs.of_case(name)
            if run.result and run.answer.model_calls and not run.answer.error
        ]
        if scored:
            answers[name] = (max if best else min)(scored, key=lambda each: each[0])[1]
    return answers
