"""What is wrong with a file, and how to tell the person who must fix it."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from evaluation.common.phrases import WIDTH, counted
from evaluation.common.text import printable

MAX_LISTED = 20
MAX_PROBLEMS = 10_000
"""A file is read no further than this many problems."""


@dataclass(frozen=True)
class Problem:
    row: int | None
    column: str | None
    message: str
    details: str = ""
    """Lines to show as they are, such as a traceback."""


class CaseFileError(ValueError):
    """`unit` says what the problems' row numbers count: "row", "line" or "case"."""

    def __init__(self, source: str, problems: Iterable[Problem], unit: str = "row") -> None:
        self.source = source
        self.problems = list(problems)
        self.unit = unit
        super().__init__(source, self.problems, unit)

    def __str__(self) -> str:
        count = len(self.problems)
        lines = [f"{printable(self.source)} has {counted(count, 'problem')}:"]
        lines += [self._describe(problem) for problem in self.problems[:MAX_LISTED]]
        if count > MAX_LISTED:
            lines.append(f"  ... and {count - MAX_LISTED:,} more.")
        return "\n".join(lines)

    def _describe(self, problem: Problem) -> str:
        place = []
        if problem.row is not None:
            place.append(f"{self.unit} {problem.row}")
        if problem.column is not None:
            place.append(f"{'column' if self.unit == 'row' else 'key'} {quote(problem.column)}")
        text = f"{', '.join(place)}: {problem.message}" if place else problem.message
        wrapped = textwrap.fill(
            printable(text),
            WIDTH,
            initial_indent="  ",
            subsequent_indent="    ",
            break_on_hyphens=False,
        )
        details = (f"    {printable(line)}" for line in problem.details.splitlines())
        return "\n".join([wrapped, *details])


def refusal(source: str, message: str, row: int | None = None, unit: str = "line") -> CaseFileError:
    """The error for one problem that stops the whole file from being read."""
    return CaseFileError(source, [Problem(row, None, message)], unit)


def quote(text: str, limit: int = 60) -> str:
    """A value as messages show it: short, and harmless to a terminal."""
    return f"'{printable(text[:limit])}{'...' if len(text) > limit else ''}'"
