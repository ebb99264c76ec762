"""`refresh`: today's cases under a baseline's prompt, and what that changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evaluation.casefiles import CaseFileError
from evaluation.common.digests import digest
from evaluation.common.phrases import counted, listing
from evaluation.comparison.differences import version_differences
from evaluation.comparison.results import CaseResult, Pair, Results, RunScore
from evaluation.comparison.ruling import Action, NextStep, Policy, Refreshed
from evaluation.comparison.succession import broken_cases, name_worse, standing
from evaluation.comparison.verdict import decide
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.engine.run import NullRecorder, Run, Scored
from evaluation.experiments.settings import MANUAL
from evaluation.gating.shell import command, set_flags
from evaluation.gating.steps import spelt
from evaluation.planner import REFRESH
from evaluation.rendering.findings import Findings, Step, changes
from evaluation.rendering.text import error_blocks, steps_text, totals_rows
from evaluation.rendering.wrapping import labelled, wrap
from evaluation.reports.approved import (
    OURS,
    THEIRS,
    Approved,
    conflict_base,
    conflict_sides,
    load_approved,
)
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.suites.plan import Plan, plan_suite
from evaluation.suites.reuse import (
    ReportAnswers,
    differs_from_suite,
    load_outputs,
    readable_answers,
    recent_reports,
    reuse_answers,
)
from evaluation.suites.running import Finished
from evaluation.suites.suite import Suite
from providers import CODE_PROVIDERS

_APPROVED = "the baseline"
RENAMES_SHOWN = 10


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
    sides: list[Approved]
    """The baseline, and in a merge its other side."""
    base: Results | None
    """What the sides of a merge began from."""
    unapproved: dict[str, tuple[int, ...]]
    """The cases for which no side had every answer, each with the repeats that the sides had."""
    approved: int
    """How many of the kept answers the sides had."""


def prepare_refresh(today: Suite, options: RefreshOptions, *, tool_version: str) -> Refresh:
    """Plans a refresh and gathers its answers, or raises CaseFileError or ReportError."""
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

    approved, unapproved = 0, {}
    for case in plan.report.results.cases:
        sources = enumerate(reuse.sources.get(case.name, ()))
        had = tuple(repeat for repeat, source in sources if source == _APPROVED)
        approved += len(had)
        if len(had) < repeats:
            unapproved[case.name] = had
    began = base.report.results if base else None
    return Refresh(today, options, plan, kept, sides, began, unapproved, approved)


def refresh_findings(refresh: Refresh, finished: Finished) -> Findings:
    (report, runs, path), options = finished, refresh.options
    results, kept = report.results, len(refresh.kept)
    old = _approved_cases([side.report.results for side in refresh.sides], refresh.base, results)
    notes = [*_case_changes(old, results), *_notes(refresh, report)]

    def asked(case: CaseResult) -> list[RunScore]:
        had = refresh.unapproved.get(case.name)
        new = () if had is None else (r for r in runs.of_case(case.name) if r.repeat not in had)
        return [RunScore.of(run.result) for run in new if run.result]

    worse = broken_cases(
        old.values(),
        results.cases,
        of_model=refresh.plan.experiment.calls_model,
        asked=asked,
        score_old_answers=partial(_score_old_answers, refresh),
    )
    occasion = Refreshed(kept, len(runs) - kept, notes, worse)
    ruling = decide(None, results, Policy(occasion, stop_reasons=report.failure_reasons))

    def line(step: NextStep) -> str:
        if step.action is Action.APPROVE:
            return command("approve", path)
        flags: list[object] = ["--afresh"] if options.afresh else []
        if options.outputs:
            flags += ["--outputs", options.outputs]
        elif step.arguments.get("resume"):
            flags += ["--resume", path]
        return options.again(refresh.today, *flags)

    steps = [spelt(step, line(step)) for step in ruling.steps]
    return Findings(report, ruling, refresh.sides[0].report, runs, {"report": path}, steps)


def refresh_text(found: Findings) -> str:
    old = found.baseline.results if found.baseline else None
    blocks = [
        found.ruling.headline,
        "\n".join(wrap(note, "  ", "    ") for note in found.ruling.reasons),
        "\n".join(labelled(*row) for row in totals_rows(old, found.candidate.results)[:2]),
        *error_blocks(found),
        f"Report:   {found.paths['report']}",
        steps_text(found.steps),
    ]
    return "\n\n".join(blocks) + "\n"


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
    if baseline.experiment.provider not in (*CODE_PROVIDERS, MANUAL) or today.experiment.model_name:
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
    asked = today.auto or any(each.startswith("repeats=") for each in today.overrides)
    repeats = max(old.repeats, today.experiment.repeats if asked else 1)
    suite = today if old.runs_code else today.giving_no_answers()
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
    if plan.experiment.runs_code and not (code and code.function):
        advice = (
            f"{unanswered} The baseline's came from an application, and the suite has none. "
            "If a test gives it, call `evaluation.run` there once with refresh=True."
        )
        raise ReportError(wrap(advice))


def _approved_cases(
    sides: Sequence[Results], base: Results | None, results: Results
) -> dict[str, CaseResult]:
    """Takes each case from a side that has it unchanged, and drops those that a side removed."""
    new = {case.name: case for case in results.cases}
    old: dict[str, CaseResult] = {}
    for case in (case for side in sides for case in side.cases):
        if case.name not in old or _likeness(case, new) > _likeness(old[case.name], new):
            old[case.name] = case
    shared = set.intersection(*({case.name for case in side.cases} for side in sides))
    removed = {case.name for case in base.cases} - shared - new.keys() if base else set()
    return {name: case for name, case in old.items() if name not in removed}


def _score_old_answers(refresh: Refresh, pairs: Sequence[Pair]) -> list[list[RunScore]]:
    """Scores approved answers under today's checks. It may call the judge, and stores nothing."""
    if not pairs:
        return []
    plan, scores = refresh.plan, _Scores(len(pairs))
    places = defaultdict(list)
    for place, (_, new) in enumerate(pairs):
        places[new.name].append(place)
    wanted = {id(old) for old, _ in pairs}
    answers = {
        case.name: side.answers
        for side in refresh.sides
        for case in side.report.results.cases
        if id(case) in wanted
    }

    def answered() -> Iterator[Run]:
        for case in plan.suite.cases():
            for place in places.get(case.name, ()):
                name = pairs[place][0].name
                for run in answers[name].of_case(name):
                    judgements = run.judgements(plan.experiment.judge_version)
                    yield Run(place, case, run.repeat or 0, run.answer, judgements=judgements)

    environment = read_environment()
    with plan.suite.giving_no_answers().started(environment.shell) as code:
        options = EngineOptions(environment, stall_seconds(environment), code=code)
        engine = Engine(plan.experiment, scores, options, answered=answered())
        engine.run()
        engine.score_the_rest()
    return scores.by_place


