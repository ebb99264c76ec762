"""What an import would change, with each case before and after."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple

from evaluation.casefiles import CaseEntry, CaseList
from evaluation.casefiles.columns import EXPECTED_ANSWER
from evaluation.casefiles.expected_answers import nested, phrase_of
from evaluation.cases.case import Case
from evaluation.checks import build_check
from evaluation.checks.result import JUDGE
from evaluation.common.text import clip
from evaluation.common.values import as_text
from evaluation.experiments.prompt import OutputFormat
from providers import read_messages
from registry.admin.shared.diffs import Difference, differences
from registry.models import EvaluationCase, Workflow
from registry.models.cases import fold
from registry.services.import_changes import Change, Options, Side
from registry.services.import_outcome import Imported, Note, loses_a_check
from registry.services.import_plan import ImportPlan
from registry.services.import_rows import marked_id, stored_entry

KEYS_SHOWN = 3
EXCERPT_LENGTH = 120
MOST_SHOWN = 50
# A row's likeness is measured against this many of the cases that the file leaves out.
MOST_COMPARED = 200
LIKENESS = 0.85
# Each expected phrase is looked for inside every other, so their number is bounded.
MOST_PHRASES = 500


SIDES = {
    Side.REGISTRY: "Keep the registry's case",
    Side.BOTH: "Add the file's edits to it",
    Side.FILE: "Replace it with the file's row",
}
# In this order, the rows that ask for a decision or a look come before the others.
_GRAVE = [note for note in Note if note != Note.KEPT]
_GROUPS = ("conflict", "matched", "doubled", *_GRAVE, "updated", "created", "kept")
_TONES = {
    **dict.fromkeys((Note.WEAKENED, Note.UNKNOWN_TOOL, Note.UNSUITED), "bad"),
    **dict.fromkeys((Note.EDITED_AGAIN, Note.GIVEN_CHECKS, Note.KEPT), "good"),
}
# A check's words hold these keys' values.
_SPOKEN = ("type", "value", "valueFrom", "criterion", "path", "negate", "critical", "matchMode")


class Offer(NamedTuple):
    """One way to settle a conflict, and what it would do to the case."""

    side: Side
    label: str
    differences: list[Difference]
    is_chosen: bool
    weakens: bool


class Shown(NamedTuple):
    badge: str
    case: Case
    differences: list[Difference]
    """What the row changes, or else what the registry has changed since the export."""
    same_input: str | None = None
    twin: EvaluationCase | None = None
    """A case that the file leaves out, and that this row may be a correction of."""
    is_matched: bool = False
    offers: Sequence[Offer] = ()
    marked_id: str = ""
    is_kept: bool = False


def preview(workflow: Workflow, entries: CaseList, options: Options) -> dict[str, Any]:
    plan, done = ImportPlan(workflow, entries, options), Imported(workflow, options)
    groups: dict[str, list[Change]] = {name: [] for name in _GROUPS}
    unchecked = judged = conflicts = listed = 0
    phrases: dict[str, None] = {}
    prompt, missing_inputs = workflow.prompt_versions.order_by("pk").last(), Counter[str]()
    for changes in plan:
        for change in changes:
            notes = done.add(change)
            case = change.entry.case
            unchecked += not case.checks
            judged += case.needs_judge
            conflicts += change.conflict is not None
            if prompt:
                missing_inputs.update(prompt.prompt.missing_fields(case.input_payload))
            if len(phrases) < MOST_PHRASES and (phrase := phrase_of(case)):
                phrases[phrase] = None
            if (name := _group(change, options.matches or {}, notes)) in groups:
                listed += 1
                if len(groups[name]) < MOST_SHOWN:
                    groups[name].append(change)
    left_out = plan.rows.left_out()
    others = EvaluationCase.objects.filter(pk__in=left_out[-MOST_COMPARED:])
    twins = {_gist(case.current.definition): case for case in others.select_related("revision")}
    rows = [
        _shown(change, twins, is_matched=group == "matched")
        for group, changes in groups.items()
        for change in changes
    ]
    # Those that ask for a decision come first.
    rows.sort(key=lambda row: not (row.offers or row.twin or row.same_input))
    wants_json = prompt and prompt.output_format == OutputFormat.JSON
    expects_prose = (EXPECTED_ANSWER, None) in entries.columns
    return {
        "json_prompt": prompt if wants_json and expects_prose else None,
        "tally": tally(done),
        "total": len(entries),
        "listed": listed,
        "seen": done.seen,
        "conflicts": conflicts,
        "notices": [
            (_TONES.get(each.kind, "warn"), each)
            for each in done.notices
            if each.kind != Note.UNCHECKED  # The page counts them with the older cases.
        ],
        "renamed_inputs": plan.renamed_inputs.items(),
        "rows": rows[:MOST_SHOWN],
        "unchecked": unchecked,
        "judged": judged,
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
    counts = "{created:,} new, {updated:,} updated, {unchanged:,} unchanged".format(**done.counts)
    return f"{counts}, {len(done.undecided):,} to decide" if done.undecided else counts


def input_excerpt(case: Case) -> list[tuple[str, str]]:
    """The input's first keys with their values, or else the conversation's last turn."""
    pairs = list(islice(case.input_payload.items(), KEYS_SHOWN))
    pairs = pairs or ([("goal", case.user.goal)] if case.user else [])
    pairs = pairs or [(turn.role, turn.text) for turn in read_messages(case.messages or ())][-1:]
    if case.attached:
        pairs.append(("attachments", ", ".join(file.name for file in case.attached)))
    return [(clip(key, 40), clip(as_text(value), EXCERPT_LENGTH)) for key, value in pairs]


def _group(change: Change, matches: Mapping[str, str], notes: list[Note]) -> str:
    if change.conflict:
        return "conflict"
    if change.entry.case.name in matches:
        return "matched"
    if change.same_input:
        return "doubled"
    if change.fate == "unchanged":
        return "kept" if change.exported else change.fate
    return next((note for note in _GRAVE if note in notes), change.fate)


def _shown(change: Change, twins: Mapping[str, EvaluationCase], *, is_matched: bool) -> Shown:
    entry, stored = change.entry, change.stored
    if stored is None:
        near = get_close_matches(_gist(entry.case), twins, n=1, cutoff=LIKENESS)
        fields = entry.case.all_fields() | {"name": None, "checks": _in_words(entry.case, None)}
        twin = twins[near[0]] if near else None
        return Shown("NEW", entry.case, differences({}, fields), change.same_input, twin)
    now = stored_entry(stored)
    since = _between(change.exported, now) if change.exported else []
    if conflict := change.conflict:
        offers = [
            Offer(
                *(side, SIDES[side], _between(now, each)),
                *(side == conflict.chosen, loses_a_check(now.case, each.case)),
            )
            for side, each in conflict.sides.items()
        ]
        return Shown("CONFLICT", now.case, since, offers=offers, marked_id=marked_id(stored))
    if change.exported:
        return Shown("UNCHANGED", now.case, since, is_kept=True)
    twin = stored if is_matched else None
    return Shown(change.fate.upper(), entry.case, _between(now, entry), None, twin, is_matched)


def _between(old: CaseEntry, new: CaseEntry) -> list[Difference]:
    before: dict[str, Any] = {"taskType": old.task_type, "enabled": old.enabled}
    given = {"taskType": new.task_type, "enabled": new.enabled}
    after = before | {name: value for name, value in given.items() if value is not None}
    said, says = _in_words(old.case, new.case), _in_words(new.case, old.case)
    if said != says:  # JSON shows a change that no words do.
        before["checks"], after["checks"] = said, says
    return differences(old.case.all_fields() | before, new.case.all_fields() | after)


def _in_words(case: Case, other: Case | None) -> list[str]:
    """Describes a case's `checks`, with each option that the other side's check does not share."""
    lines, fields = [], case.as_fields()
    for spec in case.custom_checks or ():
        check: Any = build_check(spec, fields)
        # A judge's criterion is given whole, since its target is clipped.
        is_plain_criterion = check.type == JUDGE and not (check.negate or check.path)
        words = f"by the judge: {check.value}" if is_plain_criterion else check.target
        alike = [s for s in (other and other.custom_checks) or () if s["type"] == spec["type"]]
        options = ["critical"] if check.critical else []
        options += [
            f"{key}: {as_text(value)}"
            for key, value in spec.items()
            if key not in _SPOKEN and alike and all(each.get(key) != value for each in alike)
        ]
        lines.append(f"{words} ({', '.join(options)})" if options else words)
    return lines


def _gist(case: Case) -> str:
    """A short text of the input, because measuring likeness takes the square of the length."""
    in_order = case.replace(input_payload=dict(sorted(case.input_payload.items())))
    return fold(" ".join(text for _, text in input_excerpt(in_order)))[:200]
