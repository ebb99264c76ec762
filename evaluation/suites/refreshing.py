"""Today's cases under a baseline's prompt and settings, with the answers that still stand."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evaluation.common.digests import digest
from evaluation.common.phrases import counted, listing
from evaluation.comparison.results import CaseResult, Results
from evaluation.experiments.validation import AUTO_REPEATS
from evaluation.reports.merging import Approved
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.suites.plan import Plan
from evaluation.suites.reuse import asks_alike, keep_answers, keep_from_reports, recent_reports
from evaluation.suites.suite import Suite
from providers import PYTHON, without_secrets

RENAMES_SHOWN = 10


def under_baseline(today: Suite, baseline: Report) -> Suite:
    """The checks are today's, and so is the judge."""
    # A report has its secrets taken out.
    whole = {k: v for k, v in today.model.items() if without_secrets(v) == baseline.model.get(k)}
    suite = today if baseline.model.get("provider") == PYTHON else today.giving_no_answers()
    return replace(
        suite,
        prompt_version=baseline.prompt_version,
        model=baseline.model | whole | {"judge": today.model.get("judge")},
        repeats=max(baseline.results.repeats, AUTO_REPEATS * today.auto),
    )


def in_order(ours: Approved, theirs: Approved, base: Approved | None) -> list[Approved]:
    """Of two sides with one prompt, first the one that moved the model's version or `repeats`."""

    def extent(side: Approved) -> tuple[list[str], int]:
        return list(side.report.results.model_versions), side.report.results.repeats

    moved = base and extent(base) == extent(ours) != extent(theirs)
    return [theirs, ours] if moved else [ours, theirs]


def approved_answers(plan: Plan, sides: Sequence[Approved], base: Approved | None) -> RecordedRuns:
    """The first side decides which version of the model they must be from.

    As in git, what one side changed since `base` wins over what the other left alone.
    """
    kept, versions = RecordedRuns(), sides[0].report.results.model_versions
    usable = [
        answers
        for report, answers in sides
        if asks_alike(report, sides[0].report)
        and (not versions or list(report.results.model_versions) in ([], list(versions)))
    ]
    if base and len(usable) > 1:
        before = set(map(_answer_key, base.answers))
        for answers in usable:
            changed = (run for run in answers if _answer_key(run) not in before)
            keep_answers(plan, kept, RecordedRuns(changed))
    for answers in usable:
        keep_answers(plan, kept, answers)
    return kept


def _answer_key(run: RecordedRun) -> str:
    return digest((run.request_digest, run.answer.raw_output, run.answer.transcript))


def keep_recent_answers(plan: Plan, kept: RecordedRuns, baseline: Report) -> None:
    """As of a refresh that was not approved. Nothing says what code gave an application's."""
    if plan.experiment.calls_model:
        keep_from_reports(plan, kept, recent_reports(plan), baseline.results.model_versions)


def lacking(plan: Plan, kept: RecordedRuns) -> list[str]:
    cases, repeats = plan.report.results.cases, plan.experiment.repeats
    return [case.name for case in cases if len(kept.of_case(case.name)) < repeats]


def approved_cases(
    sides: Sequence[Results], base: Results | None, results: Results
) -> dict[str, CaseResult]:
    """Each from the side that has it unchanged, if one does, less those that a side removed."""
    new = {case.name: case for case in results.cases}
    old: dict[str, CaseResult] = {}
    for case in (case for side in sides for case in side.cases):
        if case.name not in old or _likeness(case, new) > _likeness(old[case.name], new):
            old[case.name] = case
    shared = set.intersection(*({case.name for case in side.cases} for side in sides))
    removed = {case.name for case in base.cases} - shared - new.keys() if base else set()
    return {name: case for name, case in old.items() if name not in removed}


def unchanged_and_worse(old: Mapping[str, CaseResult], results: Results) -> list[str]:
    """Those whose input and checks are the same, so that only a new answer explains the fall."""
    new = {case.name: case for case in results.cases}
    same = (case for case in old.values() if case.name in new and all(_likeness(case, new)))
    return sorted(case.name for case in same if _is_worse(case, new[case.name]))


def case_changes(old: Mapping[str, CaseResult], results: Results) -> Iterator[str]:
    new = {case.name: case for case in results.cases}
    gone = defaultdict(list)
    for name in sorted(old.keys() - new.keys(), reverse=True):
        gone[old[name].input_digest].append(name)
    inputs = {name: new[name].input_digest for name in sorted(new.keys() - old.keys())}
    renamed = {name: gone[digest].pop() for name, digest in inputs.items() if gone[digest]}
    added = [name for name in inputs if name not in renamed]
    pairs = [(old[renamed.get(n, n)], new[n]) for n in sorted(new) if n in old or n in renamed]

    if renamed:
        shown = ", ".join(f"'{was}' to '{now}'" for now, was in [*renamed.items()][:RENAMES_SHOWN])
        more = " and more" * (len(renamed) > RENAMES_SHOWN)
        yield f"{counted(len(renamed), 'case')} renamed: {shown}{more}."
    found = {
        "added": added,
        "removed": sorted(name for names in gone.values() for name in names),
        "with a changed input": [b.name for a, b in pairs if a.input_digest != b.input_digest],
        "with changed checks": [b.name for a, b in pairs if a.checks_digest != b.checks_digest],
        "added and failing": [name for name in added if new[name].passes < new[name].answers],
        "now worse": [b.name for a, b in pairs if _is_worse(a, b)],
        "now better": [b.name for a, b in pairs if b.answers and _standing(b) > _standing(a)],
    }
    for what, names in found.items():
        yield from listing(what, names)


def _likeness(case: CaseResult, today: dict[str, CaseResult]) -> tuple[bool, bool]:
    now = today.get(case.name, case)
    return case.input_digest == now.input_digest, case.checks_digest == now.checks_digest


def _is_worse(old: CaseResult, new: CaseResult) -> bool:
    return bool(new.answers) and _standing(new) < _standing(old)


def _standing(case: CaseResult) -> tuple[float, float]:
    return case.passes / case.answers, float(case.score or 0)
