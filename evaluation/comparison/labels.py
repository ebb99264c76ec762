"""Precision, recall and F1 for each label, and which labels are taken for which."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

from evaluation.checks.extraction import label_key
from evaluation.comparison.results import CaseResult
from evaluation.comparison.tallies import Labelled

CONFUSIONS_KEPT = 20
_MOST_PAIRS = 9  # with more, an answer does not show which label was taken for which


class LabelRow(NamedTuple):
    """A share of nothing is 0."""

    label: str
    right: int
    expected: int
    given: int

    @property
    def precision(self) -> float:
        return self.right / (self.given or 1)

    @property
    def recall(self) -> float:
        return self.right / (self.expected or 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / (self.expected + self.given or 1)

    def as_fields(self) -> dict[str, Any]:
        shares = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {"label": self.label, **shares, "expected": self.expected, "given": self.given}


class Confusion(NamedTuple):
    expected: str | None
    given: str | None
    runs: int


class LabelFigures(NamedTuple):
    group: str
    rows: list[LabelRow]
    """For the labels that some case expects."""
    overall: LabelRow
    """Over every label, so one that no case expects costs precision."""
    confusions: list[Confusion]

    @property
    def macro_f1(self) -> float:
        return fmean(row.f1 for row in self.rows) if self.rows else 0

    @property
    def worst(self) -> list[LabelRow]:
        return sorted(self.rows, key=lambda row: (row.f1, -row.expected))

    def as_fields(self) -> dict[str, Any]:
        return {
            "group": self.group,
            "precision": self.overall.precision,
            "recall": self.overall.recall,
            "f1": self.overall.f1,
            "macroF1": self.macro_f1,
            "labels": [row.as_fields() for row in self.rows],
            "confusions": [confusion._asdict() for confusion in self.confusions],
        }


def label_figures(cases: Iterable[CaseResult]) -> list[LabelFigures]:
    groups: dict[str, Counter[Labelled]] = defaultdict(Counter)
    for case in cases:
        for labelled, runs in case.tally.labels:
            groups[labelled.group][labelled] += runs
    return [_figures(group, groups[group]) for group in sorted(groups)]


def _figures(group: str, answers: Mapping[Labelled, int]) -> LabelFigures:
    known = {label for labelled in answers for label in labelled.expected}
    spellings = {label_key(label): label for label in sorted(known)}
    right, expected, given = Counter[str](), Counter[str](), Counter[str]()
    confusions = Counter[tuple[str | None, str | None]]()

    def spelt(label: str, wanted: set[str]) -> str:
        """A wrong label counts under the spelling that other cases expect, and stays wrong."""
        other = label if label in known else spellings.get(label_key(label), label)
        return label if other in wanted else other

    for labelled, runs in sorted(answers.items()):
        wanted = set(labelled.expected)
        gave = {spelt(label, wanted) for label in labelled.given}
        for counter, labels in ((right, wanted & gave), (expected, wanted), (given, gave)):
            counter.update(dict.fromkeys(labels, runs))
        missed, extra = _or_none(wanted - gave), _or_none(gave - wanted)
        if wanted != gave and len(missed) * len(extra) <= _MOST_PAIRS:
            confusions.update(dict.fromkeys(product(missed, extra), runs))
    return LabelFigures(
        group,
        [LabelRow(label, right[label], expected[label], given[label]) for label in sorted(known)],
        LabelRow(group, right.total(), expected.total(), given.total()),
        [Confusion(*pair, runs) for pair, runs in confusions.most_common(CONFUSIONS_KEPT)],
    )


def _or_none(labels: set[str]) -> Sequence[str | None]:
    return sorted(labels) if labels else [None]
