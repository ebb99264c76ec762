"""A pairwise finding's rows in a summary, and those of a case that lost."""

from collections.abc import Iterator

from evaluation.common.text import clip
from evaluation.comparison.cases import CaseComparison
from evaluation.rendering.evidence import QUOTE_LENGTH
from evaluation.rendering.findings import Findings
from evaluation.scoring.pairs import shown


def pairwise_rows(findings: Findings) -> Iterator[tuple[str, str]]:
    if found := findings.ruling.comparison and findings.ruling.comparison.pairwise:
        yield "pairwise", str(found)
        if found.has_tested_judge:
            yield "controls", f"the judge passed {found.controls_passed} of {found.controls}"


def loss_rows(findings: Findings, case: CaseComparison) -> Iterator[tuple[str, str]]:
    """The letters are those that the judge's reason uses."""
    assert case.pairwise is not None
    yield "reason", case.pairwise.reason or "The judge gave none."
    sides = ("baseline", "A", findings.baseline_runs), ("candidate", "B", findings.runs)
    for side, letter, runs in sides:
        for run in runs.of_case(case.name):
            if (run.repeat or 0) == case.pairwise.repeat:
                text = " ".join(shown(run.answer).split()) or "(nothing)"
                yield side, f"{letter}: {clip(text, QUOTE_LENGTH)}"
