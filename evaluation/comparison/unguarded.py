"""The checks that fail in every case of a baseline, so that no later run can fail them anew."""

import re
from collections import defaultdict

from evaluation.comparison.grades import has_credit
from evaluation.comparison.results import Results

# A check that takes its value from each case has a label of its own there, which begins alike.
_BEGINNING = re.compile(r".*? must (?:not )?\S+")
_NAMED = 5


def name_unguarded(results: Results) -> list[str]:
    """A sentence for each. An answer that could not be read counts as failing every check."""
    everywhere: dict[str, set[str]] | None = None
    graded = set()
    for case in results.checked.cases:
        if case.checks is None:
            return []
        if case.checks.unchecked == case.answers:
            continue
        failing: dict[str, set[str]] = defaultdict(set)
        for check in case.checks.failed:
            if not case.checks.holds(check.key, case.answers):
                beginning = _beginning(check.label)
                failing[beginning].add(check.label)
                if has_credit(case) and any(check.key == grade.key for grade in case.grades or ()):
                    graded.add(beginning)
        if everywhere is not None:
            failing = {b: everywhere[b] & failing[b] for b in everywhere if b in failing}
        if not (everywhere := failing):
            return []
    return [
        _sentence(min(labels, default=f"{beginning} ..."), graded=beginning in graded)
        for beginning, labels in sorted((everywhere or {}).items())[:_NAMED]
    ]


def _sentence(label: str, *, graded: bool) -> str:
    so = "only its grade guards anything" if graded else "it guards nothing"
    return f"A check fails in every case, so {so}: {label}"


def _beginning(label: str) -> str:
    found = _BEGINNING.match(label)
    return found[0] if found else label
