"""What coverage found, as text and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from evaluation.blame.coverage import Coverage, Part, Status
from evaluation.blame.edits import TEXTS
from evaluation.common.phrases import counted
from evaluation.common.text import clip
from evaluation.rendering.wrapping import one_line, wrap

LONGEST_TEXT = 300

_MEANINGS = {
    Status.UNTESTED: "no case notices when these are removed.",
    Status.GUARDED: "a case fails without each of these.",
}


def coverage_fields(coverage: Coverage) -> dict[str, Any]:
    parts = [
        {
            "field": part.edit.field,
            "text": _text(part),
            "status": part.status.value,
            "case": part.case,
            "reason": part.reason,
            "places": list(map(str, part.edit.places)),
        }
        for part in coverage.parts
    ]
    return {"parts": parts, "calls": coverage.calls, "notes": list(coverage.notes)}


def coverage_text(coverage: Coverage) -> str:
    groups = defaultdict(list)
    for part in sorted(coverage.parts, key=lambda part: list(Status).index(part.status)):
        groups[f"{part.status}: {part.reason or _MEANINGS[part.status]}"].append(part)
    blocks = (
        "\n".join([wrap(title, "", "  "), *(line for part in parts for line in _lines(part))])
        for title, parts in groups.items()
    )
    return "\n\n".join([_headline(coverage), *blocks, *map(wrap, coverage.notes)])


def _headline(coverage: Coverage) -> str:
    calls, counts = counted(coverage.calls, "call"), Counter(part.status for part in coverage.parts)
    if not coverage.parts:
        return f"NO COVERAGE: no sentence or tool was found to remove, after {calls}."
    unknown = f", and {counts[Status.UNKNOWN]} unknown" if counts[Status.UNKNOWN] else ""
    parts = counted(len(coverage.parts), "part")
    return f"COVERAGE: {counts[Status.GUARDED]} of {parts} guarded{unknown}, after {calls}."


def _lines(part: Part) -> Iterator[str]:
    where = ", ".join(map(str, part.edit.places)) or part.edit.field
    yield one_line(f"  {where}, by '{clip(part.case)}'" if part.case else f"  {where}")
    text = _text(part) if part.edit.field in TEXTS else f"the tool {_text(part)}"
    yield wrap(clip(text, LONGEST_TEXT), "    ", "    ")


def _text(part: Part) -> str:
    return str(part.edit.after if part.edit.field in TEXTS else part.edit.after["name"])
