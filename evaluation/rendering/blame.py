"""What blame found, as text and as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from evaluation.blame.blaming import Blame, BlamedCase
from evaluation.blame.changes import TEXTS, Edit
from evaluation.blame.search import Cause
from evaluation.common.jsontext import dumps
from evaluation.common.phrases import counted, listing
from evaluation.common.text import clip
from evaluation.rendering.findings import RenderedBlame
from evaluation.rendering.wrapping import labelled, wrap

LONGEST_VALUE = 2_000
COUNTS_SHOWN = 10

_MEANINGS = {
    Cause.DRIFT: "The baseline's own prompt and settings now fail too, so the model changed.",
    Cause.NOISE: "The candidate's prompt and settings pass when asked again.",
}
_UNDOING = {
    True: "Undoing only this fixes {}.",
    False: "Undoing only this does not fix {}.",
    None: "It is not known whether undoing only this fixes {}.",
}


def render_blame(blame: Blame) -> RenderedBlame:
    return RenderedBlame(blame_text(blame), blame_fields(blame))


def blame_text(blame: Blame) -> str:
    return "\n\n".join([_headline(blame), *_blocks(blame)])


def blame_fields(blame: Blame) -> dict[str, Any]:
    cases = [
        {
            "name": case.name,
            "cause": case.cause.value,
            "changes": [edit._asdict() for edit in case.changes],
            "undoingFixes": case.undoing_fixes,
            "otherChanges": [edit._asdict() for edit in case.other_changes],
            "reason": case.reason or _MEANINGS.get(case.cause),
        }
        for case in sorted(blame.cases, key=lambda case: case.name)
    ]
    return {"cases": cases, "calls": blame.calls, "notes": list(blame.notes)}


def _headline(blame: Blame) -> str:
    if not blame.cases:
        return "NOTHING TO BLAME: no case answered worse than in the baseline."
    cases, calls = counted(len(blame.cases), "case"), counted(blame.calls, "call")
    if blame.unexplained:
        return f"UNEXPLAINED: {blame.unexplained} of {cases}, after {calls}."
    return f"EXPLAINED: {cases}, in {calls}."


def _blocks(blame: Blame) -> Iterator[str]:
    alike = defaultdict(list)
    for case in sorted(blame.cases, key=lambda case: (list(Cause).index(case.cause), case.name)):
        alike[case.cause, case.reason, dumps(case.changes)].append(case)
    for cases in alike.values():
        yield "\n".join(_change(cases) if cases[0].cause is Cause.CHANGE else _no_change(cases))
    yield from map(wrap, blame.notes)


def _change(cases: Sequence[BlamedCase]) -> Iterator[str]:
    edits = cases[0].changes
    what = "this breaks" if len(edits) == 1 else "together, these break"
    yield wrap(f"CHANGE: {what} {_names(cases)}", "", "  ")
    yield from _diff(edits)
    for fixes, sentence in _UNDOING.items():
        if some := [case for case in cases if case.undoing_fixes is fixes]:
            whole = "it" if len(cases) == 1 else "them"
            which = whole if len(some) == len(cases) else _names(some).removesuffix(".")
            yield wrap(sentence.format(which), "  ", "    ")
    others = defaultdict(list)
    for case in cases:
        if case.other_changes:
            others[dumps(case.other_changes)].append(case)
    for some in others.values():
        yield wrap(f"Even without it, this breaks {_names(some)}", "  ", "    ")
        yield from _diff(some[0].other_changes)


def _diff(edits: Sequence[Edit]) -> Iterator[str]:
    for edit in edits:
        yield wrap(edit.field, "  ", "  ")
        for sign, value in (("-", edit.before), ("+", edit.after)):
            if edit.field not in TEXTS:
                value = "unset" if value is None else dumps(value)
            elif edit.before.strip() == edit.after.strip():
                value = dumps(value)  # only the spacing differs
            if value:
                yield wrap(clip(value, LONGEST_VALUE), f"    {sign} ", "      ")


def _no_change(cases: Sequence[BlamedCase]) -> Iterator[str]:
    first = cases[0]
    yield wrap(f"{first.cause}: {_names(cases)}", "", "  ")
    yield wrap(first.reason or _MEANINGS[first.cause], "  ", "  ")
    for case in cases[:COUNTS_SHOWN]:
        sides = {"baseline": case.baseline, "candidate": case.candidate}
        if held := [f"{n.held} of {n.answers} as the {s}" for s, n in sides.items() if n.answers]:
            yield labelled("held", f"{case.name}: {', '.join(held)}")


def _names(cases: Sequence[BlamedCase]) -> str:
    return listing("", [case.name for case in cases])[0]
