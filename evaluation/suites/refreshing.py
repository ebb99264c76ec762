"""How a refreshed report's cases differ from those that were approved."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evaluation.common.phrases import counted, listing
from evaluation.comparison.results import CaseResult, Results

RENAMES_SHOWN = 10


def approved_cases(
    sides: Sequence[Results], base: Results | None, results: Results
) -> dict[str, CaseResult]:
    """Takes each case from a side that has it unchanged, and drops those that a side removed."""
    new = {case.name: case for case in results.cases}
    old: dict[str, CaseResult] = {}
    for case in (case for side in sides for case in side.cases):
        if case.name not in old or _likeness(case, new) > _likeness(old[case.name], new):
            old[case.name] = case
    shared = set.intersection(*({case.name for case in side.cases} for side in sides))
    removed = {case.name for case in base.cases} - shared - new.keys() if base else set()
    return {name: case for name, case in old.items() if name not in removed}


def unchanged_and_worse(old: Mapping[str, CaseResult], results: Results) -> list[str]:
    """Names the cases that got worse with the same input and checks, and so by a new answer."""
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
        more = " and more" if len(renamed) > RENAMES_SHOWN else ""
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
