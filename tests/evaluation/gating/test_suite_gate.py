"""A suite at its gate, with results put in place of a run: the verdict and the lines to type."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from evaluation.comparison.ruling import Action, NextStep, Policy
from evaluation.comparison.verdict import decide
from evaluation.gating.shell import GateOptions, RunOptions
from evaluation.gating.steps import RunSteps, spell_after_comparing, spell_for_a_target
from evaluation.gating.suite_gate import prepare
from evaluation.reports.format import dump_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.suites.choosing import Filter
from evaluation.suites.suite import load_suite
from tests.evaluation.builders import ERROR, PASS, fail

REPORT, BASELINE = Path("reports/r.json"), Path("baselines/s.json")
RUN = "evalreg run s.yaml"


def prepared(names="ab", **options):
    cases = [{"name": n, "inputPayload": {"q": n}, "requiredFacts": ["yes"]} for n in names]
    suite = {"name": "s", "promptText": "Say.", "modelName": "m", "cases": cases}
    Path("s.yaml").write_text(json.dumps(suite))
    loaded = load_suite(Path("s.yaml"))
    return prepare(loaded, RunOptions(**options), tool_version="0", offline=True)


def finished(ready, *runs):
    planned = ready.plan.report
    pairs = zip(planned.results.cases, runs, strict=True)
    cases = [case.with_runs([run], 1) for case, run in pairs]
    return replace(planned, results=replace(planned.results, cases=cases, status="COMPLETED"))


@pytest.fixture(autouse=True)
def baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = finished(prepared(), PASS, PASS)
    BASELINE.parent.mkdir()
    BASELINE.write_text(dump_report(report))
    return report


@pytest.mark.parametrize(
    ("options", "second", "code", "lines"),
    [
        ({}, PASS, 0, []),
        (
            {},
            fail(),
            1,
            [f"evalreg blame s.yaml --report {REPORT}", RUN, f"evalreg approve {REPORT}"],
        ),
        ({}, ERROR, 3, [f"{RUN} --resume {REPORT}"]),
        ({"no_compare": True}, fail(), 0, [f"evalreg approve {REPORT}"]),
        ({"no_compare": True}, ERROR, 3, [f"{RUN} --resume {REPORT} --no-compare"]),
        (
            {"gating": GateOptions(gate="significant")},
            PASS,
            3,
            [f"evalreg compare {BASELINE} {REPORT}", "evalreg refresh s.yaml --set repeats=5"],
        ),
    ],
)
def test_a_finished_run(options, second, code, lines):
    ready = prepared(**options)

    found = ready.gate.findings(finished(ready, PASS, second), RecordedRuns(), REPORT)

    assert (ready.refusal, found.ruling.exit_code) == (None, code)
    assert [step.command for step in found.steps] == lines


@pytest.mark.parametrize(
    ("names", "allow", "lines"),
    [
        ("a", True, ["evalreg refresh s.yaml"]),
        ("abc", False, ["evalreg refresh s.yaml", f"{RUN} --allow-new-cases"]),
        ("abc", True, None),
    ],
)
def test_other_cases_are_refused_before_any_call(names, allow, lines):
    refusal = prepared(names, gating=GateOptions(allow)).refusal
    assert (refusal and [step.command for step in refusal.steps]) == lines


@pytest.mark.parametrize(
    ("action", "line", "call"),
    [
        ("RUN_AGAIN", f"{RUN} --set a=1 --only x", "evaluation.run(...)"),
        ("RUN_EVERY_CASE", f"{RUN} --set a=1", None),
        ("ALLOW_MORE_CALLS", f"{RUN} --set a=1 --set maxCalls=9 --resume {REPORT} --only x", None),
        ("REFRESH", "evalreg refresh s.yaml --set a=1", "evaluation.run(..., refresh=True)"),
        ("APPROVE", f"evalreg approve {REPORT}", f"evalreg approve {REPORT}"),
        (
            "TOP_UP",
            f"{RUN} --set a=1 --resume {REPORT} --no-compare",
            'evaluation.run(..., overrides={"repeats": 5}).report_path',
        ),
    ],
)
def test_a_step_is_spelt_for_the_shell_and_for_a_test(baseline, action, line, call):
    suite = prepared().plan.suite
    gating = GateOptions(gate=suite.gate, alpha=suite.alpha)
    options = RunOptions(gating, filter=Filter(("x",)), overrides=("a=1",))
    step = NextStep(Action(action), "Why", {"maxCalls": 9})

    shell = RunSteps(suite, options, BASELINE).spell(step, baseline, REPORT)
    in_a_test = spell_for_a_target(step, shell)

    assert (shell.command, in_a_test and in_a_test.command) == (line, call)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        (REPORT, f"evalreg approve {REPORT}"),
        (Path("r.json"), "evalreg approve r.json --suite s.yaml"),
    ],
)
def test_compare_finds_the_suite_from_either_file(baseline, path, line):
    report = finished(prepared(), PASS, fail())
    (step,) = decide(baseline.results, report.results, Policy()).steps
    assert spell_after_comparing(step, report, path, BASELINE, GateOptions()).command == line
