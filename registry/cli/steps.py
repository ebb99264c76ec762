"""The command that fits when a comparison is refused."""

from pathlib import Path

from evaluation.answers import answers_path
from evaluation.comparison import Differences, version_differences
from evaluation.rendering.findings import Step
from evaluation.reports import Report
from registry.cli.gate import command


def differences(baseline: Report, candidate: Report) -> Differences:
    return version_differences(
        baseline.results,
        rubric_version=candidate.results.rubric_version,
        ruleset_version=candidate.results.ruleset_version,
        entries=candidate.results.entries,
    )


def steps_for_differences(
    baseline: Report, candidate: Report, baseline_path: Path, suite_path: Path, *source: object
) -> list[Step]:
    """`source` is how the suite gets its answers when it is not from the model."""
    found = differences(baseline, candidate)
    if not found:
        return []
    steps = []
    has_answers = answers_path(baseline_path).exists()
    if found.only_added:
        run = command("run", suite_path, *source, "--allow-new-cases")
        steps.append(Step("To gate the old cases and list the new ones as ungated:", run))
    elif has_answers and not found.changed_inputs:
        purpose = "To score the baseline's answers under today's checks, calling no model:"
        return [Step(purpose, command("rescore", baseline_path, "--suite", suite_path))]
    if has_answers and not source:
        source = ("--resume", baseline_path)
    run = command("run", suite_path, *source, "--no-compare")
    return [*steps, Step("To make a report to approve as the new baseline:", run)]