class _Scores(NullRecorder):
    def __init__(self, places: int) -> None:
        self.by_place: list[list[RunScore]] = [[] for _ in range(places)]

    def record_results(self, scored: Sequence[Scored]) -> None:
        for run, result in scored:
            self.by_place[run.key].append(RunScore.of(result))


def _case_changes(old: Mapping[str, CaseResult], results: Results) -> Iterator[str]:
    new = {case.name: case for case in results.cases}
    gone = defaultdict(list)
    for name in sorted(old.keys() - new.keys(), reverse=True):
        gone[old[name].input_digest].append(name)
    inputs = {name: new[name].input_digest for name in sorted(new.keys() - old.keys())}
    renamed = {name: gone[digest].pop() for name, digest in inputs.items() if gone[digest]}
    added = [name for name in inputs if name not in renamed]
    pairs = [(old[renamed.get(n, n)], new[n]) for n in sorted(new) if n in old or n in renamed]

    if renamed:
        shown = ", ".join(f"'{was}' to '{now}'" for now, was in [*renamed.items()][:RENAMES_SHOWN])
        more = " and more" if len(renamed) > RENAMES_SHOWN else ""
        yield f"{counted(len(renamed), 'case')} renamed: {shown}{more}."
    found = {
        "added": added,
        "removed": sorted(name for names in gone.values() for name in names),
        "with a changed input": [b.name for a, b in pairs if a.input_digest != b.input_digest],
        "with changed checks": [b.name for a, b in pairs if a.checks_digest != b.checks_digest],
        "added and failing": [name for name in added if new[name].passes < new[name].answers],
        "now better": [b.name for a, b in pairs if b.answers and standing(b) > standing(a)],
    }
    for what, names in found.items():
        yield from listing(what, names)
    yield from name_worse([replace(results, cases=[*old.values()])], results)


def _likeness(case: CaseResult, today: dict[str, CaseResult]) -> tuple[bool, bool]:
    now = today.get(case.name, case)
    return case.input_digest == now.input_digest, case.checks_digest == now.checks_digest


def _notes(refresh: Refresh, report: Report) -> Iterator[str]:
    if len(refresh.sides) > 1:
        yield "It draws on both sides of the merge."
    if version_differences(refresh.sides[0].report.results, report.results).judge_differs:
        yield "The judge changed, so it judged the answers again."
    if not refresh.plan.experiment.calls_model:
        yield from listing(
            "answered by today's application, and so not gated", [*refresh.unapproved]
        )
    if differs_from_suite(report, refresh.today):
        yield "The suite's prompt or settings differ. After the approval, run it to gate them."
    if (earlier := len(refresh.kept) - refresh.approved) and not refresh.options.outputs:
        yield f"{earlier:,} of the kept answers are from earlier reports."
