"""Gating a suite from a test. It writes a report, and opens no database."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from itertools import starmap
from pathlib import Path
from typing import Any

from evaluation.checks.python import FUNCTION
from evaluation.common.phrases import listing
from evaluation.comparison.compare import Comparison, compare_results
from evaluation.comparison.gate import Verdict
from evaluation.engine.code import Code
from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.gating.options import GateOptions, RunOptions
from evaluation.gating.preparing import prepare
from evaluation.gating.refresh_outcome import refresh_findings, refresh_text
from evaluation.gating.refresh_plan import RefreshOptions, prepare_refresh
from evaluation.gating.steps import (
    FIVE_RUNS,
    FIX,
    ONLY_OLD_CASES,
    REFRESH_IN_A_TEST,
    RUN_IN_A_TEST,
    TOP_UP,
    TOP_UP_IN_A_TEST,
)
from evaluation.rendering.findings import Findings, Step
from evaluation.rendering.text import render_text, warning
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.writing import ReportFile
from evaluation.suites.document import recorded_overrides, typed_override
from evaluation.suites.plan import Plan
from evaluation.suites.running import Finished, SuiteRun
from evaluation.suites.suite import load_suite
from providers import PYTHON

Target = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True, slots=True, repr=False)
class SuiteComparison(Comparison):
    """True only if the gate holds. As text, it is what `evalreg run` prints."""

    report_path: Path | None = None
    """None if the verdict came before any call."""
    _text: str = field(default="", compare=False)
    _line: str = field(default="", compare=False)
    """For a bare `assert`, of which pytest shows one line of 240 characters."""

    def __bool__(self) -> bool:
        return self.verdict is Verdict.HOLDS

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._line

    def assert_holds(self) -> None:
        __tracebackhide__ = True
        if not self:
            raise AssertionError(self._text)


def run(
    suite: str | os.PathLike[str],
    *,
    target: Target | None = None,
    baseline: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    allow_new_cases: bool = False,
    refresh: bool = False,
) -> SuiteComparison:
    """Runs a suite and compares it with its baseline, as `evalreg run --require-baseline` does.

    `target` takes a case's input and returns the answer, in place of the suite's model.
    `overrides` replace the suite's keys. `refresh` does as `evalreg refresh` does, and never
    holds. Raises ValueError for a file that cannot be used.
    """
    from importlib.metadata import version

    answered_by = (
        {"provider": PYTHON, "function": _name(target), "endpoint": None} if target else {}
    )
    loaded = load_suite(Path(suite), {**(overrides or {}), **answered_by})
    loaded = replace(loaded, overrides=recorded_overrides(overrides or {}))
    typed = tuple(starmap(typed_override, (overrides or {}).items()))
    path, tool_version = Path(baseline) if baseline else None, version("llm-evaluation-registry")
    if refresh:
        asked = RefreshOptions(baseline=path, overrides=typed)
        planned = prepare_refresh(loaded, asked, tool_version=tool_version)
        found = refresh_findings(planned, _run(planned.plan, planned.kept, target))
    else:
        gating = GateOptions(allow_new_cases)
        options = RunOptions(gating, baseline=path, require_baseline=True, overrides=typed)
        prepared = prepare(loaded, options, tool_version=tool_version, offline=False)
        found = prepared.refusal or prepared.gate.findings(
            *_run(prepared.plan, prepared.kept, target)
        )
        found = replace(found, warnings=prepared.warnings)
    if target:
        found = replace(found, steps=[*filter(None, map(_for_a_target, found.steps))])
    return _comparison(found, refresh_text(found) if refresh else render_text(found))


def _for_a_target(step: Step) -> Step | None:
    """A command cannot call the target, so what needs answers is done by this function."""
    verb = step.command.split()[1]
    if verb in ("approve", "compare"):
        return step
    if verb == "refresh":
        return Step(step.purpose, REFRESH_IN_A_TEST)
    if TOP_UP in step.purpose:
        return Step(step.purpose.replace(TOP_UP, FIVE_RUNS), TOP_UP_IN_A_TEST)
    if step.purpose == FIX:
        return Step(step.purpose, RUN_IN_A_TEST)
    if step.purpose == ONLY_OLD_CASES:
        return Step(step.purpose, "evaluation.run(..., allow_new_cases=True)")
    return None


def _name(target: Target) -> str:
    """For the report's record. A lambda or a mock has no name that could be imported."""
    name = f"{getattr(target, '__module__', '')}:{getattr(target, '__qualname__', '')}"
    return name if FUNCTION.fullmatch(name) and ".py:" not in name else "test:target"


def _run(plan: Plan, kept: RecordedRuns, target: Target | None) -> Finished:
    environment = read_environment()
    if target and plan.experiment.provider == PYTHON:
        plan = plan.with_origin(target=True)
    with (
        plan.suite.started(environment.shell) as code,
        closing(ReportFile(plan.suite.path.parent, plan.suite.name)) as file,
    ):
        file.write(plan.report, kept)
        options = EngineOptions(environment, stall_seconds(environment), code=code)
        if target is None or plan.experiment.provider != PYTHON:
            return SuiteRun(plan, kept, file, options).run()

        from providers.python.inline import Inline

        def abandon() -> None:
            options.stop.set()
            options.abandon.set()

        assert isinstance(code, Code)
        inline = Inline(target, environment.shell, one_thread=plan.experiment.concurrency == 1)
        options = replace(options, code=replace(code, target=inline))
        return inline.serve(SuiteRun(plan, kept, file, options).run, abandon)


def _comparison(found: Findings, text: str) -> SuiteComparison:
    results = found.candidate.results
    comparison = found.comparison or compare_results(replace(results, cases=[]), results)
    values = {each.name: getattr(comparison, each.name) for each in fields(comparison)}
    values["verdict"] = found.verdict or Verdict.NO_VERDICT
    if not found.comparison:
        values["verdict_reasons"] = [found.headline, *found.reasons]
    text += "".join(f"\n{warning(each)}" for each in found.warnings)
    worse = listing("worse", [case.name for case in found.regressed])
    then = [
        f"Next: {step.command}"
        for step in found.steps[:1]
        if found.verdict is not Verdict.REGRESSED
    ]
    line = " ".join([found.headline, *worse, *then, "(.assert_holds() says more)"])
    return SuiteComparison(**values, report_path=found.paths.get("report"), _text=text, _line=line)
