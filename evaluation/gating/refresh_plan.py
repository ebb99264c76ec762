"""All that `refresh` settles before its first call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evaluation.casefiles import CaseFileError
from evaluation.common.digests import digest
from evaluation.common.phrases import listing
from evaluation.comparison.results import Results
from evaluation.experiments.validation import AUTO_REPEATS, MANUAL
from evaluation.gating.shell import command, set_flags
from evaluation.planner import REFRESH
from evaluation.rendering.findings import Step, changes
from evaluation.rendering.text import steps_text
from evaluation.rendering.wrapping import wrap
from evaluation.reports.merging import (
    OURS,
    THEIRS,
    Approved,
    conflict_base,
    conflict_sides,
    load_approved,
)
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.suites.outputs import load_outputs
from evaluation.suites.plan import Plan, plan_suite
from evaluation.suites.reuse import (
    ReportAnswers,
    readable_answers,
    recent_reports,
    reuse_answers,
)
from evaluation.suites.suite import Suite
from providers import PYTHON

_APPROVED = "the baseline"


@dataclass(frozen=True)
class RefreshOptions:
    baseline: Path | None = None
    side: str | None = None
    outputs: Path | None = None
    resume: Path | None = None
    afresh: bool = False
    overrides: tuple[str, ...] = ()

    def again(self, suite: Suite, *more: object) -> str:
        baseline = ["--baseline", self.baseline] if self.baseline else []
        side = [f"--{self.side}"] if self.side else []
        return command("refresh", suite.path, *baseline, *set_flags(self.overrides), *side, *more)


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
    plan = _plan(today, sides[0].report, tool_version)
    named = [] if options.afresh else list(_approved_answers(sides, base))
    if options.resume:
        named.append(ReportAnswers.load(options.resume))
    # Other reports may hold a refresh that was not approved. Nothing says what produced the
    # outputs that they took from a file, so only a model's answers are sought there.
    searches = plan.experiment.calls_model and not (options.afresh or options.resume)
    found = readable_answers(recent_reports(plan)) if searches else ()
    reuse = reuse_answers(plan.suite, plan.experiment, REFRESH, named, found)
    kept, repeats = reuse.kept, plan.experiment.repeats
    if options.outputs:
        _add_outputs(plan, kept, options.outputs)
    if missing := [name for name in reuse.lacking if len(kept.of_case(name)) < repeats]:
        _check_callable(plan, missing, options.again(today))
        if reuse.refusal:
            purpose = (
                f"{reuse.refusal} To ask every case again under the baseline's prompt, and see "
                "what the new version changes:"
            )
            raise ReportError(steps_text([Step(purpose, options.again(today, "--afresh"))]))

    approved = {name: sources.count(_APPROVED) for name, sources in reuse.sources.items()}
    unapproved = [c.name for c in plan.report.results.cases if approved.get(c.name, 0) < repeats]
    reports, began = [side.report for side in sides], base.report.results if base else None
    return Refresh(today, options, plan, kept, reports, began, unapproved, sum(approved.values()))


def _approved_answers(sides: Sequence[Approved], base: Approved | None) -> Iterator[ReportAnswers]:
    """The first side decides which prompt and which version of the model they must be from.

    As in git, what one side changed since `base` wins over what the other left alone.
    """
    versions = sides[0].report.results.model_versions
    usable = [
        answers
        for report, answers in sides
        if report.experiment.asks_like(sides[0].report.experiment)
        and (not versions or list(report.results.model_versions) in ([], list(versions)))
    ]
    if base and len(usable) > 1:
        before = set(map(_answer_key, base.answers))
        for answers in usable:
            changed = (run for run in answers if _answer_key(run) not in before)
            yield ReportAnswers(_APPROVED, RecordedRuns(changed))
    for answers in usable:
        yield ReportAnswers(_APPROVED, answers)


def _answer_key(run: RecordedRun) -> str:
    return digest((run.request_digest, run.answer.raw_output, run.answer.transcript))


def _sides(today: Suite, options: RefreshOptions) -> tuple[list[Approved], Approved | None]:
    """Gives the baseline's sides, led by the one whose prompt is taken, and a merge's base."""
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
    if sides[OURS].report.experiment.asks_like(sides[THEIRS].report.experiment):
        return _in_order(sides[OURS], sides[THEIRS], base), base
    found = "; ".join(changes(sides[OURS].report, sides[THEIRS].report))
    steps = []
    for name, each in sides.items():
        as_suite = (
            ", as the suite has now" if today.experiment.asks_like(each.report.experiment) else ""
        )
        steps.append(Step(f"To take {name}{as_suite}:", options.again(today, f"--{name}")))
    differ = f"The two sides of {path} differ in their prompt or settings: {found}."
    raise ReportError(f"{wrap(differ)}\n{steps_text(steps)}")


def _in_order(ours: Approved, theirs: Approved, base: Approved | None) -> list[Approved]:
    """Of two sides with one prompt, puts first one that moved the model's version or `repeats`."""

    def extent(side: Approved) -> tuple[list[str], int]:
        return list(side.report.results.model_versions), side.report.results.repeats

    moved = base and extent(base) == extent(ours) != extent(theirs)
    return [theirs, ours] if moved else [ours, theirs]


def _plan(today: Suite, baseline: Report, tool_version: str) -> Plan:
    # A suite whose answers come from a test or a file need not name a model.
    if baseline.experiment.provider not in (PYTHON, MANUAL) or today.experiment.model_name:
        plan_suite(today, tool_version=tool_version)  # its own faults are not the baseline's
    try:
        plan = plan_suite(_under_baseline(today, baseline), tool_version=tool_version)
    except CaseFileError as error:
        faults = " ".join(problem.message for problem in error.problems)
        advice = (
            f"Today's cases cannot be asked under the baseline's prompt and settings. {faults} "
            "To gate the new prompt, keep the inputs that the old one needs until it is approved."
        )
        raise ReportError(wrap(advice)) from None
    return plan.for_purpose("refresh")


def _under_baseline(today: Suite, baseline: Report) -> Suite:
    """Gives today's cases, checks and judge the baseline's prompt and settings."""
    old = baseline.experiment
    repeats = max(old.repeats, AUTO_REPEATS if today.auto else 1)
    suite = today if old.provider == PYTHON else today.giving_no_answers()
    return replace(suite, experiment=today.experiment.asking_as(old).replace(repeats=repeats))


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
