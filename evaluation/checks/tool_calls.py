"""The `toolCalls` check: which tools an answer called, and with what."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Annotated, Any

from evaluation.checks.base import Check, ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.checks.limits import Undecided
from evaluation.common.jsontext import dumps
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import canonical
from providers import ToolCall

_MATCHES = {"exact": "exactly ", "inOrder": "in order ", "anyOrder": ""}
_KEYS = {"name", "arguments"}
_EXAMPLE = "[{name: find_order, arguments: {id: 7}}]"


class ToolCalls(CustomCheck):
    type = "toolCalls"

    class Spec(ReferringSpec, frozen=True):
        """The answer made the listed calls."""

        value: Annotated[list[Any], about("The calls.", example=_EXAMPLE)] = []
        match: Annotated[
            str, about("`inOrder` and `anyOrder` allow other calls too.", choices=list(_MATCHES))
        ] = "exact"

        def value_faults(self) -> Iterator[str]:
            if not all(map(_is_expectation, self.value)):
                yield f"Must be a list of calls, such as {_EXAMPLE}."
            elif not self.value and self.match != "exact":
                yield "With no call listed, this cannot fail. Use match: exact to require no call."

    def prepare(self) -> None:
        self.listed, self._match = list(map(ToolCall.of, self.value)), self.spec.match
        # Otherwise a forbidden call would pass whenever another was made beside it.
        self._each_alone = bool(self.negate and self.listed and self._match != "inOrder")
        self.forbids = True  # unlisted calls and arguments can break it

    def claim(self) -> str:
        if not self.listed:
            return "be free of tool calls"
        if self._each_alone:
            return f"call {' or '.join(map(spell_call, self.listed))}"
        return f"call {_MATCHES[self._match]}{', '.join(map(spell_call, self.listed))}"

    def meaning(self) -> str:
        return canonical([self._match, [[call.name, call.arguments] for call in self.listed]])

    def subject(self, answer: ParsedAnswer) -> list[ToolCall]:
        if not self.path:
            calls = list(answer.calls or ())
            given: Any = [{"name": call.name, "arguments": call.arguments} for call in calls]
        elif isinstance(given := super().subject(answer), list):
            calls = list(map(ToolCall.of, given))
        else:
            raise Unfit("it is not a list of calls.", given)
        if any(not call.name or isinstance(call.arguments, str) for call in calls):
            raise Unfit("a call has no name, or broken arguments.", given)
        return calls

    def shown(self, subject: list[ToolCall]) -> str:
        return ", ".join(map(spell_call, subject)) or "no call"

    def holds(self, subject: list[ToolCall], answer: ParsedAnswer) -> tuple[bool, str | None]:
        if self._each_alone:
            holds = any(fits(wanted, call) for wanted in self.listed for call in subject)
        elif self._match == "exact":
            holds = len(subject) == len(self.listed) and all(map(fits, self.listed, subject))
        elif self._match == "inOrder":
            later = iter(subject)
            holds = all(any(fits(wanted, call) for call in later) for wanted in self.listed)
        else:
            holds = _each_has_its_own(self.listed, subject)
        # A forbidden call that was seen fails the check, whatever other calls were made.
        is_broken = (
            holds if self.negate and self.listed else not (self.negate or self.listed or holds)
        )
        if answer.unseen and not (self.path or is_broken):
            raise Undecided(f"The calls are unknown. {answer.unseen}")
        return holds, None

    def first_unexpected(self, calls: Sequence[ToolCall]) -> int | None:
        """The place of the call that breaks the check, where a single one does."""
        if self._each_alone:
            wrong = [any(fits(wanted, call) for wanted in self.listed) for call in calls]
        elif self._match == "exact" and not self.negate:
            wrong = [not (a and b and fits(a, b)) for a, b in zip_longest(self.listed, calls)]
        else:
            wrong = []
        return wrong.index(True) if any(wrong) else None


def needs_reported_calls(check: Check) -> bool:
    """Whether the check reads the calls that an answer reports, and not a path in its JSON."""
    return isinstance(check, ToolCalls) and not check.path


def has_arguments(listed: Mapping[str, Any], arguments: Any) -> bool:
    """Whether a call has the listed arguments. It may have others too."""
    return isinstance(arguments, dict) and all(
        name in arguments and canonical(arguments[name]) == canonical(value)
        for name, value in listed.items()
    )


def spell_call(call: ToolCall) -> str:
    given = call.arguments
    if not isinstance(given, str):
        given = ", ".join(f"{name}={dumps(value)}" for name, value in given.items())
    return f"{clip(call.name)}({clip(given, 300)})" if given else clip(call.name)


def fits(wanted: ToolCall, call: ToolCall) -> bool:
    listed = wanted.arguments
    return (
        wanted.name == call.name
        and isinstance(listed, dict)
        and has_arguments(listed, call.arguments)
    )


def _each_has_its_own(listed: Sequence[ToolCall], calls: Sequence[ToolCall]) -> bool:
    """Matches each listed item to its own call. A loose item yields its call to a stricter one."""
    holders: dict[int, ToolCall] = {}

    def place(wanted: ToolCall, tried: set[int]) -> bool:
        for index, call in enumerate(calls):
            if index not in tried and fits(wanted, call):
                tried.add(index)
                if index not in holders or place(holders[index], tried):
                    holders[index] = wanted
                    return True
        return False

    return all(place(wanted, set()) for wanted in listed)


def _is_expectation(item: Any) -> bool:
    """A misspelt `arguments` would leave every argument free."""
    inner = item.get("function", item) if isinstance(item, dict) else {}
    call = ToolCall.of(item)
    known = isinstance(inner, dict) and inner.keys() <= _KEYS
    return known and bool(call.name.strip()) and isinstance(call.arguments, dict)
