"""The command that fits when a comparison is refused or a report is incomplete."""

from pathlib import Path

from evaluation.comparison.differences import Differences, version_differences
from evaluation.gating.options import GateOptions
from evaluation.gating.shell import command, set_flags
from evaluation.rendering.findings import Step
from evaluation.reports.origin import overrides_of
from evaluation.reports.report import Report

RESUME = "To finish the run, keeping its answers:"
TOP_UP = "First top it up to five runs a case, keeping its answers:"
AFRESH = "To ask afresh:"
ONLY_OLD_CASES = "Or, to gate the old cases and list the new ones as ungated:"
COMPLETE_OUTPUTS = "Give every case an answer and fix any error, then:"
FIX = "Fix the cause and run again:"
FIVE_RUNS = "For a report with five runs a case to approve:"

RUN_IN_A_TEST = "evaluation.run(...)"
REFRESH_IN_A_TEST = "evaluation.run(..., refresh=True)"
TOP_UP_IN_A_TEST = 'evaluation.run(..., overrides={"repeats": 5}).report_path'


def differences(baseline: Report, candidate: Report) -> Differences:
    return version_differences(baseline.results, candidate.results)


def steps_for_differences(
    baseline: Report, candidate: Report, refresh: str, *, again: str
) -> list[Step]:
    """`again` is the command that was refused."""
    steps = [step_for_changed_cases(refresh)]
    if differences(baseline, candidate).only_added:
        steps.append(Step(ONLY_OLD_CASES, f"{again} --allow-new-cases"))
    return steps


def step_for_changed_cases(refresh: str) -> Step:
    return Step("To bring the baseline up to today's cases, under its own prompt:", refresh)


def step_to_rescore(path: Path, suite_path: Path, whose: str) -> Step:
    purpose = f"To score the {whose}'s stored answers under today's checks:"
    return Step(purpose, command("rescore", path, "--suite", suite_path))


def step_to_finish(report: Report, path: Path, suite_path: Path | None) -> Step:
    """For a report with missing or errored runs, whose cases may differ from the baseline's."""
    suite = (suite_path or "SUITE", *set_flags(overrides_of(report)))
    run, mixed = ("run", *suite), len(report.results.model_versions) > 1
    refreshed = report.origin.get("purpose") == "refresh"
    if report.origin.get("target"):
        again = Step(FIX, REFRESH_IN_A_TEST if refreshed else RUN_IN_A_TEST)
        return Step(FIVE_RUNS, TOP_UP_IN_A_TEST) if report.results.stopping_rule else again
    if refreshed:
        how = ["--afresh"] if mixed else ["--resume", path]
        return Step(AFRESH if mixed else RESUME, command("refresh", *suite, *how))
    if report.results.partial_of:
        return Step("To run every case:", command(*run))
    if report.model.get("provider") == "MANUAL":
        return Step(COMPLETE_OUTPUTS, command(*run, "--outputs", "FILE", "--no-compare"))
    if mixed:
        return Step(AFRESH, command(*run, "--no-compare"))
    purpose = TOP_UP if report.results.stopping_rule else RESUME
    return Step(purpose, command(*run, "--resume", path, "--no-compare"))


def step_to_be_strict(baseline_path: Path, report_path: Path, options: GateOptions) -> Step:
    allow = ["--allow-new-cases"] * options.allow_new_cases
    strict = command("compare", baseline_path, report_path, *allow)
    return Step("To hold these answers to the strict gate:", strict)


def folder_of(path: Path, kind: str) -> Path | None:
    """The suite's folder, for a file in its `reports` or `baselines` folder."""
    if path.resolve().parent.name != kind and path.parent.name != kind:
        return None
    return path.parent.parent if path.parent.name == kind else path.parent / ".."
