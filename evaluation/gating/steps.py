"""Spelling a ruling's next steps: as shell lines, or as calls of `evaluation.run`."""

from dataclasses import dataclass, replace
from pathlib import Path

from evaluation.comparison.results import REPORT_CALLS
from evaluation.comparison.ruling import Action, NextStep
from evaluation.gating.shell import GateOptions, RunOptions, command, set_flags
from evaluation.rendering.findings import Step
from evaluation.reports.answers import answers_path
from evaluation.reports.report import Report, overrides_of
from evaluation.suites.choosing import Filter
from evaluation.suites.suite import Suite

_AFRESH = "To ask afresh:"
_RESUME = "To finish the run, keeping its answers:"
_TOP_UP = "First top it up to five runs a case, keeping its answers:"
_COMPLETE_OUTPUTS = "Give every case an answer and fix any error, then:"
_FIVE_RUNS = "For a report with five runs a case to approve:"

_TOP_UP_CALL = 'evaluation.run(..., overrides={"repeats": 5}).report_path'
_CALLS = {
    Action.RUN_AGAIN: "evaluation.run(...)",
    Action.JUDGE: "evaluation.run(...)",
    Action.REFRESH: "evaluation.run(..., refresh=True)",
    Action.ALLOW_NEW_CASES: "evaluation.run(..., allow_new_cases=True)",
}


def spelt(step: NextStep, line: str) -> Step:
    return Step(f"{step.purpose}:", line, step.action)


@dataclass(frozen=True)
class RunSteps:
    """Spells the steps after `evalreg run`, with the options that it was given."""

    suite: Suite
    options: RunOptions
    baseline_path: Path

    def spell(self, step: NextStep, report: Report, path: Path | None) -> Step:
        """`path` is that of the report, once there is one."""
        if step.action is Action.TOP_UP:
            line = self._run("--resume", path, "--no-compare")
            return Step(f"{step.purpose}. {_TOP_UP}", line, step.action)
        if step.action is Action.FINISH and self.options.outputs:
            return Step(_COMPLETE_OUTPUTS, self.again(*self.options.source_flags), step.action)
        if step.action is Action.FINISH and len(report.results.model_versions) > 1:
            return Step(_AFRESH, self.again(), step.action)
        return spelt(step, self._line(step, path))

    def again(self, *more: object) -> str:
        options = self.options
        chosen = ("--no-compare",) if options.no_compare else options.baseline_flags
        gating = options.gating.flags(gate=self.suite.gate, alpha=self.suite.alpha)
        return self._run(*more, *chosen, *gating, *options.filter.flags())

    def _line(self, step: NextStep, path: Path | None) -> str:
        suite, options = self.suite.path, self.options
        source, replay = options.source_flags, options.replay_flags
        as_typed = self.again(*(("--resume", options.resume) if options.resume else ()), *source)
        match step.action:
            case Action.RUN:
                return as_typed
            case Action.ALLOW_NEW_CASES:
                return f"{as_typed} --allow-new-cases"
            case Action.RUN_AGAIN:
                return self.again(*source)
            case Action.RUN_AFRESH:
                return self.again()
            case Action.FINISH:
                return self.again("--resume", path, *replay)
            case Action.JUDGE:
                assert path is not None
                return self.again(*_keeping(path, manual=bool(options.outputs)))
            case Action.RUN_EVERY_CASE:
                return replace(self, options=replace(options, filter=Filter())).again(*source)
            case Action.ALLOW_MORE_CALLS:
                overrides = (*options.overrides, f"maxCalls={step.arguments['maxCalls']}")
                raised = replace(self, options=replace(options, overrides=overrides))
                return raised.again("--resume", path, *replay)
            case Action.ENLARGE_BASELINE:
                more = set_flags([*options.overrides, f"repeats={step.arguments['repeats']}"])
                return command("refresh", suite, *options.baseline_flags, *more)
            case Action.REFRESH:
                return command("refresh", suite, *options.baseline_flags, *options.override_flags)
            case Action.BLAME:
                return command("blame", suite, "--report", path, *options.baseline_flags)
            case Action.BE_STRICT:
                return _strict(self.baseline_path, path, options.gating)
            case Action.APPROVE:
                return command("approve", path)
        raise ValueError(f"A run has no step {step.action}.")

    def _run(self, *more: object) -> str:
        return command("run", self.suite.path, *self.options.override_flags, *more)


