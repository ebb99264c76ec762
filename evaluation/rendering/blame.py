"""What blame found, as text, as JSON, and as pointers to the lines at fault."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from evaluation.blame.blaming import Blame, BlamedCase
from evaluation.blame.edits import ANSWER, RESULT, TEXTS, Edit
from evaluation.blame.retracing import FirstStep
from evaluation.blame.search import Cause
from evaluation.blame.sources import Place
from evaluation.common.jsontext import dumps
from evaluation.common.phrases import counted, listing
from evaluation.common.text import clip
from evaluation.common.withheld import is_withheld
from evaluation.rendering.findings import RenderedBlame
from evaluation.rendering.places import annotation, link
from evaluation.rendering.wrapping import labelled, one_line, wrap

LONGEST_VALUE = 2_000
COUNTS_SHOWN = 10
STEPS_SHOWN = 3
PLACES_SHOWN = 10

_MEANINGS = {
    Cause.CODE: (
        "It fails with the baseline's prompts, tools and settings too, and the application's "
        "own code now gives something else."
    ),
    Cause.DRIFT: "The baseline's own prompt and settings now fail too, so the model changed.",
    Cause.NOISE: "The candidate's prompt and settings pass when asked again.",
}
_UNDOING = {
    True: "Undoing only this fixes {}.",
    False: "Undoing only this does not fix {}.",
    None: "It is not known whether undoing only this fixes {}.",
}


def render_blame(blame: Blame) -> RenderedBlame:
    pointed = list(_pointers(blame))[:PLACES_SHOWN]
    marks = (annotation(place, title, lines) for place, title, lines in pointed)
    links = list(dict.fromkeys(link(place) for place, *_ in pointed))
    return RenderedBlame(_text(blame), _fields(blame), links, list(filter(None, marks)))


def _fields(blame: Blame) -> dict[str, Any]:
    cases = [
        {
            "name": case.name,
            "cause": case.cause.value,
            "changes": list(map(_edit_fields, case.changes)),
            "undoingFixes": case.undoing_fixes,
            "otherChanges": list(map(_edit_fields, case.other_changes)),
            "likelyChanges": list(map(_edit_fields, case.likely_changes)),
            "step": case.step and {"call": case.step.call, **_edit_fields(case.step.edit)},
            "asked": case.asked,
            "reason": case.reason or _MEANINGS.get(case.cause),
        }
        for case in sorted(blame.cases, key=lambda case: case.name)
    ]
    return {"cases": cases, "calls": blame.calls, "notes": list(blame.notes)}


def _edit_fields(edit: Edit) -> dict[str, Any]:
    places = list(map(str, edit.places))
    return {"field": edit.field, "before": edit.before, "after": edit.after, "places": places}


def _text(blame: Blame) -> str:
    blocks = []
    for cases in _alike(blame):
        lines = _change(cases, blame) if cases[0].cause is Cause.CHANGE else _no_change(cases)
        blocks.append("\n".join(lines))
    return "\n\n".join([_headline(blame), *blocks, *map(wrap, blame.notes)])


def _headline(blame: Blame) -> str:
    if not blame.cases:
        return "NOTHING TO BLAME: no case answered worse than in the baseline."
    cases, calls = counted(len(blame.cases), "case"), counted(blame.calls, "call")
    if not blame.unexplained:
        return f"EXPLAINED: {cases}, in {calls}."
    if proved := sum(case.cause is Cause.CHANGE for case in blame.cases):
        likely = sum(bool(case.likely_changes) for case in blame.cases)
        more = f" and likely for {likely:,} more" if likely else ""
        return f"CULPRIT FOUND: proved for {proved:,} of {cases}{more}, in {calls}."
    return f"UNEXPLAINED: {blame.unexplained:,} of {cases}, after {calls}."


def _alike(blame: Blame) -> list[list[BlamedCase]]:
    """Groups the cases by their finding. The change that breaks the most comes first."""
    cases = sorted((c for c in blame.cases if not c.likely_changes), key=lambda case: case.name)
    groups = _grouped(cases, lambda c: (c.cause, c.reason, c.asked, repr(c.changes)))
    return sorted(groups, key=lambda g: (list(Cause).index(g[0].cause), not g[0].asked, -len(g)))


def _grouped(
    cases: Iterable[BlamedCase], key: Callable[[BlamedCase], Any]
) -> list[list[BlamedCase]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return list(groups.values())


def _change(cases: Sequence[BlamedCase], blame: Blame) -> Iterator[str]:
    edits = cases[0].changes
    what = "this breaks" if len(edits) == 1 else "together, these break"
    yield wrap(f"CHANGE: {what} {_names(cases)}", "", "  ")
    yield from _diff(edits)
    for fixes, sentence in _UNDOING.items():
        if some := [case for case in cases if case.undoing_fixes is fixes]:
            whole = "it" if len(cases) == 1 else "them"
            which = whole if len(some) == len(cases) else _names(some).removesuffix(".")
            yield wrap(sentence.format(which), "  ", "    ")
    for some in _grouped((c for c in cases if c.other_changes), lambda c: repr(c.other_changes)):
        yield wrap(f"Even without it, this breaks {_names(some)}", "  ", "    ")
        yield from _diff(some[0].other_changes)
    if likely := [case for case in blame.cases if case.likely_changes == edits]:
        said = f"It is likely, but not proved, for {_names(likely)} Each held once without it."
        yield wrap(said, "  ", "    ")


def _diff(edits: Sequence[Edit]) -> Iterator[str]:
    for edit in edits:
        yield from _where(edit.field, edit)
        yield from (wrap(value, f"    {sign} ", "      ") for sign, value in _sides(edit))


def _where(title: str, edit: Edit) -> Iterator[str]:
    """A place is never wrapped, so that a terminal can open it."""
    near = edit.field in TEXTS and not edit.after.strip()
    if not edit.places:
        yield wrap(title, "  ", "    ")
    for number, place in enumerate(edit.places):
        lead = "  or" if number else f"{title},"
        yield one_line(f"  {lead} {'near' if near else 'at'} {place}")


def _sides(edit: Edit) -> Iterator[tuple[str, str]]:
    for sign, value in (("-", edit.before), ("+", edit.after)):
        if is_withheld(value):
            value = "another result, of which the baseline keeps only a digest"
        elif edit.field in TEXTS:
            is_spacing = edit.before.strip() == edit.after.strip()
            value = dumps(value) if is_spacing else value
        elif not (edit.field.startswith((RESULT, ANSWER)) and value and isinstance(value, str)):
            value = "unset" if value is None else dumps(value)
        if value:
            yield sign, clip(value, LONGEST_VALUE)


def _no_change(cases: Sequence[BlamedCase]) -> Iterator[str]:
    first = cases[0]
    yield wrap(f"{first.cause if first.asked else 'NOT ASKED'}: {_names(cases)}", "", "  ")
    yield wrap(first.reason or _MEANINGS[first.cause], "  ", "  ")
    for case in cases[:STEPS_SHOWN]:
        if case.step:
            yield wrap(f"The first step that differs in '{case.name}':", "  ", "    ")
            yield from _where(_step_title(case.step), case.step.edit)
            yield from (wrap(v, f"    {sign} ", "      ") for sign, v in _sides(case.step.edit))
    for case in cases[: 0 if first.cause is Cause.CODE else COUNTS_SHOWN]:
        sides = {"baseline": case.baseline, "candidate": case.candidate}
        if held := [f"{n.held} of {n.answers} as the {s}" for s, n in sides.items() if n.answers]:
            yield labelled("held", f"{case.name}: {', '.join(held)}")


def _step_title(step: FirstStep) -> str:
    kind, _, tool = step.edit.field.partition(".")
    if kind == ANSWER:
        return "the answer that it makes of the same replies"
    return f"{f'the result of {tool}' if kind == RESULT else kind}, sent in call {step.call}"


def _pointers(blame: Blame) -> Iterator[tuple[Place, str, list[str]]]:
    """Each line at fault, with a title and what to say of it."""
    for cases in _alike(blame):
        first = cases[0]
        edits = [*first.changes, *first.other_changes]
        title = "This change breaks" if edits else "What this code gives has changed in"
        if first.cause is Cause.CODE and first.step:
            edits = [first.step.edit]
            cases = [c for c in cases if c.step and c.step.edit.places == edits[0].places]
        for edit in edits:
            # A tool's result may be a customer's data, which a pull request should not show.
            sides = () if first.step else _sides(edit)
            lines = [f"{title} {_names(cases)}", *(f"{sign} {value}" for sign, value in sides)]
            yield from ((place, "evalreg blame", lines) for place in edit.places)


def _names(cases: Sequence[BlamedCase]) -> str:
    return listing("", [case.name for case in cases])[0]
