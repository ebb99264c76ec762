"""What an import would change, with each case before and after."""

from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple

from evaluation.casefiles import CaseList
from evaluation.casefiles.columns import EXPECTED_ANSWER
from evaluation.casefiles.expected_answers import nested, phrase_of
from evaluation.cases.case import Case
from evaluation.checks import CHECK_TYPES
from evaluation.checks.result import JUDGE
from evaluation.common.text import clip
from evaluation.common.values import as_text
from evaluation.experiments.prompt import OutputFormat
from providers import read_messages
from registry.admin.shared.diffs import Difference, differences
from registry.models import EvaluationCase, Workflow
from registry.models.cases import fold
from registry.services.imports import Change, Imported, ImportPlan

KEYS_SHOWN = 3
EXCERPT_LENGTH = 120
MOST_SHOWN = 50
# A row's likeness is measured against this many of the cases that the file leaves out.
MOST_COMPARED = 200
LIKENESS = 0.85
# Each expected phrase is looked for inside every other, so their number is bounded.
MOST_PHRASES = 500


class Shown(NamedTuple):
    badge: str
    case: Case
    differences: list[Difference]
    same_input: str | None
    twin: EvaluationCase | None
    """A case that the file leaves out, and that this row may be a correction of."""
    is_matched: bool


def preview(
    workflow: Workflow, entries: CaseList, *, keep: bool, matches: Mapping[str, str]
) -> dict[str, Any]:
    plan, done = ImportPlan(workflow, entries, keep=keep, matches=matches), Imported()
    groups: dict[str, list[Change]] = {
        name: [] for name in ("matched", "doubled", "weakened", "updated", "created")
    }
    unchecked = judged = weakened = 0
    phrases: dict[str, None] = {}
    prompt, missing_inputs = workflow.prompt_versions.order_by("pk").last(), Counter[str]()
    for changes in plan:
        for change in changes:
            done.add(change)
            case = change.entry.case
            unchecked += not case.checks
            judged += case.needs_judge
            if prompt:
                missing_inputs.update(prompt.prompt.missing_fields(case.input_payload))
            if len(phrases) < MOST_PHRASES and (phrase := phrase_of(case)):
                phrases[phrase] = None
            is_weakened = _loses_a_check(change)
            weakened += is_weakened
            name = _group(change, matches, is_weakened)
            if name in groups and len(groups[name]) < MOST_SHOWN:
                groups[name].append(change)
    left_out = plan.left_out()
    others = EvaluationCase.objects.filter(pk__in=left_out[-MOST_COMPARED:])
    twins = {_gist(case.current.definition): case for case in others.select_related("revision")}
    rows = [
        _shown(change, twins, is_matched=group == "matched")
        for group, changes in groups.items()
        for change in changes
    ]
    # Those that ask for a decision come first.
    rows.sort(key=lambda row: not (row.twin or row.same_input))
    wants_json = prompt and prompt.output_format == OutputFormat.JSON
    expects_prose = (EXPECTED_ANSWER, None) in entries.columns
    return {
        "json_prompt": prompt if wants_json and expects_prose else None,
        "tally": tally(done),
        "total": len(entries),
        "changed": len(done.created) + len(done.updated),
        "rows": rows[:MOST_SHOWN],
        "unchecked": unchecked,
        "judged": judged,
        "weakened": weakened,
        "nested": nested(phrases),
        "missing_inputs": missing_inputs.most_common(),
        "doubled": len(done.same_input),
        "left_out": len(left_out),
        "missing_columns": [
            (column, count, column in done.critical_columns)
            for column, count in done.missing_columns.items()
        ],
    }


def tally(done: Imported) -> str:
    return "{created:,} new, {updated:,} updated, {unchanged:,} unchanged".format(**done.counts)


def input_excerpt(case: Case) -> list[tuple[str, str]]:
    """The input's first keys with their values, or else the conversation's last turn."""
    pairs = list(islice(case.input_payload.items(), KEYS_SHOWN))
    pairs = pairs or ([("goal", case.user.goal)] if case.user else [])
    pairs = pairs or [(turn.role, turn.text) for turn in read_messages(case.messages or ())][-1:]
    if case.attached:
        pairs.append(("attachments", ", ".join(file.name for file in case.attached)))
    return [(clip(key, 40), clip(as_text(value), EXCERPT_LENGTH)) for key, value in pairs]


def _group(change: Change, matches: Mapping[str, str], is_weakened: bool) -> str:
    if change.entry.case.name in matches:
        return "matched"
    if change.same_input:
        return "doubled"
    return "weakened" if is_weakened else change.fate


def _loses_a_check(change: Change) -> bool:
    """Whether the case is left with fewer checks, or fewer critical ones."""
    if change.stored is None or change.fate == "unchanged":
        return False
    old, new = change.stored.current.definition.checks, change.entry.case.checks
    return len(new) < len(old) or sum(c.critical for c in new) < sum(c.critical for c in old)


def _shown(change: Change, twins: Mapping[str, EvaluationCase], *, is_matched: bool) -> Shown:
    entry, stored = change.entry, change.stored
    if stored is None:
        near = get_close_matches(_gist(entry.case), twins, n=1, cutoff=LIKENESS)
        twin = twins[near[0]] if near else None
        # Checks are shown in words, since one that the import adds was never written as JSON.
        checks = [_in_words(check) for check in entry.case.checks if check.type in CHECK_TYPES]
        found = differences({}, entry.case.all_fields() | {"name": None, "checks": checks})
        return Shown("NEW", entry.case, found, change.same_input, twin, False)
    before = {"taskType": stored.task_type, "enabled": stored.enabled}
    given = {"taskType": entry.task_type, "enabled": entry.enabled}
    after = before | {name: value for name, value in given.items() if value is not None}
    found = differences(
        stored.current.definition.all_fields() | before, entry.case.all_fields() | after
    )
    return Shown(
        change.fate.upper(), entry.case, found, None, stored if is_matched else None, is_matched
    )


def _in_words(check: Any) -> str:
    """Describes a check. A judge's criterion is given whole, since its target is clipped."""
    is_plain_criterion = check.type == JUDGE and not (check.negate or check.path)
    return f"by the judge: {check.value}" if is_plain_criterion else check.target


def _gist(case: Case) -> str:
    """A short text of the input, because measuring likeness takes the square of the length."""
    in_order = case.replace(input_payload=dict(sorted(case.input_payload.items())))
    return fold(" ".join(text for _, text in input_excerpt(in_order)))[:200]
