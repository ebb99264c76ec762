"""The one place that gives a verdict, with its headline, its reasons and the next steps.

The gate compares the cases. What the thresholds and the occasion add is applied here, so that the
command, `evaluation.run`, the API and the admin cannot disagree.
"""

from collections.abc import Sequence
from dataclasses import replace

from evaluation.common.phrases import counted, listing
from evaluation.comparison import next_steps
from evaluation.comparison.cases import name_violations
from evaluation.comparison.compare import Comparison, compare_results, improved_cases
from evaluation.comparison.differences import partial_reasons, replay_reasons, version_differences
from evaluation.comparison.gate import WORST_FIRST, Gate, Verdict
from evaluation.comparison.grades import has_credit
from evaluation.comparison.metrics import (
    HeldThreshold,
    awaiting_baseline,
    held_to_thresholds,
    threshold_reasons,
    threshold_verdict,
)
from evaluation.comparison.results import (
    NOTHING_CHECKED,
    REPORT_CALLS,
    Results,
    baseline_fault,
    gap_in,
    run_fault,
)
from evaluation.comparison.ruling import (
    Action,
    DryRun,
    Kept,
    NextStep,
    Planned,
    Policy,
    Ran,
    Refreshed,
    Rescored,
    Ruling,
    Stopped,
    Stored,
    Unclaimed,
)
from evaluation.comparison.sequential.course import too_few_runs
from evaluation.comparison.spending import estimate
from evaluation.comparison.succession import BROKE, name_found_worse
from evaluation.comparison.with_pairwise import name_unchecked, pairwise_headline, with_pairwise

ALL_ZERO_WARNING = "Every case scores 0 in the baseline, so no answer can ever be worse."

_ONLY_A_PART = "NO VERDICT: a baseline is required, and a partial run cannot pass."
_MAKE_BASELINE = "To make this report the baseline"
_FIX_THEN = "Fix the cause, then"


def decide(baseline: Results | None, candidate: Results, policy: Policy) -> Ruling:
    """Gives the verdict on a candidate. Raises InvalidInput for a bad gate or alpha.

    A report file, a stored batch, an approval and a pushed snapshot all come as `Results`.
    """
    match policy.occasion:
        case Stored() if baseline:
            ruling = _compared(baseline, candidate, policy)
            steps = next_steps.for_stored(ruling.compared, policy) if ruling.exit_code else ()
            return replace(ruling, steps=steps)
        case Stored():
            return _after_run(None, candidate, policy, Ran())
        case Planned() as planned:
            return _before_run(baseline, candidate, policy, planned)
        case DryRun() as dry_run:
            return _dry_run(baseline, candidate, policy, dry_run)
        case Ran() as ran:
            return _after_run(baseline, candidate, policy, ran)
        case Refreshed() as refreshed:
            return _after_refresh(candidate, policy, refreshed)
        case Rescored() as rescored:
            return _after_rescoring(candidate, rescored)
        case Stopped():
            return _refusal("the command was stopped before this suite.")
        case Unclaimed():
            advice = "Bring its suite back. If that was removed or renamed on purpose, remove this"
            return _refusal("no suite claims this baseline.", [f"{advice} too."])


def severity(ruling: Ruling) -> int:
    """Sorts the worst first. A suite that gated nothing comes before one that holds."""
    return WORST_FIRST.index(ruling.verdict)


def overall(rulings: Sequence[Ruling]) -> Ruling:
    """The verdict on several suites, which holds only if every one was gated and held."""
    worst = min(rulings, key=severity)
    alike = sum(each.label == worst.label for each in rulings)
    return Ruling(worst.verdict, f"{worst.label}: {alike} of {counted(len(rulings), 'suite')}.")


def as_comparison(ruling: Ruling, candidate: Results) -> Comparison:
    """The ruling in the public API's type, where gating nothing is no verdict."""
    verdict = ruling.verdict or Verdict.NO_VERDICT
    if ruling.comparison:
        return replace(ruling.comparison, verdict=verdict)
    comparison = compare_results(replace(candidate, cases=[]), candidate)
    reasons, thresholds = [ruling.headline, *ruling.reasons], held_to_thresholds(candidate)
    return replace(comparison, verdict=verdict, verdict_reasons=reasons, thresholds=thresholds)


