"""The `toolCalls` check: which tools an answer called, and with what."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Annotated, Any, Literal, NamedTuple

from evaluation.checks.arguments import argument_faults, has_arguments
from evaluation.checks.base import Check, ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.checks.limits import Undecided
from evaluation.common.jsontext import dumps
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import canonical
from providers import ToolCall

_MATCHES = {"exact": "exactly ", "inOrder": "in order ", "anyOrder": "", "unordered": "just "}
_KEYS = {"name", "arguments"}
_EXAMPLE = "[{name: find_order, arguments: {id: 7}}]"


class Departure(NamedTuple):
    """One way in which an answer's calls break the check."""

    kind: Literal["missing", "differs", "out of order", "not expected", "forbidden"]
    listed: int | None
    """The place of the check's call that it is about, if there is one."""
    made: int | None
    """The same among all the answer's calls."""
    arguments: Sequence[str] = ()
    """The names of those that differ."""


class ToolCalls(CustomCheck):
    type = "toolCalls"

    class Spec(ReferringSpec, frozen=True):
        """The answer made the listed calls."""

        value: Annotated[list[Any], about("The calls.", example=_EXAMPLE)] = []
        match: Annotated[
            str,
            about(
                "`unordered` allows any order. `inOrder` and `anyOrder` allow other calls too.",
                choices=list(_MATCHES),
            ),
        ] = "exact"
        only: Annotated[
            list[str] | None, about("The tools whose calls count.", example="[refund, cancel]")
        ] = None
        strict_arguments: Annotated[
            bool, about("A call may have no argument but those that are listed.")
        ] = False

        def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
            if self.only is not None and not (self.only and all(map(str.strip, self.only))):
                yield "only", "List the name of each tool whose calls count, or leave it out."
            if self.strict_arguments and self.negate:
                yield "strictArguments", "One more argument would hide a forbidden call. Remove it."

        def value_faults(self) -> Iterator[str]:
            if not all(map(_is_expectation, self.value)):
                yield f"Must be a list of calls, such as {_EXAMPLE}."
                return
            if not self.value and self.match not in ("exact", "unordered"):
                yield "With no call listed, this cannot fail. Use match: exact to require no call."
            for call in map(ToolCall.of, self.value):
                assert isinstance(call.arguments, dict)
                yield from argument_faults(call.arguments)
                if self.only and call.name not in self.only:
                    yield f"`only` lacks '{clip(call.name)}', so no such call is seen. Add it."

    def prepare(self) -> None:
        self.listed, self._match = list(map(ToolCall.of, self.value)), self.spec.match
        self.only: list[str] = sorted(set(self.spec.only or ()))
        # Otherwise a forbidden call would pass whenever another was made beside it.
        self._each_alone = bool(self.negate and self.listed and self._match != "inOrder")
        self.forbids = True  # unlisted calls and arguments can break it

    def claim(self) -> str:
        calls = (" or " if self._each_alone else ", ").join(map(spell_call, self.listed))
        return self._claim_of(calls)

    @property
    def heading(self) -> str:
        """The target, for a page that lists the calls below it."""
        return f"{self._place} {self._must} {self._claim_of('any of' if self._each_alone else '')}"

    def _claim_of(self, calls: str) -> str:
        order = "" if self._each_alone else _MATCHES[self._match]
        claim = f"call {order}{calls}".rstrip(" ") if self.listed else "be free of tool calls"
        strictly = ", with no other arguments" if self.spec.strict_arguments else ""
        among = f" (of {', '.join(map(clip, self.only))})" if self.only else ""
        return f"{claim}{strictly}{among}"

    def meaning(self) -> str:
        calls = [[call.name, call.arguments] for call in self.listed]
        if self._match == "unordered":
            calls.sort(key=canonical)
        options = [self.only, self.spec.strict_arguments]
        return canonical([self._match, calls, *(options if any(options) else ())])

    def subject(self, answer: ParsedAnswer) -> list[ToolCall]:
        if not self.path:
            calls = list(answer.calls or ())
            given: Any = [{"name": call.name, "arguments": call.arguments} for call in calls]
        elif isinstance(given := super().subject(answer), list):
            calls = [call for reply in answer.earlier for call in self.subject(reply)]
            calls += map(ToolCall.of, given)
        else:
            raise Unfit("it is not a list of calls.", given)
        if any(not c.name or (self._counts(c) and isinstance(c.arguments, str)) for c in calls):
            raise Unfit("a call has no name, or broken arguments.", given)
        return calls

    def shown(self, subject: list[ToolCall]) -> str:
        return ", ".join(map(spell_call, filter(self._counts, subject))) or "no call"

    def holds(self, subject: list[ToolCall], answer: ParsedAnswer) -> tuple[bool, str | None]:
        holds = self._has_listed(list(filter(self._counts, subject)))
        # A forbidden call that was seen fails the check, whatever other calls were made.
        is_broken = (
            holds if self.negate and self.listed else not (self.negate or self.listed or holds)
        )
        if answer.unseen and not (self.path or is_broken):
            raise Undecided(f"The calls are unknown. {answer.unseen}")
        return holds, None

    def _has_listed(self, calls: Sequence[ToolCall]) -> bool:
        if self._each_alone:
            return any(self._fits(wanted, call) for wanted in self.listed for call in calls)
        if self._match == "exact":
            return len(calls) == len(self.listed) and all(map(self._fits, self.listed, calls))
        if self._match == "inOrder":
            later = iter(calls)
            return all(any(self._fits(wanted, call) for call in later) for wanted in self.listed)
        as_many = self._match == "anyOrder" or len(calls) == len(self.listed)
        return as_many and len(self._paired(calls)) == len(self.listed)

    def departures(self, calls: Sequence[ToolCall]) -> list[Departure]:
        """Says where these calls break the check. There are none just when it passes."""
        places = [place for place, call in enumerate(calls) if self._counts(call)]
        counted = [calls[place] for place in places]
        if self._has_listed(counted) != self.negate:
            return []
        if self._each_alone:
            return [
                Departure("forbidden", number, place)
                for number, wanted in enumerate(self.listed)
                for place in places
                if self._fits(wanted, calls[place])
            ]
        pair = self._paired_in_order if self._match in ("exact", "inOrder") else self._paired
        pairs = {number: places[index] for index, number in pair(counted).items()}
        if self.negate:
            forbidden = [Departure("forbidden", *each) for each in pairs.items()]
            return forbidden or [Departure("missing", None, None)]
        taken = set(pairs.values())
        spare = {place: calls[place] for place in places if place not in taken}
        found = self._nearest([n for n in range(len(self.listed)) if n not in pairs], spare)
        if self._match in ("exact", "unordered"):
            found += [Departure("not expected", None, place) for place in spare]
        return found

    def _nearest(self, unmet: Sequence[int], spare: dict[int, ToolCall]) -> list[Departure]:
        """Gives each unmet call the nearest one of its tool, and takes that out of `spare`."""
        near = [
            (self._differing(self.listed[number], call), number, place)
            for number in unmet
            for place, call in spare.items()
            if call.name == self.listed[number].name
        ]
        found: dict[int, Departure] = {}
        for names, number, place in sorted(near, key=lambda each: len(each[0])):
            if number not in found and place in spare:
                same = self._fits(self.listed[number], spare.pop(place))
                found[number] = Departure(
                    "out of order" if same else "differs", number, place, names
                )
        return [found.get(number, Departure("missing", number, None)) for number in unmet]

    def _differing(self, wanted: ToolCall, call: ToolCall) -> list[str]:
        listed, given = (
            {} if isinstance(c.arguments, str) else c.arguments for c in (wanted, call)
        )
        wrong = [name for name in listed if not has_arguments({name: listed[name]}, given)]
        return wrong + [name for name in given if self.spec.strict_arguments and name not in listed]

    def first_unexpected(self, calls: Sequence[ToolCall]) -> int | None:
        """The place among all the calls of the one that breaks the check, where one does."""
        places = [place for place, call in enumerate(calls) if self._counts(call)]
        counted = [calls[place] for place in places]
        if self._each_alone:
            wrong = [any(self._fits(wanted, call) for wanted in self.listed) for call in counted]
        elif self._match == "exact" and not self.negate:
            pairs = zip_longest(self.listed, counted)
            wrong = [not (a and b and self._fits(a, b)) for a, b in pairs]
        elif self._match == "unordered" and not self.negate:
            paired = self._paired(counted)
            wrong = [place not in paired for place in range(len(counted))]
            wrong.append(len(paired) < len(self.listed))
        else:
            wrong = []
        return [*places, len(calls)][wrong.index(True)] if any(wrong) else None

    def _counts(self, call: ToolCall) -> bool:
        return not self.only or call.name in self.only

    def _fits(self, wanted: ToolCall, call: ToolCall) -> bool:
        return fits(wanted, call, strict=self.spec.strict_arguments)

    def _paired(self, calls: Sequence[ToolCall]) -> dict[int, int]:
        """Gives the most items a call of their own, as each taken call's place with its item's.

        A loose item yields its call to a stricter one.
        """
        fitting = [[n for n, c in enumerate(calls) if self._fits(w, c)] for w in self.listed]
        holders: dict[int, int] = {}

        def place(item: int, tried: set[int]) -> bool:
            for index in sorted(fitting[item], key=holders.__contains__):
                if index not in tried:
                    tried.add(index)
                    if index not in holders or place(holders[index], tried):
                        holders[index] = item
                        return True
            return False

        for item in range(len(fitting)):
            place(item, set())
        return holders

    def _paired_in_order(self, calls: Sequence[ToolCall]) -> dict[int, int]:
        """As `_paired`, but in the listed order, so that one slip does not shift all the rest."""
        # Item n is the best pairing of the items so far with the first n calls.
        best: list[tuple[tuple[int, int], ...]] = [()] * (len(calls) + 1)
        for item, wanted in enumerate(self.listed):
            before, best = best, [()]
            for index, call in enumerate(calls):
                taken = (*before[index], (index, item)) if self._fits(wanted, call) else ()
                best.append(max(best[-1], before[index + 1], taken, key=len))
        return dict(best[-1])


def needs_reported_calls(check: Check) -> bool:
    """Whether the check reads the calls that an answer reports, and not a path in its JSON."""
    return isinstance(check, ToolCalls) and not check.path


def spell_call(call: ToolCall) -> str:
    given = call.arguments if isinstance(call.arguments, str) else spell_arguments(call.arguments)
    return f"{clip(call.name)}({clip(given, 300)})" if given else clip(call.name)


def spell_arguments(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={dumps(value)}" for name, value in arguments.items())


def fits(wanted: ToolCall, call: ToolCall, *, strict: bool = False) -> bool:
    listed = wanted.arguments
    return (
        wanted.name == call.name
        and isinstance(listed, dict)
        and has_arguments(listed, call.arguments, strict=strict)
    )


def _is_expectation(item: Any) -> bool:
    """A misspelt `arguments` would leave every argument free."""
    inner = item.get("function", item) if isinstance(item, dict) else {}
    call = ToolCall.of(item)
    known = isinstance(inner, dict) and inner.keys() <= _KEYS
    return known and bool(call.name.strip()) and isinstance(call.arguments, dict)
