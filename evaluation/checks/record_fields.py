"""One field of a `records` check: which of an answer's records agree with an expected one in it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from fractions import Fraction
from itertools import accumulate
from operator import or_
from typing import Any

from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, GradedSpec
from evaluation.checks.dates import Date, Reading, read_date
from evaluation.checks.final_answer import FinalAnswer
from evaluation.checks.limits import Undecided
from evaluation.checks.simple import Contains, Equals, Number, OneOf, Regex, Set
from evaluation.common.specs import fields_of
from evaluation.common.text import clip
from evaluation.common.values import canonical, is_number

IGNORE = "ignore"
MOST_TRIES = 250_000
_TYPES: dict[str, type[CustomCheck]] = {
    kind.type: kind for kind in (Equals, Number, Date, Contains, OneOf, Regex, FinalAnswer, Set)
}
_OF_THE_WHOLE = fields_of(GradedSpec).keys() - {"type"}
_EXAMPLE = "{type: number, tolerance: 0.01}"

Record = Mapping[str, Any]


def rule_of(written: Any) -> Any:
    """A field's check in full. A tolerance alone stands for a `number` check."""
    is_short = isinstance(written, dict) and "tolerance" in written
    return {"type": Number.type} | written if is_short else written


def rules_faults(rules: Mapping[str, Any]) -> Iterator[str]:
    for name, written in rules.items():
        yield from (f"{clip(name)}: {fault}" for fault in _rule_faults(rule_of(written)))


def _rule_faults(rule: Any) -> list[str]:
    if rule == IGNORE:
        return []
    if not isinstance(rule, dict) or str(rule.get("type")) not in _TYPES:
        return [f"Write {IGNORE}, or a check such as {_EXAMPLE}, of type {', '.join(_TYPES)}."]
    if misplaced := sorted(rule.keys() & _OF_THE_WHOLE):
        return [f"A field's check takes no {misplaced[0]}. Its value is the expected record's."]
    return _TYPES[rule["type"]].Spec.fault_list(rule)


def _item(rule: Mapping[str, Any], value: Any) -> dict[str, Any]:
    kind = _TYPES[rule["type"]]
    return {**rule, "path": "it", "value": kind.from_reference(kind.Spec.of(rule), value)}


def _is_plain(rule: Mapping[str, Any] | None, value: Any) -> bool:
    """A field that is expected to be null or blank must be just that, whatever its check."""
    return rule is None or rule["type"] == Equals.type or value is None or value == ""


def value_faults(rule: Mapping[str, Any] | None, value: Any) -> list[str]:
    if rule is None or _is_plain(rule, value):
        return []
    faults = _TYPES[rule["type"]].value_faults(_item(rule, value), None)
    return [fault.removeprefix("value: ") for fault in faults]


class Column:
    """What an answer's records hold in one field. A set of records is an integer's bits."""

    def __init__(self, name: str, rule: Mapping[str, Any] | None, given: Sequence[Record]) -> None:
        self._name, self._rule, self._tries = name, rule or {}, 0
        self._having, self._values = defaultdict[str, int](int), dict[str, Any]()
        for place, record in enumerate(given):
            if name in record:
                self._having[spelt := canonical(record[name])] |= 1 << place
                self._values[spelt] = record[name]
        self._find: Callable[[Any, int], int] = self._by_trying
        if self._rule.get("type") == Number.type:
            self._find = self._numbers()
        elif self._rule.get("type") == Date.type:
            self._find = self._dates()

    def agreeing(self, value: Any, among: int) -> int:
        """Those of these records that are right, when this value is expected."""
        if _is_plain(self._rule or None, value):
            return self._having.get(canonical(value), 0) & among
        return self._find(_item(self._rule, value)["value"], among) & among

    def _numbers(self) -> Callable[[Any, int], int]:
        numbers = sorted((_exact(v), key) for key, v in self._values.items() if is_number(v))
        below = list(accumulate((self._having[key] for _, key in numbers), or_, initial=0))
        in_order = [number for number, _ in numbers]
        tolerance = _exact(self._rule.get("tolerance") or 0)

        def find(value: Any, among: int) -> int:
            low = bisect_left(in_order, _exact(value) - tolerance)
            return below[bisect_right(in_order, _exact(value) + tolerance)] ^ below[low]

        return find

    def _dates(self) -> Callable[[Any, int], int]:
        order, certain = self._rule.get("order"), defaultdict[date, int](int)
        doubtful = defaultdict[date, list[tuple[int, Reading]]](list)
        for key, text in self._values.items():
            with suppress(Unfit):
                reading = read_date(text if isinstance(text, str) else "", order)
                for day in reading.dates:
                    if len(reading.dates) == 1:
                        certain[day] |= self._having[key]
                    else:
                        doubtful[day].append((self._having[key], reading))

        def find(value: Any, among: int) -> int:
            (day,) = read_date(value, order).dates
            for records, reading in doubtful.get(day, ()):
                if records & among:
                    raise Undecided(f"In the field {clip(self._name)}, {reading.doubt()}")
            return certain.get(day, 0)

        return find

    def _by_trying(self, value: Any, among: int) -> int:
        check, found = _TYPES[self._rule["type"]](_item(self._rule, value)), 0
        for key in (key for key, records in self._having.items() if records & among):
            self._tries += 1
            if self._tries > MOST_TRIES:
                raise Undecided(
                    f"The field {clip(self._name)} takes over {MOST_TRIES:,} comparisons. "
                    "Give the check a key."
                )
            answer = ParsedAnswer("", {"it": self._values[key]}, {})
            with suppress(Unfit):
                if check.holds(check.subject(answer), answer)[0]:
                    found |= self._having[key]
        return found


def _exact(number: float) -> Fraction:
    """Reads a number as it prints, as the `number` check does."""
    return Fraction(str(number))
