"""What a comparison says about checks, where passes and scores do not show it."""

from collections import defaultdict
from collections.abc import Sequence

from evaluation.common.phrases import counted, listing
from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.checks import lost_shares
from evaluation.comparison.gate import COLLAPSED_SHARE, CONVINCING_REPEATS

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


def collapsed_checks(cases: Sequence[CaseComparison], compared: int) -> list[str]:
    """Checks that broke in cases which fail on both sides, and so escape every test of passes."""
    broken, counts = [], []
    for case in cases:
        old, new = case.baseline, case.candidate
        if not (old and new and old.checks and new.checks and new.answers):
            continue
        if case.outcome is Outcome.NOT_COMPARABLE or old.passes or new.passes:
            continue
        counts.append((old.checks, old.answers, new.checks, new.answers))
        if min(old.answers, new.answers) >= CONVINCING_REPEATS and any(
            (c.baseline_holds, c.candidate_holds) == (old.answers, 0) for c in case.worse_checks
        ):
            broken.append(case.name)
    return listing("with a check that always held and now never does", broken) + [
        f"One check ({label}) lost {100 * float(lost) / compared:.3g} points of its pass rate "
        f"over {counted(compared, 'case')}."
        for label, lost in lost_shares(counts).items()
        if lost >= COLLAPSED_SHARE * compared
    ]
