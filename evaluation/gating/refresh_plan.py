"""All that `refresh` settles before its first call."""

from dataclasses import dataclass
from pathlib import Path

from evaluation.casefiles import CaseFileError
from evaluation.common.phrases import listing
from evaluation.comparison.results import Results
from evaluation.engine.environment import read_environment
from evaluation.experiments.validation import MANUAL
from evaluation.gating.shell import command, set_flags
from evaluation.rendering.findings import Step, changes
from evaluation.rendering.text import steps_text
from evaluation.rendering.wrapping import wrap
from evaluation.reports.answers import load_answers
from evaluation.reports.format import load_report
from evaluation.reports.merging import (
    OURS,
    THEIRS,
    Approved,
    conflict_base,
    conflict_sides,
    load_approved,
)
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import DETECTED_VERSION, Report, ReportError
from evaluation.suites.outputs import load_outputs
from evaluation.suites.plan import Plan, plan_suite
from evaluation.suites.refreshing import (
    approved_answers,
    in_order,
    keep_recent_answers,
    lacking,
    under_baseline,
)
from evaluation.suites.reuse import asks_alike, asks_as_suite, keep_answers
from evaluation.suites.suite import Suite
from providers import PYTHON


@dataclass(frozen=True)
class RefreshOptions:
    baseline: Path | None = None
    side: str | None = None
    outputs: Path | None = None
    resume: Path | None = None
    afresh: bool = False
    overrides: tuple[str, ...] = ()

    def again(self, suite: Suite, *more: object) -> str:
        chosen = [*["--baseline", self.baseline] * bool(self.baseline), *set_flags(self.overrides)]
        return command("refresh", suite.path, *chosen, *[f"--{self.side}"] * bool(self.side), *more)


@dataclass(frozen=True)
class Refresh:
    today: Suite
    options: RefreshOptions
    plan: Plan
    kept: RecordedRuns
    sides: list[Report]
    """The baseline, and in a merge its other side."""
    base: Results | None
    """What the sides of a merge began from."""
    unapproved: list[str]
    """The cases for which no side had every answer."""
    approved: int
    """How many of the kept answers the sides had."""


def prepare_refresh(today: Suite, options: RefreshOptions, *, tool_version: str) -> Refresh:
    """Raises CaseFileError or ReportError."""
    sides, base = _sides(today, options)
    baseline = sides[0].report
    plan = _plan(today, baseline, tool_version)
    kept = RecordedRuns() if options.afresh else approved_answers(plan, sides, base)
    approved, unapproved = len(kept), lacking(plan, kept)
    if resume := options.resume:
        keep_answers(plan, kept, load_answers(load_report(resume), resume))
    elif not options.afresh:
        keep_recent_answers(plan, kept, baseline)
    if options.outputs:
        _add_outputs(plan, kept, options.outputs)
    if missing := lacking(plan, kept):
        _check_callable(plan, missing, options.again(today))
        if not options.afresh:
            _check_version(plan, baseline, options.again(today, "--afresh"))
    reports, began = [side.report for side in sides], base.report.results if base else None
    return Refresh(today, options, plan, kept, reports, began, unapproved, approved)


def _sides(today: Suite, options: RefreshOptions) -> tuple[list[Approved], Approved | None]:
    """The one whose prompt and settings are taken comes first. With a merge's base."""
    path, side = options.baseline or today.baseline_path, options.side
    if not (sides := conflict_sides(path)):
        if side:
            raise ReportError(f"--{side} goes with a merge conflict, and {path} has none.")
        if not path.exists():
            raise ReportError(
                Step(f"{path} does not exist. To make one:", command("run", today.path))
            )
        return [load_approved(path)], None
    base = conflict_base(path)
    if side or len(sides) == 1:
        return [sides[name] for name in sorted(sides, key=lambda name: name != side)], base
    if asks_alike(sides[OURS].report, sides[THEIRS].report):
        return in_order(sides[OURS], sides[THEIRS], base), base
    found = "; ".join(changes(sides[OURS].report, sides[THEIRS].report))
    steps = [
        Step(
            f"To take {name}{', as the suite has now' * asks_as_suite(each.report, today)}:",
            options.again(today, f"--{name}"),
        )
        for name, each in sides.items()
    ]
    differ = f"The two sides of {path} differ in their prompt or settings: {found}."
    raise ReportError(f"{wrap(differ)}\n{steps_text(steps)}")


def _plan(today: Suite, baseline: Report, tool_version: str) -> Plan:
    # A suite whose answers come from a test or a file need not name a model.
    if baseline.model.get("provider") not in (PYTHON, MANUAL) or today.model.get("modelName"):
        plan_suite(today, tool_version=tool_version)  # its own faults are not the baseline's
    try:
        plan = plan_suite(under_baseline(today, baseline), tool_version=tool_version)
    except CaseFileError as error:
        faults = " ".join(problem.message for problem in error.problems)
        advice = (
            f"Today's cases cannot be asked under the baseline's prompt and settings. {faults} "
            "To gate the new prompt, keep the inputs that the old one needs until it is approved."
        )
        raise ReportError(wrap(advice)) from None
    return plan.for_purpose("refresh")


def _add_outputs(plan: Plan, kept: RecordedRuns, path: Path) -> None:
    """A file may answer every case. Those that the baseline answered keep its answer."""
    if not plan.experiment.is_manual:
        raise ReportError("--outputs goes with a baseline that was made from --outputs.")
    for run in load_outputs(path, plan.suite):
        if run.repeat not in {each.repeat for each in kept.of_case(run.case_name)}:
            kept.add(run)


def _check_callable(plan: Plan, missing: list[str], again: str) -> None:
    code, unanswered = plan.suite.code, listing("with no answer", missing)[0]
    if plan.experiment.is_manual:
        purpose = f"{unanswered} The baseline's were produced elsewhere. Give these too:"
        raise ReportError(steps_text([Step(purpose, f"{again} --outputs FILE")]))
    if plan.experiment.provider == PYTHON and not (code and code.function):
        advice = (
            f"{unanswered} The baseline's came from a function, and the suite has none. "
            "If a test gives it, call `evaluation.run` there once with refresh=True."
        )
        raise ReportError(wrap(advice))


def _check_version(plan: Plan, baseline: Report, afresh: str) -> None:
    was = baseline.results.model_versions or baseline.model.get(DETECTED_VERSION, "").split()
    now = plan.model_versions(read_environment()) if was else []
    if now and list(was) != now:
        purpose = (
            f"The model's version has moved ({was[0]} -> {now[0]}), and a baseline cannot mix two. "
            "No model was called. To ask every case again under the baseline's prompt, and see "
            "what the new version changes:"
        )
        raise ReportError(steps_text([Step(purpose, afresh)]))
