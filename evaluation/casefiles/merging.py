"""Merging two sets of edits that began from one case, cell by cell."""

from dataclasses import replace

from evaluation.casefiles.columns import PREFIXES
from evaluation.casefiles.edited import Fields
from evaluation.casefiles.entries import CaseEntry
from evaluation.casefiles.expected_answers import refitted, refitted_case
from evaluation.casefiles.reconciling import changed_fields
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import dumps
from evaluation.common.values import MISSING


def on_top(base: Fields, mine: Fields, theirs: Fields) -> Fields:
    """Makes in `theirs` the edits that lead from `base` to `mine`, cell by cell."""
    merged = with_edits(base, mine, theirs)
    for field in (*PREFIXES, "scoringRules"):
        before, ours, others = (side.get(field) or {} for side in (base, mine, theirs))
        cells = with_edits(before, ours, others)
        if list(before) != list(ours) and field != "scoringRules":
            cells = {key: None for key in ours if key in cells} | cells
        merged[field] = cells
    merged["checks"] = refitted(merged.get("checks") or [], merged["reference"], theirs)
    return {field: value for field, value in merged.items() if value not in ([], {})}


def with_edits(base: Fields, mine: Fields, theirs: Fields) -> Fields:
    """Does as `on_top` does for one level of keys. It compares as text, since 1 is not true."""
    edits = {
        key: mine.get(key, MISSING)
        for key in base | mine
        if key not in base or key not in mine or dumps(base[key]) != dumps(mine[key])
    }
    return {key: value for key, value in (theirs | edits).items() if value is not MISSING}


def filled(entry: CaseEntry, old: CaseEntry) -> CaseEntry:
    """A blank `taskType` or `enabled` leaves the old one."""
    enabled = old.enabled if entry.enabled is None else entry.enabled
    return CaseEntry(entry.case, entry.task_type or old.task_type, enabled)


def merged(base: CaseEntry, mine: CaseEntry, theirs: CaseEntry) -> CaseEntry | None:
    """It is None if the edits together make no valid case."""
    fields = on_top(*map(_fields, (base, mine, theirs)))
    task_type, enabled = fields.pop("taskType"), fields.pop("enabled")
    try:
        return CaseEntry(Case.from_fields(fields, may_name_code=True), task_type, enabled)
    except InvalidInput:
        return None


def _fields(entry: CaseEntry) -> Fields:
    fields = {key: value for key, value in entry.case.as_fields().items() if value}
    return fields | {"taskType": entry.task_type, "enabled": entry.enabled}


def alike(first: CaseEntry, second: CaseEntry) -> bool:
    """The order of the scoring rules means nothing."""
    if first.case.scoring_rules == second.case.scoring_rules:
        first = replace(first, case=first.case.replace(scoring_rules=second.case.scoring_rules))
    return not any(changed_fields(first, second))


def edits_again(base: CaseEntry, mine: CaseEntry, earlier: CaseEntry, whole: CaseEntry) -> bool:
    """Whether `mine` edits each cell of `base` that `earlier` did, and so merges into `whole`."""
    as_typed = earlier.case.replace(custom_checks=base.case.custom_checks)
    if refitted_case(as_typed, base.case).custom_checks == earlier.case.custom_checks:
        earlier = replace(earlier, case=as_typed)  # Its checks only followed its answer.
    both = merged(base, mine, earlier)
    return both is not None and alike(both, whole)
