"""A baseline with its answers, or both sides of one that a git merge left in conflict."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evaluation.reports.answers import answers_path, load_answers
from evaluation.reports.baselines import load_baseline
from evaluation.reports.origin import git
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report, ReportError

OURS, THEIRS = "ours", "theirs"
_BASE = "base"
_STAGES = {_BASE: 1, OURS: 2, THEIRS: 3}


class Approved(NamedTuple):
    report: Report
    answers: RecordedRuns


def in_conflict(path: Path) -> bool:
    return bool(git(path.parent, "ls-files", "--unmerged", "--", path.name))


def load_approved(path: Path) -> Approved:
    report = load_baseline(path)
    return Approved(
        report, load_answers(report, path) if answers_path(path).exists() else RecordedRuns()
    )


def conflict_sides(path: Path) -> dict[str, Approved]:
    """Empty if there is no conflict. A side that removed the baseline is left out."""
    sides = {side: _side(path, side) for side in (OURS, THEIRS)} if in_conflict(path) else {}
    return {side: approved for side, approved in sides.items() if approved}


def conflict_base(path: Path) -> Approved | None:
    """What both sides began from, if they share a baseline that can be read."""
    with suppress(ReportError):
        return _side(path, _BASE)
    return None


def _side(path: Path, side: str) -> Approved | None:
    def staged(file: Path) -> bytes | None:
        return git(path.parent, "cat-file", "--filters", f":{_STAGES[side]}:./{file.name}")

    if (content := staged(path)) is None:
        return None
    with tempfile.TemporaryDirectory(suffix=f"-{side}") as folder:
        copy, answers = Path(folder, path.name), answers_path(path)
        copy.write_bytes(content)
        if lines := staged(answers):
            answers_path(copy).write_bytes(lines)
        report, runs = load_approved(copy)
    if side != _BASE and not lines and answers.exists() and not in_conflict(answers):
        # Git merged the answers cleanly. No one digest covers them, but each names its request.
        runs = load_answers(replace(report, answers_digest=None), path)
    return Approved(replace(report, path=None), runs)