def scores_zero_everywhere(baseline: Results) -> bool:
    """Whether no case has a score, a grade, or a check that holds beside a critical failure."""
    return not any(
        case.score
        or has_credit(case)
        or (case.checks and case.checks.checks > len(case.checks.failed))
        for case in baseline.cases
    )


def _compared(baseline: Results, candidate: Results, policy: Policy) -> Ruling:
    allow = policy.allow_new_cases
    comparison = compare_results(
        baseline, candidate, allow_new_cases=allow, gate=policy.gate, alpha=policy.alpha
    )
    comparison = with_pairwise(comparison, allow_new_cases=allow)
    reasons = [
        *name_violations(comparison.failing),
        *policy.stop_reasons,
        *comparison.further_reasons,
        *listing("added and not gated", comparison.added if allow else ()),
        *listing("improved", improved_cases(comparison.cases, candidate)),
    ]
    if scores_zero_everywhere(comparison.baseline):
        reasons.append(ALL_ZERO_WARNING)
    headline, reasons = _headline(comparison), list(dict.fromkeys(reasons))
    return Ruling(comparison.verdict, headline, reasons, (), comparison, comparison.thresholds)


def _headline(comparison: Comparison) -> str:
    gated = counted(len(comparison.baseline.cases), "case")
    if comparison.failing:
        return f"REGRESSED: {len(comparison.failing):,} of {gated} got worse."
    if comparison.verdict is Verdict.REGRESSED:
        return _missed(comparison.thresholds)
    if comparison.pairwise and (said := pairwise_headline(comparison)):
        return f"{'HOLDS' if comparison.verdict is Verdict.HOLDS else 'NO VERDICT'}: {said}."
    if comparison.held_in_part:
        return f"NO VERDICT: the run is partial. {_none_worse(comparison).capitalize()}."
    if comparison.verdict is Verdict.NO_VERDICT:
        fault = run_fault(comparison.candidate)
        return f"NO VERDICT: the run {fault}." if fault else "NO VERDICT: the gate cannot tell."
    if comparison.gate is Gate.STRICT:
        return f"HOLDS: {_none_worse(comparison)}."
    return f"HOLDS: nothing in {gated} got worse beyond chance."


def _none_worse(comparison: Comparison) -> str:
    if comparison.pairwise and not comparison.pairwise.all_identical:
        return comparison.pairwise.ruled_out
    cases = len(comparison.baseline.cases)
    return "the one case did not get worse" if cases == 1 else f"none of {cases} cases got worse"


def _missed(thresholds: Sequence[HeldThreshold]) -> str:
    missed = sum(threshold.met is False for threshold in thresholds)
    return f"MISSED: {missed} of {counted(len(thresholds), 'threshold')}."


def _refusal(cause: str, reasons: Sequence[str] = (), steps: Sequence[NextStep] = ()) -> Ruling:
    return Ruling(Verdict.NO_VERDICT, f"NO VERDICT: {cause}", reasons, steps, ran=False)


def _lacks_baseline(policy: Policy) -> Ruling:
    missing = [f"{policy.baseline_sought or 'The baseline'} does not exist."]
    return _refusal("a baseline is required, and there is none.", missing)


def _before_run(
    baseline: Results | None, candidate: Results, policy: Policy, planned: Planned
) -> Ruling:
    """Refuses whatever could only end in no verdict, before any call is paid for."""
    if baseline and (refusal := _unfit_to_compare(baseline, candidate, policy, planned)):
        return refusal
    if planned.not_resumed:
        source, reason = planned.not_resumed
        return _refusal(f"{source} cannot be resumed.", [reason], [next_steps.AFRESH])
    return Ruling(None, "READY: the suite can run.", ran=False)


