"""How an observed application differs between two reports, as their recorded calls show it."""

from collections.abc import Collection
from contextlib import suppress

from evaluation.calls.fixed import fixed_changes, fixed_parts, sampled
from evaluation.casefiles import CaseFileError
from evaluation.reports.answers import answers_if_any
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report, ReportError
from providers import ModelCall


def application_changes(baseline: Report, runs: RecordedRuns) -> list[str]:
    """Reads only cases that have calls on both sides, so that an error is no change."""
    if not (runs.has_calls and baseline.path):
        return []
    with suppress(ReportError, CaseFileError):
        new = sampled_calls(runs, runs.case_names())
        old = sampled_calls(answers_if_any(baseline, baseline.path), new)
        if (before := fixed_parts(old.values())) and (after := fixed_parts(new[n] for n in old)):
            return list(fixed_changes(before, after))
    return []


def sampled_calls(runs: RecordedRuns, names: Collection[str]) -> dict[str, tuple[ModelCall, ...]]:
    """The calls of one answer to each of a sample of these cases, less those that have none."""
    found = ((n, run.answer.model_calls) for n in sampled(names) for run in runs.of_case(n)[::-1])
    return {name: calls for name, calls in found if calls}