def spell_after_comparing(
    step: NextStep, report: Report, path: Path, baseline_path: Path, options: GateOptions
) -> Step:
    """Spells a step after `evalreg compare`, which has only the two files to go by."""
    home, baselines_home = folder_of(path, "reports"), folder_of(baseline_path, "baselines")
    folder = home or baselines_home
    suite = folder / report.suite_file if folder and report.suite_file else Path("SUITE")
    if step.action is Action.FINISH:
        return step_to_finish(report, path, suite)
    elsewhere = () if baselines_home else ("--baseline", baseline_path)
    again = command("compare", baseline_path, path, *options.flags())
    lines = {
        Action.RESCORE: command("rescore", path, "--suite", suite),
        Action.REFRESH: command("refresh", suite, *elsewhere, *set_flags(overrides_of(report))),
        Action.ALLOW_NEW_CASES: f"{again} --allow-new-cases",
        Action.APPROVE: command("approve", path, *(() if home else ("--suite", suite))),
        Action.BE_STRICT: _strict(baseline_path, path, options),
        Action.JUDGE: command(
            *("run", suite, *set_flags(overrides_of(report)), "--baseline", baseline_path),
            *(*_keeping(path, manual=report.experiment.is_manual), *options.flags()),
        ),
    }
    return spelt(step, lines[step.action])


def spell_for_a_target(step: NextStep, shell: Step) -> Step | None:
    """A command cannot call a test's target, so a step that needs answers is a Python call.

    Returns None for a step that `evaluation.run` cannot take.
    """
    if step.action in (Action.APPROVE, Action.BE_STRICT):
        return shell
    if step.action is Action.TOP_UP:
        return Step(f"{step.purpose}. {_FIVE_RUNS}", _TOP_UP_CALL, step.action)
    return spelt(step, _CALLS[step.action]) if step.action in _CALLS else None


def step_to_finish(report: Report, path: Path, suite_path: Path | None) -> Step:
    """How to complete a stored report that has missing or errored runs, by the way it was made."""
    suite = (suite_path or "SUITE", *set_flags(overrides_of(report)))
    run, mixed = ("run", *suite), len(report.results.model_versions) > 1
    refreshed = report.origin.get("purpose") == "refresh"
    if report.results.hides_calls:
        outputs = ("--outputs", "FILE") if report.experiment.is_manual else ()
        again = command(*run, *outputs, "--no-compare")
        call = _CALLS[Action.RUN_AGAIN] if report.origin.get("target") else again
        return Step(f"{REPORT_CALLS} Then run again:", call)
    if report.origin.get("target") and report.results.stopping_rule:
        return Step(_FIVE_RUNS, _TOP_UP_CALL)
    if report.origin.get("target"):
        call = _CALLS[Action.REFRESH if refreshed else Action.RUN_AGAIN]
        return Step("Fix the cause and run again:", call)
    if refreshed:
        how = ["--afresh"] if mixed else ["--resume", path]
        return Step(_AFRESH if mixed else _RESUME, command("refresh", *suite, *how))
    if report.results.partial_of:
        return Step("To run every case:", command(*run))
    if report.experiment.is_manual:
        return Step(_COMPLETE_OUTPUTS, command(*run, "--outputs", "FILE", "--no-compare"))
    if mixed:
        return Step(_AFRESH, command(*run, "--no-compare"))
    purpose = _TOP_UP if report.results.stopping_rule else _RESUME
    return Step(purpose, command(*run, "--resume", path, "--no-compare"))


def folder_of(path: Path, kind: str) -> Path | None:
    """The suite's folder, for a file in its `reports` or `baselines` folder."""
    if path.resolve().parent.name != kind and path.parent.name != kind:
        return None
    return path.parent.parent if path.parent.name == kind else path.parent / ".."


def _keeping(path: Path, *, manual: bool) -> tuple[str, Path]:
    """The flag that has a run keep a report's answers, and what the judge has said of them."""
    return ("--outputs", answers_path(path)) if manual else ("--resume", path)


def _strict(baseline_path: Path, path: Path | None, options: GateOptions) -> str:
    return command("compare", baseline_path, path, *GateOptions(options.allow_new_cases).flags())