def _unfit_to_compare(
    baseline: Results, candidate: Results, policy: Policy, planned: Planned
) -> Ruling | None:
    uncalled = "No model was called."
    differences = version_differences(baseline, candidate)
    if steps := next_steps.for_differences(differences, policy):
        reasons = [*differences.reasons, *baseline.notes]
        refusal = _refusal(f"the suite no longer matches its baseline. {uncalled}", reasons, steps)
        return replace(refusal, comparison=_compared(baseline, candidate, policy).comparison)
    if candidate.checks_nothing:
        return _refusal(f"the suite checks nothing. {uncalled}", [NOTHING_CHECKED])
    if planned.lacks_rivals:
        reasons = ["The judge compares each answer with the baseline's. Approve them too."]
        ask = NextStep(Action.REFRESH, "To ask for them again, under the baseline's prompt")
        return _refusal(f"the baseline has no answers. {uncalled}", reasons, [ask])
    if planned.asks_again and (fault := too_few_runs(baseline)):
        top_up = NextStep(Action.REFRESH, "To top it up, under its own prompt")
        return _refusal(f"the baseline has too few runs. {uncalled}", [f"It {fault}."], [top_up])
    return None


def _dry_run(baseline: Results | None, candidate: Results, policy: Policy, dry: DryRun) -> Ruling:
    if baseline is None and policy.baseline_required:
        return _lacks_baseline(policy)
    reasons = [
        "It matches its baseline." if baseline else "It would not be compared.",
        *(baseline.notes if baseline else ()),
        *partial_reasons(candidate),
        *(estimate(baseline, candidate, dry.calls) if baseline else ()),
        *(f"Calls would fail here. {fault}" for fault in dry.setup_faults),
    ]
    steps = [NextStep(Action.RUN, "To run it")]
    if candidate.partial_of and policy.baseline_required:
        return Ruling(Verdict.NO_VERDICT, _ONLY_A_PART, reasons, steps, ran=False)
    if dry.unknown_figures:
        headline = "NO VERDICT: no run of this suite can meet its thresholds."
        return Ruling(Verdict.NO_VERDICT, headline, dry.unknown_figures, ran=False)
    size = f"{counted(len(candidate.cases), 'case')}, {counted(dry.calls, 'model call')}"
    if candidate.stopping_rule or (dry.calls and candidate.billing.user.model):
        size += " or more"
    return Ruling(None, f"DRY RUN: the suite is sound ({size}).", reasons, steps, ran=False)


def _after_run(baseline: Results | None, candidate: Results, policy: Policy, ran: Ran) -> Ruling:
    fault = run_fault(candidate)
    if baseline:
        ruling = _compared(baseline, candidate, policy)
        if ruling.compared.held_in_part and not policy.baseline_required:
            headline = f"PARTIAL: {_none_worse(ruling.compared)}."
            ruling = replace(ruling, verdict=None, headline=headline)
        ruling = replace(ruling, steps=next_steps.after_run(ruling, ran))
    elif fault:
        reasons = [*policy.stop_reasons, *_about_calls(candidate)]
        ruling = Ruling(Verdict.NO_VERDICT, f"NO VERDICT: the run {fault}.", reasons)
        ruling = replace(ruling, thresholds=held_to_thresholds(candidate))
    else:
        ruling = _with_thresholds(_not_compared(candidate, policy), candidate)
    if not baseline:
        reasons = [*name_found_worse(candidate), *ruling.reasons, *replay_reasons(candidate)]
        reasons += name_unchecked(candidate)
        ruling = replace(ruling, reasons=reasons)
    ruling = replace(ruling, reasons=[*ruling.reasons, *ran.replay_notes])
    if fault:
        ruling = replace(ruling, steps=[next_steps.FINISH if gap_in(candidate) else next_steps.FIX])
    return _with_kept_answers(ruling, ran.kept, policy) if ran.kept else ruling


def _not_compared(candidate: Results, policy: Policy) -> Ruling:
    what = "this run was exploratory, and gated nothing."
    if held_to_thresholds(candidate):
        what = "this run met its thresholds, and nothing else was gated."
    if candidate.partial_of:
        reasons = partial_reasons(candidate)
        if policy.baseline_sought:
            reasons.append("No baseline has these cases.")
        if policy.baseline_required:
            return Ruling(Verdict.NO_VERDICT, _ONLY_A_PART, reasons, [next_steps.EVERY_CASE])
        return Ruling(None, f"PARTIAL: {what}", reasons, [next_steps.EVERY_CASE])
    steps, lacking = next_steps.approval(_MAKE_BASELINE, candidate), _lacks_baseline(policy)
    if policy.baseline_required:
        return replace(lacking, steps=steps, ran=True)
    if policy.baseline_sought:
        return Ruling(None, f"NO BASELINE: {what}", lacking.reasons, steps)
    return Ruling(None, f"NOT COMPARED: {what}", (), steps)


