"""What a comparison says about checks, where passes and scores do not show it."""

from collections import defaultdict
from collections.abc import Sequence

from evaluation.common.phrases import listing
from evaluation.comparison.cases import CaseComparison

_CHECKS_NAMED = 10


def name_violations(cases: Sequence[CaseComparison]) -> list[str]:
    """A sentence for each critical check that was violated where the baseline never was."""
    names = defaultdict(list)
    for case in cases:
        for label in dict.fromkeys(each.label for each in case.violations):
            names[f"with a new critical failure ({label})"].append(case.name)
    return _commonest(names, "with other new critical failures")


def name_worse_checks(cases: Sequence[CaseComparison]) -> list[str]:
    """The other new critical failures, and the worse checks of cases that did not regress."""
    critical, lesser = defaultdict(list), defaultdict(list)
    for case in cases:
        violated = {each.label for each in case.violations}
        for check in case.worse_checks:
            if check.critical and check.label not in violated:
                critical[f"with a new critical failure ({check.label})"].append(case.name)
            elif not (check.critical or case.regressed):
                lesser[f"with a check that holds less often ({check.label})"].append(case.name)
        named = violated or any(check.critical for check in case.worse_checks)
        if case.new_critical_failure and not named:
            critical["with a new critical failure"].append(case.name)
    return [
        *_commonest(critical, "with other new critical failures"),
        *_commonest(lesser, "with other worse checks"),
    ]


def _commonest(names: dict[str, list[str]], others: str) -> list[str]:
    order = sorted(names, key=lambda what: -len(names[what]))
    rest = {name for what in order[_CHECKS_NAMED:] for name in names[what]}
    named = [listing(what, names[what])[0] for what in order[:_CHECKS_NAMED]]
    return [*named, *listing(others, sorted(rest))]
