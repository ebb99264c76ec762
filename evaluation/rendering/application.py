"""One line for each change to an observed application."""

from typing import TYPE_CHECKING

from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report

if TYPE_CHECKING:
    from evaluation.blame.edits import Edit

_QUOTED = 200


def change_lines(baseline: Report, runs: RecordedRuns) -> list[str]:
    """Only a run that observed an application pays for importing blame."""
    if not runs.has_calls:
        return []
    from evaluation.blame.overview import changes_since

    return [*map(change_line, changes_since(baseline, runs))]


def change_line(edit: "Edit") -> str:
    from evaluation.blame.edits import TEXTS

    field, before, after = edit[:3]
    if field in TEXTS:
        old, new = (dumps(clip(side, _QUOTED)) for side in (before, after))
        if before and after:
            return f"prompt {old} -> {new}"
        return f"prompt gained {new}" if after else f"prompt lost {old}"
    if field.startswith("tools."):
        how = "added" if before is None else "removed" if after is None else "edited"
        return f"tool {clip(field.removeprefix('tools.'))} {how}"
    old, new = (
        "unset" if side is None else clip(side if isinstance(side, str) else dumps(side), _QUOTED)
        for side in (before, after)
    )
    return f"{clip(field)} {old} -> {new}"
