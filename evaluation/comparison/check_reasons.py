"""What a comparison says about checks, where passes and scores do not show it."""

from collections import defaultdict
from collections.abc import Sequence

from evaluation.common.phrases import listing
from evaluation.comparison.cases import CaseComparison

_CHECKS_NAMED = 10


def name_worse_checks(cases: Sequence[CaseComparison]) -> list[str]:
    """Every new critical failure, and the checks that got worse in a case that did not regress."""
    names: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for case in cases:
        for check in case.worse_checks:
            if check.critical:
                names[False, f"with a new critical failure ({check.label})"].append(case.name)
            elif not case.regressed:
                names[True, f"with a check that holds less often ({check.label})"].append(case.name)
        if case.new_critical_failure and not any(check.critical for check in case.worse_checks):
            names[False, "with a new critical failure"].append(case.name)
    order = sorted(names, key=lambda key: (key[0], -len(names[key])))
    reasons = [listing(key[1], names[key])[0] for key in order[:_CHECKS_NAMED]]
    for lesser, what in ((False, "other new critical failures"), (True, "other worse checks")):
        rest = {name for key in order[_CHECKS_NAMED:] if key[0] == lesser for name in names[key]}
        reasons += listing(f"with {what}", sorted(rest))
    return reasons
