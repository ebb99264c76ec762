"""Finding answers that were already paid for, in any report and under any name."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from evaluation.casefiles import CaseFileError
from evaluation.common.errors import InvalidInput
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.validation import MANUAL
from evaluation.reports.answers import load_answers
from evaluation.reports.format import load_report
from evaluation.reports.latest import reports_of
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import DETECTED_VERSION, Report, ReportError
from evaluation.scoring.score import can_be_scored
from evaluation.suites.plan import Plan
from evaluation.suites.suite import Suite
from providers import PYTHON, effective_config

REPORTS_SEARCHED = 200


def keep_answers(plan: Plan, kept: RecordedRuns, earlier: RecordedRuns) -> None:
    """Adds to `kept` those of `earlier` that it lacks. A case's own come first."""
    experiment = plan.experiment
    names = {run.request_digest: run.case_name for run in earlier if run.answer.error is None}
    for case in plan.suite.cases():
        lacking = set(range(experiment.repeats)) - {run.repeat for run in kept.of_case(case.name)}
        own = earlier.of_case(case.name) if lacking else []
        for repeat in sorted(lacking):
            digest = experiment.request_digest(case, experiment.request(case, repeat))
            name = names.get(digest)
            others = earlier.of_case(name) if name not in (None, case.name) else []
            same = (run for run in (*own, *others) if run.request_digest == digest)
            if run := next((run for run in same if can_be_scored(case, run.answer)), None):
                kept.add(replace(run, case_name=case.name))


def recent_reports(plan: Plan) -> Iterator[Report]:
    """The suite's own, newest first. One that cannot be read is passed over."""
    for path in islice(reports_of(plan.suite.path.parent, plan.suite.name), REPORTS_SEARCHED):
        with suppress(ReportError):
            yield load_report(path)


def keep_from_reports(
    plan: Plan, kept: RecordedRuns, reports: Iterable[Report], versions: Sequence[str]
) -> None:
    """`versions` are the model's, if they are known. No answer of another version is kept."""
    for report in reports:
        if len(kept) == plan.total_runs:
            return
        if report.path and asks_alike(report, plan.report):
            with suppress(ReportError, CaseFileError):
                runs = load_answers(report, report.path)
                keep_answers(plan, kept, RecordedRuns(r for r in runs if _is_of(r, versions)))


def asks_alike(one: Report, other: Report) -> bool:
    """Whether the two would send the same request for the same case."""
    return _shaping(one.prompt_version | one.model) == _shaping(other.prompt_version | other.model)


def asks_as_suite(report: Report, suite: Suite) -> bool:
    try:
        own = Experiment.from_fields(suite.prompt_version | suite.model)
    except InvalidInput:
        return False
    asked = _shaping(report.prompt_version | report.model)
    return asked == _shaping(own.prompt_fields() | own.model_fields())


def differs_from_suite(report: Report, suite: Suite) -> bool:
    """Answers from a file, or from a test's target, stand in for whatever the suite names."""
    provider = report.model.get("provider")
    stands_in = provider == MANUAL or (provider == PYTHON and "function" not in suite.model)
    return not (stands_in or asks_as_suite(report, suite))


def _shaping(fields: dict[str, Any]) -> dict[str, object]:
    fields["runConfig"] = effective_config(fields.get("runConfig"))
    unsent = ("version", "judge", "pricing", DETECTED_VERSION)
    return {key: value for key, value in fields.items() if key not in unsent}


def _is_of(run: RecordedRun, versions: Sequence[str]) -> bool:
    return not versions or run.answer.model_version in versions
