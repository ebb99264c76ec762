"""Tying a run to the one baseline and the one alpha that its stopping rule holds for."""

import hashlib
from dataclasses import replace

from evaluation.common.phrases import counted
from evaluation.comparison.gate import Gate
from evaluation.comparison.results import Results, StoppingRule
from evaluation.experiments.validation import AUTO_REPEATS


def stopping_rule(baseline: Results, alpha: float, max_calls: int | None) -> StoppingRule:
    return StoppingRule(baseline_digest(baseline), alpha, max_calls)


def baseline_digest(baseline: Results) -> str:
    """Digests the counts that the rule reads, so a batch and its report have the same digest."""
    digest = hashlib.sha256(baseline.rubric_version.encode())
    for case in sorted(baseline.cases, key=lambda case: case.name):
        checks = case.checks and (case.checks.unchecked, case.checks.checks)
        failed = sorted((c.key, c.failures) for c in case.checks.failed) if case.checks else ()
        counts = case.runs, case.passes, case.critical_failures, float(case.score or 0)
        digest.update(ascii((counts, checks, failed)).encode())
    return digest.hexdigest()[:16]


def beside_another_baseline(candidate: Results) -> Results:
    """Marks the candidate as run against another baseline, whose results may be just the same."""
    rule = candidate.stopping_rule
    return replace(candidate, stopping_rule=rule._replace(baseline="")) if rule else candidate


def too_few_runs(baseline: Results) -> str | None:
    """Completes "the baseline". With fewer runs, one broken case takes hundreds to prove."""
    if baseline.repeats >= AUTO_REPEATS:
        return None
    return (
        f"has {counted(baseline.repeats, 'run')} a case, and `repeats: auto` needs {AUTO_REPEATS}"
    )


def pairing_faults(baseline: Results, candidate: Results, gate: Gate, alpha: float) -> list[str]:
    if (rule := candidate.stopping_rule) is None:
        return []
    held = "The candidate ran with `repeats: auto`, whose stopping rule holds only for"
    faults = {
        f"{held} the baseline that it ran against.": rule.baseline != baseline_digest(baseline),
        f"{held} the significant gate.": gate is not Gate.SIGNIFICANT,
        f"{held} its own alpha, {rule.alpha:g}.": alpha != rule.alpha,
    }
    return [fault for fault, applies in faults.items() if applies]


def max_calls_faults(max_calls: int | None, cases: int) -> list[str]:
    if max_calls is None or max_calls >= cases:
        return []
    return [f"Must be at least {cases:,}, since every case is asked once."]
