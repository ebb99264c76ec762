"""Faults in references that show only over a whole set of cases."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evaluation.cases.case import Case
from evaluation.checks.custom import referred
from evaluation.checks.table import value_faults
from evaluation.common.errors import suggest
from evaluation.common.phrases import listing
from evaluation.common.text import clip
from evaluation.common.values import MISSING

_FAULTS_SHOWN = 10


def shared_check_faults(checks: Sequence[Mapping[str, Any]], cases: Iterable[Case]) -> list[str]:
    """Holds the checks that a suite adds to every case against each case's reference."""
    readers = [(n, c) for n, c in enumerate(checks, 1) if "valueFrom" in c or c.get("show")]
    if not readers:
        return []
    names = defaultdict(list)
    for case in cases:
        for number, spec in readers:
            for fault in value_faults(spec, case.as_fields()):
                names[f"Check {number}: {fault}"].append(case.name)
    faults = [f"{fault} That is so in {listing('', names[fault])[0]}" for fault in names]
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"... and {len(faults) - _FAULTS_SHOWN} more."]
    return faults


def absent_references(cases: Iterable[Case]) -> list[str]:
    """A `set` reads a missing reference as an empty list, which must not hide a misspelt one."""
    found: dict[str, bool] = {}
    known: set[str] = set()
    for case in cases:
        for path in (spec["valueFrom"] for spec in case.custom_checks or () if "valueFrom" in spec):
            if not found.get(path):
                found[path] = referred(path, case.reference) is not MISSING
                known.update(f"reference.{key}" for key in case.reference or ())
    return [f"No case has {clip(p)}.{suggest(p, known)}" for p, there in found.items() if not there]
