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
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import Verdict
from evaluation.comparison.verdict import as_comparison
from evaluation.engine.code import Code
from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.gating.refreshing import (
    RefreshOptions,
    prepare_refresh,
    refresh_findings,
    refresh_text,
)
from evaluation.gating.shell import GateOptions, RunOptions
from evaluation.gating.steps import spell_for_a_target
from evaluation.gating.suite_gate import prepare
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import render_text, warning
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report_files import ReportFile
from evaluation.reports.verdict_line import note_verdict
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
    """The text for a bare `assert`, of which pytest shows one line of 240 characters."""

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
    replay: bool = False,
) -> SuiteComparison:
    """Runs a suite and compares it with its baseline, as `evalreg run --require-baseline` does.

    `target` takes a case's input and returns the answer, in place of the suite's model.
    `overrides` replace the suite's keys. `refresh` does as `evalreg refresh` does, and never
    holds. `replay` does as `--replay` does. Raises ValueError for a file that cannot be used.
    """
    from importlib.metadata import version

    if refresh and replay:
        raise ValueError("Give refresh or replay, not both.")
    # A target runs in this process, where it cannot be observed.
    unset = dict.fromkeys(("endpoint", "command", "observe"))
    answered_by = {"provider": PYTHON, "function": _name(target), **unset} if target else {}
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
        options = RunOptions(
            gating, baseline=path, require_baseline=True, overrides=typed, replay=replay
        )
        prepared = prepare(loaded, options, tool_version=tool_version, offline=False)
        found = prepared.refusal or prepared.gate.findings(
            *_run(prepared.plan, prepared.kept, target)
        )
        found = replace(found, warnings=prepared.warnings)
    if report := found.paths.get("report"):
        note_verdict(report, found.ruling)
    if target:
        calls = map(spell_for_a_target, found.ruling.steps, found.steps)
        found = replace(found, steps=[*filter(None, calls)])
    return _comparison(found, refresh_text(found) if refresh else render_text(found))


def _name(target: Target) -> str:
    """The target's name in the report. A lambda or a mock has no name that could be imported."""
    name = f"{getattr(target, '__module__', '')}:{getattr(target, '__qualname__', '')}"
    return name if FUNCTION.fullmatch(name) and ".py:" not in name else "test:target"


def _run(plan: Plan, kept: RecordedRuns, target: Target | None) -> Finished:
    environment = read_environment()
    if target and plan.experiment.provider == PYTHON:
        plan = plan.with_origin(target=True)
    with (
        plan.suite.started(plan.variables(environment)) as code,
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
    comparison = as_comparison(found.ruling, found.candidate.results)
    values = {each.name: getattr(comparison, each.name) for each in fields(comparison)}
    text += "".join(f"\n{warning(each)}" for each in found.warnings)
    worse = listing("worse", [case.name for case in found.ruling.regressed])
    then = [
        f"Next: {step.command}"
        for step in found.steps[:1]
        if found.ruling.verdict is not Verdict.REGRESSED
    ]
    line = " ".join([found.ruling.headline, *worse, *then, "(.assert_holds() says more)"])
    return SuiteComparison(**values, report_path=found.paths.get("report"), _text=text, _line=line)
