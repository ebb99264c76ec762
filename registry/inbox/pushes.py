"""A finished report as a push: the journal that its run would have written, and its baseline."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import msgspec

from evaluation.checks.result import checks_ran
from evaluation.comparison.ruling import Ruling
from evaluation.engine.run import Run, Scored
from evaluation.reports.answers import answers_if_any, load_answers
from evaluation.reports.format import case_lines, header_fields
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report, ReportError, run_id
from evaluation.reports.sample import PackedSample, sampled_calls
from evaluation.scoring.result import FAILED, Result
from evaluation.suites.plan import Plan
from evaluation.suites.sources import Sources
from registry.inbox import events
from registry.inbox.events import Event
from registry.inbox.suites import case_event, opening_fields

PATH = "/api/pushes"
MEDIA_TYPE = "application/x-ndjson"
BODY_LIMIT_MB = 100
UNPACKED_LIMIT_MB = 1000
LINE_LIMIT_MB = 32
CALLS_LIMIT_MB = 100


def run_events(sources: Sources) -> Iterator[Event]:
    """Raises ReportError for a report that cannot be pushed."""
    report = sources.report
    if report.answers_digest is None:
        raise ReportError(
            f"{report.path} is of a run that has not ended. Finish it, and push that."
        )
    assert report.path is not None
    answers, plan = load_answers(report, report.path), sources.plan()
    # A report keeps one time, which is nearer the truth for every event than now is.
    started = {}
    with suppress(KeyError, TypeError, ValueError):
        started["time"] = datetime.fromisoformat(report.origin["startedAt"]).timestamp()
    opening = opening_fields(plan)
    opening["origin"] = report.origin | {"run": run_id(report), "suite": report.name}
    yield events.event("suite", format=events.FORMAT, **opening) | started
    yield from map(case_event, plan.suite.entries())
    yield from (event | started for event in _recorded(plan, answers))
    yield (
        events.end_event(report.results.status, report.failure_reasons, report.command_said)
        | started
    )


def refusal_events(plan: Plan, ruling: Ruling) -> Iterator[Event]:
    """A run that was refused before its first call, as a batch with no trials."""
    yield events.event("suite", format=events.FORMAT, **opening_fields(plan))
    yield from map(case_event, plan.suite.entries())
    yield events.end_event("ERROR", ["The command refused to start this run."], ruling.as_said())


def snapshot_events(baseline: Report | None) -> Iterator[Event]:
    """Yields a baseline's events. They hold no time, so a registry knows one that it has."""
    if baseline is None:
        return
    assert baseline.path is not None
    answers = answers_if_any(baseline, baseline.path)
    header, names = header_fields(baseline), {case.name for case in baseline.results.cases}
    if answers.has_calls:
        sample = PackedSample.of(sampled_calls(answers, names))
        header["application"] = msgspec.to_builtins(sample)
    yield {"event": "snapshot", "header": header, "notes": baseline.results.notes}
    for line in case_lines(baseline):
        runs = [run.as_fields() for run in answers.of_case(line["name"])]
        yield {"event": "snapshotCase", "line": line, "runs": runs}


def _recorded(plan: Plan, answers: RecordedRuns) -> Iterator[Event]:
    experiment = plan.experiment
    for position, case in enumerate(plan.suite.cases()):
        for recorded in answers.of_case(case.name):
            judgements = recorded.judgements(experiment.judge_version)
            run = Run(position, case, recorded.repeat or 0, recorded.answer, judgements=judgements)
            yield from events.answer_events([run])
            if recorded.result:
                yield events.result_event(Scored(run, _whole(recorded.result, run, plan)))


def _whole(result: Result, run: Run, plan: Plan) -> Result:
    """Restores the parts of a result that an answers file leaves out."""
    checks = result.check_results
    failed = (
        [check for check in checks if not check.passed] if checks_ran(checks) else run.case.checks
    )
    scored = run.score(plan.experiment.prompt, plan.experiment.provider)
    return replace(
        result,
        critical_failure=result.status == FAILED and any(check.critical for check in failed),
        parsed_output=scored.parsed_output,
        calls_reported=scored.calls_reported,
    )
