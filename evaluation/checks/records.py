"""The `records` check: two lists of objects are paired, and compared field by field."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, NamedTuple

from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, GradedSpec
from evaluation.checks.pairing import best_pairs, by_agreement
from evaluation.checks.record_fields import (
    IGNORE,
    Column,
    Record,
    rule_of,
    rules_faults,
    value_faults,
)
from evaluation.checks.result import OTHER_FIELDS, Difference, FieldCounts
from evaluation.common.digests import digest
from evaluation.common.errors import suggest
from evaluation.common.jsontext import JsonError, dumps, loads
from evaluation.common.phrases import counted
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import canonical, nfc

MOST_RECORDS = 10_000
DIFFERENCES_KEPT = 50
_FAULTS_SHOWN = 5
_VALUE_LENGTH = 120


class Paired(NamedTuple):
    """An answer's records beside the expected ones."""

    items: list[Any]
    grade: float
    fields: dict[str, FieldCounts]
    differences: list[Difference]


class Records(CustomCheck):
    type = "records"
    kinds = ("array",)

    class Spec(GradedSpec, frozen=True):
        """The subject has the listed objects, in any order and field by field."""

        value: Annotated[list[Any], about("The right records.", example='[{"sku": "A1"}]')] = []
        key: Annotated[
            str | list[str] | None,
            about("The field or fields that identify a record. Without it, the best match does."),
        ] = None
        fields: Annotated[
            dict[str, Any] | None,
            about("A field's own check, or `ignore`, by the field's name.", rule=rules_faults),
        ] = None

        @property
        def keys(self) -> list[str]:
            names = [self.key] if isinstance(self.key, str) else self.key or []
            return sorted(set(map(nfc, names)))

        @property
        def rules(self) -> dict[str, Any]:
            return {nfc(name): rule_of(rule) for name, rule in (self.fields or {}).items()}

        def compared(self, items: Sequence[Any]) -> list[Record]:
            """The fields that count. What is not an object has none."""
            ignored = {name for name, rule in self.rules.items() if rule == IGNORE}
            named = (item.items() if isinstance(item, dict) else () for item in items)
            return [{n: v for k, v in each if (n := nfc(k)) not in ignored} for each in named]

        def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
            for name in self.keys:
                if self.rules.get(name) == IGNORE:
                    yield "key", f"'{clip(name)}' is ignored, so it cannot identify a record."

        def value_faults(self) -> Iterator[str]:
            if len(self.value) > MOST_RECORDS:
                yield f"It has over {MOST_RECORDS:,} records, which is the limit."
            else:
                yield from islice(self._record_faults(), _FAULTS_SHOWN)

        def _record_faults(self) -> Iterator[str]:
            keys, rules = self.keys, self.rules
            for number, record in enumerate(self.compared(self.value), 1):
                if not record:
                    yield f"Record {number} must be an object with a field to compare."
                    continue
                for name in (name for name in keys if name not in record):
                    yield f"Record {number} lacks the key '{clip(name)}'.{suggest(name, record)}"
                for name in sorted(rules.keys() & record):
                    for fault in value_faults(rules[name], record[name]):
                        yield f"Record {number}, {clip(name)}: {fault}"

    @classmethod
    def from_reference(cls, spec: Spec, value: Any) -> Any:
        """A table's cells are text."""
        with suppress(JsonError):
            return loads(value) if isinstance(value, str) else value
        return value

    def prepare(self) -> None:
        self._wanted: list[Record] = self.spec.compared(self.value)
        self._keys, self._rules = self.spec.keys, self.spec.rules
        self._expected = Counter(name for record in self._wanted for name in record)
        self._meaning = canonical([sorted(map(canonical, self._wanted)), self._keys, self._rules])
        if not self.negate:
            self.fields = tuple(sorted(self._expected.items()))

    def claim(self) -> str:
        """Results tell checks apart by these words, so the fields' own checks leave a mark."""
        claim = f"have the {counted(len(self.value), 'expected record')}"
        claim += f" by {', '.join(self._keys)}" if self._keys else ""
        return f"{claim} ({digest(canonical(self._rules))[:6]})" if self._rules else claim

    def meaning(self) -> str:
        return self._meaning

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.json

    def subject(self, answer: ParsedAnswer) -> Paired:
        items = super().subject(answer)
        if len(items) > MOST_RECORDS:
            raise Unfit(f"it has over {MOST_RECORDS:,} records, which is the limit.")
        return self._paired(items)

    def shown(self, subject: Paired) -> list[Any]:
        return subject.items

    def holds(self, subject: Paired, answer: ParsedAnswer) -> tuple[bool, str | None]:
        kinds = Counter((each["kind"], "field" in each) for each in subject.differences)
        said = (
            counted(count, f"{kind} {'field' if of_field else 'record'}")
            for (kind, of_field), count in sorted(kinds.items())
        )
        return not kinds, f"It has {', '.join(said) or 'them all'}."

    def graded(self, subject: Paired, answer: ParsedAnswer) -> dict[str, Any]:
        more = len(subject.differences) - DIFFERENCES_KEPT
        return {
            "grade": subject.grade,
            "fields": subject.fields if self.fields is not None else None,
            "differences": subject.differences[:DIFFERENCES_KEPT] or None,
            "more_differences": more if more > 0 else None,
        }

    def _paired(self, items: list[Any]) -> Paired:
        # Where two pairings are as good, the order of neither list may choose between them.
        wanted = sorted(enumerate(self._wanted), key=lambda each: canonical(each[1]))
        given = sorted(enumerate(self.spec.compared(items)), key=lambda each: canonical(each[1]))
        records = [record for _, record in given]
        columns = {name: Column(name, self._rules.get(name), records) for name in self._expected}
        rows, agreeing, everyone = [], [], (1 << len(given)) - 1
        for _, record in wanted:
            allowed = everyone
            for name in self._keys:
                allowed = columns[name].agreeing(record[name], allowed)
            agreeing.append({n: columns[n].agreeing(v, allowed) for n, v in record.items()})
            rows.append(by_agreement(allowed, agreeing[-1].values()))
        partners = best_pairs(rows, len(given))

        right, differences = Counter[str](), list[Difference]()
        for row in sorted(range(len(wanted)), key=lambda row: wanted[row][0]):
            place, record = wanted[row]
            if (column := partners.get(row)) is None:
                name = self._name(record, f"expected record {place + 1}")
                differences.append({"kind": "missing", "record": name, "expected": _cell(record)})
                continue
            agreed = {name for name, found in agreeing[row].items() if found >> column & 1}
            right.update(agreed)
            place, other = given[column]
            if not len(agreed) == len(record) == len(other):
                name = self._name(record, f"record {place + 1}")
                differences += _in_fields(name, record, other, agreed)
        differences += self._unpaired(items, given, set(partners.values()))

        fields = self._counts(right, records)
        cells = sum(each["expected"] + each["given"] for each in fields.values())
        return Paired(items, 2 * right.total() / cells if cells else 1.0, fields, differences)

    def _unpaired(
        self, items: list[Any], given: list[tuple[int, Record]], paired: set[int]
    ) -> Iterator[Difference]:
        def identity(record: Record) -> str:
            return canonical([record.get(name) for name in self._keys] or record)

        seen = {identity(given[column][1]) for column in paired if len(paired) < len(given)}
        for place, record in sorted(each for at, each in enumerate(given) if at not in paired):
            kind = "repeated" if record and identity(record) in seen else "extra"
            seen.add(identity(record))
            name = self._name(record, f"record {place + 1}")
            yield {"kind": kind, "record": name, "actual": _cell(items[place])}

    def _counts(self, right: Counter[str], given: list[Record]) -> dict[str, FieldCounts]:
        """A record with no field counts as one, or it would cost nothing."""
        gave = Counter(
            name if name in self._expected else OTHER_FIELDS
            for record in given
            for name in record or [OTHER_FIELDS]
        )
        return {
            name: {"right": right[name], "expected": self._expected[name], "given": gave[name]}
            for name in sorted({*self._expected, *gave})
        }

    def _name(self, record: Record, place: str) -> str:
        """A record goes by its key, or else by its place."""
        named = ", ".join(f"{name} {_cell(record[name])}" for name in self._keys if name in record)
        return named or place


def _in_fields(name: str, wanted: Record, given: Record, agreed: set[str]) -> Iterator[Difference]:
    for field in {**wanted, **given}:
        if field not in agreed:
            kind = "extra" if field not in wanted else "wrong" if field in given else "missing"
            difference: Difference = {"kind": kind, "record": name, "field": clip(field)}
            if field in wanted:
                difference["expected"] = _cell(wanted[field])
            if field in given:
                difference["actual"] = _cell(given[field])
            yield difference


def _cell(value: Any) -> str:
    return clip(dumps(value), _VALUE_LENGTH)