def _with_thresholds(ruling: Ruling, candidate: Results) -> Ruling:
    """Adds the thresholds' findings to the ruling on a run that was compared with nothing."""
    thresholds = held_to_thresholds(candidate)
    if not (reasons := threshold_reasons(candidate, thresholds)):
        reasons = [*ruling.reasons, *awaiting_baseline(candidate)]
        return replace(ruling, reasons=reasons, thresholds=thresholds)
    verdict = threshold_verdict(thresholds, ruling.verdict)
    missed = verdict is Verdict.REGRESSED
    headline = _missed(thresholds) if missed else "NO VERDICT: a threshold's figure is unknown."
    return Ruling(verdict, headline, [*reasons, *ruling.reasons], thresholds=thresholds)


def _with_kept_answers(ruling: Ruling, kept: Kept, policy: Policy) -> Ruling:
    """A pass on an application's stored answers must not read as a pass by today's code."""
    reasons = [
        *ruling.reasons,
        f"Kept {kept.answers:,} of {counted(kept.out_of, 'answer')} from {kept.source}.",
    ]
    if not (kept.answers and kept.of_application):
        return replace(ruling, reasons=reasons)
    if kept.called_for_gated_case:
        return replace(ruling, reasons=[*reasons, "Those say nothing about today's code."])
    which = "case" if kept.answers == kept.out_of else "case of the baseline"
    reasons.append(f"The application was called for no {which}, so today's code is untested.")
    if not policy.baseline_required or any(case.violations for case in ruling.regressed):
        return replace(ruling, reasons=reasons)
    return replace(
        ruling,
        verdict=Verdict.NO_VERDICT,
        headline="NO VERDICT: the application was not called.",
        reasons=reasons,
        steps=[next_steps.AFRESH],
    )


def _after_refresh(candidate: Results, policy: Policy, refreshed: Refreshed) -> Ruling:
    reasons = [*policy.stop_reasons, *(refreshed.notes or ["No case changed."])]
    fault = run_fault(candidate)
    if worse := refreshed.worse:
        intended = "Or, if that is intended or chance, make this report the baseline"
        approval = [] if fault else [NextStep(Action.APPROVE, intended)]
        return Ruling(
            Verdict.REGRESSED,
            f"REGRESSED: {counted(len(worse), 'case')} got worse when asked again.",
            [*listing(BROKE, worse), *reasons],
            [NextStep(Action.REFRESH, _FIX_THEN), *approval],
        )
    if fault:
        headline = f"NO VERDICT: the refreshed report {fault}."
        again = NextStep(Action.REFRESH, _FIX_THEN, {"resume": True} if gap_in(candidate) else {})
        return Ruling(Verdict.NO_VERDICT, headline, [*_about_calls(candidate), *reasons], [again])
    counts = f"{counted(refreshed.kept, 'answer')} kept, {refreshed.asked:,} asked for"
    headline = f"REFRESHED: {counted(len(candidate.cases), 'case')}; {counts}."
    return Ruling(None, headline, reasons, [NextStep(Action.APPROVE, _MAKE_BASELINE)])


def _after_rescoring(candidate: Results, rescored: Rescored) -> Ruling:
    if rescored.undecided or not candidate.finished:
        headline = f"NO VERDICT: the rescored report {run_fault(candidate)}."
        again = NextStep(Action.RESCORE, _FIX_THEN)
        return Ruling(Verdict.NO_VERDICT, headline, rescored.notes, [again])
    headline = f"RESCORED: {counted(rescored.answers, 'answer')}, without calling the model."
    if candidate.hides_calls:
        headline = f"NO VERDICT: the rescored report {run_fault(candidate)}."
        return Ruling(Verdict.NO_VERDICT, headline, [REPORT_CALLS, *rescored.notes])
    if fault := baseline_fault(candidate):
        reasons = [*rescored.notes, f"It {fault}, as the old report did."]
        return Ruling(None, headline, reasons, [next_steps.FINISH])
    return Ruling(None, headline, rescored.notes, [NextStep(Action.APPROVE, _MAKE_BASELINE)])


def _about_calls(candidate: Results) -> list[str]:
    return [REPORT_CALLS] if candidate.hides_calls else []
