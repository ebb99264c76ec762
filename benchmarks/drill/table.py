"""The drill's outcomes as a Markdown table."""

from collections import Counter
from typing import NamedTuple

from benchmarks.drill.checks import COMPLETE, Evidence

HEAD = """\
| Fault | PostgreSQL | SQLite | Batches | Executions | Answers repeated | Slowest resume | Broken |
|---|--:|--:|---|--:|--:|--:|--:|"""


class Outcome(NamedTuple):
    fault: str
    team: bool
    seen: list[Evidence]
    resumed_in: float | None
    problems: list[str]

    @property
    def repeated(self) -> int:
        """A resumed run shares its calls with the killed one, so the two are not added."""
        return max((evidence.wasted for evidence in self.seen), default=0)


def table(faults: list[str], outcomes: list[Outcome]) -> str:
    rows = [_row(fault, [each for each in outcomes if each.fault == fault]) for fault in faults]
    return "\n".join([HEAD, *rows, _row("all", outcomes)])


def _row(name: str, outcomes: list[Outcome]) -> str:
    stored = [evidence.after for outcome in outcomes for evidence in outcome.seen]
    endings = Counter(s.status.replace(COMPLETE, "completed").lower() for s in stored if s.status)
    waits = [outcome.resumed_in for outcome in outcomes if outcome.resumed_in]
    cells = [
        name,
        sum(outcome.team for outcome in outcomes),
        sum(not outcome.team for outcome in outcomes),
        ", ".join(f"{count} {ending}" for ending, count in endings.most_common()),
        sum(len(each.runs) for each in stored if not each.status) or "",
        sum(outcome.repeated for outcome in outcomes),
        f"{max(waits):.1f} s" if waits else "",
        sum(bool(outcome.problems) for outcome in outcomes),
    ]
    return f"| {' | '.join(map(str, cells))} |"
