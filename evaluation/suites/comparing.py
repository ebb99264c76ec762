"""Comparing two reports, of which one may be from an earlier release."""

import os
from contextlib import suppress
from dataclasses import replace

from evaluation.casefiles import CaseFileError
from evaluation.cases.case import Case
from evaluation.checks.judged import judgements_in
from evaluation.comparison.compare import Comparison
from evaluation.comparison.differences import carried_over, is_older, narrowed
from evaluation.comparison.gate import Gate
from evaluation.comparison.results import CaseResult, Results, RunScore
from evaluation.comparison.ruling import Policy
from evaluation.comparison.sequential.course import beside_another_baseline
from evaluation.comparison.verdict import decide
from evaluation.engine.run import Run
from evaluation.experiments.prompt import Prompt
from evaluation.reports.answers import load_answers
from evaluation.reports.approved import fit_to_gate, load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.suites.suite import Suite, load_suite


def compare(
    baseline: Report | str | os.PathLike[str],
    candidate: Report | str | os.PathLike[str],
    *,
    allow_new_cases: bool = False,
    gate: Gate | str | None = None,
    alpha: float | None = None,
) -> Comparison:
    """Compares two reports, or the files that hold them, as `evalreg compare` does.

    The gate is strict and `alpha` 0.05, unless the candidate ran with `repeats: auto`.
    Raises ReportError for a file that cannot be trusted, and for a baseline that is unfinished
    or holds errored runs.
    """
    if isinstance(baseline, Report):
        baseline = fit_to_gate(baseline, "The baseline")
    else:
        baseline = load_baseline(baseline)
    if not isinstance(candidate, Report):
        candidate = load_report(candidate)
    old, new = (report.results for report in comparable(baseline, candidate))
    policy = Policy(gate=gate, alpha=alpha, allow_new_cases=allow_new_cases)
    return decide(old, new, policy).compared


def comparable(
    baseline: Report, candidate: Report, suite: Suite | None = None
) -> tuple[Report, Report]:
    """Completes both reports from their answers. No model is called, and no file changes."""
    baseline = replace(baseline, results=narrowed(baseline.results, candidate.results))
    if candidate.origin.get("baseline") not in (None, baseline.checksum):
        candidate = replace(candidate, results=beside_another_baseline(candidate.results))
    if baseline.results.ruleset_version == candidate.results.ruleset_version:
        return _with_check_counts(baseline), _with_check_counts(candidate)
    suite = suite or _suite_of(candidate, baseline)
    return _rescored(baseline, suite, "baseline"), _rescored(candidate, suite, "candidate")


def _with_check_counts(report: Report) -> Report:
    """Adds the counts of failed checks, which format 1 has only in its answers."""
    results = report.results
    if report.path is None or all(case.checks is not None for case in results.cases):
        return report

    def counted(case: CaseResult) -> CaseResult:
        runs = [RunScore.of(run.result) for run in answers.of_case(case.name) if run.result]
        found = case.with_runs(runs, results.repeats)
        agrees = (found.runs, found.passes) == (case.runs, case.passes)
        return replace(case, checks=found.checks, violations=found.violations) if agrees else case

    try:
        answers = load_answers(report, report.path)
        cases = [counted(case) if case.checks is None else case for case in results.cases]
    except (ReportError, CaseFileError):
        return report
    return replace(report, results=replace(results, cases=cases))


def _rescored(report: Report, suite: Suite | None, side: str) -> Report:
    results = report.results
    if not is_older(results.ruleset_version):
        return report

    def refused(cause: str) -> Report:
        note = f"The {side} is from ruleset {results.ruleset_version}, and cannot be scored again. "
        return replace(report, results=replace(results, notes=[note + cause]))

    try:
        answers = load_answers(report, report.path) if report.path else None
    except (ReportError, CaseFileError) as error:
        return refused(str(error))
    if answers is None:
        return refused("It has no answers.")
    if suite is None or not set(results.entries) <= set(suite.pending.entries):
        return refused("That takes the suite file, with the same cases.")
    groups = {case.name: case.groups for case in suite.pending.cases}
    old = {case.name: replace(case, groups=groups[case.name]) for case in results.cases}
    prompt = report.experiment.prompt
    new = {
        case.name: _scored_again(old[case.name], case, answers, prompt, results)
        for case in suite.cases()
        if case.name in old
    }
    return replace(report, results=carried_over(results, [new[name] for name in old], side))


def _scored_again(
    old: CaseResult, case: Case, answers: RecordedRuns, prompt: Prompt, results: Results
) -> CaseResult:
    scores = []
    for run in answers.of_case(case.name):
        judgements = judgements_in(run.result.check_results) if run.result else {}
        rerun = Run(None, case, answer=run.answer, judgements=judgements)
        scores.append((run.repeat or 0, RunScore.of(rerun.score(prompt))))
    if not results.stopping_rule:
        return old.with_runs([score for _, score in scores], results.repeats)
    new = old.with_runs([], 1)
    for repeat, score in scores:
        new = new.with_run(repeat, score)
    return new


def _suite_of(*reports: Report) -> Suite | None:
    """A report names its suite, which is beside the folder of reports or of baselines."""
    names = dict.fromkeys(report.suite_file for report in reports if report.suite_file)
    folders = [report.path.absolute().parent for report in reports if report.path]
    for path in (p / name for name in names for f in folders for p in (f.parent, f)):
        with suppress(OSError, CaseFileError):
            return load_suite(path, needs_model=False)
    return None
