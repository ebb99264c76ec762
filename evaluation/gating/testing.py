"""Gating a suite from a test. It writes a report, and opens no database."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from evaluation.checks.python import FUNCTION
from evaluation.comparison.compare import Comparison, compare_results
from evaluation.comparison.gate import Verdict
from evaluation.engine.code import Code
from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.gating.options import GateOptions, RunOptions
from evaluation.gating.preparing import Prepared, prepare
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import render_text, warning
from evaluation.reports.writing import ReportFile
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

    def __bool__(self) -> bool:
        return self.verdict is Verdict.HOLDS

    def __repr__(self) -> str:
        return self._text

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
) -> SuiteComparison:
    """Runs a suite and compares it with its baseline, as `evalreg run --require-baseline` does.

    `target` takes a case's input and returns the answer, in place of the suite's model.
    `overrides` replace the suite's keys. Raises ValueError for a file that cannot be used.
    """
    from importlib.metadata import version

    answered_by = (
        {"provider": PYTHON, "function": _name(target), "endpoint": None} if target else {}
    )
    loaded = load_suite(Path(suite), {**(overrides or {}), **answered_by})
    options = RunOptions(
        GateOptions(allow_new_cases),
        baseline=Path(baseline) if baseline else None,
        require_baseline=True,
    )
    prepared = prepare(
        loaded, options, tool_version=version("llm-evaluation-registry"), offline=False
    )
    found = prepared.refusal or prepared.gate.findings(*_run(prepared, target))
    return _comparison(replace(found, warnings=prepared.warnings))


def _name(target: Target) -> str:
    """For the report's record. A lambda or a mock has no name that could be imported."""
    name = f"{getattr(target, '__module__', '')}:{getattr(target, '__qualname__', '')}"
    return name if FUNCTION.fullmatch(name) and ".py:" not in name else "test:target"


def _run(prepared: Prepared, target: Target | None) -> Finished:
    plan, environment = prepared.plan, read_environment()
    with (
        plan.suite.started(environment.shell) as code,
        closing(ReportFile(plan.suite.path.parent, plan.suite.name)) as file,
    ):
        file.write(plan.report, prepared.kept)
        options = EngineOptions(environment, stall_seconds(environment), code=code)
        if target is None:
            return SuiteRun(plan, prepared.kept, file, options).run()

        from providers.python.inline import Inline

        def abandon() -> None:
            options.stop.set()
            options.abandon.set()

        assert isinstance(code, Code)
        inline = Inline(target, environment.shell, one_thread=plan.experiment.concurrency == 1)
        options = replace(options, code=replace(code, target=inline))
        return inline.serve(SuiteRun(plan, prepared.kept, file, options).run, abandon)


def _comparison(found: Findings) -> SuiteComparison:
    results = found.candidate.results
    comparison = found.comparison or compare_results(replace(results, cases=[]), results)
    values = {each.name: getattr(comparison, each.name) for each in fields(comparison)}
    values["verdict"] = found.verdict or Verdict.NO_VERDICT
    if not found.comparison:
        values["verdict_reasons"] = [found.headline, *found.reasons]
    text = "".join([render_text(found), *(f"\n{warning(each)}" for each in found.warnings)])
    return SuiteComparison(**values, report_path=found.paths.get("report"), _text=text)
