"""Comparing two reports, of which one may be from an earlier release."""

import os
from contextlib import suppress
from dataclasses import replace

from evaluation.casefiles import CaseFileError
from evaluation.cases.case import Case
from evaluation.checks.judged import judgements_in
from evaluation.comparison.compare import Comparison
from evaluation.comparison.differences import carried_over, is_older, narrowed, with_violations
from evaluation.comparison.gate import Gate
from evaluation.comparison.results import CaseResult, Results, RunScore
from evaluation.comparison.ruling import Policy
from evaluation.comparison.sequential.course import beside_another_baseline
from evaluation.comparison.succession import (
    REUSED,
    found_worse,
    marked_cases,
    marks_in,
    marks_of,
    shared_cases,
)
from evaluation.comparison.verdict import decide
from evaluation.engine.run import Run
from evaluation.experiments.spending import packed
from evaluation.reports.answers import load_answers
from evaluation.reports.approved import fit_to_gate, load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Origin, Report, ReportError
from evaluation.suites.rivals import with_answer_digests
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
    """Returns both reports in a form that can be compared.

    A report of an older ruleset is scored again from its answers, and the baseline is narrowed to
    the cases of a partial candidate. No model is called, and no file changes.
    """
    baseline, candidate = _with_spending(baseline), _with_spending(candidate)
    baseline = beside_replayed(baseline, candidate)
    baseline = replace(baseline, results=narrowed(baseline.results, candidate.results))
    if candidate.results.pairwise:
        baseline = with_answer_digests(baseline)
    if candidate.origin.get("baseline") not in (None, baseline.checksum):
        candidate = replace(candidate, results=beside_another_baseline(candidate.results))
    if baseline.results.ruleset_version != candidate.results.ruleset_version:
        suite = suite or _suite_of(candidate, baseline)
        baseline = _rescored(baseline, suite, "baseline")
        candidate = _rescored(candidate, suite, "candidate")
    else:
        baseline, candidate = _with_check_counts(baseline), _with_check_counts(candidate)
        if is_older(candidate.results.ruleset_version):
            baseline, candidate = _with_violations(baseline, candidate, suite)
    worse = marked_cases(baseline.results, candidate.results, marks_in(candidate.origin))
    return baseline, replace(candidate, results=found_worse(candidate.results, worse, REUSED))


def regression_marks(baseline: Report, stored: Report, suite: Suite, gate: Origin) -> set[str]:
    """Marks the cases that a report regressed on, for a run that reuses its answers.

    A report that was compared with nothing is held to `gate`, and any other to its own.
    """
    old, new = (report.results for report in comparable(baseline, stored, suite))
    own = stored.origin if stored.origin.get("baseline") else gate
    return marks_of(old, regressed_cases(old, new, own.get("gate"), own.get("alpha")))


def regressed_cases(
    baseline: Results, stored: Results, gate: str | None, alpha: float | None
) -> list[CaseResult]:
    """Gates the cases that both sides share under any name, and gives the baseline's worse ones."""
    if (shared := shared_cases(baseline, stored)) is None:
        return []
    policy = Policy() if stored.stopping_rule else Policy(gate=gate, alpha=alpha)
    return [case.baseline for case in decide(*shared, policy).regressed if case.baseline]


def _with_violations(old: Report, new: Report, suite: Suite | None) -> tuple[Report, Report]:
    """An older ruleset did not look for violations in an answer that it could not read."""
    before = {case.name: case for case in old.results.cases}
    unseen = [
        case.name
        for case in new.results.cases
        if case.name in before and _may_hide_worse(before[case.name], case)
    ]
    if not unseen:
        return old, new
    suite = suite or _suite_of(new, old)
    try:
        first, second = (
            replace(each, results=with_violations(each.results, _cases_again(each, suite)))
            for each in (old, new)
        )
    except (ReportError, CaseFileError):
        return old, replace(new, results=replace(new.results, unseen=sorted(unseen)))
    return first, second


def _may_hide_worse(old: CaseResult, new: CaseResult) -> bool:
    counts = (new.checks, *(run.checks for run in new.later))
    if any(each and each.unchecked for each in counts):
        return True
    return new.passed is False and (old.checks is None or new.checks is None)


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


def beside_replayed(
    baseline: Report, candidate: Report, answers: RecordedRuns | None = None
) -> Report:
    """Gives the baseline the tokens of the very answers that the candidate replayed.

    Its own may be those of a later run, since `approve` keeps the line of an unchanged answer.
    """
    return _as_its_answers_spent(baseline, answers) if candidate.results.replayed else baseline


def _with_spending(report: Report) -> Report:
    """Adds what each case spent, which formats 1 and 2 have only in their answers."""
    results = report.results
    counted = results.usage.input_tokens or results.usage.judge_input_tokens
    lacks = counted and not any(case.spent for case in results.cases)
    return _as_its_answers_spent(report) if lacks else report


def _as_its_answers_spent(report: Report, loaded: RecordedRuns | None = None) -> Report:
    results = report.results
    if report.path is None:
        return report

    def spent(case: CaseResult) -> bytes:
        spends = []
        for run in answers.of_case(case.name):
            if not (results.stopping_rule and run.repeat):
                checks = run.result.check_results if run.result else ()
                spends += results.billing.spends(run.answer.usage, run.answer.steps, checks)
        return packed(spends)

    try:
        answers = loaded or load_answers(report, report.path)
    except (ReportError, CaseFileError):
        return report
    cases = [c if (new := spent(c)) == c.spent else replace(c, spent=new) for c in results.cases]
    return replace(report, results=replace(results, cases=cases))


def _rescored(report: Report, suite: Suite | None, side: str) -> Report:
    results = report.results
    if not is_older(results.ruleset_version):
        return report
    try:
        return replace(report, results=carried_over(results, _cases_again(report, suite), side))
    except (ReportError, CaseFileError) as error:
        note = f"The {side} is from ruleset {results.ruleset_version}, and cannot be scored again."
        return replace(report, results=replace(results, notes=[f"{note} {error}"]))


def _cases_again(report: Report, suite: Suite | None) -> list[CaseResult]:
    """Scores the report's answers under today's ruleset, or raises ReportError or CaseFileError."""
    if report.path is None:
        raise ReportError("It has no answers.")
    results, answers = report.results, load_answers(report, report.path)
    if suite is None or not set(results.entries) <= set(suite.pending.entries):
        raise ReportError("That takes the suite file, with the same cases.")
    groups = {case.name: case.groups for case in suite.pending.cases}
    old = {case.name: replace(case, groups=groups[case.name]) for case in results.cases}
    new = {
        case.name: _scored_again(old[case.name], case, answers, report)
        for case in suite.cases()
        if case.name in old
    }
    return [new[name] for name in old]


def _scored_again(old: CaseResult, case: Case, answers: RecordedRuns, report: Report) -> CaseResult:
    experiment, results, scores = report.experiment, report.results, []
    for run in answers.of_case(case.name):
        judgements = judgements_in(run.result.check_results) if run.result else {}
        rerun = Run(None, case, answer=run.answer, judgements=judgements)
        scores.append(
            (
                run.repeat or 0,
                RunScore.of(
                    rerun.score(experiment.prompt, experiment.provider, pairwise=old.is_unchecked)
                ),
            )
        )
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
