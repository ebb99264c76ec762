"""The command that fits when a comparison is refused or a report is incomplete."""

from pathlib import Path

from evaluation.comparison.differences import Differences, version_differences
from evaluation.rendering.findings import Step
from evaluation.reports.answers import answers_path
from evaluation.reports.report import Report
from registry.cli.options import GateOptions
from registry.cli.shell import command

RESUME = "To finish the run, keeping its answers:"
AFRESH = "To ask afresh:"
COMPLETE_OUTPUTS = "Give every case an answer and fix any error, then:"


def differences(baseline: Report, candidate: Report) -> Differences:
    return version_differences(baseline.results, candidate.results)


def steps_for_differences(
    baseline: Report,
    candidate: Report,
    baseline_path: Path,
    suite_path: Path,
    *source: object,
    again: str,
) -> list[Step]:
    """`source` is how the suite gets its answers when it is not from the model.

    `again` is the command that was refused.
    """
    found = differences(baseline, candidate)
    if not found:
        return []
    steps = []
    has_answers = answers_path(baseline_path).exists()
    some_remain = len(found.removed) < len(baseline.results.cases)
    if found.only_added:
        purpose = "To gate the old cases and list the new ones as ungated:"
        steps.append(Step(purpose, f"{again} --allow-new-cases"))
    elif has_answers and some_remain and not found.changed_inputs:
        return [step_to_rescore(baseline_path, suite_path)]
    if has_answers and not source:
        source = ("--resume", baseline_path)
    run = command("run", suite_path, *source, "--no-compare")
    return [*steps, Step("To make a report to approve as the new baseline:", run)]


def step_to_rescore(path: Path, suite_path: Path, whose: str = "baseline") -> Step:
    purpose = f"To score the {whose}'s stored answers under today's checks:"
    return Step(purpose, command("rescore", path, "--suite", suite_path))


def step_to_finish(report: Report, path: Path, suite_path: Path | None) -> Step:
    """For a report with missing or errored runs, whose cases may differ from the baseline's."""
    run = ("run", suite_path or "SUITE")
    if report.model.get("provider") == "MANUAL":
        return Step(COMPLETE_OUTPUTS, command(*run, "--outputs", "FILE", "--no-compare"))
    if len(report.results.model_versions) > 1:
        return Step(AFRESH, command(*run, "--no-compare"))
    return Step(RESUME, command(*run, "--resume", path, "--no-compare"))


def step_to_be_strict(baseline_path: Path, report_path: Path, options: GateOptions) -> Step:
    allow = ["--allow-new-cases"] * options.allow_new_cases
    strict = command("compare", baseline_path, report_path, *allow)
    return Step("To hold these answers to the strict gate:", strict)


def folder_of(path: Path, kind: str) -> Path | None:
    """The suite's folder, for a file in its `reports` or `baselines` folder."""
    if path.resolve().parent.name != kind and path.parent.name != kind:
        return None
    return path.parent.parent if path.parent.name == kind else path.parent / ".."
