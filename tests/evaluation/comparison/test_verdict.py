"""`decide`, row by row: the two sides and a policy, and the ruling that they must give."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest

from evaluation.comparison.checks import Violation
from evaluation.comparison.ruling import (
    DryRun,
    Kept,
    Planned,
    Policy,
    Ran,
    Refreshed,
    Rescored,
    Stopped,
    Stored,
    Unclaimed,
)
from evaluation.comparison.sequential.course import stopping_rule
from evaluation.comparison.verdict import decide, overall
from evaluation.experiments.thresholds import Threshold
from tests.evaluation.builders import ERROR, PASS, WAITING, batch, fail, folded

ROOT = Path(__file__).parents[3]


def side(a=PASS, b=PASS, *, more=(), **fields):
    cases = [folded(run, name=name) for name, run in zip("abc", (a, b, *more), strict=False) if run]
    return replace(batch(*cases, ruleset="3"), **fields)


def auto(candidate, max_calls=None):
    return replace(candidate, stopping_rule=stopping_rule(FIVE_RUNS, 0.05, max_calls))


def required(occasion):
    return Policy(occasion, baseline_required=True, baseline_sought="b.json")


GOOD, WORSE, ERRORED = side(), side(b=fail()), side(b=ERROR)
LEAKING = side(b=fail(violations=(Violation("key", "no secret"),)))
ADDED, PART = side(more=[PASS]), side(b=None, partial_of=2)
UNRUN = side(WAITING, WAITING, status="RUNNING")
FIVE_RUNS = batch(*(folded(*[PASS] * 5, name=name) for name in "ab"), repeats=5, ruleset="3")
MISSING = side(b=fail(), thresholds=[Threshold("passRate", min=0.9)])
UNPRICED = side(thresholds=[Threshold("cost", max=1)])
RAN, STORED = Policy(Ran(), baseline_sought="b.json"), Policy(Stored())
ALL_KEPT = Ran(kept=Kept("r.json", 2, 2, of_application=True, called_for_gated_case=False))

RULINGS = [
    (GOOD, GOOD, RAN, 0, "HOLDS: none of 2 cases", ""),
    (GOOD, WORSE, RAN, 1, "REGRESSED: 1 of 2", "BLAME RUN_AGAIN APPROVE"),
    (GOOD, WORSE, Policy(Ran(can_blame=False)), 1, "REGRESSED", "RUN_AGAIN APPROVE"),
    (WORSE, GOOD, RAN, 0, "HOLDS", "APPROVE"),
    (GOOD, ERRORED, RAN, 3, "NO VERDICT: the run holds 1 errored run", "FINISH"),
    (GOOD, side(fail(), ERROR), RAN, 1, "REGRESSED", "FINISH"),
    (GOOD, GOOD, replace(RAN, gate="significant"), 3, "NO VERDICT", "BE_STRICT ENLARGE_BASELINE"),
    (GOOD, ADDED, replace(RAN, allow_new_cases=True), 0, "HOLDS", "APPROVE"),
    (GOOD, PART, RAN, 0, "PARTIAL: the one case did not", "RUN_EVERY_CASE"),
    (GOOD, PART, required(Ran()), 3, "NO VERDICT: the run is partial", "RUN_EVERY_CASE"),
    (GOOD, side(fail(), None, partial_of=2), RAN, 1, "REGRESSED", "BLAME RUN_AGAIN"),
    (WORSE, MISSING, RAN, 1, "MISSED: 1 of 1 threshold", "RUN_AGAIN"),
    (FIVE_RUNS, auto(WORSE, max_calls=2), RAN, 3, "NO VERDICT", "ALLOW_MORE_CALLS"),
    (FIVE_RUNS, auto(LEAKING), RAN, 1, "REGRESSED", "BLAME RUN_AGAIN TOP_UP"),
    (GOOD, GOOD, Policy(ALL_KEPT), 0, "HOLDS", ""),
    (GOOD, GOOD, required(ALL_KEPT), 3, "NO VERDICT: the application was not", "RUN_AFRESH"),
    (GOOD, LEAKING, required(ALL_KEPT), 1, "REGRESSED", "BLAME RUN_AGAIN APPROVE"),
    (None, WORSE, RAN, 0, "NO BASELINE: this run was exploratory", "APPROVE"),
    (None, GOOD, Policy(Ran()), 0, "NOT COMPARED", "APPROVE"),
    (None, GOOD, required(Ran()), 3, "NO VERDICT: a baseline is required", "APPROVE"),
    (None, PART, required(Ran()), 3, "NO VERDICT: a baseline is required", "RUN_EVERY_CASE"),
    (None, ERRORED, RAN, 3, "NO VERDICT: the run holds", "FINISH"),
    (None, MISSING, required(Ran()), 1, "MISSED", ""),
    (None, UNPRICED, RAN, 3, "NO VERDICT: a threshold's figure is unknown", ""),
    (None, MISSING, STORED, 1, "MISSED", ""),
    (WORSE, GOOD, STORED, 0, "HOLDS", ""),
    (GOOD, WORSE, STORED, 1, "REGRESSED", "APPROVE"),
    (GOOD, ERRORED, STORED, 3, "NO VERDICT", "FINISH"),
    (GOOD, ADDED, STORED, 3, "NO VERDICT", "REFRESH ALLOW_NEW_CASES"),
    (GOOD, side(ruleset_version="2"), STORED, 3, "NO VERDICT", "RESCORE"),
    (GOOD, PART, STORED, 3, "NO VERDICT: the run is partial", ""),
    (GOOD, UNRUN, Policy(Planned()), 0, "READY", ""),
    (ADDED, UNRUN, Policy(Planned()), 3, "NO VERDICT: the suite no longer matches", "REFRESH"),
    (GOOD, UNRUN, Policy(Planned(True)), 3, "NO VERDICT: the baseline has too few", "REFRESH"),
    (None, UNRUN, Policy(Planned(False, ("r", "Why."))), 3, "NO VERDICT: r cannot", "RUN_AFRESH"),
    (GOOD, UNRUN, required(DryRun(2)), 0, "DRY RUN: the suite is sound (2 cases, 2 model", "RUN"),
    (None, UNRUN, required(DryRun(2)), 3, "NO VERDICT: a baseline is required", ""),
    (GOOD, UNRUN, Policy(Stopped()), 3, "NO VERDICT: the command was stopped", ""),
    (None, GOOD, Policy(Unclaimed()), 3, "NO VERDICT: no suite claims", ""),
    (None, WORSE, Policy(Refreshed(1, 1)), 0, "REFRESHED: 2 cases; 1 answer kept", "APPROVE"),
    (None, WORSE, Policy(Refreshed(1, 1, worse=["b"])), 1, "REGRESSED", "REFRESH APPROVE"),
    (None, ERRORED, Policy(Refreshed(1, 1)), 3, "NO VERDICT: the refreshed", "REFRESH"),
    (None, WORSE, Policy(Rescored(2)), 0, "RESCORED: 2 answers", "APPROVE"),
    (None, ERRORED, Policy(Rescored(2)), 0, "RESCORED", "FINISH"),
    (None, ERRORED, Policy(Rescored(2, undecided=True)), 3, "NO VERDICT: the rescored", "RESCORE"),
]


@pytest.mark.parametrize(("baseline", "candidate", "policy", "code", "headline", "steps"), RULINGS)
def test_a_ruling(baseline, candidate, policy, code, headline, steps):
    ruling = decide(baseline, candidate, policy)

    assert (ruling.exit_code, ruling.headline[: len(headline)]) == (code, headline)
    assert [step.action for step in ruling.steps] == steps.split()


def test_a_violation_comes_before_the_reason_why_the_run_stopped():
    ruling = decide(GOOD, LEAKING, Policy(Ran(), stop_reasons=["The server went down."]))
    leak = "1 case with a new critical failure (no secret): 'b'."
    assert ruling.reasons[:2] == [leak, "The server went down."]


def test_several_suites_hold_only_if_each_was_gated_and_held():
    held, ungated, undecided, worse = (
        decide(baseline, candidate, RAN)
        for baseline, candidate in ((GOOD, GOOD), (None, GOOD), (GOOD, ERRORED), (GOOD, WORSE))
    )
    assert overall([held, held]).verdict == "HOLDS"
    assert overall([held, ungated]).verdict is None
    assert overall([ungated, undecided, held]).exit_code == 3
    assert overall([undecided, worse, worse]).headline == "REGRESSED: 2 of 3 suites."


def decisions_in(source):
    """The lines that make or replace a verdict. Comparing one with a constant only reads it."""
    nodes = list(ast.walk(ast.parse(source)))
    read = {part for node in nodes if isinstance(node, ast.Compare) for part in ast.walk(node)}
    for node in nodes:
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func).rpartition(".")[2]
            changed = {keyword.arg for keyword in node.keywords} if "replace" in name else set()
            if name in ("Ruling", "Verdict", "Comparison", "compare_results") or (
                changed & {"verdict", "headline", "ruling"}
            ):
                yield node.lineno
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value).rpartition(".")[2]
            private = node.attr.startswith("_") and owner in ("comparison", "compared", "ruling")
            if private or (owner == "Verdict" and node not in read):
                yield node.lineno


@pytest.mark.parametrize(
    "line", ["v = Verdict.HOLDS", "replace(r, verdict=None)", "Ruling(None, '')", "comparison._a"]
)
def test_the_guard_sees_a_decision(line):
    assert list(decisions_in(f"if v is Verdict.HOLDS:\n    {line}")) == [2]


def test_nothing_outside_comparison_decides_a_verdict():
    paths = [path for top in ("evaluation", "registry") for path in (ROOT / top).rglob("*.py")]
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in paths
        if not path.is_relative_to(ROOT / "evaluation" / "comparison")
        for line in decisions_in(path.read_text(encoding="utf-8"))
    ]
    assert (bool(paths), found) == (True, [])
