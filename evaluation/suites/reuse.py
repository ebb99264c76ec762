"""Answers that a run starts with: those of earlier reports, and those produced elsewhere."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from evaluation.casefiles import CaseFileError, Problem
from evaluation.casefiles.problems import quote
from evaluation.cases.case import name_key
from evaluation.common.errors import suggest
from evaluation.comparison.succession import (
    REGRESSED_KEY,
    REUSED,
    found_worse,
    marked_cases,
    marks_in,
    marks_of,
)
from evaluation.engine.environment import read_environment
from evaluation.experiments.experiment import Experiment
from evaluation.planner import KEEP, Action, Policy, Source, Stored, Wanted, plan_reuse
from evaluation.reports.answers import load_answers, read_answers
from evaluation.reports.approved import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.reports.report_files import reports_of
from evaluation.suites.comparing import comparable, regression_marks
from evaluation.suites.plan import Plan, ask_version
from evaluation.suites.suite import Suite
from providers import PYTHON

REPORTS_SEARCHED = 200
MOST_NAMES_SEARCHED = 20_000  # each suggestion searches every name


@dataclass(frozen=True)
class ReportAnswers:
    """The planner's view of a report's answers."""

    name: str
    runs: RecordedRuns

    @classmethod
    def load(cls, path: Path, report: Report | None = None) -> "ReportAnswers":
        return cls(str(path), load_answers(report or load_report(path), path))

    def cases(self) -> Collection[str]:
        return self.runs.case_names()

    def answers(self, cases: Collection[str]) -> Iterator[Stored]:
        for name in cases:
            for run in self.runs.of_case(name):
                if run.repeat is not None:
                    asked = name, name, run.repeat, run.request_digest
                    yield Stored(self.name, *asked, run.answer, run, run.judgements)


@dataclass
class Reuse:
    """The planner's decisions for a suite, gathered by the name of the case."""

    kept: RecordedRuns = field(default_factory=RecordedRuns)
    sources: dict[str, tuple[str | None, ...]] = field(default_factory=dict)
    """The source of a case's kept answer for each repeat, or None where there is none."""
    old_names: dict[str, str] = field(default_factory=dict)
    """The name that a renamed case had when it was answered."""
    lacking: dict[str, Action] = field(default_factory=dict)
    """What becomes of each case that is short of an answer."""
    refusal: str | None = None
    """Why the model must not be called, if its weights have moved."""

    def cases_to(self, action: Action) -> list[str]:
        return [name for name, decided in self.lacking.items() if decided is action]


def reuse_answers(
    suite: Suite,
    experiment: Experiment,
    policy: Policy,
    named: Iterable[Source],
    found: Iterable[Source] = (),
    *,
    offline: bool = False,
) -> Reuse:
    """Runs the planner. Unless `offline`, the model's server is first asked for its version."""
    version = None
    if experiment.calls_model and policy.moved is not KEEP and not offline:
        version = ask_version(experiment.model_settings, read_environment())
    wanted = Wanted(
        experiment,
        {case.name: case.input_digest for case in suite.pending.cases},
        lambda names: ((case.name, case) for case in suite.cases() if case.name in names),
    )
    reuse = Reuse()
    for decision in plan_reuse(wanted, policy, named, found, model_version=version):
        name = decision.key
        if stored := decision.stored:
            run: RecordedRun = stored.record
            reuse.kept.add(replace(run, case_name=name))
            known, repeat = reuse.sources.get(name, ()), stored.repeat
            gap = [None] * (repeat - len(known))
            reuse.sources[name] = (*known[:repeat], *gap, stored.source, *known[repeat + 1 :])
            if stored.case_name != name:
                reuse.old_names[name] = stored.case_name
        else:
            reuse.lacking[name], reuse.refusal = decision.action, decision.refusal
    return reuse


def with_regressions(plan: Plan, stored: Report, kept: RecordedRuns, baseline_path: Path) -> Plan:
    """Holds against the plan each regression of a report whose answers it keeps.

    Other repeats or another gate could lose the proof, so the new report records it.
    """
    plan = plan.continuing(stored) if len(kept) else plan
    marks, origin = marks_in(stored.origin), plan.report.origin
    try:
        baseline = load_baseline(baseline_path)
    except (ReportError, OSError):  # Only a run that is not compared gets this far without one.
        return _marked(plan, marks) if len(kept) else plan
    if stored.origin.get("baseline") or stored.results.stopping_rule or origin.get("baseline"):
        marks |= regression_marks(baseline, stored, plan.suite, origin)
    old, results = comparable(baseline, plan.report, plan.suite)[0].results, plan.report.results
    names = {name for name in marked_cases(old, results, marks) if kept.of_case(name)}
    inputs = {case.input_digest for case in results.cases if case.name in names}
    marks &= marks_of(old, (case for case in old.cases if case.input_digest in inputs))
    report = replace(plan.report, results=found_worse(results, names, REUSED))
    return _marked(replace(plan, report=report), marks)


def _marked(plan: Plan, marks: set[str]) -> Plan:
    marks = marks | marks_in(plan.report.origin)
    return plan.with_origin(**{REGRESSED_KEY: sorted(marks)}) if marks else plan


def recent_reports(plan: Plan) -> Iterator[Report]:
    """The suite's readable reports that have the plan's prompt and settings, newest first."""
    for path in islice(reports_of(plan.suite.path.parent, plan.suite.name), REPORTS_SEARCHED):
        with suppress(ReportError):
            if (report := load_report(path)).experiment.asks_like(plan.experiment):
                yield report


def readable_answers(reports: Iterable[Report]) -> Iterator[ReportAnswers]:
    for report in reports:
        if report.path:
            with suppress(ReportError, CaseFileError):
                yield ReportAnswers.load(report.path, report)


def differs_from_suite(report: Report, suite: Suite) -> bool:
    """Answers from a file, or from a test's target, stand in for whatever the suite names."""
    old, today = report.experiment, suite.experiment
    stands_in = old.is_manual or (old.provider == PYTHON and not today.function)
    return not (stands_in or old.asks_like(today))


def load_outputs(path: Path, suite: Suite) -> RecordedRuns:
    """A case's answers fill its repeats in the file's order."""
    names = {name_key(name): name for name in suite.all_names or suite.listed.names}
    running = {case.name for case in suite.pending.cases}
    outputs, counts, problems = RecordedRuns(), Counter[str](), list[Problem]()
    with path.open("rb") as stream:
        for line, run in read_answers(stream, filename=str(path)):
            name = names.get(name_key(run.case_name.strip()))
            if name is None:
                affordable = (len(problems) + 1) * len(running) <= MOST_NAMES_SEARCHED
                hint = affordable and suggest(run.case_name, running)
                fault = (
                    f"The suite has no case {quote(run.case_name)}.{hint or ' Remove the line.'}"
                )
                problems.append(Problem(line, "caseName", fault))
            elif counts[name] == suite.experiment.repeats:
                fault = f"{quote(name)} has more answers than `repeats`. Remove one, or raise it."
                problems.append(Problem(line, "caseName", fault))
            elif name in running:
                # Scripts write "" or half an answer beside an error, which must not be scored.
                answer = replace(run.answer, raw_output=None) if run.answer.error else run.answer
                outputs.add(replace(run, case_name=name, repeat=counts[name], answer=answer))
                counts[name] += 1
    if problems:
        raise CaseFileError(str(path), problems, "line")
    return outputs
