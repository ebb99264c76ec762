"""Comparing a run of some of a suite's cases. It can show a regression, and never a pass."""

from dataclasses import replace

from evaluation.cases.case import rubric_version
from evaluation.common.phrases import counted
from evaluation.comparison.results import Results
from evaluation.experiments.usage import Usage


def narrowed(baseline: Results, candidate: Results) -> Results:
    """The baseline's results for the cases that a partial candidate has."""
    if not candidate.partial_of:
        return baseline
    names = {case.name for case in candidate.cases}
    cases = [case for case in baseline.cases if case.name in names]
    if len(cases) == len(baseline.cases):
        return baseline
    rubric = rubric_version((case.name, case.input_digest, case.checks_digest) for case in cases)
    return replace(baseline, cases=cases, rubric_version=rubric, usage=Usage())


def partial_reasons(results: Results) -> list[str]:
    if not results.partial_of:
        return []
    ran = f"{len(results.cases):,} of {counted(results.partial_of, 'case')}"
    return [f"The run is partial: {ran}, and no thresholds. It cannot be approved."]
