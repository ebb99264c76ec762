"""What must hold after every fault, judged from the database and the model's own log."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

OPEN = ("QUEUED", "RUNNING", "CANCEL_REQUESTED")
COMPLETE = "COMPLETED_WITH_FAILURES"  # the drill's model gets some cases wrong


class Run(NamedTuple):
    id: int
    case: str
    output: str | None
    status: str
    result: int | None
    score: Decimal | float | None
    results: int


class Stored(NamedTuple):
    status: str | None
    """Of the batch. None for single runs."""
    totals: tuple[int, ...]
    """Passed, failed, errored, and the sum of the scores in hundredths."""
    runs: list[Run]


class Served(NamedTuple):
    case: str
    output: str | None
    """Different for every call. None when the fault took the answer's place."""


class Told(NamedTuple):
    """A run's report, or the replies to `execute`."""

    status: str | None
    runs: dict[str, tuple[str | None, str, Decimal | float | None]]
    """The output, the status and the score, by case."""


@dataclass(frozen=True)
class Evidence:
    cases: Sequence[str]
    before: Stored
    """Just before the fault."""
    calls_before: int
    after: Stored
    calls: Sequence[Served]
    ending: str | None
    in_flight: int
    """How many answers the fault may cost: none, unless it took a process away."""
    told: Told | None = None
    struck: Sequence[str] = ()
    """The cases whose streams the fault broke, which can have no answer."""
    booked: Mapping[str, set[str]] = field(default_factory=dict)
    """For each observed answer, the cases that its recorded calls speak of."""

    @property
    def wasted(self) -> int:
        kept = {run.output for run in self.after.runs}
        return sum(call.output not in kept for call in self.calls if call.output)


def violations(seen: Evidence) -> Iterator[str]:
    if seen.ending:
        yield from _of_the_batch(seen)
    elif any(run.status != "RUNNING" for run in seen.before.runs):
        yield "The fault missed the executions."
    yield from _of_the_runs(seen)
    yield from _of_the_answers(seen)
    yield from _of_the_observed(seen)
    if seen.told:
        yield from _of_what_was_told(seen.told, seen.after)


def _of_the_batch(seen: Evidence) -> Iterator[str]:
    before, after = seen.before, seen.after
    if before.status != "RUNNING" or not 0 < len(before.runs) < len(seen.cases):
        yield f"The fault missed the batch: {before.status} with {len(before.runs)} runs."
    if after.status != seen.ending:
        yield f"The batch is {after.status}, not {seen.ending}."
    for stored in (before, after):
        if stored.totals != (counted := _count(stored.runs)):
            yield f"The totals are {stored.totals} and the rows {counted}."


def _of_the_runs(seen: Evidence) -> Iterator[str]:
    runs = Counter(run.case for run in seen.after.runs)
    if twice := [case for case, count in runs.items() if count > 1]:
        yield f"Run twice: {twice}."
    if seen.after.status == COMPLETE and (lacking := [c for c in seen.cases if c not in runs]):
        yield f"A completed batch lacks {lacking}."
    if odd := [run.case for run in seen.after.runs if run.results != 1]:
        yield f"Not scored exactly once: {odd}."


def _of_the_answers(seen: Evidence) -> Iterator[str]:
    before, after = seen.before, seen.after
    now = {run.id: run for run in after.runs}
    if lost := [run.case for run in before.runs if not _survives(run, now.get(run.id))]:
        yield f"Lost or changed: {lost}."
    given = {call for call in seen.calls if call.output or call.case in seen.struck}
    if foreign := [run.case for run in after.runs if (run.case, run.output) not in given]:
        yield f"Without the model's answer: {foreign}."
    safe = {run.case for run in before.runs if run.output}
    if again := [call.case for call in seen.calls[seen.calls_before :] if call.case in safe]:
        yield f"Called again although stored: {again}."
    if seen.wasted > seen.in_flight:
        yield f"{seen.wasted} answers were thrown away, with {seen.in_flight} in flight."


def _of_the_observed(seen: Evidence) -> Iterator[str]:
    statuses = {run.case: run.status for run in seen.after.runs}
    if scored := [case for case in seen.struck if statuses.get(case, "ERROR") != "ERROR"]:
        yield f"Scored although the stream broke: {scored}."
    answered = (case for case in seen.booked if case not in seen.struck)
    if mixed := [case for case in answered if seen.booked[case] != {case}]:
        yield f"With another case's calls, or none: {mixed}."


def _of_what_was_told(told: Told, after: Stored) -> Iterator[str]:
    if told.status != after.status:
        yield f"The report is {told.status} and the batch {after.status}."
    rows = {run.case: (run.output, run.status, run.score) for run in after.runs}
    if other := [case for case in rows | told.runs if rows.get(case) != told.runs.get(case)]:
        yield f"The rows differ from the report or the replies: {other}."


def _count(runs: Sequence[Run]) -> tuple[int, ...]:
    statuses = Counter(run.status for run in runs)
    hundredths = sum(round((run.score or 0) * 100) for run in runs)
    return statuses["PASSED"], statuses["FAILED"], statuses["ERROR"], hundredths


def _survives(old: Run, new: Run | None) -> bool:
    return new == old if old.result else new is not None and old.output in (None, new.output)
