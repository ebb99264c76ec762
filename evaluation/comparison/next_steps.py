"""What to do about a verdict on two sides. `decide` attaches these steps to its ruling."""

from evaluation.comparison.cases import Outcome
from evaluation.comparison.compare import Comparison, improved_cases
from evaluation.comparison.differences import Differences, is_older, version_differences
from evaluation.comparison.gate import Verdict
from evaluation.comparison.results import Results, gap_in
from evaluation.comparison.ruling import Action, NextStep, Policy, Ran, Ruling
from evaluation.comparison.with_pairwise import pairwise_steps
from evaluation.experiments.settings import AUTO_REPEATS, MAX_REPEATS

FINISH = NextStep(Action.FINISH, "To finish the run, keeping its answers")
AFRESH = NextStep(Action.RUN_AFRESH, "To ask afresh")
FIX = NextStep(Action.RUN_AGAIN, "Fix the cause and run again")
EVERY_CASE = NextStep(Action.RUN_EVERY_CASE, "To run every case")
_BE_STRICT = NextStep(Action.BE_STRICT, "To hold these answers to the strict gate")
_REFRESH = NextStep(
    Action.REFRESH, "To bring the baseline up to today's cases, under its own prompt"
)


def _lacks_calls(comparison: Comparison) -> bool:
    return comparison.candidate.hides_calls or any(case.lost_calls for case in comparison.cases)


def for_differences(differences: Differences, policy: Policy) -> list[NextStep]:
    """There are none if the two sides can be compared as they are."""
    if not differences.only_added:
        return [_REFRESH] if differences else []
    only_old = "Or, to gate the old cases and list the new ones as ungated"
    return [] if policy.allow_new_cases else [_REFRESH, NextStep(Action.ALLOW_NEW_CASES, only_old)]


def for_stored(comparison: Comparison, policy: Policy) -> list[NextStep]:
    candidate = comparison.candidate
    differences = version_differences(comparison.baseline, candidate)
    if gap_in(candidate):
        return [FINISH]
    if _lacks_calls(comparison):
        return []
    if differences.ruleset_differs and is_older(candidate.ruleset_version):
        purpose = "To score the candidate's stored answers under today's checks"
        return [NextStep(Action.RESCORE, purpose)]
    if steps := for_differences(differences, policy):
        return steps
    if (of_judge := pairwise_steps(comparison)) is not None:
        return of_judge
    helps = all(threshold.approval_helps for threshold in comparison.thresholds)
    if not helps or candidate.partial_of or candidate.stopping_rule:
        return []
    if comparison.verdict is Verdict.REGRESSED or not all(t.met for t in comparison.thresholds):
        return [NextStep(Action.APPROVE, "If this change is intended, approve it")]
    return [] if candidate.checks_nothing or candidate.unseen else [_BE_STRICT]


def after_run(ruling: Ruling, ran: Ran) -> list[NextStep]:
    comparison, candidate = ruling.compared, ruling.compared.candidate
    if version_differences(comparison.baseline, candidate).judge_differs:
        return [_REFRESH]
    if candidate.checks_nothing:
        return []
    if (of_judge := pairwise_steps(comparison)) is not None:
        return of_judge
    unmet = {threshold.met for threshold in ruling.thresholds} - {True}
    if candidate.replayed and unmet == {None} and ruling.verdict is Verdict.NO_VERDICT:
        return [NextStep(Action.RUN_AFRESH, "To measure every figure, run without replay")]
    if _lacks_calls(comparison) or not all(each.approval_helps for each in ruling.thresholds):
        return [FIX]
    if ruling.verdict is Verdict.REGRESSED:
        can_blame = ran.can_blame and not ruling.only_missed
        blame = [NextStep(Action.BLAME, "To find the change to blame")] if can_blame else []
        intended = "Or, if the change is intended, make it the baseline"
        return [*blame, FIX, *approval(intended, candidate)]
    if unmet:
        return approval("To give the baseline the figures that it lacks", candidate)
    if comparison.held_in_part:
        return [EVERY_CASE]
    if ruling.verdict is Verdict.NO_VERDICT:
        return _in_doubt(comparison)
    if any(case.outcome is Outcome.NOT_COMPARABLE for case in comparison.cases):
        return approval("To gate the new cases from now on", candidate)
    better = comparison.outcome is Outcome.IMPROVED and improved_cases(comparison.cases, candidate)
    if better and not any(case.new_critical_failure for case in comparison.cases):
        return approval("To protect the improvement, make it the baseline", candidate)
    return []


def _in_doubt(comparison: Comparison) -> list[NextStep]:
    if course := comparison.course:
        more = {"maxCalls": 2 * (course.rule.max_calls or 0) + course.cases}
        step = NextStep(Action.ALLOW_MORE_CALLS, "To allow more calls, keeping these answers", more)
        return [step] if course.capped else []
    # Approving today's prompt would make the very behaviour in doubt the baseline.
    larger = "Or top the baseline up under its own prompt, and then raise `repeats` to match"
    repeats = min(max(2 * comparison.baseline.repeats, AUTO_REPEATS), MAX_REPEATS)
    return [_BE_STRICT, NextStep(Action.ENLARGE_BASELINE, larger, {"repeats": repeats})]


def approval(purpose: str, candidate: Results) -> list[NextStep]:
    if candidate.partial_of or candidate.checks_nothing:
        return []
    return [NextStep(Action.TOP_UP if candidate.stopping_rule else Action.APPROVE, purpose)]
