"""All that is checked before a suite's first call."""

import os
from dataclasses import dataclass, replace

from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.sequential.rule import too_few_runs
from evaluation.engine.environment import read_environment
from evaluation.experiments.validation import AUTO, MANUAL, default_model_name
from evaluation.gating.options import RunOptions
from evaluation.gating.run_steps import RunSteps
from evaluation.gating.steps import AFRESH
from evaluation.gating.suite_gate import SuiteGate
from evaluation.planner import RESUME
from evaluation.rendering.findings import Findings, Step
from evaluation.reports.baselines import load_baseline
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report
from evaluation.suites.comparing import comparable
from evaluation.suites.outputs import load_outputs
from evaluation.suites.plan import Plan, plan_suite
from evaluation.suites.reuse import ReportAnswers, reuse_answers
from evaluation.suites.suite import Suite, suite_error
from evaluation.suites.warnings import baseline_warnings, suite_warnings


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    kept: RecordedRuns
    gate: SuiteGate
    warnings: list[str]
    refusal: Findings | None
    """The verdict, if it is known that no call could change it."""


def prepare(suite: Suite, options: RunOptions, *, tool_version: str, offline: bool) -> Prepared:
    """Raises CaseFileError or ReportError. Unless `offline`, models are asked their versions."""
    given = options.gating
    gating = replace(given, gate=given.gate or suite.gate, alpha=given.alpha or suite.alpha)
    if suite.auto and gating.gate == Gate.STRICT:
        fault = f"`{AUTO}` has the significant gate. Leave --gate out, or --set repeats=5."
        raise suite_error(suite.path, {"repeats": [fault]})
    options, baseline = replace(options, gating=gating), _baseline(suite, options)
    plan = plan_suite(_with_source(suite, options), tool_version=tool_version)
    warnings = [*suite_warnings(plan), *baseline_warnings(baseline, plan.report)]
    baseline = baseline and comparable(baseline, plan.report, plan.suite)[0]
    if baseline and not baseline.results.cases and suite.partial_of:
        baseline = None  # it has none of these cases
    asks_again = suite.auto and not options.outputs
    if baseline and asks_again and not too_few_runs(baseline.results):
        plan = plan.against(baseline.results, gating.alpha or suite.alpha)

    plan = plan.compared_with(baseline, **gating.comparing)

    kept = load_outputs(options.outputs, suite) if options.outputs else RecordedRuns()
    moved = None
    if options.resume:
        stored = [ReportAnswers.load(options.resume)]
        reuse = reuse_answers(plan.suite, plan.experiment, RESUME, stored, offline=offline)
        kept = reuse.kept
        moved = _asking_afresh(plan, options, reuse.refusal) if reuse.refusal else None
    planned = plan.report
    if baseline and baseline.results.judge_versions and plan.needs_judge and not offline:
        versions = plan.judge_versions(read_environment())
        planned = replace(planned, results=replace(planned.results, judge_versions=versions))
    gate = SuiteGate(plan.suite, options, baseline, kept)
    return Prepared(plan, kept, gate, warnings, gate.refusal(planned) or moved)


def _asking_afresh(plan: Plan, options: RunOptions, reason: str) -> Findings:
    step = Step(AFRESH, RunSteps(plan.suite, options, plan.suite.baseline_path).again())
    headline = f"NO VERDICT: {options.resume} cannot be resumed."
    return Findings(plan.report, Verdict.NO_VERDICT, headline, [reason], steps=[step], ran=False)


def _baseline(suite: Suite, options: RunOptions) -> Report | None:
    path = options.baseline or suite.baseline_path
    # A named baseline that is missing is a mistake, unless the caller said what that means.
    expected = os.path.lexists(path) or (options.baseline and not options.require_baseline)
    return load_baseline(path) if expected and not options.no_compare else None


def _with_source(suite: Suite, options: RunOptions) -> Suite:
    if options.outputs:
        settings = {k: v for k, v in suite.model.items() if k not in ("endpoint", "function")}
        named = {"modelName": default_model_name(suite.model)} | settings
        return replace(suite.giving_no_answers(), model=named | {"provider": MANUAL})
    if suite.model.get("provider") == MANUAL:
        fault = "MANUAL calls no model. Give its answers with --outputs FILE."
        raise suite_error(suite.path, {"provider": [fault]})
    return suite
