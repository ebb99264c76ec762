"""The calls that a `toolCalls` check lists, in full, and where an answer departs from them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from evaluation.cases.case import Case
from evaluation.checks import CheckResult, ToolCalls
from evaluation.checks.base import Unfit
from evaluation.checks.tool_calls import Departure, spell_arguments
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import as_checks_read
from providers import ToolCall


class Argument(NamedTuple):
    text: str
    differs: bool


class Call(NamedTuple):
    name: str
    arguments: list[Argument]

    @classmethod
    def of(cls, call: ToolCall, differing: Sequence[str] = ()) -> "Call":
        if isinstance(given := call.arguments, str):
            return cls(call.name, [Argument(given, True)])
        spelt = (Argument(spell_arguments({n: v}), n in differing) for n, v in given.items())
        return cls(call.name, list(spelt))


class Row(NamedTuple):
    call: Call
    fault: str = ""
    made: Call | None = None
    """The call that was made in its place."""


@dataclass(frozen=True)
class ExpectedCalls:
    check: ToolCalls
    calls: Sequence[ToolCall] = ()
    departures: Sequence[Departure] = ()

    @classmethod
    def in_answer(
        cls, check: ToolCalls, result: CheckResult, case: Case, answer: Answer
    ) -> "ExpectedCalls":
        """Marks nothing unless the stored result says that the answer broke the check."""
        with suppress(Unfit):
            if result.violated:
                calls = check.subject(as_checks_read(case, answer)) if check.path else answer.calls
                return cls(check, calls or (), check.departures(calls or ()))
        return cls(check)

    @property
    def rows(self) -> list[Row]:
        rows = [Row(Call.of(call)) for call in self.check.listed]
        for kind, listed, made, names in self.departures:
            call = None if made is None else Call.of(self.calls[made], names)
            if listed is not None:
                wanted = Call.of(self.check.listed[listed], names)
                rows[listed] = Row(wanted, kind, call if kind == "differs" else None)
            elif call:
                rows.append(Row(call, kind))
        return rows

    @property
    def places(self) -> set[int]:
        """The calls to mark among the answer's own. One past the last stands for a missing one."""
        found = () if self.check.path else self.departures
        made = {each.made for each in found if each.made is not None}
        return made or ({len(self.calls)} if found else set())
