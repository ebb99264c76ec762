"""Adds the pairwise finding to what the checks and the thresholds found."""

from dataclasses import replace

from evaluation.common.phrases import counted, listing
from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import UNCHANGED, Comparison
from evaluation.comparison.differences import version_differences
from evaluation.comparison.gate import NONE_WORSE, WORST_FIRST, Verdict
from evaluation.comparison.pairwise import LOSS, Doubt, find
from evaluation.comparison.results import Results, run_fault
from evaluation.comparison.ruling import Action, NextStep

_LOST = "It lost to the baseline's answer."
_STEPS = {
    Doubt.UNJUDGED: "To ask the judge for what is missing, keeping the answers",
    Doubt.JUDGE: "Try another judge or criterion, and then, keeping the answers",
}


def with_pairwise(comparison: Comparison, *, allow_new_cases: bool) -> Comparison:
    """Sides that cannot be compared get no finding, and they cannot hold as it is."""
    baseline, candidate = comparison.baseline, comparison.candidate
    if not (candidate.pairwise and baseline.finished and candidate.finished):
        return comparison
    differences = version_differences(baseline, candidate)
    if differences and not (allow_new_cases and differences.only_added):
        return comparison
    found = find(candidate.pairwise, baseline, candidate, comparison.statistics.alpha)

    def judged(case: CaseComparison) -> CaseComparison:
        case = replace(case, pairwise=found.cases.get(case.name))
        if not (case.pairwise and case.lost) or case.outcome is Outcome.NOT_COMPARABLE:
            return case
        said = [case.pairwise.reason] if case.pairwise.reason else []
        return replace(case, outcome=Outcome.REGRESSED, reasons=[_LOST, *said, *case.reasons])

    def merged(reasons: list[str]) -> list[str]:
        """The checks' word that nothing got worse would be read as the judge's too."""
        kept = [each for each in reasons if each not in (NONE_WORSE, UNCHANGED)]
        return [*found.reasons, *(reasons if found.all_identical else kept)]

    cases = comparison.cases
    for at, case in enumerate(cases):  # in place, since a large suite has no room for two lists
        cases[at] = judged(case)
    regressed = found.verdict is Verdict.REGRESSED
    failing = {case.name: case for case in cases if case.lost} if regressed else {}
    failing |= {c.name: judged(c) for c in comparison.failing if c.name not in failing}
    record = f"Against the baseline's answers: {found}."
    return replace(
        comparison,
        pairwise=found,
        verdict=min(comparison.verdict, found.verdict, key=WORST_FIRST.index),
        outcome=Outcome.REGRESSED if regressed else comparison.outcome,
        failing=list(failing.values()),
        reasons=[record, *merged(comparison.reasons)],
        verdict_reasons=[record, *merged(comparison.verdict_reasons)],
        further_reasons=merged(list(comparison.further_reasons)),
        held_in_part=comparison.held_in_part and found.verdict is Verdict.HOLDS,
    )


def pairwise_headline(comparison: Comparison) -> str | None:
    """Completes the verdict's label, where the pairwise finding is what there is to say."""
    found = comparison.pairwise
    if found is None or found.all_identical or comparison.verdict is Verdict.REGRESSED:
        return None
    if comparison.verdict is Verdict.HOLDS:
        return found.ruled_out
    return None if run_fault(comparison.candidate) else found.doubt


def pairwise_steps(comparison: Comparison) -> list[NextStep] | None:
    """Gives None unless the pairwise finding is why there is no verdict."""
    doubt = comparison.pairwise and comparison.pairwise.doubt
    if not doubt or comparison.verdict is not Verdict.NO_VERDICT:
        return None
    return [NextStep(Action.JUDGE, _STEPS[doubt])] if doubt in _STEPS else []


def name_losses(comparison: Comparison) -> list[str]:
    """What an approval must say of the judge's view of the answers that it is about to bless."""
    if not (found := comparison.pairwise) or found.all_identical:
        return []
    return [*listing("lost to the old baseline's answer", found.named(LOSS)), *found.reasons]


def name_unchecked(results: Results) -> list[str]:
    if not (unchecked := len(results.cases) - len(results.checked.cases)):
        return []
    return [
        f"There is no check in {counted(unchecked, 'case')}. Once there is a baseline, the judge "
        "compares each answer with it."
    ]
